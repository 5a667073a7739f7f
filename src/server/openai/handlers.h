#pragma once

namespace benthic {
class Exchange;
class Service;
}  // namespace benthic

namespace benthic::openai {

class ResponseStore;

void create_chat_completion(Service& service, Exchange& exchange);
void create_completion(Service& service, Exchange& exchange);
void create_embeddings(Service& service, Exchange& exchange);

void list_models(const Service& service, Exchange& exchange);
void get_model(const Service& service, Exchange& exchange);

void create_response(Service& service, ResponseStore& store, Exchange& exchange);
void count_response_tokens(const Service& service, ResponseStore& store, Exchange& exchange);
void get_response(ResponseStore& store, Exchange& exchange);
void delete_response(ResponseStore& store, Exchange& exchange);

}  // namespace benthic::openai
