#pragma once

#include <vector>

#include "server/job.h"
#include "server/json.h"

// The fields that mean the same in every protocol. What a request leaves out keeps its value.
namespace benthic {

class Service;

// temperature, top_k, top_p, min_p, repeat_penalty or repetition_penalty, repeat_last_n, presence_penalty,
// frequency_penalty, seed, logit_bias, stop, ignore_eos, cache_prompt, cache_salt, n_keep, grammar, json_schema,
// reasoning_budget, and speculative.n_max, .n_min and .p_min, whether dotted or nested.
void read_reply_fields(const Field& body, const Tokenizer& tokenizer, ReplyOptions& options);
// chat_template_kwargs, which add to the conversation's. Its enable_thinking sets Conversation::thinking.
void read_template_fields(const Field& body, Conversation& conversation);

// A string or a list of them. Adds to the options' stop strings.
void read_stop_strings(const Field& field, ReplyOptions& options);
// An output limit of any size. -1 and -2, as in llama.cpp, set none.
void read_max_tokens(const Field& field, ReplyOptions& options);
// An id within the vocabulary.
Token read_token(const Field& field, const Tokenizer& tokenizer);
// A string, or a list of ids and strings. Control tokens in a string count as such. With `add_bos`, a prompt that
// starts with a string starts with BOS if the model asks for one.
std::vector<Token> read_tokens(const Field& field, const Tokenizer& tokenizer, bool add_bos = true);
// The same, for a prompt. One that cannot fit is refused here, before anything is copied for each of its replies.
std::vector<Token> read_prompt_tokens(const Field& field, const Service& service);
// Each choice holds a copy of its prompt, and with a context shift that may be of any length.
void check_copies(const Job& job, const Service& service);

}  // namespace benthic
