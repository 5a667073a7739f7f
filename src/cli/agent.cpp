#include "cli/agent.h"

#include <thread>

#include "agent/agent.h"
#include "agent/json_forms.h"
#include "agent/mcp/mcp_tools.h"
#include "base/error.h"
#include "cli/agent_flags.h"
#include "cli/agent_session.h"
#include "cli/chat_flags.h"
#include "cli/piped_text.h"
#include "cli/reply_flags.h"
#include "cli/terminal.h"

namespace benthic {
namespace {

// For calls that were given up to tell their servers so.
constexpr double kPartingSeconds = 5;

MixedText gather_task(const AgentFlags& flags) {
  MixedText task;
  for (const std::filesystem::path& path : flags.images) task.add_image(Image::open(path));
  if (!flags.chat && !input_is_terminal()) {
    task.text = read_piped_text(flags.task || flags.resumes() || !task.empty(), "a pipe with no TASK is waited for");
  }
  if (flags.task) append_paragraph(task.text, checked_utf8(*flags.task, "the task"));
  return task;
}

// Throws if there is an image, and the model does not see.
void check_images(const ChatFormat& format, const Conversation& conversation, const MixedText& task) {
  Message all{.images = task.images};
  for (const Message& message : conversation.messages) {
    for (const PlacedImage& placed : message.images) all.add_image(placed.image);
  }
  if (!all.images.empty()) format.render({{all}});
}

bool lacks_answer(const Conversation& conversation) {
  if (conversation.messages.empty()) return false;
  const Message& last = conversation.messages.back();
  return last.role == Role::user || last.role == Role::tool || !last.tool_calls.empty();
}

int list_tools(const AgentFlags& flags) {
  ToolRegistry tools = flags.file_tools();
  mcp::add_tools(tools, flags.servers(), flags.mcp_seconds);
  for (const Tool& tool : tools.definitions()) {
    fmt::print("{}\n", flags.json ? to_json(tool) : fmt::format("{}: {}", tool.name, one_line(tool.description)));
  }
  return 0;
}

}  // namespace

int run_agent(CommandLine& line, const EngineLoader& load) {
  ModelFlags model_flags(line);
  declare_disk_cache(line, model_flags.options.disk_cache);
  declare_images(line, model_flags.images);
  AgentFlags flags(line);
  ChatFlags chat_flags(line);
  ReplyFlags reply_flags(line);
  line.parse();
  if (flags.list_tools) return list_tools(flags);

  // Whatever can be refused without the weights is refused before they load, and before a server starts.
  ToolRegistry tools = flags.file_tools();
  const std::vector<mcp::ServerConfig> servers = flags.servers();
  Conversation conversation = flags.conversation(chat_flags.opening());
  AgentSession::Options session_options{flags.json, flags.yes, flags.conversation_file()};
  const MixedText task = gather_task(flags);
  const bool chats = flags.chat || (!flags.task && input_is_terminal());
  if (!chats && task.empty() && !lacks_answer(conversation)) {
    fail(ErrorKind::invalid_argument, "the task is empty; give one as an argument or through a pipe");
  }
  const Package package = model_flags.open();
  flags.options.reply = reply_flags.options_for(package);
  if (flags.requires_call) flags.options.reply.tool_choice = ToolChoice::required;
  const std::optional<ChatFormats> formats = chat_flags.formats_for(package);
  if (!formats) fail(ErrorKind::invalid_argument, "the model has no chat template; give one with --chat-template-file");
  check_images(formats->plain(), conversation, task);
  if (formats->takes_images()) tools = flags.file_tools(true);

  session_options.servers = mcp::add_tools(tools, servers, flags.mcp_seconds);
  conversation.tools = tools.definitions();
  const ChatFormat& format = formats->of(conversation);
  const std::shared_ptr<Engine> engine = load(model_flags, package);
  const Replier replier(package.tokenizer);
  Agent agent(*engine, replier, format, std::move(tools), flags.options, std::move(conversation));
  AgentSession session(agent, std::move(session_options));

  int status = 0;
  if (chats) {
    // It computes a rewritten turn while the user types.
    const std::jthread idle([&engine](const std::stop_token& stop) { engine->serve(stop); });
    status = session.talk(task);
  } else {
    status = session.do_task(task);
  }
  agent.wait_for_calls(kPartingSeconds);
  return status;
}

int agent_command(CommandLine& line) {
  return run_agent(line, [](const ModelFlags& flags, const Package& package) {
    const std::shared_ptr<Runtime> runtime = flags.load(package);
    return std::shared_ptr<Engine>(runtime, &runtime->engine());
  });
}

}  // namespace benthic
