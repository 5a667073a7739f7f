#include "agent/mcp/mcp_tools.h"

#include <algorithm>
#include <future>

#include "agent/mcp/client.h"
#include "base/log.h"

namespace benthic::mcp {
namespace {

constexpr size_t kNumberRoom = 8;

std::vector<std::shared_ptr<Client>> connect(const std::vector<ServerConfig>& servers, double seconds) {
  std::vector<std::future<std::shared_ptr<Client>>> attempts;
  for (const ServerConfig& server : servers) {
    attempts.push_back(std::async(std::launch::async, [&] { return std::make_shared<Client>(server, seconds); }));
  }
  std::vector<std::shared_ptr<Client>> clients;
  for (auto& attempt : attempts) {
    try {
      clients.push_back(attempt.get());
      if (clients.back()->tools().empty()) notice("the MCP server '{}' has no tools", clients.back()->name());
    } catch (const Error& error) {
      notice("{}; going on without it", error.what());
    }
  }
  return clients;
}

std::string valid_name(std::string name) {
  std::ranges::replace_if(name, std::not_fn(ToolRegistry::is_name_character), '_');
  return name.substr(0, ToolRegistry::kLongestName - kNumberRoom);
}

std::string free_name(const std::string& wanted, const ToolRegistry& tools) {
  std::string name = wanted;
  for (int number = 2; tools.find(name); ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

}  // namespace

std::map<std::string, std::string> add_tools(ToolRegistry& tools, const std::vector<ServerConfig>& servers,
                                             double connect_seconds) {
  const std::vector<std::shared_ptr<Client>> clients = connect(servers, connect_seconds);
  std::map<std::string, int> uses;
  for (const Tool& tool : tools.definitions()) ++uses[tool.name];
  for (const auto& client : clients) {
    for (const RemoteTool& tool : client->tools()) ++uses[valid_name(tool.name)];
  }

  std::map<std::string, std::string> origins;
  for (const auto& client : clients) {
    for (const RemoteTool& tool : client->tools()) {
      const bool clashes = uses[valid_name(tool.name)] > 1;
      const std::string name = free_name(valid_name(clashes ? client->name() + "_" + tool.name : tool.name), tools);
      // The client owns the tool.
      const auto call = [client, &tool](std::string_view arguments, const std::stop_token& stop) {
        return client->call(tool, arguments, stop);
      };
      tools.add(
          {.definition = {name, tool.description, dump_json(tool.schema)}, .function = call, .needs_approval = true});
      origins[name] = client->name();
    }
  }
  return origins;
}

}  // namespace benthic::mcp
