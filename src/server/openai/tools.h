#pragma once

#include <string>
#include <vector>

#include "chat/reply.h"
#include "server/json.h"

namespace benthic::openai {

// The name by which the model knows a tool: "space.name" if it is in a namespace.
std::string qualified_name(const std::string& space, const std::string& name);

// From {name, description, parameters, strict}.
Tool read_function(const Field& definition);
// From {name, namespace, arguments}. Broken arguments are kept, so that a session with a bad call can go on.
ToolCall read_call(std::string id, const Field& call);
// tool_choice, in the form of Chat or of Responses, and parallel_tool_calls.
void read_tool_choice(const Field& body, const std::vector<Tool>& tools, ReplyOptions& options);

}  // namespace benthic::openai
