#include "server/http/http_error.h"

#include <new>
#include <utility>

#include "base/error.h"

namespace benthic {
namespace {

// Clients retry a 5xx, so whatever would fail again is a 4xx.
int status_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
    case ErrorKind::malformed:
    case ErrorKind::unsupported:
    case ErrorKind::context_overflow:
      return 400;
    case ErrorKind::not_found:
      return 404;
    case ErrorKind::out_of_memory:
    case ErrorKind::cancelled:
      return 503;
    default:
      return 500;
  }
}

}  // namespace

std::string HttpError::Overflow::size() const {
  return fmt::format("{}{} tokens", is_floor ? "at least " : "", tokens);
}

HttpError::HttpError(int status, const std::string& message, std::string field)
    : std::runtime_error(message), status_(status), field_(std::move(field)) {}

HttpError::HttpError(Overflow overflow)
    : HttpError(400, fmt::format("the prompt has {}, but the context holds {}, the reply included; shorten it, "
                                 "or start the server with a larger -c",
                                 overflow.size(), overflow.limit)) {
  overflow_ = overflow;
}

HttpError to_http_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Disconnected&) {
    throw;
  } catch (const HttpError& refusal) {
    return refusal;
  } catch (const Error& refusal) {
    return {status_for(refusal.kind()), refusal.what()};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory; try again later"};
  } catch (const std::exception& fault) {
    return {500, fault.what()};
  }
}

}  // namespace benthic
