#include "chat/reply_syntax.h"

#include "chat/scanning.h"

namespace benthic {
namespace {

constexpr std::string_view kCallStart = "<tool_call>";
constexpr std::string_view kCallEnd = "</tool_call>";
constexpr std::string_view kMistralStart = "[TOOL_CALLS]";
constexpr std::string_view kMistralArguments = "[ARGS]";
constexpr std::string_view kFunctionStart = "<function=";
constexpr std::string_view kNameField = R"({"name": ")";
constexpr std::string_view kArgumentsField = R"(", "arguments": )";
constexpr std::string_view kParametersField = R"(", "parameters": )";

// Moves the opener, and the `filler` between it and the end of `before`, into the syntax.
bool take_opener(CallSyntax& syntax, std::string_view before, std::string_view opener, std::string_view filler) {
  const size_t found = before.rfind(opener);
  if (found == std::string_view::npos) return false;
  const std::string_view lead = before.substr(found + opener.size());
  if (lead.find_first_not_of(filler) != std::string_view::npos) return false;
  syntax.opener = opener;
  syntax.lead = lead;
  return true;
}

bool take_tags(CallSyntax& syntax, std::string_view before, std::string_view after, std::string_view call_end) {
  const size_t closer = after.find(kCallEnd);
  if (closer == std::string_view::npos || !take_opener(syntax, before, kCallStart, kBlanks)) return false;
  const size_t gap = after.find_last_not_of(kBlanks, closer - 1) + 1;
  syntax.closer = kCallEnd;
  syntax.after_arguments = std::string(call_end).append(after.substr(gap, closer - gap)).append(kCallEnd);
  syntax.separator = "\n";
  return true;
}

std::optional<CallSyntax> recognize_json(std::string_view before, std::string_view after) {
  const std::string_view field = after.starts_with(kArgumentsField) ? kArgumentsField : kParametersField;
  if (!after.starts_with(field)) return std::nullopt;
  CallSyntax syntax{.before_name = std::string(kNameField), .after_name = std::string(field), .after_arguments = "}"};
  if (take_tags(syntax, before, after, "}")) return syntax;
  if (take_opener(syntax, before, kMistralStart, " [") && syntax.lead.ends_with('[')) {
    syntax.is_list = true;
    syntax.separator = ", ";
    return syntax;
  }
  if (field != kParametersField || !syntax.opener.empty()) return std::nullopt;
  syntax.separator = "\n";
  return syntax;
}

}  // namespace

std::string CallSyntax::spelling(const std::string& name) const {
  return style == Style::json ? json_escaped(name) : name;
}

std::string call_id_from(Hash hash) {
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string id;
  for (uint64_t bits = hash.low; id.size() < kCallIdLength; bits /= kDigits.size())
    id += kDigits[bits % kDigits.size()];
  return id;
}

CallSyntax plain_call_syntax() {
  return {.opener = std::string(kCallStart),
          .before_name = std::string(kNameField),
          .after_name = std::string(kArgumentsField),
          .after_arguments = std::string("}").append(kCallEnd),
          .closer = std::string(kCallEnd),
          .separator = "\n",
          .is_spelt_out = true};
}

std::optional<CallSyntax> recognize_call_syntax(std::string_view turn, std::string_view name,
                                                std::string_view argument) {
  const size_t found = turn.rfind(name, turn.find(argument));
  if (found == std::string_view::npos) return std::nullopt;
  const std::string_view before = turn.substr(0, found);
  const std::string_view after = turn.substr(found + name.size());
  if (before.ends_with(kNameField)) return recognize_json(before.substr(0, found - kNameField.size()), after);
  if (before.ends_with(kMistralStart) && (after.starts_with(kMistralArguments) || after.starts_with(kCallIdMarker))) {
    return CallSyntax{.style = CallSyntax::Style::named,
                      .opener = std::string(kMistralStart),
                      .after_name = std::string(kMistralArguments),
                      .has_id = after.starts_with(kCallIdMarker)};
  }
  if (!before.ends_with(kFunctionStart) || !after.starts_with(std::string(">\n").append(kParameterStart))) {
    return std::nullopt;
  }
  CallSyntax syntax{
      .style = CallSyntax::Style::tagged, .before_name = std::string(kFunctionStart), .after_name = ">\n"};
  if (!take_tags(syntax, before.substr(0, found - kFunctionStart.size()), after, kFunctionEnd)) return std::nullopt;
  return syntax;
}

ReplySyntax recognize_reasoning_syntax(std::string_view template_source) {
  const auto mentions = [&](std::string_view text) { return template_source.find(text) != std::string_view::npos; };
  if (mentions("[/THINK]")) return {.reasoning_start = "[THINK]", .reasoning_end = "[/THINK]"};
  return {.expects_reasoning = mentions(kReasoningStart) || mentions(kReasoningEnd)};
}

}  // namespace benthic
