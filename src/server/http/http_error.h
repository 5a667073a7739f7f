#pragma once

#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

namespace benthic {

// Why a request gets no answer, in terms that each protocol can word in its own way.
class HttpError : public std::runtime_error {
 public:
  struct Overflow {
    int tokens = 0;         // in the prompt
    int limit = 0;          // the context
    bool is_floor = false;  // the prompt was too large to be worth counting, and has at least that many

    // "600 tokens" or "at least 600 tokens".
    std::string size() const;
  };

  HttpError(int status, const std::string& message, std::string field = "");
  // With status 400.
  explicit HttpError(Overflow overflow);

  // 503 means overloaded, loading or draining, and 500 a fault that is not the request's.
  int status() const { return status_; }
  // The path of the field at fault, such as "messages[2].role", or empty.
  const std::string& field() const { return field_; }
  const std::optional<Overflow>& overflow() const { return overflow_; }

 private:
  int status_;
  std::string field_;
  std::optional<Overflow> overflow_;
};

// The client has gone, or has stopped reading. It unwinds the handler, which has nobody left to tell.
class Disconnected : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Any exception as the client should see it: an Error that the request caused gives a 4xx. Rethrows Disconnected.
HttpError to_http_error(const std::exception_ptr& error);

}  // namespace benthic
