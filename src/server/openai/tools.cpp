#include "server/openai/tools.h"

#include <fmt/core.h>

#include <set>

namespace benthic::openai {
namespace {

std::string read_qualified_name(const Field& field) {
  return qualified_name(field["namespace"].text_or(""), field["name"].text());
}

std::string read_chosen_tool(const Field& choice, const std::set<std::string_view>& names) {
  const Field function = choice["function"].otherwise(choice);
  if (!function["name"]) choice.refuse("must name one of the tools; this server has no hosted tools");
  std::string name = read_qualified_name(function);
  if (!names.contains(name)) {
    function["name"].refuse(fmt::format("is \"{:.100}\", which is not among the tools", name));
  }
  return name;
}

ToolChoice read_mode(const Field& mode) {
  const std::string name = mode.text_or("auto");
  if (name == "auto") return ToolChoice::automatic;
  if (name == "none") return ToolChoice::none;
  if (name == "required") return ToolChoice::required;
  mode.refuse("must be auto, none or required");
}

}  // namespace

std::string qualified_name(const std::string& space, const std::string& name) {
  return space.empty() ? name : space + "." + name;
}

Tool read_function(const Field& definition) {
  const Field name = definition["name"];
  if (name.text().empty()) name.refuse("must not be empty");
  const Field parameters = definition["parameters"];
  return {.name = name.text(),
          .description = definition["description"].text_or(""),
          .parameters = parameters ? parameters.object_text() : "",
          .strict = definition["strict"].boolean_or(false)};
}

ToolCall read_call(std::string id, const Field& call) {
  const Field arguments = call["arguments"];
  return {.id = std::move(id),
          .name = read_qualified_name(call),
          .arguments = arguments.is_object() ? arguments.object_text() : arguments.text_or("{}")};
}

void read_tool_choice(const Field& body, const std::vector<Tool>& tools, ReplyOptions& options) {
  options.parallel_calls = body["parallel_tool_calls"].boolean_or(true);
  const Field choice = body["tool_choice"];
  std::set<std::string_view> names;
  for (const Tool& tool : tools) names.insert(tool.name);
  if (!choice.is_object()) {
    options.tool_choice = read_mode(choice);
  } else if (choice["type"].text_or("") == "allowed_tools") {
    const Field allowed = choice["allowed_tools"].otherwise(choice);
    options.tool_choice = read_mode(allowed["mode"]);
    for (const Field& tool : allowed["tools"].required().items()) {
      options.allowed_tools.push_back(read_chosen_tool(tool, names));
    }
    if (options.allowed_tools.empty()) allowed["tools"].refuse("must not be empty");
  } else {
    options.tool_choice = ToolChoice::required;
    options.allowed_tools = {read_chosen_tool(choice, names)};
    options.parallel_calls = false;
  }
  if (options.tool_choice == ToolChoice::required && tools.empty())
    choice.refuse("requires a call, but there are no tools");
}

}  // namespace benthic::openai
