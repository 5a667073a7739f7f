#include "server/openai/chat_request.h"

#include <set>

#include "server/common_fields.h"
#include "server/image_reader.h"
#include "server/openai/fields.h"
#include "server/openai/tools.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

// Of a tool, or of a call to one.
Field function_of(const Field& field) {
  const Field type = field["type"];
  if (type.text_or("function") != "function") type.refuse("must be function; /v1/responses takes other kinds of tool");
  return field["function"].required();
}

Message read_message(const Field& field, ImageReader& images) {
  // Histories from before tools have a function_call, and its result in the role function.
  const Role role = field["role"].text() == "function" ? Role::tool : read_role(field["role"]);
  Message message = read_content(role, field["content"], images);
  if (message.role == Role::assistant) {
    if (message.text.empty()) message.text = field["refusal"].text_or("");
    message.reasoning = field["reasoning_content"].text_or("");
    if (message.reasoning.empty()) message.reasoning = field["reasoning"].text_or("");
    for (const Field& call : field["tool_calls"].items()) {
      message.tool_calls.push_back(read_call(call["id"].text_or(""), function_of(call)));
    }
    if (const Field call = field["function_call"]) message.tool_calls.push_back(read_call("", call));
  } else if (message.role == Role::tool) {
    message.tool_call_id = field["tool_call_id"].text_or("");
    message.tool_name = field["name"].text_or("");
  }
  return message;
}

std::vector<Tool> read_tools(const Field& list) {
  std::vector<Tool> tools;
  std::set<std::string> names;
  for (const Field& tool : list.items()) {
    const Field function = function_of(tool);
    tools.push_back(read_function(function));
    if (!names.insert(tools.back().name).second) function["name"].refuse("is the name of an earlier tool");
  }
  return tools;
}

// Ignoring one of these would give an answer to some other request.
void refuse_unsupported(const Field& body) {
  if (!body["functions"].items().empty()) body["functions"].refuse("is not supported; send tools instead");
  for (const Field& modality : body["modalities"].items()) {
    if (modality.text() != "text") modality.refuse("must be text, which is all that this server's model writes");
  }
}

}  // namespace

Conversation read_chat_conversation(const Field& body, const Service& service) {
  Conversation conversation = service.new_conversation();
  const Field messages = body["messages"].required();
  ImageReader images(service);
  for (const Field& message : messages.items()) conversation.messages.push_back(read_message(message, images));
  if (conversation.messages.empty()) messages.refuse("must not be empty");
  conversation.tools = read_tools(body["tools"]);

  Field effort = body["reasoning_effort"];
  if (!effort && body["reasoning"].is_object()) effort = body["reasoning"]["effort"];
  read_reasoning_effort(effort, service, conversation);
  read_template_fields(body, conversation);
  return conversation;
}

Ending read_chat_ending(const Field& body) {
  return body["continue_final_message"].boolean_or(false) ? Ending::continuation : Ending::reply;
}

Job read_chat_job(const Field& body, const Service& service) {
  refuse_unsupported(body);
  Job job = service.chat_job(read_chat_conversation(body, service), read_chat_ending(body));
  read_reply_fields(body, service.tokenizer(), job.options);
  if (const Field limit = body["max_completion_tokens"].otherwise(body["max_tokens"]).otherwise(body["n_predict"])) {
    read_max_tokens(limit, job.options);
  }
  read_answer_format(body, body["response_format"], job.options);
  read_tool_choice(body, job.prompt.tools, job.options);
  if (const Field count = body["n"]) job.choices = count.integer(1, kMostChoices);
  check_copies(job, service);

  const Field alternatives = body["top_logprobs"];
  const int count = alternatives ? alternatives.integer(0, kMostTopLogprobs) : 0;
  if (body["logprobs"].boolean_or(count > 0)) job.top_logprobs = count;
  return job;
}

}  // namespace benthic::openai
