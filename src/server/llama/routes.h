#pragma once

namespace benthic {

class Router;
class Service;

// The routes of llama.cpp's server that belong to no other protocol. The service must outlive the router.
void add_llama_routes(Router& router, Service& service);

}  // namespace benthic
