#include "chat/reply.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "chat/chat_format.h"
#include "chat/reply_constraint.h"
#include "chat/reply_parser.h"
#include "engine/engine.h"

namespace benthic {
namespace {

// A reply while it is being written.
class ReplyStream {
 public:
  ReplyStream(std::shared_ptr<const ReplyRules> rules, const ReplyOptions& options, ReplyListener listener)
      : rules_(std::move(rules)), listener_(std::move(listener)), parser_(*rules_, options.stop_strings, listener_) {}

  bool take_progress(const Progress& progress) const {
    if (listener_.on_progress) listener_.on_progress(progress);
    return !is_cancelled();
  }

  bool take_token(Token token, std::span<const float> logits) {
    if (listener_.on_token) listener_.on_token(token, logits);
    parser_.push(token);
    return !parser_.stop_string() && !is_cancelled();
  }

  Reply finish(const Result& result) {
    Reply reply{.result = result};
    FinishReason& reason = reply.result.reason;
    try {
      if (!result.error) parser_.finish(result.reason);
    } catch (...) {
      reply.result.error = std::current_exception();
      reason = FinishReason::error;
    }
    parser_.take(reply);
    if (reason == FinishReason::stopped && !reply.stop_string) reason = FinishReason::cancelled;
    if (reply.stop_string && !reply.result.error) reason = FinishReason::stopped;
    return reply;
  }

 private:
  bool is_cancelled() const { return listener_.is_cancelled && listener_.is_cancelled(); }

  std::shared_ptr<const ReplyRules> rules_;
  ReplyListener listener_;
  ReplyParser parser_;
};

}  // namespace

Replier::Replier(Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), grammars_(std::make_shared<ReplyGrammars>(tokenizer_)) {}

Reply Replier::generate(Engine& engine, const Prompt& prompt, const ReplyOptions& options,
                        ReplyListener listener) const {
  Reply reply;
  const auto keep = [&reply](Reply finished) { reply = std::move(finished); };
  engine.generate(request(prompt, options, std::move(listener), keep));
  if (reply.result.error) std::rethrow_exception(reply.result.error);
  return reply;
}

Request Replier::request(const Prompt& prompt, const ReplyOptions& options, ReplyListener listener,
                         std::function<void(Reply)> on_reply) const {
  Request request = options.request;
  request.prompt = prompt.tokens;
  request.inserts = prompt.inserts;
  request.boundaries = prompt.boundaries;
  // A model that is trained with BOS writes nonsense without it.
  if (request.keep == 0 && !prompt.tokens.empty() && prompt.tokens.front() == tokenizer_.bos()) request.keep = 1;
  for (const Token token : prompt.stop_tokens) {
    request.stop_tokens.push_back(token);
    if (options.ignore_stop_tokens) request.sampling.logit_bias.push_back({token, -INFINITY});
  }
  const auto rules = std::make_shared<const ReplyRules>(tokenizer_, prompt, options);
  const std::vector<Token>& endings = options.ignore_stop_tokens ? options.request.stop_tokens : request.stop_tokens;
  request.constraint = constrain_reply(rules, grammars_, prompt, options, endings);
  const auto stream = std::make_shared<ReplyStream>(rules, options, std::move(listener));
  request.on_progress = [stream](const Progress& progress) { return stream->take_progress(progress); };
  request.on_token = [stream](Token token, std::span<const float> logits) { return stream->take_token(token, logits); };
  request.on_finish = [stream, on_reply = std::move(on_reply)](const Result& result) {
    on_reply(stream->finish(result));
  };
  return request;
}

bool Replier::prepare_next_turn(Engine& engine, const ChatFormat& format, const Conversation& conversation,
                                const Prompt& prompt, const Reply& reply, const ReplyOptions& options) {
  if (!options.request.use_cache || reply.result.truncated) return false;
  std::vector<Token> computed = prompt.tokens;
  computed.insert(computed.end(), reply.result.tokens.begin(), reply.result.tokens.end());
  try {
    Prompt next = format.render_next_start(conversation);
    const auto [in_computed, in_next] = std::ranges::mismatch(computed, next.tokens);
    if (in_computed == computed.end() || in_next == next.tokens.end()) return false;
    engine.submit({.prompt = std::move(next.tokens),
                   .inserts = std::move(next.inserts),
                   .boundaries = std::move(next.boundaries),
                   .max_tokens = 0,
                   .when_idle = true,
                   .cache_salt = options.request.cache_salt});
    return true;
  } catch (const Error&) {
    // The next turn meets the same refusal, and has someone to tell.
    return false;
  }
}

}  // namespace benthic
