#pragma once

namespace benthic {

class Router;

// The web page at /, and its files under /assets/. They hold nothing of the server's, so they need no key.
void add_page_routes(Router& router);

}  // namespace benthic
