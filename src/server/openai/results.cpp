#include "server/openai/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "text/utf8.h"

namespace benthic::openai {
namespace {

Json describe_token(const Tokenizer& tokenizer, Token token, float logprob) {
  Json bytes = Json::array();
  for (const char byte : tokenizer.piece(token)) bytes.push_back(static_cast<uint8_t>(byte));
  return {{"token", token_name(tokenizer, token)}, {"logprob", finite_logprob(logprob)}, {"bytes", std::move(bytes)}};
}

}  // namespace

bool is_cut_short(const Reply& reply) {
  return reply.result.reason == FinishReason::max_tokens || reply.result.reason == FinishReason::context_full;
}

Json completion_usage(const Generation& generation, int choices_per_prompt) {
  int64_t prompt = 0;
  int64_t cached = 0;
  int64_t completion = 0;
  int64_t reasoning = 0;
  for (int choice = 0; choice < generation.choices(); ++choice) {
    const Reply& reply = generation.reply(choice);
    completion += std::ssize(reply.result.tokens);
    reasoning += reply.reasoning_tokens;
    // Later choices reuse what the first has just computed, which is not what the client means by cached.
    if (choice % choices_per_prompt != 0) continue;
    prompt += reply.result.prompt_tokens;
    cached += reply.result.reused;
  }
  return {{"prompt_tokens", prompt},
          {"completion_tokens", completion},
          {"total_tokens", prompt + completion},
          {"prompt_tokens_details", {{"cached_tokens", cached}}},
          {"completion_tokens_details", {{"reasoning_tokens", reasoning}}}};
}

std::string token_name(const Tokenizer& tokenizer, Token token) {
  const std::string_view piece = tokenizer.piece(token);
  if (is_valid_utf8(piece)) return std::string(piece);
  std::string name = "bytes:";
  for (const char byte : piece) name += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return name;
}

float finite_logprob(float logprob) {
  constexpr float kImpossible = -9999;  // OpenAI's figure
  return std::max(kImpossible, logprob);
}

Json logprob_entry(const Tokenizer& tokenizer, const Event& event) {
  Json entry = describe_token(tokenizer, event.token, event.logprobs.chosen);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const auto& [token, logprob] : event.logprobs.top) top.push_back(describe_token(tokenizer, token, logprob));
  return entry;
}

}  // namespace benthic::openai
