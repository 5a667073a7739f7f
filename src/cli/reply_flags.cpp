#include "cli/reply_flags.h"

#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// Such as "198+1.5" or "2-inf".
LogitBias parse_bias(std::string_view text) {
  const size_t sign = text.find_first_of("+-", 1);
  if (sign == std::string_view::npos) {
    fail(ErrorKind::invalid_argument, "expected a token's id and a signed bias, such as 198+1.5 or 2-inf");
  }
  LogitBias entry{.bias = INFINITY};
  parse_value(text.substr(0, sign), entry.token);
  if (text.substr(sign) != "-inf") parse_value(text.substr(sign + 1), entry.bias);
  if (text[sign] == '-') entry.bias = -entry.bias;
  return entry;
}

// A newline is hard to type into a shell, so \n and \t are understood. Any other backslash but \\ stays.
std::string parse_stop_string(std::string_view text) {
  if (text.empty() || !is_valid_utf8(text)) fail(ErrorKind::invalid_argument, "expected some text in UTF-8");
  std::string stop;
  while (!text.empty()) {
    const size_t escape = text.size() > 1 && text[0] == '\\' ? std::string_view("nt\\").find(text[1]) : text.npos;
    stop += escape == text.npos ? text[0] : "\n\t\\"[escape];
    text.remove_prefix(escape == text.npos ? 1 : 2);
  }
  return stop;
}

}  // namespace

ReplyFlags::ReplyFlags(CommandLine& line) {
  line.section("Length");
  declare_length(line);
  line.section("Sampling (default: as in the model's files)");
  declare_sampling(line);
  line.section("Speculation (changes the speed, never the reply)");
  declare_speculation(line);
  line.section("Options");
}

void ReplyFlags::declare_length(CommandLine& line) {
  line.option("-n,--predict,--n-predict", max_tokens_, "The most tokens in a reply (default: -1, no limit)")
      .at_least(-1);
  const auto set_budget = [this](const std::string& text) {
    if (text != "-1") parse_value(text, options_.reasoning_budget);
  };
  line.option("--reasoning-budget", "N", set_budget, "The most tokens of reasoning (default: -1, no limit)")
      .at_least(-1);
  const auto add_stop = [this](const std::string& text) { options_.stop_strings.push_back(parse_stop_string(text)); };
  line.option("--stop,-r,--reverse-prompt", "TEXT", add_stop, "End the reply before this text; repeatable")
      .repeatable();
  line.flag("--ignore-eos", options_.ignore_stop_tokens, "Never let the model end its reply");
  line.flag("--context-shift", options_.request.context_shift, "In a full context, drop the older half and go on");
  line.option("--keep", options_.request.keep, "First tokens that a shift keeps (default: 0; -1: the prompt)")
      .at_least(-1);
}

void ReplyFlags::declare_sampling(CommandLine& line) {
  line.option("--temp,--temperature", temperature_, "Temperature; 0 takes the most likely token").at_least(0);
  line.option("--top-k", top_k_, "Draw from the N most likely tokens; 0 is all").at_least(0);
  line.option("--top-p", top_p_, "Draw from the fewest tokens whose probability adds up to X").range(0, 1);
  line.option("--min-p", min_p_, "Drop tokens less than X times as likely as the best").range(0, 1);
  line.option("--repeat-penalty", repeat_penalty_, "Penalise recent tokens by this factor; 1 is off");
  line.option("--repeat-last-n", repeat_last_n_, "How many tokens count as recent; -1 is all").at_least(-1);
  line.option("--presence-penalty", presence_penalty_, "Subtract X from the logit of each token in the reply");
  line.option("--frequency-penalty", frequency_penalty_, "Subtract X for each time that a token is in the reply");
  const auto add_bias = [this](const std::string& text) { logit_bias_.push_back(parse_bias(text)); };
  line.option("-l,--logit-bias", "ID+X", add_bias, "Add to a token's logit, as in 198+1.5 or 2-inf; repeatable")
      .repeatable();
  const auto set_seed = [this](const std::string& text) {
    if (text != "-1") parse_value(text, seed_);
  };
  line.option("-s,--seed", "N", set_seed, "The same seed gives the same reply (default: -1, a random one)");
}

void ReplyFlags::declare_speculation(CommandLine& line) {
  Speculation& speculation = options_.request.speculation;
  line.flag("--no-lookup", speculation.lookup, "Do not draft from earlier text", false);
  line.option("--draft-max,--draft", speculation.max_tokens, "The longest draft").range(0, kLongestDraft);
  line.option("--draft-min", speculation.min_tokens, "The shortest draft worth checking").range(0, kLongestDraft);
  line.option("--draft-p-min", speculation.min_probability, "End a draft where its model is less sure").range(0, 1);
}

ReplyOptions ReplyFlags::options_for(const Package& package) const {
  ReplyOptions options = options_;
  if (max_tokens_ >= 0) options.request.max_tokens = max_tokens_;
  const Speculation& speculation = options.request.speculation;
  if (speculation.min_tokens > speculation.max_tokens) {
    fail(ErrorKind::invalid_argument, "--draft-min {} is above --draft-max {}", speculation.min_tokens,
         speculation.max_tokens);
  }

  const SamplingOptions& defaults = package.sampling;
  options.request.sampling = {
      .temperature = temperature_.value_or(defaults.temperature),
      .top_k = top_k_.value_or(defaults.top_k),
      .top_p = top_p_.value_or(defaults.top_p),
      .min_p = min_p_.value_or(defaults.min_p),
      .repeat_penalty = repeat_penalty_.value_or(defaults.repeat_penalty),
      .repeat_last_n = repeat_last_n_.value_or(defaults.repeat_last_n),
      .presence_penalty = presence_penalty_.value_or(defaults.presence_penalty),
      .frequency_penalty = frequency_penalty_.value_or(defaults.frequency_penalty),
      .logit_bias = logit_bias_,
      .seed = seed_.value_or(random_seed()),
  };
  options.request.sampling.validate(package.tokenizer.size());
  return options;
}

}  // namespace benthic
