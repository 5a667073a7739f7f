#include "server/anthropic/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "server/anthropic/content.h"
#include "server/anthropic/messages.h"
#include "server/common_fields.h"
#include "server/openai/fields.h"
#include "server/service.h"

namespace benthic::anthropic {
namespace {

// A template has no place for examples but the description.
std::string description_of(const Field& tool) {
  std::string description = tool["description"].text_or("");
  for (const Field& example : tool["input_examples"].items()) {
    description += fmt::format("{}Example input: {}", description.empty() ? "" : "\n", example.object_text());
  }
  return description;
}

// The request's own, and those that its messages define on the way.
std::vector<Field> tool_definitions(const Field& body) {
  std::vector<Field> definitions = body["tools"].items();
  for (const Field& message : body["messages"].items()) {
    for (const Field& block : blocks_of(message["content"])) {
      if (!has_type(block, "tool_addition")) continue;
      if (const Field definition = block["tool"]["definition"]) definitions.push_back(definition);
    }
  }
  return definitions;
}

// A tool of any other type comes without a schema: Anthropic's servers run it, or its models know it by heart.
std::vector<Tool> read_tools(const Field& body, Exchange& exchange) {
  const std::vector<Field> items = tool_definitions(body);
  std::vector<Tool> tools;
  std::set<std::string> names;
  for (const Field& item : items) {
    if (item["type"].text_or("custom") != "custom") continue;
    tools.push_back({.name = item["name"].required().text(),
                     .description = description_of(item),
                     .parameters = item["input_schema"] ? item["input_schema"].object_text() : "",
                     .strict = item["strict"].boolean_or(false)});
    if (tools.back().name.empty()) item["name"].refuse("must not be empty");
    if (!names.insert(tools.back().name).second) item["name"].refuse("is the name of an earlier tool");
  }
  if (tools.size() == items.size()) return tools;
  // With nothing left to call, the model would make up what the tool was meant to find.
  if (tools.empty())
    body["tools"].refuse("holds only Anthropic's built-in tools, which this server lacks; give an input_schema");
  exchange.note(fmt::format("skipped_tools={}", items.size() - tools.size()));
  return tools;
}

void read_tool_choice(const Field& choice, const std::vector<Tool>& tools, ReplyOptions& options) {
  if (!choice) return;
  const std::string_view type = choice["type"].required().text();
  if (type == "none") {
    options.tool_choice = ToolChoice::none;
  } else if (type == "any" || type == "tool") {
    if (tools.empty()) choice.refuse("asks for a call, but the request has no tools");
    options.tool_choice = ToolChoice::required;
  } else if (type != "auto") {
    choice["type"].refuse("must be auto, any, tool or none");
  }
  if (type == "tool") {
    const std::string_view name = choice["name"].required().text();
    if (std::ranges::find(tools, name, &Tool::name) == tools.end()) choice["name"].refuse("is not among the tools");
    options.allowed_tools = {std::string(name)};
  }
  options.parallel_calls = !choice["disable_parallel_tool_use"].boolean_or(false);
}

// In this protocol thinking is off unless it is asked for, by the request or by the server's flags.
bool wants_thinking(const Field& thinking, std::optional<bool> servers_choice) {
  if (!thinking) return servers_choice.value_or(false);
  const std::string_view type = thinking["type"].required().text();
  if (type != "enabled" && type != "adaptive" && type != "between_tools" && type != "disabled") {
    thinking["type"].refuse("must be enabled, adaptive, between_tools or disabled");
  }
  return type != "disabled";
}

void read_output_format(const Field& body, const Field& format, ReplyOptions& options) {
  if (!format) return;
  if (format["type"].required().text() != "json_schema") format["type"].refuse("must be json_schema");
  openai::read_answer_format(body, format, options);
  options.strict_schema = true;
}

// A final message of the assistant's is continued. Without text or calls it is dropped, and the turn starts afresh.
Ending settle_ending(std::vector<Message>& messages) {
  if (messages.empty() || messages.back().role != Role::assistant || !messages.back().tool_calls.empty()) {
    return Ending::reply;
  }
  if (!messages.back().text.empty()) return Ending::continuation;
  messages.pop_back();
  return Ending::reply;
}

}  // namespace

Job read_job(const Field& body, const Service& service, Exchange& exchange) {
  Conversation conversation = service.new_conversation();
  ImageReader images(service);
  conversation.messages = read_messages(body, images);
  conversation.tools = read_tools(body, exchange);
  conversation.thinking = wants_thinking(body["thinking"], conversation.thinking);
  if (*conversation.thinking) openai::read_reasoning_effort(body["output_config"]["effort"], service, conversation);
  read_template_fields(body, conversation);
  const Ending ending = settle_ending(conversation.messages);

  Job job = service.chat_job(std::move(conversation), ending);
  ReplyOptions& options = job.options;
  read_reply_fields(body, service.tokenizer(), options);
  read_max_tokens(body["max_tokens"], options);
  read_stop_strings(body["stop_sequences"], options);
  read_tool_choice(body["tool_choice"], job.prompt.tools, options);
  read_output_format(body, body["output_config"]["format"].otherwise(body["output_format"]), options);
  if (const Field budget = body["thinking"]["budget_tokens"]) options.reasoning_budget = budget.integer(0);
  return job;
}

}  // namespace benthic::anthropic
