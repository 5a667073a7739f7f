#include "chat/chat_template.h"

#include "base/error.h"
#include "chat/variables.h"

namespace benthic {
namespace {

// Texts that no template writes by itself.
constexpr const char* kRule = "trial7rule";
constexpr const char* kQuestion = "trial7question";
constexpr const char* kAnswer = "trial7answer";
constexpr const char* kSequel = "trial7sequel";

bool shows_in_order(std::string_view text, std::initializer_list<std::string_view> parts) {
  size_t offset = 0;
  for (const std::string_view part : parts) offset = text.find(part, offset);
  return offset != std::string_view::npos;
}

std::string between(const std::string& text, std::string_view first, std::string_view second) {
  const size_t found = text.find(first);
  if (found == std::string::npos) return {};
  const size_t begin = found + first.size();
  return text.substr(begin, text.find(second, begin) - begin);
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, std::string name, std::string bos_token, std::string eos_token)
    : template_(source, std::move(name)), bos_token_(std::move(bos_token)), eos_token_(std::move(eos_token)) {
  find_abilities();
}

jinja::MarkedText ChatTemplate::render(const Conversation& conversation, Ending ending) const {
  return render_as_is(adapt(conversation, abilities_), ending, arguments_as_text_);
}

std::string ChatTemplate::text_after(Role role) const {
  Conversation conversation{{{Role::user, kQuestion}, {Role::assistant, kAnswer}}};
  if (role == Role::user) return between(trial(conversation), kQuestion, kAnswer);
  // The last turn shows how a reply ends, except where a turn is ended only by the start of the next.
  std::string after_last = between(trial(conversation), kAnswer, kSequel);
  if (after_last.find_first_not_of(" \n") != std::string::npos) return after_last;
  conversation.messages.push_back({Role::user, kSequel});
  return between(trial(conversation), kAnswer, kSequel);
}

jinja::MarkedText ChatTemplate::render_as_is(const Conversation& conversation, Ending ending,
                                             bool arguments_as_text) const {
  jinja::Map variables = template_variables(conversation, arguments_as_text);
  variables.set("add_generation_prompt", ending == Ending::reply);
  variables.set("bos_token", bos_token_);
  variables.set("eos_token", eos_token_);
  return template_.render(variables, conversation.date);
}

std::string ChatTemplate::trial(const Conversation& conversation, bool arguments_as_text) const {
  try {
    return render_as_is(conversation, Ending::history, arguments_as_text).bytes();
  } catch (const Error&) {
    return {};
  }
}

void ChatTemplate::find_abilities() {
  const Message rule{Role::system, kRule};
  const Message question{Role::user, kQuestion};
  const Message answer{Role::assistant, kAnswer};
  const Message sequel{Role::user, kSequel};
  // A template that fails even at this is left alone, so that the user sees its own error.
  if (trial({{question}}).empty()) return;

  abilities_.system = shows_in_order(trial({{rule, question}}), {kRule});
  abilities_.late_system = shows_in_order(trial({{question, answer, rule, sequel}}), {kAnswer, kRule, kSequel});
  abilities_.repeated_user = shows_in_order(trial({{question, sequel}}), {kQuestion, kSequel});

  const ToolCall call{"call12345", "trial7tool", R"({"place": "trial7argument"})"};
  const Tool tool{call.name, "trial7purpose",
                  R"({"type": "object", "properties": {"place": {"type": "string", "description": "Where"}}})"};
  Conversation round{{question,
                      {.role = Role::assistant, .tool_calls = {call}},
                      {.role = Role::tool, .text = kSequel, .tool_call_id = call.id, .tool_name = call.name}},
                     {tool}};
  const auto shows_round = [&](bool arguments_as_text) {
    return shows_in_order(trial(round, arguments_as_text), {"trial7argument", kSequel});
  };
  abilities_.tool_list = shows_in_order(trial({{question}, {tool}}), {tool.description});
  arguments_as_text_ = !shows_round(false) && shows_round(true);
  abilities_.tool_calls = shows_round(arguments_as_text_);

  round.messages[1].tool_calls.push_back({"call67890", call.name, R"({"place": "trial7second"})"});
  round.messages.push_back({.role = Role::tool, .tool_call_id = "call67890", .tool_name = call.name});
  abilities_.parallel_calls =
      !abilities_.tool_calls || shows_in_order(trial(round, arguments_as_text_), {"trial7argument", "trial7second"});
}

}  // namespace benthic
