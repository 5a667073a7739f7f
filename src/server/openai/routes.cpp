#include "server/openai/routes.h"

#include <memory>

#include "server/http/router.h"
#include "server/openai/errors.h"
#include "server/openai/handlers.h"
#include "server/openai/response_store.h"

namespace benthic {

void add_openai_routes(Router& router, Service& service) {
  using namespace openai;
  const auto store = std::make_shared<ResponseStore>();
  const auto add = [&](const char* method, const char* pattern, Router::Handler handler) {
    router.add({method, pattern, std::move(handler), {.body = error_body}});
  };

  // llama-server also answers at these two without the version.
  for (const char* pattern : {"/v1/chat/completions", "/chat/completions"}) {
    add("POST", pattern, [&service](Exchange& exchange) { create_chat_completion(service, exchange); });
  }
  for (const char* pattern : {"/v1/models", "/models"}) {
    add("GET", pattern, [&service](Exchange& exchange) { list_models(service, exchange); });
  }
  add("GET", "/v1/models/{id}", [&service](Exchange& exchange) { get_model(service, exchange); });
  add("POST", "/v1/completions", [&service](Exchange& exchange) { create_completion(service, exchange); });
  add("POST", "/v1/embeddings", [&service](Exchange& exchange) { create_embeddings(service, exchange); });

  add("POST", "/v1/responses", [&service, store](Exchange& exchange) { create_response(service, *store, exchange); });
  add("POST", "/v1/responses/input_tokens",
      [&service, store](Exchange& exchange) { count_response_tokens(service, *store, exchange); });
  add("GET", "/v1/responses/{id}", [store](Exchange& exchange) { get_response(*store, exchange); });
  add("DELETE", "/v1/responses/{id}", [store](Exchange& exchange) { delete_response(*store, exchange); });

  // Otherwise each would be taken for the id of a response.
  const auto refuse = [&](const char* method, const char* pattern, const char* reason) {
    add(method, pattern, [reason](Exchange&) { throw HttpError(400, reason); });
  };
  refuse("GET", "/v1/responses/{id}/input_items", "this server does not list a response's input; keep what you sent");
  refuse("POST", "/v1/responses/{id}/cancel", "no response runs in the background; close its connection to cancel one");
  refuse("POST", "/v1/responses/compact", "this server does not compact; ask for a summary, or set truncation to auto");
}

}  // namespace benthic
