#include "agent/tool_registry.h"

#include <algorithm>

#include "base/error.h"
#include "chat/variables.h"
#include "text/utf8.h"

namespace benthic {

bool ToolRegistry::is_name_character(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '_' || character == '-' || character == '.';
}

void ToolRegistry::add(AgentTool tool) {
  const std::string& name = tool.definition.name;
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_name_character)) {
    fail(ErrorKind::invalid_argument, "'{}' cannot name a tool; use 1 to {} letters, digits, '_', '-' and '.'",
         repair_utf8(name), kLongestName);
  }
  if (find(name)) fail(ErrorKind::invalid_argument, "there is a tool called '{}' already; choose another name", name);
  if (!tool.function) fail(ErrorKind::invalid_argument, "the tool '{}' has no function", name);
  if (!is_valid_utf8(tool.definition.description)) {
    fail(ErrorKind::invalid_argument, "the description of the tool '{}' is not UTF-8", name);
  }
  if (tool.timeout_seconds && !(*tool.timeout_seconds > 0)) {
    fail(ErrorKind::invalid_argument, "the time-out of the tool '{}' is {}, and must be above 0", name,
         *tool.timeout_seconds);
  }
  if (!tool.definition.parameters.empty()) {
    parse_json_object(tool.definition.parameters, fmt::format("the parameters of the tool '{}'", name));
  }
  tools_.push_back(std::make_shared<const AgentTool>(std::move(tool)));
}

std::shared_ptr<const AgentTool> ToolRegistry::find(std::string_view name) const {
  const auto found = std::ranges::find_if(tools_, [name](const auto& tool) { return tool->definition.name == name; });
  return found == tools_.end() ? nullptr : *found;
}

std::vector<Tool> ToolRegistry::definitions() const {
  std::vector<Tool> definitions;
  for (const auto& tool : tools_) definitions.push_back(tool->definition);
  return definitions;
}

}  // namespace benthic
