#pragma once

#include <functional>
#include <optional>

#include "chat/message.h"
#include "chat/prompt.h"
#include "chat/reply.h"

namespace benthic {

constexpr int kMostChoices = 128;
constexpr int kMostTopLogprobs = 100;

// What a translator asks of the model. Service::chat_job and Service::text_job make one with the server's defaults.
struct Job {
  Prompt prompt;
  ReplyOptions options;
  int choices = 1;  // replies, which share the prompt's computation
  // If set, token events carry log-probabilities, with this many alternatives.
  std::optional<int> top_logprobs;
  // Report each prompt token but the first, with log-probabilities. The whole prompt is then computed.
  bool score_prompt = false;
  // What the prompt was rendered from, so that the next turn can be prepared while the server is idle.
  std::optional<Conversation> conversation;

  // A prompt whose bytes prove that it cannot fit is left without tokens, and Service::start refuses it.
  struct Oversize {
    size_t least_tokens = 0;
    std::function<size_t()> count_tokens;
  };
  std::optional<Oversize> oversize;

  size_t count_prompt_tokens() const { return oversize ? oversize->count_tokens() : prompt.tokens.size(); }
};

}  // namespace benthic
