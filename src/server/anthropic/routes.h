#pragma once

namespace benthic {

class Router;
class Service;

// Anthropic's Messages API. The service must outlive the router.
void add_anthropic_routes(Router& router, Service& service);

}  // namespace benthic
