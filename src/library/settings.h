#pragma once

#include <optional>
#include <string>

#include "agent/agent.h"
#include "chat/reply.h"
#include "library/option_reader.h"
#include "package/runtime.h"

// The names of the options, and where each goes. docs/library.md lists them.
namespace benthic {

inline constexpr int kLargestPrefillChunk = 1 << 16;

struct LoadSettings {
  RuntimeOptions runtime;
  ImageOptions images;
  std::string draft_model;
  std::optional<std::string> chat_template;
};

LoadSettings read_load_options(OptionReader& options);
ControlTokens read_text_options(OptionReader& options);
// For a prompt with no template.
ReplyOptions read_generation_options(OptionReader& options, const Package& package);
// Those that change how a conversation is rendered are stored in it.
void read_template_options(OptionReader& options, Conversation& conversation);
// The two kinds above, and those for reasoning and calls.
ReplyOptions read_chat_options(OptionReader& options, const Package& package, Conversation& conversation);
AgentOptions read_agent_options(OptionReader& options, const Package& package, Conversation& conversation);
// From the arguments of the two functions that add a tool.
Tool read_tool(const char* name, const char* description, const char* parameters, OptionReader& options);

}  // namespace benthic
