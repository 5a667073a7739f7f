#pragma once

#include <string>

#include "server/generation.h"
#include "server/json.h"

// What several of OpenAI's protocols say about a reply in the same way.
namespace benthic::openai {

// By the output limit, or by the end of the context.
bool is_cut_short(const Reply& reply);

// The `usage` of Chat Completions and Completions. A prompt counts once, however many choices it has.
Json completion_usage(const Generation& generation, int choices_per_prompt);

// The token's text, or "bytes:\xe2\x80" for one that is not whole characters.
std::string token_name(const Tokenizer& tokenizer, Token token);
// JSON has no minus infinity.
float finite_logprob(float logprob);
// A token event as {token, logprob, bytes, top_logprobs}.
Json logprob_entry(const Tokenizer& tokenizer, const Event& event);

}  // namespace benthic::openai
