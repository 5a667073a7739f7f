#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "agent/mixed_text.h"

namespace benthic {

// From a JSON object to what the model reads. What it throws reaches the model as an error.
//
// Each call has a thread of its own, so calls overlap. One that is asked to stop and goes on is left behind with a
// share in the function: whatever the function needs, it must own.
using ToolFunction = std::function<MixedText(std::string_view arguments, std::stop_token stop)>;

struct AgentTool {
  Tool definition;
  ToolFunction function;
  bool needs_approval = false;            // from AgentListener::approve, for each call
  std::optional<double> timeout_seconds;  // by default, the agent's
};

// The tools that an agent may call, in the order in which the model sees them. Copies share the functions.
class ToolRegistry {
 public:
  static constexpr size_t kLongestName = 128;
  // Letters, digits, '_', '-' and '.', which every format of calls can spell.
  static bool is_name_character(char character);

  // Throws if the name is taken or invalid, or the parameters are not a JSON object.
  void add(AgentTool tool);
  // Null if there is none.
  std::shared_ptr<const AgentTool> find(std::string_view name) const;
  std::vector<Tool> definitions() const;

 private:
  std::vector<std::shared_ptr<const AgentTool>> tools_;
};

}  // namespace benthic
