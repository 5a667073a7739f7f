#pragma once

#include "chat/message.h"
#include "text/jinja/value.h"

// A conversation in the form that chat templates expect, with all of its own text marked.
namespace benthic {

// `messages`, `tools`, `enable_thinking` and the template arguments.
jinja::Map template_variables(const Conversation& conversation, bool arguments_as_text);

// Also for a tool that has none.
std::string_view schema_of(const Tool& tool);
// {"name", "description", "parameters"}
jinja::Value function_of(const Tool& tool);
// Always a dictionary: arguments that are not a JSON object are kept whole under "unparsed_arguments".
jinja::Value arguments_of(const ToolCall& call);

// Throws, naming `what`, unless the text is a JSON object.
jinja::Value parse_json_object(std::string_view text, std::string_view what);

}  // namespace benthic
