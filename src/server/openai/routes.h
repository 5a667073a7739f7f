#pragma once

namespace benthic {

class Router;
class Service;

// Chat Completions, Completions, Responses, Embeddings and Models.
void add_openai_routes(Router& router, Service& service);

}  // namespace benthic
