#pragma once

#include "server/http/http_server.h"
#include "server/service.h"

namespace benthic {

// Answers every route until SIGINT or SIGTERM. Requests under way then get `drain_seconds` to finish, or until a second
// signal. When it returns, the server is closed.
void serve_until_stopped(HttpServer& http, Service& service, double drain_seconds);

}  // namespace benthic
