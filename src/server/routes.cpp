#include "server/routes.h"

// One line for each protocol's header, and one for its routes.
#include "server/anthropic/routes.h"
#include "server/llama/routes.h"
#include "server/openai/routes.h"
#include "server/web/page.h"

namespace benthic {

void add_model_routes(Router& router, Service& service) {
  add_openai_routes(router, service);
  add_anthropic_routes(router, service);
  add_llama_routes(router, service);
  add_page_routes(router);
}

}  // namespace benthic
