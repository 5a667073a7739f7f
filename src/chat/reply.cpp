#include "chat/reply.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "chat/chat_format.h"
#include "chat/reply_decoder.h"
#include "engine/engine.h"

namespace benthic {
namespace {

// A reply while it is being written.
class ReplyStream {
 public:
  ReplyStream(ReplyDecoder decoder, ReplyListener listener)
      : decoder_(std::move(decoder)), listener_(std::move(listener)) {}

  bool take_progress(const Progress& progress) {
    if (listener_.on_progress) listener_.on_progress(progress);
    return !is_cancelled();
  }

  bool take_token(Token token, std::span<const float> logits) {
    if (listener_.on_token) listener_.on_token(token, logits);
    deliver(decoder_.push(token));
    return !decoder_.stop_string() && !is_cancelled();
  }

  Reply finish(const Result& result) {
    reply_.result = result;
    try {
      if (!result.error) deliver(decoder_.finish());
    } catch (...) {
      reply_.result.error = std::current_exception();
      reply_.result.reason = FinishReason::error;
    }
    reply_.stop_string = decoder_.stop_string();
    if (result.reason == FinishReason::stopped && !reply_.stop_string) reply_.result.reason = FinishReason::cancelled;
    return std::move(reply_);
  }

 private:
  bool is_cancelled() const { return listener_.is_cancelled && listener_.is_cancelled(); }

  void deliver(const ReplyDelta& delta) {
    reply_.message.reasoning += delta.reasoning;
    reply_.message.text += delta.text;
    if (listener_.on_reasoning && !delta.reasoning.empty()) listener_.on_reasoning(delta.reasoning);
    if (listener_.on_text && !delta.text.empty()) listener_.on_text(delta.text);
  }

  ReplyDecoder decoder_;
  ReplyListener listener_;
  Reply reply_;
};

}  // namespace

Replier::Replier(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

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
  request.boundaries = prompt.boundaries;
  for (const Token token : prompt.stop_tokens) {
    request.stop_tokens.push_back(token);
    if (options.ignore_stop_tokens) request.sampling.logit_bias.push_back({token, -INFINITY});
  }
  const auto stream =
      std::make_shared<ReplyStream>(ReplyDecoder(tokenizer_, prompt.next, options.stop_strings), std::move(listener));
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
