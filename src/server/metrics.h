#pragma once

#include <string>

namespace benthic {

class HttpServer;
class Service;

// In Prometheus's text format.
std::string metrics_text(const Service& service, HttpServer& http);

}  // namespace benthic
