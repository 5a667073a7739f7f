#include "agent/mcp/client.h"

#include <algorithm>
#include <set>

#include "agent/mcp/mirrored_headers.h"
#include "base/log.h"
#include "images/image_text.h"
#include "text/grammar/validator.h"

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

// The base64 of an image, or else undefined.
Json image_in(const Json& part) {
  const std::string type = text_member(part, "type");
  if (type == "image") return text_member(part, "data");
  const Json resource = member(part, "resource");
  const std::string media = text_member(resource, "mimeType");
  const bool is_readable = media == "image/png" || media == "image/jpeg" || media == "image/webp";
  return type == "resource" && is_readable ? member(resource, "blob") : Json();
}

// An error is text alone. The call has had its effect, so a bad image does not take the rest of the result with it.
MixedText content_of(const Json& result) {
  bool is_error = member(result, "isError") == true;
  MixedText content;
  const Json listed = member(result, "content");
  const JsonArray none;
  for (const Json& part : listed.is_list() ? listed.list() : none) {
    if (!content.empty()) content.text += "\n";
    const Json image = image_in(part);
    try {
      if (image.is_string()) content.add_image(image_from_base64(image.string(), "the result's image"));
    } catch (const Error& error) {
      content.text += error.what();
      is_error = true;
    }
    if (!image.is_string()) content.text += text_of_part(part);
  }
  const Json structured = member(result, "structuredContent");
  if (content.text.empty() && !structured.is_absent()) content.text = dump_json(structured);
  if (is_error) throw Error(ErrorKind::invalid_argument, content.text);
  return content;
}

// Empty if the structured result is as the tool promised. Only an object is checked in depth.
std::string output_problem(const RemoteTool& tool, const Json& result) {
  if (!tool.output_schema.is_dictionary()) return {};
  const Json structured = member(result, "structuredContent");
  if (structured.is_absent()) return "it has no structuredContent";
  if (!structured.is_dictionary()) return member(tool.output_schema, "type") == "object" ? "it is not an object" : "";
  return ObjectValidator(dump_json(tool.output_schema)).problem(dump_json(structured));
}

}  // namespace

Client::Client(ServerConfig config, double connect_seconds)
    : config_(std::move(config)), connect_seconds_(connect_seconds) {
  try {
    const Patience patience({}, connect_seconds);
    session_ = std::make_shared<Session>(config_, patience);
    if (session_->has_tools()) tools_ = list_tools(*session_, patience);
  } catch (const Error& error) {
    fail(error.kind(), "the MCP server '{}' {}", name(), error.what());
  }
}

std::vector<RemoteTool> Client::list_tools(Session& session, const Patience& patience) const {
  std::vector<RemoteTool> tools;
  std::set<std::string> names;
  std::set<std::string> cursors;
  size_t listed = 0;
  for (JsonObject parameters;;) {
    const Json page = session.request("tools/list", parameters, patience);
    const Json entries = member(page, "tools");
    if (!entries.is_list()) fail(ErrorKind::malformed, "gave no list when asked for its tools");
    listed += entries.list().size();
    if (listed > kMostTools) fail(ErrorKind::malformed, "lists more than {} tools", kMostTools);
    for (const Json& entry : entries.list()) {
      std::optional<RemoteTool> tool = read_tool(entry, session);
      if (tool && names.insert(tool->name).second) tools.push_back(std::move(*tool));
    }
    const Json cursor = member(page, "nextCursor");
    if (!cursor.is_string()) return tools;
    if (!cursors.insert(cursor.string()).second) {
      notice("the MCP server '{}' lists its tools in a circle; going on with those so far", name());
      return tools;
    }
    parameters.set("cursor", cursor);
  }
}

std::optional<RemoteTool> Client::read_tool(const Json& entry, const Session& session) const {
  RemoteTool tool{text_member(entry, "name"), text_member(entry, "description"), member(entry, "inputSchema"),
                  member(entry, "outputSchema")};
  try {
    if (tool.name.empty()) fail(ErrorKind::malformed, "it has no name");
    if (!tool.schema.is_dictionary()) fail(ErrorKind::malformed, "its inputSchema is not an object");
    if (member(member(entry, "execution"), "taskSupport") == "required") {
      fail(ErrorKind::unsupported, "it runs only as a task, and benthic starts none");
    }
    if (session.mirrors_headers()) argument_headers(tool.schema, {});
    return tool;
  } catch (const Error& error) {
    notice("the tool '{}' of the MCP server '{}' is left out: {}", excerpt(tool.name), name(), error.what());
    return std::nullopt;
  }
}

RemoteTool Client::relisted(const RemoteTool& tool, const std::stop_token& stop) {
  const std::vector<RemoteTool> tools = list_tools(*open_session(stop), Patience(stop, connect_seconds_));
  const auto found = std::ranges::find(tools, tool.name, &RemoteTool::name);
  return found == tools.end() ? tool : *found;
}

MixedText Client::call(const RemoteTool& tool, std::string_view arguments, const std::stop_token& stop) {
  const Json object = JsonField::parse(arguments, "the arguments").object();
  Json result;
  try {
    try {
      result = send_call(tool, object, stop);
    } catch (const SessionExpired&) {
      result = send_call(tool, object, stop);
    } catch (const HeaderMismatch&) {
      result = send_call(relisted(tool, stop), object, stop);
    }
  } catch (const Error& error) {
    fail(error.kind(), "the MCP server '{}' {}", name(), error.what());
  }
  MixedText content = content_of(result);
  // The call has had its effect, so the model still gets to read the result.
  if (const std::string problem = output_problem(tool, result); !problem.empty()) {
    fail(ErrorKind::malformed, "the result does not fit the tool's outputSchema ({}):\n{}", problem, content.text);
  }
  return content;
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
