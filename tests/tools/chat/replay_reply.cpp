// Reads lines of {"template", "tools", "replies"} from stdin; the argument is a tokenizer's folder. A reply is text, or
// a seed for a model that picks at random from what it is allowed. Each goes through the constraint and the parser, and
// gives a line of JSON with what they made of it.

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <random>

#include "chat/chat_format.h"
#include "chat/reply.h"
#include "engine/constraint.h"
#include "text/jinja/json.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace benthic {
namespace {

using jinja::Value;

constexpr size_t kLongestReply = 150;

bool includes(std::span<const uint64_t> mask, Token token) {
  return mask.empty() || (mask[token / 64] >> token % 64 & 1) != 0;
}

class Replay {
 public:
  Replay(const Replier& replier, const Prompt& prompt, const ReplyOptions& options)
      : tokenizer_(replier.tokenizer()),
        stop_tokens_(prompt.stop_tokens),
        request_(replier.request(prompt, options, {}, [this](Reply reply) { reply_ = std::move(reply); })) {}

  // SentencePiece would put a space before the text.
  void say(const std::string& text) {
    const std::vector<Token> before = tokenizer_.encode("\n");
    const bool pads = tokenizer_.adds_space_prefix();
    const std::vector<Token> tokens = tokenizer_.encode(pads ? "\n" + text : text);
    for (size_t index = pads ? before.size() : 0; index < tokens.size() && !ended_; ++index) {
      if (!includes(request_.constraint->allowed(), tokens[index])) return;
      push(tokens[index]);
    }
  }

  // Most tokens are words, so it leans to those that end things.
  void babble(uint32_t seed) {
    std::mt19937 random(seed);
    const std::vector<Token> enders = tokenizer_.encode("\n</parameter>");
    while (!ended_ && tokens_.size() < kLongestReply) {
      const std::span<const uint64_t> mask = request_.constraint->allowed();
      std::vector<Token> all;
      std::vector<Token> signs;
      for (Token token = 0; std::cmp_less(token, tokenizer_.size()); ++token) {
        if (!includes(mask, token)) continue;
        all.push_back(token);
        if (tokenizer_.piece(token).find_first_of("\"]}\\") != std::string_view::npos) signs.push_back(token);
      }
      const std::vector<Token>& pool = !signs.empty() && random() % 2 == 0 ? signs : all;
      const bool ends_text = all.size() > tokenizer_.size() * 9 / 10 && signs.size() > 1 && random() % 3 == 0;
      for (const Token token : ends_text ? enders : std::vector{pool.at(random() % std::max<size_t>(pool.size(), 1))}) {
        if (!includes(request_.constraint->allowed(), token)) break;
        push(token);
      }
    }
  }

  Value finish() {
    request_.on_finish({.reason = ended_ ? FinishReason::stop_token : FinishReason::max_tokens});
    jinja::List calls;
    for (const ToolCall& call : reply_.message.tool_calls) calls.emplace_back(jinja::List{call.name, call.arguments});
    jinja::List problems;
    for (const InvalidCall& invalid : reply_.invalid_calls) problems.emplace_back(invalid.problem);
    return jinja::Map{{"said", tokenizer_.decode(tokens_)}, {"ended", ended_}, {"reasoning", reply_.message.reasoning},
                      {"text", reply_.message.text},        {"calls", calls},  {"problems", problems}};
  }

 private:
  void push(Token token) {
    ended_ = std::ranges::count(stop_tokens_, token) > 0;
    if (ended_) return;
    tokens_.push_back(token);
    request_.constraint->accept(token);
    request_.on_token(token, {});
  }

  Tokenizer tokenizer_;
  std::vector<Token> stop_tokens_;
  std::vector<Token> tokens_;
  bool ended_ = false;
  Reply reply_;
  Request request_;
};

void run_job(const Replier& replier, const Value& job) {
  Conversation conversation{{{Role::user, "Q"}}};
  for (const Value& tool : elements_of(get_item(job, "tools"))) {
    const Value function = get_item(tool, "function");
    conversation.tools.push_back({get_item(function, "name").string(), get_item(function, "description").string(),
                                  to_json(get_item(function, "parameters")).bytes()});
  }
  const Tokenizer& tokenizer = replier.tokenizer();
  const Prompt prompt =
      ChatFormat(tokenizer, get_item(job, "template").string(), {tokenizer.eos().value_or(0)}).render(conversation);
  for (const Value& reply : elements_of(get_item(job, "replies"))) {
    const ReplyOptions babbling{.reasoning_budget = 2, .tool_choice = ToolChoice::required};
    Replay replay(replier, prompt, reply.is_string() ? ReplyOptions() : babbling);
    if (reply.is_string()) {
      replay.say(reply.string());
    } else {
      replay.babble(static_cast<uint32_t>(reply.integer()));
    }
    std::puts(to_json(replay.finish(), {.ensure_ascii = true}).bytes().c_str());
  }
}

}  // namespace
}  // namespace benthic

int main(int count, char** arguments) {
  using namespace benthic;
  if (count != 2) return 2;
  const Replier replier(Tokenizer::from_folder(arguments[1]));
  for (std::string line; std::getline(std::cin, line);) run_job(replier, jinja::parse_json(line));
}
