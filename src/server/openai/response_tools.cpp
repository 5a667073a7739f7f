#include "server/openai/response_tools.h"

#include <atomic>
#include <utility>

#include "base/log.h"
#include "server/openai/custom_tools.h"
#include "server/openai/tools.h"

namespace benthic::openai {
namespace {

// Once, because a client sends the same tools with every request.
void warn_of_hosted_tools() {
  static std::atomic_flag has_warned;
  if (has_warned.test_and_set()) return;
  notice("skipping hosted tools, such as web_search: the model sees only function, custom and namespace tools");
}

}  // namespace

void ResponseTools::add(const Field& list) {
  for (const Field& tool : list.items()) {
    const std::string& type = tool["type"].text();
    if (type == "function" || type == "custom") {
      add_one(tool, "", "");
    } else if (type == "namespace") {
      // The model needs to read the namespace's description only once.
      std::string description = tool["description"].text_or("");
      for (const Field& member : tool["tools"].items())
        add_one(member, tool["name"].text(), std::exchange(description, {}));
    } else {
      warn_of_hosted_tools();
      continue;
    }
    accepted_.push_back(tool);
  }
}

void ResponseTools::add_one(const Field& tool, const std::string& space, const std::string& space_description) {
  const std::string& type = tool["type"].text();
  if (type != "function" && type != "custom") tool["type"].refuse("must be function or custom inside a namespace");
  Tool function = type == "custom" ? read_custom_tool(tool) : read_function(tool);
  Origin origin{space, function.name, type == "custom"};
  function.name = qualified_name(space, function.name);
  if (!origins_.emplace(function.name, std::move(origin)).second) tool["name"].refuse("is the name of an earlier tool");
  if (!space_description.empty())
    function.description += fmt::format("\n\nAbout the {} tools: {}", space, space_description);
  functions_.push_back(std::move(function));
}

ResponseTools::Origin ResponseTools::origin(const std::string& function_name) const {
  const auto found = origins_.find(function_name);
  return found == origins_.end() ? Origin{.name = function_name} : found->second;
}

}  // namespace benthic::openai
