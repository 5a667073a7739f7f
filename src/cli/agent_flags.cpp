#include "cli/agent_flags.h"

#include <algorithm>

#include "agent/file_tools.h"
#include "agent/json_forms.h"
#include "base/error.h"
#include "base/file.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr double kShortestWait = 0.01;
constexpr double kSmallestResult = 256;

}  // namespace

AgentFlags::AgentFlags(CommandLine& line) {
  line.option("TASK,-p,--prompt", task, "What to do; text from a pipe goes before it. With neither, a chat starts");
  line.option("--image", images, "A JPEG, PNG or WebP file to go before the task; repeatable");
  line.flag("-i,--interactive", chat, "Chat after the first answer; from a pipe, each line is a task");
  line.flag("--json", json, "Print every event as a line of JSON");
  line.option("--save", save_, "Keep the conversation in this new file");
  line.option("--resume", resume_, "Go on with a saved conversation, and keep it there unless --save is given");

  line.section("Tools");
  const auto set_root = [this](const std::string& path) { parse_value(path, root_); };
  line.option("--root", "FOLDER", set_root, "All that the file tools can read (default: the current folder)");
  line.flag("--no-files", has_files_, "Leave the file tools out", false);
  line.option("--mcp", mcp_files_, "MCP servers, as JSON with \"mcpServers\"; repeatable");
  line.flag("-y,--yes", yes, "Call MCP tools without asking");
  const auto set_choice = [this](const std::string& text) { requires_call = text == "required"; };
  line.option("--tool-choice", "", set_choice, "Whether a task must begin with a call (default: auto)")
      .choices({"auto", "required"});
  line.flag("--list-tools", list_tools, "Print the tools, and stop");

  line.section("Limits");
  const auto with_default = [](const char* help, auto value) { return fmt::format("{} (default: {})", help, value); };
  line.option("--max-rounds", options.max_rounds, with_default("Replies that may call tools", options.max_rounds))
      .at_least(1);
  line.option("--max-repeats", options.max_repeats,
              with_default("Rounds in a row that bring nothing new; 0 is no limit", options.max_repeats))
      .at_least(0);
  line.option("--max-result-bytes", options.max_result_bytes,
              with_default("The longest result of a call", options.max_result_bytes))
      .at_least(kSmallestResult);
  line.option("--tool-timeout", options.tool_timeout_seconds,
              with_default("Seconds for a call", options.tool_timeout_seconds))
      .at_least(kShortestWait);
  line.option("--mcp-timeout", mcp_seconds, with_default("Seconds for a server to start", mcp_seconds))
      .at_least(kShortestWait);
  line.section("Options");
  line.footer("Only the answer goes to stdout. The exit status is 3 if a limit ended the task.");
}

ToolRegistry AgentFlags::file_tools(bool sees) const {
  if (!has_files_ && !root_.empty())
    fail(ErrorKind::invalid_argument, "--root is of no use with --no-files; choose one");
  ToolRegistry tools;
  if (has_files_) add_file_tools(tools, root_.empty() ? "." : root_, options.max_result_bytes, sees);
  return tools;
}

std::vector<mcp::ServerConfig> AgentFlags::servers() const {
  std::vector<mcp::ServerConfig> servers;
  for (const std::filesystem::path& file : mcp_files_) {
    for (mcp::ServerConfig& server : mcp::parse_config(read_text_file(file), file.string())) {
      if (std::ranges::find(servers, server.name, &mcp::ServerConfig::name) != servers.end()) {
        fail(ErrorKind::invalid_argument, "{}: an earlier file has a server called '{}' too; rename one", file.string(),
             server.name);
      }
      servers.push_back(std::move(server));
    }
  }
  return servers;
}

Conversation AgentFlags::conversation(const Conversation& opening) const {
  if (!resumes()) return opening;
  Conversation saved = load_conversation(resume_);
  if (!opening.messages.empty() && (saved.messages.empty() || saved.messages[0].text != opening.messages[0].text)) {
    fail(ErrorKind::invalid_argument, "{} does not begin with that system prompt; leave the prompt out",
         resume_.string());
  }
  if (opening.thinking) saved.thinking = opening.thinking;
  if (!opening.template_arguments.empty()) saved.template_arguments = opening.template_arguments;
  return saved;
}

std::filesystem::path AgentFlags::conversation_file() const {
  if (save_.empty() && !resumes()) return {};
  std::error_code ignored;
  if (exists(save_, ignored) && !equivalent(save_, resume_, ignored)) {
    fail(ErrorKind::invalid_argument, "{} exists already; go on with it by --resume, or save elsewhere",
         save_.string());
  }
  std::filesystem::path file = save_.empty() ? resume_ : save_;
  // Saving replaces a name, which must be the file's own and not a link's.
  if (is_symlink(file, ignored) && is_regular_file(file, ignored)) file = canonical(file);
  const AtomicFile trial(file);
  return file;
}

}  // namespace benthic
