#include "server/routes.h"

// One line for each protocol's header, and one for its routes.
#include "server/web/page.h"

namespace benthic {

void add_model_routes(Router& router, [[maybe_unused]] Service& service) { add_page_routes(router); }

}  // namespace benthic
