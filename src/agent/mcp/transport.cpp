#include "agent/mcp/transport.h"

#include <algorithm>
#include <charconv>

#include "agent/result_text.h"
#include "base/system.h"
#include "text/jinja/json.h"
#include "text/utf8.h"

namespace benthic::mcp {
namespace {

constexpr int kMethodNotFound = -32601;
constexpr size_t kExcerptBytes = 200;
constexpr size_t kEscapeBytes = 6;
constexpr std::string_view kNotNumbers[] = {"NaN", "Infinity", "-Infinity"};

bool is_message(const Json& value) {
  return member(value, "jsonrpc") == "2.0" && (member(value, "method").is_string() || is_response(value));
}

// The code unit of a \uXXXX at the start of the text, or else 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= kEscapeBytes && text.starts_with("\\u")) std::from_chars(&text[2], &text[2] + 4, unit, 16);
  return unit;
}

// JavaScript writes half of a surrogate pair where it cut a string, and Python writes NaN and Infinity. A response with
// one of those would otherwise be noise, and its call would wait for the time-out.
std::string as_strict_json(std::string_view rest) {
  std::string strict;
  const auto replace = [&](size_t bytes, std::string_view with) {
    strict += with;
    rest.remove_prefix(bytes);
  };
  const auto keep = [&](size_t bytes) { replace(std::min(bytes, rest.size()), rest.substr(0, bytes)); };
  for (bool in_string = false; !rest.empty();) {
    const auto* word =
        std::ranges::find_if(kNotNumbers, [&](std::string_view one) { return !in_string && rest.starts_with(one); });
    const unsigned half = escaped_unit(rest) & 0xFC00;
    if (word != std::end(kNotNumbers)) {
      replace(word->size(), "null");
    } else if (half == 0xD800 && (escaped_unit(rest.substr(kEscapeBytes)) & 0xFC00) == 0xDC00) {
      keep(2 * kEscapeBytes);
    } else if (half == 0xD800 || half == 0xDC00) {
      replace(kEscapeBytes, "\\ufffd");
    } else {
      in_string = in_string != (rest.front() == '"');
      keep(rest.front() == '\\' ? 2 : 1);
    }
  }
  return strict;
}

}  // namespace

Patience::Patience(std::stop_token stop, double seconds)
    : stop_(std::move(stop)), seconds_(seconds), start_(seconds_now()) {}

double Patience::seconds_left() const { return start_ + seconds_ - seconds_now(); }

void Patience::give_up() const {
  if (stop_.stop_requested()) fail(ErrorKind::cancelled, "had not answered when the call was given up");
  fail(ErrorKind::network, "did not answer within {} seconds", seconds_);
}

JsonArray messages_in(std::string_view text) {
  Json value;
  try {
    value = jinja::parse_json(as_strict_json(repair_utf8(text)));
  } catch (const Error&) {
    return {};
  }
  JsonArray messages = value.is_list() ? value.list() : JsonArray(1, value);
  return std::ranges::all_of(messages, is_message) ? messages : JsonArray();
}

bool is_response(const Json& message) {
  return !member(message, "result").is_undefined() || !member(message, "error").is_absent();
}

Json response_to(const Json& message) {
  const Json id = member(message, "id");
  if (is_response(message) || id.is_absent()) return {};
  JsonObject response{{"jsonrpc", "2.0"}, {"id", id}};
  // We declare no capability, so a ping is all that a server may ask.
  if (member(message, "method") == "ping") {
    response.set("result", JsonObject());
  } else {
    response.set("error", JsonObject{{"code", kMethodNotFound}, {"message", "Method not found"}});
  }
  return response;
}

std::string excerpt(std::string_view text) {
  const std::string valid = repair_utf8(text.substr(0, 2 * kExcerptBytes));
  return std::string(start_of(valid, kExcerptBytes)) + (valid.size() > kExcerptBytes ? "..." : "");
}

}  // namespace benthic::mcp
