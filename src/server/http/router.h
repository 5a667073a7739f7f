#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/exchange.h"
#include "server/http/http_error.h"

namespace benthic {

// {"type": "error", "error": {"message", "type", "code"}}, which the clients of every protocol can read.
std::string general_error_body(const HttpError& error);

// How a protocol words a refusal, whether the server's guards made it or a handler threw it.
struct ErrorFormat {
  std::string (*body)(const HttpError&) = general_error_body;
  // Once a stream has begun, the body goes out as its last event, under this name.
  std::string_view event;
};

enum class Access {
  keyed,  // needs the API key, if the server has one
  open,
};

struct Route {
  std::string method;
  // It may hold one {placeholder}, which matches any text, slashes included. A pattern without one is tried first.
  std::string pattern;
  std::function<void(Exchange&)> handler;  // runs on the connection's thread, beside other handlers
  ErrorFormat errors;
  Access access = Access::keyed;
  bool is_polled = false;  // its successes would flood the log, and are left out
};

class Router {
 public:
  using Handler = std::function<void(Exchange&)>;

  void add(Route route);
  void get(std::string pattern, Handler handler, ErrorFormat errors = {}, Access access = Access::keyed) {
    add({"GET", std::move(pattern), std::move(handler), errors, access});
  }
  void post(std::string pattern, Handler handler, ErrorFormat errors = {}) {
    add({"POST", std::move(pattern), std::move(handler), errors});
  }

  struct Match {
    const Route* route = nullptr;
    std::string parameter;
    std::vector<const Route*> others;  // with the same path and another method
  };
  Match find(std::string_view method, std::string_view path) const;

 private:
  std::vector<Route> routes_;
};

}  // namespace benthic
