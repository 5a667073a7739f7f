#pragma once

#include <map>
#include <string>
#include <vector>

#include "chat/message.h"
#include "server/json.h"

namespace benthic::openai {

// The tools of a Responses request: one flat list of functions for the model, and the way back to the client's names.
class ResponseTools {
 public:
  struct Origin {
    std::string space;  // empty outside a namespace
    std::string name;
    bool is_custom = false;
  };

  // Skips hosted tools, which only OpenAI's own servers can run.
  void add(const Field& list);

  const std::vector<Tool>& functions() const { return functions_; }
  // A name that no tool has counts as a function's.
  Origin origin(const std::string& function_name) const;
  // The definitions that were not skipped.
  const std::vector<Field>& accepted() const { return accepted_; }

 private:
  void add_one(const Field& tool, const std::string& space, const std::string& space_description);

  std::vector<Tool> functions_;
  std::map<std::string, Origin> origins_;
  std::vector<Field> accepted_;
};

}  // namespace benthic::openai
