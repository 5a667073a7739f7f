#include "chat/reply_parser.h"

#include <utility>

namespace benthic {
namespace {

// Reasoning is never constrained, so a call in it may be anything.
bool holds_only_valid_calls(AnswerParser& draft) {
  draft.finish({});
  return !draft.calls().calls.empty() && draft.calls().invalid_calls.empty();
}

}  // namespace

ReplyParser::ReplyParser(const ReplyRules& rules, const std::vector<std::string>& stop_strings,
                         const ReplyListener& listener)
    : rules_(rules),
      listener_(listener),
      tracker_(rules),
      answer_(rules, stop_strings, listener),
      drops_space_(rules.next == Prompt::Next::reply && !rules.is_shaped && rules.tokenizer.adds_space_prefix()) {}

void ReplyParser::push(Token token) {
  using Part = ReasoningTracker::Part;
  const Part part = tracker_.push(token);
  if (part == Part::reasoning) return push_reasoning(token);
  if (part == Part::answer) {
    lead_.push_back(token);
    if (!tracker_.may_start()) release_lead();
    return;
  }
  emit_reasoning(characters_.finish());
  lead_.clear();
  drops_space_ = false;
  drops_newlines_ = part == Part::end;
}

void ReplyParser::finish(FinishReason reason) {
  const bool is_whole = reason == FinishReason::stop_token;
  if (is_whole && draft_parser_ && holds_only_valid_calls(*draft_parser_)) {
    for (const Token token : std::exchange(draft_, {})) answer_.push(token);
  }
  release_draft();
  emit_reasoning(characters_.finish());
  release_lead();
  answer_.finish(is_whole ? "the reply ended inside the call" : "the reply was cut short inside the call");
}

void ReplyParser::take(Reply& reply) {
  reply.message.reasoning = std::move(reasoning_);
  reply.message.text = answer_.text();
  reply.message.tool_calls = std::move(answer_.calls().calls);
  reply.invalid_calls = std::move(answer_.calls().invalid_calls);
  reply.reasoning_tokens = tracker_.tokens();
  reply.stop_string = stop_string();
}

void ReplyParser::push_reasoning(Token token) {
  const bool opens_call = rules_.is_marker(token) && rules_.tokenizer.piece(token) == rules_.syntax.calls.opener;
  if (!draft_parser_ && opens_call && !rules_.tools.empty()) {
    draft_parser_ = std::make_unique<AnswerParser>(rules_, std::vector<std::string>(), nobody_);
  }
  if (!draft_parser_) return emit_reasoning(characters_.push(rules_.text_of(token, false)));
  draft_.push_back(token);
  draft_parser_->push(token);
  if (!draft_parser_->text().empty()) release_draft();
}

void ReplyParser::push_answer(Token token) {
  std::string_view piece = answer_.text_of(token);
  if (!is_blank(rules_.text_of(token, true))) release_draft();
  if (!piece.empty() && std::exchange(drops_space_, false) && piece.starts_with(' ')) piece.remove_prefix(1);
  if (drops_newlines_) piece.remove_prefix(count_leading(piece, "\n"));
  if (!piece.empty() || rules_.is_marker(token)) drops_newlines_ = drops_space_ = false;
  answer_.push(token, piece);
}

void ReplyParser::release_draft() {
  for (const Token token : std::exchange(draft_, {})) emit_reasoning(characters_.push(rules_.text_of(token, false)));
  if (std::exchange(draft_parser_, nullptr) && !tracker_.is_inside()) emit_reasoning(characters_.finish());
}

void ReplyParser::release_lead() {
  for (const Token token : std::exchange(lead_, {})) push_answer(token);
}

// The line ends at either end of the reasoning belong to its markers.
void ReplyParser::emit_reasoning(std::string text) {
  if (reasoning_.empty()) text.erase(0, count_leading(text, "\n"));
  const size_t end = text.find_last_not_of('\n') + 1;
  if (end == 0) {
    newlines_ += text;
    return;
  }
  const std::string piece = std::exchange(newlines_, text.substr(end)).append(text, 0, end);
  reasoning_ += piece;
  if (listener_.on_reasoning) listener_.on_reasoning(piece);
}

}  // namespace benthic
