#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/call_finder.h"
#include "chat/call_list.h"
#include "chat/call_reader.h"
#include "text/stop_strings.h"
#include "text/utf8.h"

namespace benthic {

// Divides what follows the reasoning into prose and calls. Stop strings apply to the prose alone. The white space
// around a call belongs to the template, and is left out.
class AnswerParser {
 public:
  AnswerParser(const ReplyRules& rules, const std::vector<std::string>& stop_strings, const ReplyListener& listener);

  // `piece` is the token's text, or an end of it.
  void push(Token token, std::string_view piece);
  void push(Token token) { push(token, text_of(token)); }
  std::string_view text_of(Token token) const { return rules_.text_of(token, place_ != Place::prose); }
  // A call that is still open is rejected with this problem.
  void finish(std::string_view problem);

  const std::string& text() const { return text_; }
  CallList& calls() { return calls_; }
  // Once there is one, nothing more is read.
  const std::optional<std::string>& stop_string() const { return stops_.matched(); }

 private:
  enum class Place {
    prose,
    opened,  // after an opener, which is only text unless a call follows
    call,
    after_call,
    wreck,  // the rest of a malformed call, up to the closer
  };

  void read(std::string_view text);
  // Each of these takes what it can from the unread text, and returns whether it has moved to another place.
  bool read_prose();
  bool read_gap(std::string_view& text);
  bool read_call(std::string_view& text);
  bool read_wreck(std::string_view& text);

  void open(std::string_view opener);
  void leave_calls(std::string_view problem);
  void show(std::string_view prose);
  void emit(std::string_view prose);

  const ReplyRules& rules_;
  const CallSyntax& syntax_;
  const ReplyListener& listener_;
  Utf8Stream characters_;
  CallFinder finder_;
  StopMatcher stops_;
  CallList calls_;

  Place place_ = Place::prose;
  std::string unread_;
  std::string opening_;  // the opener and what has followed it, in Place::opened
  std::unique_ptr<CallReader> reader_;

  std::string text_;
  std::string blank_;          // the end of the prose, held back in case a call follows
  bool follows_call_ = false;  // no prose has come since the last call
};

}  // namespace benthic
