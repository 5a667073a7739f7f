#include "server/routes.h"

// One line for each protocol's header, and one for its routes.

namespace benthic {

void add_model_routes([[maybe_unused]] Router& router, [[maybe_unused]] Service& service) {}

}  // namespace benthic
