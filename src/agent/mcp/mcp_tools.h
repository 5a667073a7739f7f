#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/mcp/config.h"
#include "agent/tool_registry.h"

namespace benthic::mcp {

// Connects to all the servers at once, and adds their tools, which need approval. A server that fails or is late is
// left out, with a notice. A name that is not unique gets its server's in front. A server lives as long as its tools.
//
// Returns each added tool's server, by the tool's name in the registry.
std::map<std::string, std::string> add_tools(ToolRegistry& tools, const std::vector<ServerConfig>& servers,
                                             double connect_seconds);

}  // namespace benthic::mcp
