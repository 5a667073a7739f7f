#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply_rules.h"
#include "text/grammar/validator.h"

namespace benthic {

// The calls of one reply as they are read, whatever their syntax. It names them, checks them and tells the listener.
class CallList {
 public:
  CallList(const ReplyRules& rules, const ReplyListener& listener) : rules_(rules), listener_(listener) {}

  // The name may come after the arguments. A second name is ignored.
  void set_name(std::string name);
  void add_arguments(std::string_view json) { call_.arguments += json; }
  // Reports the arguments so far, which must end with a whole character.
  void flush();
  // One of these ends each call.
  void complete();
  void reject(std::string problem);

  // For the tool that is being called. It allows anything if there is no such tool.
  ObjectValidator& validator();

  std::vector<ToolCall> calls;
  std::vector<InvalidCall> invalid_calls;

 private:
  std::string new_id() const;
  std::string find_problem();
  void forget_call();

  const ReplyRules& rules_;
  const ReplyListener& listener_;
  int started_ = 0;

  ToolCall call_;  // it has an id once the listener has heard of it
  size_t reported_ = 0;
  std::optional<ObjectValidator> validator_;
};

}  // namespace benthic
