#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/child_process.h"

namespace benthic::mcp {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A program to start, or else an address.
struct ServerConfig {
  std::string name;
  ChildCommand command;
  std::string url;
  Headers headers;
};

// The enabled servers of {"mcpServers": {NAME: {"command", "args", "env", "cwd"} or {"url", "headers"}}}, with ${NAME}
// and ${NAME:-DEFAULT} taken from the environment. `what` begins each error.
std::vector<ServerConfig> parse_config(std::string_view text, std::string_view what);

bool is_header_name(std::string_view name);

}  // namespace benthic::mcp
