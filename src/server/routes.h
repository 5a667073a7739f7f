#pragma once

namespace benthic {

class Router;
class Service;

// Every protocol's routes. The service must outlive the router.
void add_model_routes(Router& router, Service& service);

}  // namespace benthic
