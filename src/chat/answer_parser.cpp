#include "chat/answer_parser.h"

#include "chat/scanning.h"

namespace benthic {

AnswerParser::AnswerParser(const ReplyRules& rules, const std::vector<std::string>& stop_strings,
                           const ReplyListener& listener)
    : rules_(rules),
      syntax_(rules.syntax.calls),
      listener_(listener),
      finder_(rules),
      stops_(stop_strings),
      calls_(rules, listener) {}

void AnswerParser::push(Token token, std::string_view piece) {
  if (stop_string()) return;
  const bool opens = !rules_.tools.empty() && place_ != Place::call && finder_.opens_call(token);
  if (!opens) return read(characters_.push(piece));
  read(characters_.finish());
  if (place_ == Place::opened) show(opening_);
  leave_calls({});
  open(rules_.text_of(token, false));
}

void AnswerParser::finish(std::string_view problem) {
  read(characters_.finish());
  if (place_ == Place::opened) {
    calls_.reject(std::string(problem));
    follows_call_ = true;
  }
  leave_calls(problem);
  emit(stops_.finish());
  if (!follows_call_ && !blank_.empty()) {
    text_ += blank_;
    if (listener_.on_text) listener_.on_text(blank_);
  }
}

void AnswerParser::read(std::string_view text) {
  if (rules_.tools.empty()) return show(text);
  unread_ += text;
  for (bool has_moved = true; has_moved && !stop_string();) {
    if (place_ == Place::prose) {
      has_moved = read_prose();
      continue;
    }
    std::string_view rest = unread_;
    has_moved = place_ == Place::call ? read_call(rest) : place_ == Place::wreck ? read_wreck(rest) : read_gap(rest);
    unread_.erase(0, unread_.size() - rest.size());
  }
  calls_.flush();
}

bool AnswerParser::read_prose() {
  CallFinder::Split split = finder_.push(std::exchange(unread_, {}));
  show(split.prose);
  if (!split.call) return false;
  const size_t opener = split.call->starts_with(syntax_.opener) ? syntax_.opener.size() : 0;
  unread_ = split.call->substr(opener);
  open(split.call->substr(0, opener));
  return true;
}

bool AnswerParser::read_gap(std::string_view& text) {
  const bool is_json = syntax_.style == CallSyntax::Style::json;
  // Models write several objects in a list, or with commas or semicolons between them.
  const size_t filler = count_leading(text, is_json ? " \t\r\n[],;" : kBlanks);
  opening_ += text.substr(0, filler);
  text.remove_prefix(filler);
  const std::string_view start = is_json ? "{" : std::string_view(syntax_.before_name);
  const bool is_closed = !syntax_.closer.empty() && text.starts_with(syntax_.closer);
  if (!text.empty() && text.starts_with(start)) {
    reader_ = CallReader::make(syntax_, calls_);
    place_ = Place::call;
    follows_call_ = true;
    return true;
  }
  if (!is_closed && (start.starts_with(text) || syntax_.closer.starts_with(text))) return false;
  if (place_ == Place::opened) {
    show(opening_);
  } else if (is_closed) {
    text.remove_prefix(syntax_.closer.size());
  }
  place_ = Place::prose;
  return true;
}

bool AnswerParser::read_call(std::string_view& text) {
  const CallReader::Status status = reader_->read(text);
  if (status == CallReader::Status::unfinished) return false;
  if (status == CallReader::Status::malformed) {
    calls_.reject("the call is not well formed");
    place_ = Place::wreck;
    return true;
  }
  calls_.complete();
  place_ = syntax_.style == CallSyntax::Style::named ? Place::prose : Place::after_call;
  return true;
}

bool AnswerParser::read_wreck(std::string_view& text) {
  const size_t end = syntax_.closer.empty() ? std::string_view::npos : text.find(syntax_.closer);
  if (end == std::string_view::npos) {
    text.remove_prefix(text.size() - unfinished_marker(text, syntax_.closer));
    return false;
  }
  text.remove_prefix(end + syntax_.closer.size());
  place_ = Place::prose;
  return true;
}

void AnswerParser::open(std::string_view opener) {
  emit(stops_.finish());
  if (stop_string()) return;
  opening_ = opener;
  place_ = Place::opened;
}

void AnswerParser::leave_calls(std::string_view problem) {
  if (place_ == Place::call) calls_.reject(std::string(problem));
  place_ = Place::prose;
  unread_.clear();
  show(finder_.finish());
}

void AnswerParser::show(std::string_view prose) { emit(stops_.push(prose)); }

void AnswerParser::emit(std::string_view prose) {
  const bool keeps_blanks = rules_.tools.empty();
  const size_t end = keeps_blanks ? prose.size() : prose.find_last_not_of(kBlanks) + 1;
  if (end == 0) {
    blank_ += prose;
    return;
  }
  std::string piece = std::exchange(blank_, prose.substr(end)).append(prose.substr(0, end));
  if (std::exchange(follows_call_, false)) piece.replace(0, count_leading(piece, kBlanks), text_.empty() ? "" : "\n");
  text_ += piece;
  if (listener_.on_text) listener_.on_text(piece);
}

}  // namespace benthic
