#include "server/server.h"

#include <cmath>

#include "base/log.h"
#include "base/stop_signals.h"
#include "base/system.h"
#include "engine/engine.h"
#include "server/cache_salt.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/status.h"

namespace benthic {
namespace {

constexpr double kPollSeconds = 0.02;
// For aborted requests to tell their clients.
constexpr double kFarewellSeconds = 5;

void add_operation_routes(Router& router, HttpServer& http, Service& service) {
  const auto add = [&router](const char* path, Access access, const Router::Handler& handler) {
    router.add({.method = "GET", .pattern = path, .handler = handler, .access = access, .is_polled = true});
  };
  const auto health = [&http, &service](Exchange& exchange) {
    if (http.is_draining()) throw HttpError(503, "the server is shutting down");
    if (const std::string lost = service.engine().stats().lost_device; !lost.empty()) throw HttpError(503, lost);
    if (service.is_stuck()) {
      throw HttpError(
          503, fmt::format("the engine has had work but ended no step for over {} s", service.options().stuck_seconds));
    }
    exchange.send_json(R"({"status":"ok"})");
  };
  add("/health", Access::open, health);
  add("/v1/health", Access::open, health);
  add("/version", Access::open,
      [](Exchange& exchange) { exchange.send_json("{\"version\":\"" BENTHIC_VERSION "\"}"); });
  add("/metrics", Access::keyed, [&http, &service](Exchange& exchange) {
    exchange.send(200, "text/plain; version=0.0.4; charset=utf-8", metrics_text(service, http));
  });
  add("/status", Access::keyed,
      [&service](Exchange& exchange) { exchange.send_json(status_json(service, cache_salt_of(exchange.request()))); });
}

// False if the time ran out or a signal came first.
bool await_requests(const HttpServer& http, const StopSignals& signals, double seconds) {
  const double deadline = seconds_now() + seconds;
  while (http.requests_under_way() > 0) {
    if (seconds_now() >= deadline || signals.wait(kPollSeconds)) return false;
  }
  return true;
}

// No handler may outlive the router or the service, however the function ends.
struct Closer {
  HttpServer& http;
  ~Closer() { http.close(); }
};

}  // namespace

void serve_until_stopped(HttpServer& http, Service& service, double drain_seconds) {
  Router router;
  add_operation_routes(router, http, service);
  add_model_routes(router, service);
  const Closer closer{http};
  // They end before the server closes, so that one more signal ends a process whose engine is stuck.
  const StopSignals signals;
  http.open(router);
  notice("ready: {} at {}, with a context of {} tokens", service.name(), http.address(), service.context());

  signals.wait(INFINITY);
  http.drain();
  if (const int count = http.requests_under_way(); count > 0) {
    notice("stopping; the requests under way ({}) have {} s to finish, or until another signal", count, drain_seconds);
  }
  if (await_requests(http, signals, drain_seconds)) return;
  service.abort();
  await_requests(http, signals, kFarewellSeconds);
}

}  // namespace benthic
