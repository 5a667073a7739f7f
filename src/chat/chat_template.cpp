#include "chat/chat_template.h"

#include "base/error.h"
#include "chat/reply_syntax.h"
#include "chat/variables.h"

namespace benthic {
namespace {

// Texts that no template writes by itself.
constexpr const char* kRule = "trial7rule";
constexpr const char* kQuestion = "trial7question";
constexpr const char* kAnswer = "trial7answer";
constexpr const char* kTool = "trial7tool";
constexpr const char* kArgument = "trial7argument";
constexpr const char* kSequel = "trial7sequel";

// A trial is a few words long. There are a dozen, and a template that never ends would take its full limit in each.
constexpr jinja::Limits kTrialLimits{.steps = 500'000, .bytes = 16 << 20, .output = 2 << 20};

jinja::Map with_frame(jinja::Map variables, Ending ending, const std::string& bos, const std::string& eos) {
  variables.set("add_generation_prompt", ending == Ending::reply);
  variables.set("bos_token", bos);
  variables.set("eos_token", eos);
  return variables;
}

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

// These templates refuse any other kind of id, and a history may come from another model.
void shorten_ids(std::vector<Message>& messages) {
  const auto shorten = [](std::string& id) {
    if (id.size() != kCallIdLength) id = call_id_from(Hasher().add_text(id).finish());
  };
  for (Message& message : messages) {
    if (message.role == Role::tool) shorten(message.tool_call_id);
    for (ToolCall& call : message.tool_calls) shorten(call.id);
  }
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, std::string name, std::string bos_token, std::string eos_token)
    : template_(source, std::move(name)), bos_token_(std::move(bos_token)), eos_token_(std::move(eos_token)) {
  ReplySyntax syntax = recognize_reasoning_syntax(source);
  syntax.calls = recognize_call_syntax(find_abilities(), kTool, kArgument).value_or(syntax.calls);
  syntax_ = std::make_shared<const ReplySyntax>(std::move(syntax));
}

jinja::MarkedText ChatTemplate::render(const Conversation& conversation, Ending ending) const {
  if (ending == Ending::continuation) return render_unfinished(conversation);
  TemplateAbilities abilities = abilities_;
  // Calls that could not be read back are of no use, so the model is asked for plain ones.
  if (syntax_->calls.is_spelt_out && !conversation.tools.empty()) {
    abilities.tool_list = abilities.tool_calls = false;
    abilities.parallel_calls = true;
  }
  Conversation adapted = adapt(conversation, abilities);
  if (syntax_->calls.is_list || syntax_->calls.has_id) shorten_ids(adapted.messages);
  return render_as_is(adapted, ending, arguments_as_text_);
}

// The last message gets an end that can be found, which also keeps the template from trimming its own.
jinja::MarkedText ChatTemplate::render_unfinished(Conversation conversation) const {
  std::vector<Message>& messages = conversation.messages;
  if (messages.empty() || messages.back().role != Role::assistant || !messages.back().tool_calls.empty()) {
    fail(ErrorKind::invalid_argument, "only a last message from the assistant, without tool calls, can be continued");
  }
  if (messages.back().text.empty() && messages.back().reasoning.empty()) {
    messages.pop_back();
    return render(conversation, Ending::reply);
  }
  messages.back().text += kSequel;
  const jinja::MarkedText text = render(conversation, Ending::history);
  const size_t end = text.bytes().rfind(kSequel);
  if (end == std::string::npos) {
    fail(ErrorKind::invalid_argument, "the chat template does not show the last message, so it cannot be continued");
  }
  return text.slice(0, end);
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
  return template_.render(
      with_frame(template_variables(conversation, arguments_as_text), ending, bos_token_, eos_token_),
      conversation.date);
}

std::string ChatTemplate::trial(const Conversation& conversation, bool arguments_as_text) const {
  try {
    const jinja::Map variables =
        with_frame(template_variables(conversation, arguments_as_text), Ending::history, bos_token_, eos_token_);
    return template_.render(variables, conversation.date, kTrialLimits).bytes();
  } catch (const Error&) {
    return {};
  }
}

std::string ChatTemplate::find_abilities() {
  const Message rule{Role::system, kRule};
  const Message question{Role::user, kQuestion};
  const Message answer{Role::assistant, kAnswer};
  const Message sequel{Role::user, kSequel};
  // A template that fails even at this is left alone, so that the user sees its own error.
  if (trial({{question}}).empty()) return {};

  abilities_.system = shows_in_order(trial({{rule, question, answer, sequel}}), {kRule, kAnswer});
  abilities_.late_system = shows_in_order(trial({{question, answer, rule, sequel}}), {kAnswer, kRule, kSequel});
  abilities_.repeated_user = shows_in_order(trial({{question, sequel}}), {kQuestion, kSequel});

  const ToolCall call{"call12345", kTool, R"({"place": "trial7argument"})"};
  const Tool tool{call.name, "trial7purpose",
                  R"({"type": "object", "properties": {"place": {"type": "string", "description": "Where"}}})"};
  Conversation round{{question,
                      {.role = Role::assistant, .tool_calls = {call}},
                      {.role = Role::tool, .text = kSequel, .tool_call_id = call.id, .tool_name = call.name}},
                     {tool}};
  const auto shows_round = [&](bool arguments_as_text) {
    return shows_in_order(trial(round, arguments_as_text), {kArgument, kSequel});
  };
  abilities_.tool_list = shows_in_order(trial({{question}, {tool}}), {tool.description});
  arguments_as_text_ = !shows_round(false) && shows_round(true);
  abilities_.tool_calls = shows_round(arguments_as_text_);
  std::string turn = trial(round, arguments_as_text_);

  round.messages[1].tool_calls.push_back({"call67890", call.name, R"({"place": "trial7second"})"});
  round.messages.push_back({.role = Role::tool, .tool_call_id = "call67890", .tool_name = call.name});
  abilities_.parallel_calls =
      !abilities_.tool_calls || shows_in_order(trial(round, arguments_as_text_), {kArgument, "trial7second"});
  if (!abilities_.tool_list || !abilities_.tool_calls) turn.clear();
  return turn;
}

}  // namespace benthic
