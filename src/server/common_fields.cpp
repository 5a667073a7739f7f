#include "server/common_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "server/http/http_error.h"
#include "server/service.h"

namespace benthic {
namespace {

constexpr size_t kMostStopStrings = 256;
constexpr size_t kLongestStopString = 4096;
constexpr size_t kLongestBiasedText = 4096;
constexpr int kLargestInteger = std::numeric_limits<int>::max();
// Far beyond any use, and far within a float.
constexpr double kLargestSetting = 1e6;
// OpenAI's bias that bans a token. Logits of open models can differ by more than that.
constexpr double kBanningBias = -100;
// llama.cpp's scripts ask for a random seed with -1, or with the same in 32 bits.
constexpr double kRandomSeed = 0xFFFFFFFF;

void read(const Field& field, float& value, double lowest, double highest) {
  if (field) value = static_cast<float>(field.number(lowest, highest));
}

void read(const Field& field, int& value, int lowest, int highest = kLargestInteger) {
  if (field) value = field.integer(lowest, highest);
}

void read_seed(const Field& field, uint64_t& seed) {
  if (!field) return;
  if (const double number = field.number(); number == -1 || number == kRandomSeed) return;
  seed = field.json().is_number_integer() ? field.json().get<uint64_t>() : field.integer();
}

float read_bias(const Field& field) {
  if (field.is_boolean() && !field.boolean()) return -INFINITY;
  const double bias = field.number(std::numeric_limits<double>::lowest(), kLargestSetting);
  return bias <= kBanningBias ? -INFINITY : static_cast<float>(bias);
}

std::vector<Token> tokens_of_text(const std::string& text, const Field& list, const Tokenizer& tokenizer) {
  if (text.size() > kLongestBiasedText) list.refuse(fmt::format("has a text of over {} bytes", kLongestBiasedText));
  return tokenizer.encode(text);
}

// A key is a token's id, or text whose tokens all get the bias.
std::vector<Token> tokens_of_key(const std::string& key, const Field& list, const Tokenizer& tokenizer) {
  int64_t id = 0;
  const auto [end, problem] = std::from_chars(key.data(), key.data() + key.size(), id);
  if (key.empty() || end != key.data() + key.size()) return tokens_of_text(key, list, tokenizer);
  if (problem != std::errc() || id < 0 || id >= std::ssize(tokenizer)) {
    list[key].refuse(fmt::format("names no token; this model's are 0 to {}", tokenizer.size() - 1));
  }
  return {static_cast<Token>(id)};
}

// {"id": bias}, or llama.cpp's [[id or text, bias or false]].
void read_logit_bias(const Field& field, const Tokenizer& tokenizer, std::vector<LogitBias>& biases) {
  const auto add = [&](const std::vector<Token>& tokens, const Field& bias) {
    const float amount = read_bias(bias);
    for (const Token token : tokens) biases.push_back({token, amount});
    // Every reply gets a copy.
    if (biases.size() > tokenizer.size()) field.refuse("names more tokens than the model has");
  };
  if (!field.is_array()) {
    for (const auto& [key, bias] : field.members()) add(tokens_of_key(key, field, tokenizer), bias);
    return;
  }
  for (const Field& entry : field.items()) {
    const std::vector<Field> pair = entry.items();
    if (pair.size() != 2) entry.refuse("must be a token and its bias");
    add(pair[0].is_text() ? tokens_of_text(pair[0].text(), field, tokenizer)
                          : std::vector{read_token(pair[0], tokenizer)},
        pair[1]);
  }
}

void read_sampling(const Field& body, const Tokenizer& tokenizer, SamplingOptions& sampling) {
  // A negative temperature is greedy in llama.cpp, and a top_k of -1 keeps all in vLLM.
  read(body["temperature"], sampling.temperature, -kLargestSetting, kLargestSetting);
  sampling.temperature = std::max(sampling.temperature, 0.0F);
  read(body["top_k"], sampling.top_k, -1);
  sampling.top_k = std::max(sampling.top_k, 0);
  read(body["top_p"], sampling.top_p, 0, 1);
  read(body["min_p"], sampling.min_p, 0, 1);
  read(body["repeat_penalty"].otherwise(body["repetition_penalty"]), sampling.repeat_penalty, 0, kLargestSetting);
  read(body["repeat_last_n"], sampling.repeat_last_n, -1);
  read(body["presence_penalty"], sampling.presence_penalty, -kLargestSetting, kLargestSetting);
  read(body["frequency_penalty"], sampling.frequency_penalty, -kLargestSetting, kLargestSetting);
  read_seed(body["seed"], sampling.seed);
  read_logit_bias(body["logit_bias"], tokenizer, sampling.logit_bias);
}

void read_speculation(const Field& body, Speculation& speculation) {
  const auto field = [&](const std::string& name) {
    return body["speculative." + name].otherwise(body["speculative"][name]);
  };
  read(field("n_max"), speculation.max_tokens, 0);
  read(field("n_min"), speculation.min_tokens, 0);
  read(field("p_min"), speculation.min_probability, 0, 1);
  speculation.max_tokens = std::min(speculation.max_tokens, kLongestDraft);
  speculation.min_tokens = std::min(speculation.min_tokens, speculation.max_tokens);
}

void read_shape(const Field& body, ReplyOptions& options) {
  const std::string grammar = body["grammar"].text_or("");
  const Field schema = body["json_schema"];
  if (grammar.empty() && !schema) return;
  if (!grammar.empty() && schema) schema.refuse("cannot be given together with grammar");
  options.grammar = grammar;
  options.json_schema = schema.is_text() ? schema.text() : schema ? schema.object_text() : "";
}

}  // namespace

void read_reply_fields(const Field& body, const Tokenizer& tokenizer, ReplyOptions& options) {
  Request& request = options.request;
  read_sampling(body, tokenizer, request.sampling);
  read_speculation(body, request.speculation);
  read_stop_strings(body["stop"], options);
  read_shape(body, options);
  options.ignore_stop_tokens = body["ignore_eos"].boolean_or(options.ignore_stop_tokens);
  request.use_cache = body["cache_prompt"].boolean_or(request.use_cache);
  read(body["n_keep"], request.keep, -1);
  request.cache_salt = body["cache_salt"].text_or(request.cache_salt);
  if (const Field budget = body["reasoning_budget"]) {
    options.reasoning_budget = budget.integer(-1) < 0 ? std::nullopt : std::optional(budget.integer());
  }
}

void read_template_fields(const Field& body, Conversation& conversation) {
  const Field given = body["chat_template_kwargs"];
  if (!given) return;
  if (const Field thinking = given["enable_thinking"]) conversation.thinking = thinking.boolean();
  // Where a key comes twice, the parser keeps the last value.
  std::string members;
  for (const std::string& object : {conversation.template_arguments, given.object_text()}) {
    if (object.empty()) continue;
    const std::string compact = dump(parse_body(object));
    if (compact == "{}") continue;
    members += (members.empty() ? "" : ",") + compact.substr(1, compact.size() - 2);
  }
  Json merged = parse_body("{" + members + "}");
  if (conversation.thinking) merged.erase("enable_thinking");
  conversation.template_arguments = dump(merged);
}

void read_stop_strings(const Field& field, ReplyOptions& options) {
  if (field && !field.is_text() && !field.is_array()) field.refuse("must be a string or an array of strings");
  if (field.json().size() > kMostStopStrings) field.refuse(fmt::format("has over {} strings", kMostStopStrings));
  for (const Field& stop : field.is_text() ? std::vector{field} : field.items()) {
    if (stop.text().size() > kLongestStopString) stop.refuse(fmt::format("is over {} bytes", kLongestStopString));
    if (!stop.text().empty()) options.stop_strings.push_back(stop.text());
  }
}

void read_max_tokens(const Field& field, ReplyOptions& options) {
  if (!field) return;
  const int limit = field.is_number() && field.number() > kLargestInteger ? kLargestInteger : field.integer(-2);
  options.request.max_tokens = limit < 0 ? kLargestInteger : limit;
}

Token read_token(const Field& field, const Tokenizer& tokenizer) {
  return field.integer(0, static_cast<int>(tokenizer.size()) - 1);
}

std::vector<Token> read_tokens(const Field& field, const Tokenizer& tokenizer, bool add_bos) {
  if (field.is_text()) return tokenizer.encode(field.text(), {.add_bos = add_bos});
  if (!field.required().is_array()) field.refuse("must be a string or an array of token ids");
  std::vector<Token> tokens;
  for (const Field& part : field.items()) {
    if (!part.is_text()) {
      tokens.push_back(read_token(part, tokenizer));
      continue;
    }
    const std::vector<Token> encoded = tokenizer.encode(part.text(), {.add_bos = add_bos && tokens.empty()});
    tokens.insert(tokens.end(), encoded.begin(), encoded.end());
  }
  return tokens;
}

std::vector<Token> read_prompt_tokens(const Field& field, const Service& service) {
  if (service.shifts_context()) return read_tokens(field, service.tokenizer());
  std::string text = field.is_text() ? field.text() : "";
  if (field.is_array()) {
    for (const Json& part : field.json()) text += part.is_string() ? part.get_ref<const std::string&>() : "";
  }
  service.check_bytes(text);
  std::vector<Token> tokens = read_tokens(field, service.tokenizer());
  service.check_tokens(tokens.size());
  return tokens;
}

void check_copies(const Job& job, const Service& service) {
  if (!service.shifts_context() || job.choices == 1) return;
  if (job.prompt.tokens.size() * job.choices <= static_cast<size_t>(service.context()) * kMostChoices) return;
  throw HttpError(400,
                  fmt::format("{} replies to a prompt of {} tokens are over {} contexts in all; ask for fewer",
                              job.choices, job.prompt.tokens.size(), kMostChoices),
                  "n");
}

}  // namespace benthic
