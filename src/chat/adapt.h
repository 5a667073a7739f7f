#pragma once

#include "chat/message.h"

namespace benthic {

// What a template renders faithfully, and does not refuse, drop or move.
struct TemplateAbilities {
  bool system = true;         // a system message at the start
  bool late_system = true;    // one anywhere else
  bool repeated_user = true;  // two user messages in a row
  bool tool_list = true;
  bool tool_calls = true;  // and their results
  bool parallel_calls = true;
};

// Says the same within the template's abilities. Adding a message changes at most the end of the result, so the
// engine's cache stays useful.
Conversation adapt(Conversation conversation, const TemplateAbilities& abilities);

}  // namespace benthic
