#pragma once

#include <string>
#include <vector>

#include "server/job.h"
#include "server/json.h"
#include "server/openai/response_tools.h"

namespace benthic {
class Service;
struct HttpRequest;
}  // namespace benthic

namespace benthic::openai {

class ResponseStore;

// The body of a Responses request, which must outlive it.
struct ResponseRequest {
  Job job;
  ResponseTools tools;
  std::vector<Message> input;  // with that of earlier responses, and without the instructions
  std::string cache_salt;
  bool is_streamed = false;
  bool is_stored = true;
  bool wants_logprobs = false;
  bool wants_summary = false;  // reasoning goes out as a summary, which is all that some clients show
  bool only_warms_cache = false;
};

ResponseRequest read_response_request(const Field& body, const HttpRequest& http, const Service& service,
                                      ResponseStore& store);

// A response that has just begun. It repeats the request's settings.
Json begin_response(const Field& body, const ResponseRequest& request, const std::string& model);

}  // namespace benthic::openai
