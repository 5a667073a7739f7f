#include "agent/mcp/transport.h"

#include <algorithm>

#include "agent/result_text.h"
#include "base/system.h"
#include "text/jinja/json.h"
#include "text/utf8.h"

namespace benthic::mcp {
namespace {

constexpr int kMethodNotFound = -32601;
constexpr size_t kExcerptBytes = 200;

bool is_message(const Json& value) {
  return member(value, "jsonrpc") == "2.0" && (member(value, "method").is_string() || is_response(value));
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
    value = jinja::parse_json(repair_utf8(text));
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
