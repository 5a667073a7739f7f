#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agent/agent.h"
#include "agent/mcp/config.h"
#include "cli/command_line.h"

namespace benthic {

// Declares the flags of `benthic agent` for its task, its tools, its limits and its saved conversation.
class AgentFlags {
 public:
  explicit AgentFlags(CommandLine& line);
  AgentFlags(const AgentFlags&) = delete;
  AgentFlags& operator=(const AgentFlags&) = delete;

  // None with --no-files.
  ToolRegistry file_tools(bool sees = false) const;
  std::vector<mcp::ServerConfig> servers() const;
  // The resumed one, with whatever `opening` sets; or else `opening`.
  Conversation conversation(const Conversation& opening) const;
  // Where it is saved, or empty. Throws if that cannot be written, or would replace something else.
  std::filesystem::path conversation_file() const;
  bool resumes() const { return !resume_.empty(); }

  std::optional<std::string> task;
  std::vector<std::filesystem::path> images;
  bool chat = false;
  bool json = false;
  bool yes = false;
  bool requires_call = false;
  bool list_tools = false;
  double mcp_seconds = 30;
  AgentOptions options;

 private:
  std::filesystem::path root_;
  bool has_files_ = true;
  std::vector<std::filesystem::path> mcp_files_;
  std::filesystem::path save_;
  std::filesystem::path resume_;
};

}  // namespace benthic
