#include "agent/mcp/config.h"

#include <algorithm>
#include <cctype>

#include "agent/json.h"
#include "base/log.h"
#include "base/system.h"

namespace benthic::mcp {
namespace {

// A server gets no more of our environment than this, since the rest may hold secrets.
constexpr const char* kInherited[] = {"HOME",  "LANG", "LC_ALL", "LOGNAME", "PATH",
                                      "SHELL", "TERM", "TMPDIR", "TZ",      "USER"};

std::string expanded(const JsonField& field) {
  std::string_view rest = field.string();
  if (rest.find('\0') != std::string_view::npos) field.refuse("it has a zero byte");
  std::string text;
  while (true) {
    const size_t start = rest.find("${");
    const size_t end = rest.find('}', start);
    if (end == std::string_view::npos) return text.append(rest);
    const std::string inner(rest.substr(start + 2, end - start - 2));
    const size_t separator = inner.find(":-");
    const std::string name = inner.substr(0, separator);
    const std::optional<std::string> value = environment(name.c_str());
    if (!value && separator == std::string::npos) {
      field.refuse(fmt::format("the environment variable {0} is not set; set it, or write ${{{0}:-DEFAULT}}", name));
    }
    text.append(rest.substr(0, start)).append(value ? *value : inner.substr(separator + 2));
    rest.remove_prefix(end + 1);
  }
}

ChildCommand read_command(const JsonField& server) {
  ChildCommand command{.program = expanded(server["command"])};
  if (command.program.empty()) server["command"].refuse("it is empty");
  for (const JsonField& argument : server["args"].items()) command.arguments.push_back(expanded(argument));
  for (const char* name : kInherited) {
    if (const auto value = environment(name)) command.environment[name] = *value;
  }
  for (const auto& [name, value] : server["env"].members()) {
    if (name.empty() || name.find('=') != std::string::npos) value.refuse("that cannot name a variable");
    command.environment[name] = expanded(value);
  }
  if (server["cwd"]) command.folder = expanded(server["cwd"]);
  return command;
}

void read_address(const JsonField& server, ServerConfig& config) {
  config.url = expanded(server["url"]);
  if (!config.url.starts_with("http://") && !config.url.starts_with("https://")) {
    server["url"].refuse("expected an address that begins with http:// or https://");
  }
  for (const auto& [name, field] : server["headers"].members()) {
    const std::string value = expanded(field);
    if (!is_header_name(name)) field.refuse("that cannot name a header");
    if (value.find_first_of("\r\n") != std::string::npos) field.refuse("a header cannot have a line break");
    config.headers.emplace_back(name, value);
  }
}

}  // namespace

std::vector<ServerConfig> parse_config(std::string_view text, std::string_view what) {
  const JsonField servers = JsonField::parse(text, what)["mcpServers"];
  servers.object();
  std::vector<ServerConfig> configs;
  for (const auto& [name, server] : servers.members()) {
    if (server["disabled"] && server["disabled"].boolean()) continue;
    // The file is often shared with other programs, which may speak what we do not.
    if (const std::string type = server["type"].string_or_empty(); type == "sse" || type == "ws") {
      notice("the MCP server '{}' is left out: its type is '{}', and benthic speaks stdio and streamable HTTP", name,
             type);
      continue;
    }
    if (!server["command"] == !server["url"]) server.refuse(R"(give either "command" or "url")");
    ServerConfig& config = configs.emplace_back(ServerConfig{name});
    if (server["command"]) config.command = read_command(server);
    if (server["url"]) read_address(server, config);
  }
  return configs;
}

bool is_header_name(std::string_view name) {
  const auto is_allowed = [](unsigned char byte) {
    return (byte < 0x80 && std::isalnum(byte) != 0) ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

}  // namespace benthic::mcp
