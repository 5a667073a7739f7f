#include "agent/mcp/client.h"

#include <algorithm>
#include <set>

#include "agent/mcp/mirrored_headers.h"
#include "base/log.h"

namespace benthic::mcp {
namespace {

constexpr size_t kMostTools = 10'000;

std::string text_of_part(const Json& part) {
  const std::string type = text_member(part, "type");
  if (type == "text") return text_member(part, "text");
  if (type == "resource_link") return fmt::format("[A link to {}]", text_member(part, "uri"));
  const Json resource = type == "resource" ? member(part, "resource") : part;
  if (member(resource, "text").is_string()) return text_member(resource, "text");
  const std::string media = text_member(resource, "mimeType");
  return fmt::format("[Content of type {}, which cannot be shown]", media.empty() ? type : media);
}

std::string text_of(const Json& result) {
  std::string text;
  if (const Json content = member(result, "content"); content.is_list()) {
    for (const Json& part : content.list()) text += (text.empty() ? "" : "\n") + text_of_part(part);
  }
  const Json structured = member(result, "structuredContent");
  return text.empty() && !structured.is_absent() ? dump_json(structured) : text;
}

}  // namespace

Client::Client(ServerConfig config, double connect_seconds)
    : config_(std::move(config)), connect_seconds_(connect_seconds) {
  try {
    const Patience patience({}, connect_seconds);
    session_ = std::make_shared<Session>(config_, patience);
    if (session_->has_tools()) list_tools(patience);
  } catch (const Error& error) {
    fail(error.kind(), "the MCP server '{}' {}", name(), error.what());
  }
}

void Client::list_tools(const Patience& patience) {
  std::set<std::string> cursors;
  for (JsonObject parameters;;) {
    const Json page = session_->request("tools/list", parameters, patience);
    const Json entries = member(page, "tools");
    if (!entries.is_list()) fail(ErrorKind::malformed, "gave no list when asked for its tools");
    for (const Json& entry : entries.list()) add_tool(entry);
    if (tools_.size() > kMostTools) fail(ErrorKind::malformed, "lists more than {} tools", kMostTools);
    const Json cursor = member(page, "nextCursor");
    if (!cursor.is_string()) return;
    if (!cursors.insert(cursor.string()).second) {
      return notice("the MCP server '{}' lists its tools in a circle; going on with those so far", name());
    }
    parameters.set("cursor", cursor);
  }
}

void Client::add_tool(const Json& entry) {
  RemoteTool tool{text_member(entry, "name"), text_member(entry, "description"), member(entry, "inputSchema")};
  if (std::ranges::find(tools_, tool.name, &RemoteTool::name) != tools_.end()) return;
  try {
    if (tool.name.empty()) fail(ErrorKind::malformed, "it has no name");
    if (!tool.schema.is_dictionary()) fail(ErrorKind::malformed, "its inputSchema is not an object");
    if (session_->mirrors_headers()) argument_headers(tool.schema, {});
    tools_.push_back(std::move(tool));
  } catch (const Error& error) {
    notice("the tool '{}' of the MCP server '{}' is left out: {}", excerpt(tool.name), name(), error.what());
  }
}

std::string Client::call(const RemoteTool& tool, std::string_view arguments, const std::stop_token& stop) {
  const Json object = JsonField::parse(arguments, "the arguments").object();
  Json result;
  try {
    try {
      result = send_call(tool, object, stop);
    } catch (const SessionExpired&) {
      result = send_call(tool, object, stop);
    }
  } catch (const Error& error) {
    fail(error.kind(), "the MCP server '{}' {}", name(), error.what());
  }
  if (member(result, "isError") == true) throw Error(ErrorKind::invalid_argument, text_of(result));
  return text_of(result);
}

Json Client::send_call(const RemoteTool& tool, const Json& arguments, const std::stop_token& stop) {
  const std::shared_ptr<Session> session = open_session(stop);
  return session->request("tools/call", {{"name", tool.name}, {"arguments", arguments}}, Patience(stop),
                          session->mirrors_headers() ? argument_headers(tool.schema, arguments) : Headers());
}

std::shared_ptr<Session> Client::open_session(const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  const Patience patience(stop, connect_seconds_);
  if (!session_->is_open() && !patience.is_over()) {
    notice("connecting to the MCP server '{}' again", name());
    session_ = std::make_shared<Session>(config_, patience);
  }
  if (stop.stop_requested()) patience.give_up();
  return session_;
}

}  // namespace benthic::mcp
