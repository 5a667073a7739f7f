#pragma once

#include <string>

#include "server/generation.h"
#include "server/http/exchange.h"

namespace benthic::anthropic {

struct ResponseOptions {
  std::string model;
  int prompt_tokens = 0;
  bool omits_thinking = false;  // its text travels in the signature instead
};

// Each waits for the generation to end.
void send_message(Generation& generation, const ResponseOptions& options, Exchange& exchange);
void stream_message(Generation& generation, const ResponseOptions& options, Exchange& exchange);

}  // namespace benthic::anthropic
