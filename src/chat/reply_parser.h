#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/answer_parser.h"
#include "chat/reasoning_tracker.h"

namespace benthic {

// Turns sampled tokens into reasoning, text and calls, and tells the listener of each as soon as it is certain. A whole
// reply is one that nobody listened to.
class ReplyParser {
 public:
  ReplyParser(const ReplyRules& rules, const std::vector<std::string>& stop_strings, const ReplyListener& listener);

  void push(Token token);
  // Reports whatever was held back.
  void finish(FinishReason reason);
  // Moves what has been read into the reply, but for its result.
  void take(Reply& reply);
  const std::optional<std::string>& stop_string() const { return answer_.stop_string(); }

 private:
  void push_reasoning(Token token);
  void push_answer(Token token);
  void release_draft();
  void release_lead();
  void emit_reasoning(std::string text);

  const ReplyRules& rules_;
  const ReplyListener& listener_;
  ReasoningTracker tracker_;
  AnswerParser answer_;

  std::vector<Token> lead_;      // white space, which is dropped if reasoning follows
  bool drops_space_;             // the one that SentencePiece puts before a text
  bool drops_newlines_ = false;  // those that follow a marker
  Utf8Stream characters_;
  std::string reasoning_;
  std::string newlines_;  // held back in case the end marker follows

  // Calls with which the reasoning ends so far. They are meant if the turn ends without another word.
  std::vector<Token> draft_;
  std::unique_ptr<AnswerParser> draft_parser_;
  const ReplyListener nobody_;
};

}  // namespace benthic
