#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "agent/mcp/session.h"
#include "agent/mixed_text.h"

namespace benthic::mcp {

struct RemoteTool {
  std::string name;
  std::string description;
  Json schema;
  Json output_schema;  // absent, or what its structured results must fit
};

// The tools of one server, through as many sessions as it takes. Any thread may use it.
class Client {
 public:
  // Connects and lists the tools within that time, or throws an Error that names the server.
  Client(ServerConfig config, double connect_seconds);

  const std::string& name() const { return config_.name; }
  // As they were at the start, so that a prompt keeps its prefix.
  const std::vector<RemoteTool>& tools() const { return tools_; }

  // Throws if the tool or the server fails, or an image in the result cannot be read. A server that had ended is first
  // started again, but a call that it may have acted on is never sent twice.
  MixedText call(const RemoteTool& tool, std::string_view arguments, const std::stop_token& stop);

 private:
  std::vector<RemoteTool> list_tools(Session& session, const Patience& patience) const;
  std::optional<RemoteTool> read_tool(const Json& entry, const Session& session) const;
  // As the server lists it now.
  RemoteTool relisted(const RemoteTool& tool, const std::stop_token& stop);
  std::shared_ptr<Session> open_session(const std::stop_token& stop);
  Json send_call(const RemoteTool& tool, const Json& arguments, const std::stop_token& stop);

  const ServerConfig config_;
  const double connect_seconds_;
  std::vector<RemoteTool> tools_;
  std::mutex mutex_;
  std::shared_ptr<Session> session_;
};

}  // namespace benthic::mcp
