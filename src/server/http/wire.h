#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "server/http/exchange.h"

// HTTP/1.1 as bytes. All use of Boost.Beast is behind this header, because it is slow to compile.
namespace benthic {

constexpr size_t kLargestHead = 64 << 10;

// Reads one request from bytes that are cut anywhere.
class RequestParser {
 public:
  // It fills in all of `request` but the id and the parameter.
  explicit RequestParser(HttpRequest& request);
  ~RequestParser();

  // Returns how many bytes it used. The rest must come again, with more after them. It pauses at the end of the head,
  // and stops at the end of the request. Throws an HttpError if the bytes are not HTTP.
  size_t feed(std::string_view bytes);

  bool has_head() const;
  bool is_done() const;

  // These need the head.
  std::optional<uint64_t> content_length() const;
  bool keeps_connection() const;
  bool is_http_1_0() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

// Such as "Not Found".
std::string_view reason_phrase(int status);

}  // namespace benthic
