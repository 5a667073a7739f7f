#include <algorithm>
#include <atomic>

#include "agent/mailbox.h"
#include "agent/mcp/event_stream.h"
#include "agent/mcp/http_call.h"
#include "base/ascii.h"
#include "base/log.h"

namespace benthic::mcp {
namespace {

constexpr double kPartingSeconds = 2;
constexpr int kDefaultRetryMilliseconds = 1000;

void check_size(size_t bytes) {
  if (bytes > kLargestMessage)
    fail(ErrorKind::malformed, "sent a message of more than {}", format_bytes(kLargestMessage));
}

std::string body_of(HttpCall& call) {
  std::string body;
  while (const std::optional<std::string> bytes = call.read()) check_size(body.append(*bytes).size());
  return body;
}

bool is_event_stream(const HttpCall& call) {
  return call.ok() && lower_case(call.header("Content-Type")).starts_with("text/event-stream");
}

// Each message is a POST. A request's answer is one JSON document, or a stream of events that ends with it.
class HttpTransport : public Transport {
 public:
  explicit HttpTransport(ServerConfig config) : config_(std::move(config)) {}

  ~HttpTransport() override {
    if (session_.empty() || has_expired_) return;
    try {
      const HttpCall farewell(request_of("DELETE", {}), Patience({}, kPartingSeconds));
    } catch (const Error&) {
      // The server will drop the session in its own time.
    }
  }

  Json exchange(const Json& request, const Headers& headers, const Patience& patience) override {
    HttpCall call(post_of(request, headers), patience);
    if (call.status() == 404 && !session_.empty()) {
      has_expired_ = true;
      throw SessionExpired();
    }
    if (member(request, "method") == "initialize" && call.ok()) session_ = call.header("Mcp-Session-Id");
    const Json id = member(request, "id");
    return is_event_stream(call) ? streamed_response(call, id, patience) : whole_response(call, id);
  }

  void notify(const Json& notification, const Patience& patience) override {
    const HttpCall call(post_of(notification, {}), patience);
    if (!call.ok()) fail(ErrorKind::network, "refused a message with HTTP status {}", call.status());
  }

  bool is_open() const override { return !has_expired_; }
  void set_version(const std::string& version) override { version_ = version; }

 private:
  HttpRequest request_of(const char* method, Headers headers) const {
    headers.insert(headers.end(), config_.headers.begin(), config_.headers.end());
    headers.emplace_back("Accept", "application/json, text/event-stream");
    if (!version_.empty()) headers.emplace_back("MCP-Protocol-Version", version_);
    if (!session_.empty()) headers.emplace_back("Mcp-Session-Id", session_);
    return {method, config_.url, std::move(headers)};
  }

  HttpRequest post_of(const Json& message, Headers headers) const {
    headers.emplace_back("Content-Type", "application/json");
    HttpRequest request = request_of("POST", std::move(headers));
    request.body = dump_json(message);
    return request;
  }

  static Json whole_response(HttpCall& call, const Json& id) {
    if (call.status() == 401 || call.status() == 403) {
      fail(ErrorKind::network, R"(refused us with HTTP status {}; give it credentials under "headers")", call.status());
    }
    const std::string body = body_of(call);
    for (const Json& message : messages_in(body)) {
      // An error that comes with a failing status need not have the id.
      if (is_response(message) && (member(message, "id") == id || !call.ok())) return message;
    }
    fail(ErrorKind::network, "answered with HTTP status {} and no response{}{}", call.status(),
         body.empty() ? "" : ": ", excerpt(body));
  }

  // Unless it is stateless, a server that numbers its events may close the connection at any time, and go on in
  // another.
  Json streamed_response(HttpCall& call, const Json& id, const Patience& patience) {
    EventStream stream;
    Json response = read_events(call, stream, id, patience);
    while (response.is_undefined()) {
      if (stream.last_id().empty() || version_ == kStatelessVersion) {
        fail(ErrorKind::network, "closed the connection without an answer");
      }
      const double pause = stream.retry_milliseconds().value_or(kDefaultRetryMilliseconds) / 1000.0;
      Mailbox<int>().take(std::min(pause, patience.seconds_left()), patience.stop());
      HttpCall rest(request_of("GET", {{"Last-Event-ID", stream.last_id()}}), patience);
      if (!is_event_stream(rest)) {
        fail(ErrorKind::network, "closed the connection, and refused to go on with HTTP status {}", rest.status());
      }
      stream.restart();
      response = read_events(rest, stream, id, patience);
    }
    return response;
  }

  // Undefined if the connection ends first.
  Json read_events(HttpCall& call, EventStream& stream, const Json& id, const Patience& patience) {
    while (const std::optional<std::string> bytes = read_until_broken(call)) {
      for (const std::string& data : stream.push(*bytes)) {
        const JsonArray messages = messages_in(data);
        if (messages.empty() && !has_reported_noise_.exchange(true)) {
          notice("the MCP server '{}' sent something that is not a message: {}", config_.name, excerpt(data));
        }
        for (const Json& message : messages) {
          if (is_response(message) && member(message, "id") == id) return message;
          if (const Json response = response_to(message); !response.is_undefined()) notify(response, patience);
        }
      }
      check_size(stream.held_bytes());
    }
    return {};
  }

  static std::optional<std::string> read_until_broken(HttpCall& call) {
    try {
      return call.read();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::io) throw;
      return std::nullopt;
    }
  }

  const ServerConfig config_;
  // These two are set in the handshake, before another thread has the transport.
  std::string version_;
  std::string session_;
  std::atomic<bool> has_expired_ = false;
  std::atomic<bool> has_reported_noise_ = false;
};

}  // namespace

std::unique_ptr<Transport> http_transport(const ServerConfig& config) {
  return std::make_unique<HttpTransport>(config);
}

}  // namespace benthic::mcp
