#include "server/http/connection.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/log.h"
#include "base/system.h"
#include "server/http/response.h"
#include "server/http/site.h"
#include "server/http/text.h"
#include "server/http/wire.h"
#include "server/json.h"

namespace benthic {
namespace {

// Together, the bodies in memory may be this many times the limit on one.
constexpr uint64_t kBodiesAtOnce = 16;
// In bytes a second, once the timeout's grace is spent.
constexpr double kSlowestUpload = 16 << 10;
constexpr double kRefusalPatienceSeconds = 1;
constexpr size_t kLongestId = 128;
constexpr size_t kLongestShownPath = 100;
// nginx's number, for the log alone.
constexpr int kClientGone = 499;

bool is_harmless_id(std::string_view id) {
  const auto is_harmless = [](char byte) {
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           std::string_view("-_.:/+=@").find(byte) != std::string_view::npos;
  };
  return !id.empty() && id.size() <= kLongestId && std::ranges::all_of(id, is_harmless);
}

// One request, from its first byte to its line in the log.
class Visit {
 public:
  Visit(Channel& channel, Site& site, bool is_surplus)
      : channel_(channel), site_(site), is_surplus_(is_surplus), parser_(request_), response_(channel, request_) {
    ++site_.requests;
    request_.id = random_id("req_");
  }
  Visit(const Visit&) = delete;
  ~Visit() {
    site_.body_bytes -= counted_bytes_;
    --site_.requests;
  }

  // Returns whether the connection can take another request.
  bool run() {
    try {
      try {
        answer();
      } catch (...) {
        refuse(to_http_error(std::current_exception()));
      }
      response_.finish();
    } catch (const Disconnected& reason) {
      response_.note(fmt::format("({})", reason.what()));
      record(kClientGone);
      return false;
    }
    record(response_.status());
    return response_.framing.keeps_connection;
  }

 private:
  void answer() {
    read_head();
    const Router* router = site_.router;
    if (router != nullptr) match_ = router->find(request_.method, request_.path);

    site_.guards.check_host(request_);
    if (const auto origin = site_.guards.check_origin(request_)) admit_origin(*origin);
    if (is_surplus_) {
      throw HttpError(503, fmt::format("the server has its limit of {} connections; try again, or raise "
                                       "--max-connections",
                                       site_.options.connections));
    }
    if (request_.method == "OPTIONS") return answer_preflight();
    if (router == nullptr) throw HttpError(503, "the model is loading; try again shortly");
    if (match_.route == nullptr) refuse_route();
    if (match_.route->access == Access::keyed) site_.guards.check_key(request_);
    if (site_.draining && request_.method != "GET") throw HttpError(503, "the server is shutting down");

    read_body();
    request_.parameter = match_.parameter;
    match_.route->handler(response_);
  }

  void feed_parser() {
    channel_.consume(parser_.feed(channel_.input()));
    response_.framing.keeps_connection =
        parser_.is_done() && parser_.keeps_connection() && !is_surplus_ && !site_.draining;
  }

  void receive_before(double deadline) {
    const double left = std::min(deadline - seconds_now(), site_.options.timeout_seconds);
    if (left > 0 && channel_.receive(left)) return;
    throw HttpError(408, fmt::format("the request came too slowly; the server waits {} s, as --timeout says",
                                     site_.options.timeout_seconds));
  }

  void read_head() {
    const double deadline = started_ + (is_surplus_ ? kRefusalPatienceSeconds : site_.options.timeout_seconds);
    for (feed_parser(); !parser_.has_head(); feed_parser()) receive_before(deadline);

    if (const auto id = request_.header("x-request-id"); id && is_harmless_id(*id)) request_.id = *id;
    response_.framing.may_chunk = !parser_.is_http_1_0();
    response_.framing.head_only = request_.method == "HEAD";
    if (response_.framing.head_only) request_.method = "GET";
  }

  void check_body_size(uint64_t bytes) const {
    if (bytes <= site_.options.body_bytes) return;
    throw HttpError(413, fmt::format("the request's body is over {}; send less, or raise --max-body",
                                     format_bytes(site_.options.body_bytes)));
  }

  void count_body() {
    const uint64_t size = request_.body.size();
    const uint64_t total = site_.body_bytes += size - std::exchange(counted_bytes_, size);
    check_body_size(size);
    if (total / kBodiesAtOnce <= site_.options.body_bytes) return;
    response_.framing.keeps_connection = false;
    throw HttpError(503, "the server holds too many large requests; try again shortly");
  }

  void read_body() {
    if (parser_.is_done()) return;
    check_body_size(parser_.content_length().value_or(0));
    if (const auto coding = request_.header("content-encoding"); coding && lower_case(*coding) != "identity") {
      throw HttpError(415, "this server reads no compressed body; send it without Content-Encoding");
    }
    if (!parser_.is_http_1_0() && lower_case(request_.header("expect").value_or("")) == "100-continue") {
      channel_.send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    const double grace_ends = seconds_now() + site_.options.timeout_seconds;
    while (true) {
      feed_parser();
      count_body();
      if (parser_.is_done()) return;
      receive_before(grace_ends + static_cast<double>(request_.body.size()) / kSlowestUpload);
    }
  }

  void admit_origin(std::string_view origin) {
    response_.set_header("Access-Control-Allow-Origin", origin);
    response_.set_header("Access-Control-Expose-Headers", "X-Request-Id, Request-Id, Retry-After");
    response_.set_header("Vary", "Origin");
  }

  void answer_preflight() {
    response_.set_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
    if (const auto headers = request_.header("access-control-request-headers")) {
      response_.set_header("Access-Control-Allow-Headers", *headers);
    }
    response_.set_header("Access-Control-Max-Age", "600");
    response_.send(204, "", "");
  }

  [[noreturn]] void refuse_route() {
    const std::string path = printable(request_.path, kLongestShownPath);
    if (match_.others.empty()) throw HttpError(404, fmt::format("this server has no route {}", path));
    std::string methods;
    for (const Route* other : match_.others) {
      if (methods.find(other->method) == std::string::npos) methods += (methods.empty() ? "" : ", ") + other->method;
    }
    response_.set_header("Allow", methods);
    throw HttpError(405, fmt::format("{} takes only {}", path, methods));
  }

  // The one that matched, or else one with the same path.
  const Route* route() const { return match_.others.empty() ? match_.route : match_.others.front(); }

  void refuse(const HttpError& error) {
    // Other messages may quote the request.
    if (error.status() >= 500) response_.note(fmt::format("({})", error.what()));
    response_.send_error(error, route() != nullptr ? route()->errors : ErrorFormat());
  }

  void record(int status) {
    {
      const std::lock_guard lock(site_.mutex);
      ++site_.responses[{route() != nullptr ? route()->pattern : "", status}];
    }
    if (status == 200 && route() != nullptr && route()->is_polled) return;
    const std::string method = response_.framing.head_only ? "HEAD" : printable(request_.method, kLongestShownPath);
    const std::string target = method.empty() ? "- -" : method + " " + printable(request_.path, kLongestShownPath);
    notice("{} {} {} {:.3f}s id={}{}", channel_.peer(), target, status, seconds_now() - started_, request_.id,
           response_.notes());
  }

  Channel& channel_;
  Site& site_;
  const bool is_surplus_;
  const double started_ = seconds_now();
  HttpRequest request_;
  RequestParser parser_;
  Response response_;
  Router::Match match_;
  uint64_t counted_bytes_ = 0;
};

// False if the client leaves or idles. Blank lines between requests mean nothing.
bool await_request(Channel& channel, double seconds) {
  const double deadline = seconds_now() + seconds;
  try {
    while (true) {
      channel.consume(channel.input().find_first_not_of("\r\n"));
      if (!channel.input().empty()) return true;
      if (seconds_now() > deadline || !channel.receive(deadline - seconds_now())) return false;
    }
  } catch (const Disconnected&) {
    return false;
  }
}

}  // namespace

void serve_connection(Channel& channel, Site& site) {
  for (double patience = site.options.timeout_seconds; await_request(channel, patience);
       patience = site.options.idle_seconds) {
    const bool goes_on = Visit(channel, site, false).run();
    if (!goes_on) return channel.linger();
  }
}

void refuse_connection(Channel& channel, Site& site) {
  if (!await_request(channel, kRefusalPatienceSeconds)) return;
  Visit(channel, site, true).run();
  channel.linger();
}

}  // namespace benthic
