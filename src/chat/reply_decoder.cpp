#include "chat/reply_decoder.h"

#include <utility>

namespace benthic {

ReplyDecoder::ReplyDecoder(const Tokenizer& tokenizer, Prompt::Next next, const std::vector<std::string>& stop_strings)
    : tokenizer_(tokenizer),
      reasoning_end_(tokenizer.find(kReasoningEnd)),
      in_reasoning_(next == Prompt::Next::reasoning && reasoning_end_),
      drops_space_(next != Prompt::Next::continuation && tokenizer.adds_space_prefix()),
      stops_(stop_strings) {
  if (next == Prompt::Next::reply && reasoning_end_) reasoning_start_ = tokenizer.find(kReasoningStart);
}

ReplyDelta ReplyDecoder::push(Token token) {
  if (token == (in_reasoning_ ? reasoning_end_ : reasoning_start_)) {
    ReplyDelta delta = route(characters_.finish());
    in_reasoning_ = !in_reasoning_;
    reasoning_start_.reset();
    drops_newlines_ = true;
    return delta;
  }
  if (tokenizer_.is_control(token)) return {};
  std::string_view piece = tokenizer_.piece(token);
  if (std::exchange(drops_space_, false) && piece.starts_with(' ')) piece.remove_prefix(1);
  if (piece.find_first_not_of(" \n") != std::string_view::npos) reasoning_start_.reset();
  return route(characters_.push(piece));
}

ReplyDelta ReplyDecoder::finish() {
  ReplyDelta delta = route(characters_.finish());
  delta.text += stops_.finish();
  return delta;
}

ReplyDelta ReplyDecoder::route(std::string text) {
  if (drops_newlines_) text.erase(0, text.find_first_not_of('\n'));
  if (!text.empty()) drops_newlines_ = false;
  if (in_reasoning_) return {.reasoning = std::move(text)};
  return {.text = stops_.push(text)};
}

}  // namespace benthic
