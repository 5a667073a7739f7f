#include "library/boundary.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <new>

#include "base/log.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// Of a fixed size, so that a lack of memory can be reported too.
thread_local std::array<char, 2048> last_error;

benthic_status report(benthic_status status, std::string_view message) {
  message = message.substr(0, last_error.size() - 1);
  *std::ranges::copy(message, last_error.data()).out = '\0';
  return status;
}

benthic_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return BENTHIC_INVALID_ARGUMENT;
    case ErrorKind::not_found:
      return BENTHIC_NOT_FOUND;
    case ErrorKind::malformed:
      return BENTHIC_MALFORMED;
    case ErrorKind::unsupported:
      return BENTHIC_UNSUPPORTED;
    case ErrorKind::context_overflow:
      return BENTHIC_CONTEXT_OVERFLOW;
    case ErrorKind::out_of_memory:
      return BENTHIC_OUT_OF_MEMORY;
    case ErrorKind::io:
      return BENTHIC_IO;
    case ErrorKind::network:
      return BENTHIC_NETWORK;
    case ErrorKind::cancelled:
      return BENTHIC_CANCELLED;
  }
  return BENTHIC_INTERNAL;
}

template <class Item>
Item* copy_with_zero(std::span<const Item> items) {
  auto* copy = static_cast<Item*>(std::calloc(items.size() + 1, sizeof(Item)));
  if (copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(items, copy);
  return copy;
}

}  // namespace

benthic_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what());
  } catch (const BusyError& error) {
    return report(BENTHIC_BUSY, error.what());
  } catch (const std::bad_alloc&) {
    return report(BENTHIC_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(BENTHIC_IO, error.what());
  } catch (const std::exception& error) {
    return report(BENTHIC_INTERNAL, error.what());
  } catch (...) {
    return report(BENTHIC_INTERNAL, "an exception of an unknown type was thrown");
  }
}

std::string_view bytes_argument(const char* data, size_t size, const char* name) {
  if (size == BENTHIC_TERMINATED) return &required(data, name);
  return size == 0 ? std::string_view() : std::string_view(&required(data, name), size);
}

std::string text_argument(const char* data, size_t size, const char* name) {
  const std::string_view text = bytes_argument(data, size, name);
  if (const size_t valid = valid_utf8_prefix(text); valid < text.size()) {
    fail(ErrorKind::invalid_argument, "the argument '{}' is not UTF-8 at byte {}", name, valid);
  }
  return std::string(text);
}

char* allocated(std::string_view text) { return copy_with_zero<char>(text); }
benthic_token* allocated(std::span<const benthic_token> tokens) { return copy_with_zero(tokens); }

}  // namespace benthic

const char* benthic_version() { return BENTHIC_VERSION; }

const char* benthic_status_name(benthic_status status) {
  constexpr std::array kNames = {"ok",          "invalid_argument", "not_found",     "malformed",
                                 "unsupported", "context_overflow", "out_of_memory", "io",
                                 "network",     "cancelled",        "busy",          "internal"};
  static_assert(kNames.size() == BENTHIC_INTERNAL + 1);
  return status >= 0 && status < std::ssize(kNames) ? kNames[status] : "unknown";
}

const char* benthic_last_error() { return benthic::last_error.data(); }

void benthic_free(void* memory) { std::free(memory); }

void benthic_set_notice_handler(benthic_notice_handler handler, void* user_data) {
  benthic::guarded([&] {
    const auto sink = [=](std::string_view line) { handler(benthic::repair_utf8(line).c_str(), user_data); };
    benthic::set_notice_sink(handler != nullptr ? benthic::NoticeSink(sink) : nullptr);
  });
}
