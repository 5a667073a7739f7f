#include "chat/reply_rules.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace benthic {
namespace {

void check(const Prompt& prompt, const ReplyOptions& options) {
  if (!options.json_schema.empty() && !options.grammar.empty()) {
    fail(ErrorKind::invalid_argument, "a reply can follow a JSON schema or a grammar, but not both");
  }
  if (options.reasoning_budget.value_or(0) < 0) {
    fail(ErrorKind::invalid_argument, "the reasoning budget is {}; it must be 0 or more tokens",
         options.reasoning_budget.value_or(0));
  }
  if (options.tool_choice == ToolChoice::required && prompt.tools.empty()) {
    fail(ErrorKind::invalid_argument, "a tool call is required, but there are no tools");
  }
  std::set<std::string_view> names;
  for (const Tool& tool : prompt.tools) names.insert(tool.name);
  for (const std::string& name : options.allowed_tools) {
    if (!names.contains(name)) {
      fail(ErrorKind::invalid_argument, "the tool '{}' is chosen, but it is not among the tools", name);
    }
  }
}

std::vector<Tool> callable_tools(const Prompt& prompt, const ReplyOptions& options) {
  const std::set<std::string_view> allowed(options.allowed_tools.begin(), options.allowed_tools.end());
  std::vector<Tool> tools;
  for (const Tool& tool : prompt.tools) {
    if (allowed.empty() || allowed.contains(tool.name)) tools.push_back(tool);
  }
  return tools;
}

// Small models leave the opener out, so the start of a call of a known tool is a trigger too.
std::vector<CallTrigger> find_triggers(const ReplyRules& rules) {
  const CallSyntax& calls = rules.syntax.calls;
  std::vector<CallTrigger> triggers;
  if (!rules.opener && !calls.opener.empty()) {
    triggers.push_back({calls.opener, calls.lead + calls.before_name, rules.is_shaped});
  }
  const bool is_tagged = calls.style == CallSyntax::Style::tagged;
  const bool may_omit_opener = !rules.is_shaped && (is_tagged || calls.is_spelt_out);
  if (!calls.opener.empty() && !may_omit_opener) return triggers;
  for (const Tool& tool : rules.tools) {
    triggers.push_back({calls.before_name + calls.spelling(tool.name) + calls.after_name.front(),
                        calls.after_name.substr(1), !is_tagged});
  }
  return triggers;
}

}  // namespace

ReplyRules::ReplyRules(Tokenizer vocabulary, const Prompt& prompt, const ReplyOptions& options)
    : tokenizer(std::move(vocabulary)),
      syntax(prompt.syntax ? *prompt.syntax : ReplySyntax()),
      next(prompt.next),
      reasoning_start(tokenizer.find(syntax.reasoning_start)),
      reasoning_end(tokenizer.find(syntax.reasoning_end)),
      is_shaped(!options.json_schema.empty() || !options.grammar.empty()),
      tools(callable_tools(prompt, options)),
      requires_call(options.tool_choice == ToolChoice::required),
      forbids_calls(options.tool_choice == ToolChoice::none && !tools.empty() && options.constrain_calls),
      constrains_calls(options.constrain_calls || requires_call || is_shaped),
      parallel_calls(options.parallel_calls),
      used_ids(prompt.call_ids) {
  check(prompt, options);
  if (is_shaped && !requires_call && !prompt.answer.empty()) tools.clear();
  if (tools.empty()) return;

  const CallSyntax& calls = syntax.calls;
  const std::string_view after_name = calls.style == CallSyntax::Style::named ? calls.after_name : std::string_view();
  for (const std::string_view text : {std::string_view(calls.opener), std::string_view(calls.closer), after_name,
                                      calls.has_id ? kCallIdMarker : std::string_view()}) {
    if (const auto token = text.empty() ? std::nullopt : tokenizer.find(text)) markers.push_back(*token);
  }
  opener = marker(calls.opener);
  triggers = find_triggers(*this);
  if (options.tool_choice == ToolChoice::none) tools.clear();
  id_seed = hash_bytes(std::as_bytes(std::span(prompt.tokens)));
}

const Tool* ReplyRules::find_tool(std::string_view name) const {
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found == tools.end() ? nullptr : &*found;
}

std::optional<Token> ReplyRules::marker(std::string_view text) const {
  for (const Token token : markers) {
    if (!syntax.calls.is_spelt_out && tokenizer.piece(token) == text) return token;
  }
  return std::nullopt;
}

bool ReplyRules::is_marker(Token token) const { return std::ranges::count(markers, token) > 0; }

std::string_view ReplyRules::text_of(Token token, bool in_call) const {
  const bool shows = !tokenizer.is_control(token) || ((in_call || syntax.calls.is_spelt_out) && is_marker(token));
  return shows ? tokenizer.piece(token) : std::string_view();
}

}  // namespace benthic
