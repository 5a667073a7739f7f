#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace benthic {

struct HttpRequest {
  std::string method;                                        // HEAD is routed as GET
  std::string path;                                          // percent-decoded, without the query
  std::string query;                                         // as it was sent, without the question mark
  std::vector<std::pair<std::string, std::string>> headers;  // with names in lower case
  std::string body;
  std::string id;         // the client's x-request-id if it is harmless, or else a new one
  std::string parameter;  // the part of the path that the route's {placeholder} matched

  // `name` is in lower case.
  std::optional<std::string_view> header(std::string_view name) const;
  // Percent-decoded.
  std::optional<std::string> query_value(std::string_view name) const;
};

// One request and its response. It belongs to the handler's thread, which may block. Whatever sends or waits throws
// Disconnected once the client has gone.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const HttpRequest& request() const = 0;
  // Before the response begins.
  virtual void set_header(std::string_view name, std::string_view value) = 0;

  // A whole response. It may follow keep_alive().
  virtual void send(int status, std::string_view content_type, std::string_view body) = 0;
  void send_json(std::string_view body, int status = 200) { send(status, "application/json", body); }
  // For a JSON response that is slow to come: commits to status 200, and sends white space.
  virtual void keep_alive() = 0;

  // Sends status 200 and the headers at once. The stream ends when the handler returns.
  virtual void begin_stream(std::string_view content_type = "text/event-stream") = 0;
  virtual void write(std::string_view bytes) = 0;
  // A server-sent event. `data` is one line, and an empty `name` is left out.
  void send_event(std::string_view name, std::string_view data);
  void send_event(std::string_view data) { send_event("", data); }
  virtual bool is_streaming() const = 0;

  // Sleeps until wake() or for that long. A wake() that came earlier counts.
  virtual void wait(double seconds) = 0;
  // The one method for other threads. It never blocks.
  virtual void wake() = 0;

  // Adds to the request's line in the log, so it must hold no text of the client's.
  virtual void note(std::string_view text) = 0;
};

}  // namespace benthic
