#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "chat/prompt.h"

namespace benthic {

// How a template writes calls:
//
//     opener lead before_name NAME after_name ARGUMENTS after_arguments
//
// A further call follows `separator`, and begins with the opener again, except in a list.
struct CallSyntax {
  enum class Style {
    json,    // the name and the arguments are the fields of a JSON object
    named,   // a bare name, and then a JSON object
    tagged,  // <function=NAME>, with a <parameter=KEY> for each argument
  };

  Style style = Style::json;
  std::string opener;  // empty if only a tool's name tells a call from an answer
  std::string lead;
  std::string before_name;
  std::string after_name;
  std::string after_arguments;
  std::string closer;  // with which `after_arguments` ends, if there is one
  std::string separator;
  bool is_list = false;  // the calls are the items of one JSON array, which `lead` opens
  bool has_id = false;   // kCallIdMarker and an id come before `after_name`
  // The opener and the closer are text even if the vocabulary has tokens for them, because the prompt spells them out.
  bool is_spelt_out = false;

  // The name as a call writes it.
  std::string spelling(const std::string& name) const;
};

constexpr std::string_view kCallIdMarker = "[CALL_ID]";
constexpr std::string_view kFunctionEnd = "</function>";
constexpr std::string_view kParameterStart = "<parameter=";
constexpr std::string_view kParameterEnd = "</parameter>";

// Nine letters and digits, which is what Mistral's templates insist on.
constexpr size_t kCallIdLength = 9;
std::string call_id_from(Hash hash);

// What the plain tool prompt asks for.
CallSyntax plain_call_syntax();
// From text that the template has rendered, with a call of the tool `name` that has one string `argument`.
// There is none if the syntax is not one that can be read.
std::optional<CallSyntax> recognize_call_syntax(std::string_view turn, std::string_view name,
                                                std::string_view argument);

struct ReplySyntax {
  CallSyntax calls = plain_call_syntax();
  std::string_view reasoning_start = kReasoningStart;
  std::string_view reasoning_end = kReasoningEnd;
  bool expects_reasoning = true;  // otherwise a constrained reply cannot begin with it
};

// Its calls are the plain ones.
ReplySyntax recognize_reasoning_syntax(std::string_view template_source);

}  // namespace benthic
