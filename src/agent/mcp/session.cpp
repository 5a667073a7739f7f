#include "agent/mcp/session.h"

#include <algorithm>

#include "agent/mcp/mirrored_headers.h"

namespace benthic::mcp {
namespace {

// The versions that begin with `initialize`, newest first.
constexpr const char* kHandshakeVersions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr int kHeaderMismatch = -32020;
constexpr double kCancelSeconds = 1;
constexpr int kMostContinuations = 100;

JsonObject our_name() { return {{"name", "benthic"}, {"version", BENTHIC_VERSION}}; }

bool is_error(const Json& response) { return !member(response, "error").is_absent(); }
bool offers_tools(const Json& result) { return !member(member(result, "capabilities"), "tools").is_absent(); }

Json result_of(const Json& response) {
  if (is_error(response)) {
    const Json error = member(response, "error");
    const Json data = member(error, "data");
    const std::string message = fmt::format("gave an error: {}{}", text_member(error, "message"),
                                            data.is_absent() ? "" : " " + excerpt(dump_json(data)));
    if (member(error, "code") == kHeaderMismatch) throw HeaderMismatch(message);
    throw Error(ErrorKind::invalid_argument, message);
  }
  Json result = member(response, "result");
  if (!result.is_dictionary()) fail(ErrorKind::malformed, "gave {} as a result, not an object", result.type_name());
  return result;
}

}  // namespace

// `initialize` goes first because every server answers it, if only with an error. Some older ones meet an unknown
// request with silence, so asking the other way round would cost a time-out.
Session::Session(const ServerConfig& config, const Patience& patience)
    : is_http_(!config.url.empty()), transport_(is_http_ ? http_transport(config) : stdio_transport(config)) {
  const JsonObject offer{
      {"protocolVersion", kHandshakeVersions[0]}, {"capabilities", JsonObject()}, {"clientInfo", our_name()}};
  const Json response = exchange("initialize", offer, patience, {});
  if (is_error(response)) {
    discover(response, patience);
    return;
  }
  const Json result = result_of(response);
  const std::string version = text_member(result, "protocolVersion");
  if (std::ranges::find(kHandshakeVersions, version) == std::end(kHandshakeVersions)) {
    fail(ErrorKind::unsupported, "speaks version '{}' of the protocol, which benthic does not", excerpt(version));
  }
  has_tools_ = offers_tools(result);
  transport_->set_version(version);
  transport_->notify(JsonObject{{"jsonrpc", "2.0"}, {"method", "notifications/initialized"}}, patience);
}

void Session::discover(const Json& refusal, const Patience& patience) {
  is_stateless_ = true;
  transport_->set_version(kStatelessVersion);
  Json result;
  try {
    result = result_of(exchange("server/discover", {}, patience, {}));
  } catch (const Error&) {
    result_of(refusal);  // throws the first error, which is the one that explains
  }
  const Json versions = member(result, "supportedVersions");
  if (!versions.is_list() || std::ranges::count(versions.list(), Json(kStatelessVersion)) == 0) {
    fail(ErrorKind::unsupported, "speaks only versions of the protocol that benthic does not: {}",
         versions.is_list() ? excerpt(dump_json(versions)) : "it names none");
  }
  has_tools_ = offers_tools(result);
}

Json Session::request(const std::string& method, JsonObject parameters, const Patience& patience, Headers headers) {
  // A stateless server may hand over its state, and want the request again with it.
  for (int continuations = 0; continuations < kMostContinuations; ++continuations) {
    Json result = result_of(exchange(method, parameters, patience, headers));
    const Json type = member(result, "resultType");
    if (type.is_absent() || type == "complete") return result;
    if (type != "input_required") {
      fail(ErrorKind::malformed, "gave a result of the type {}, which benthic does not know", excerpt(dump_json(type)));
    }
    const Json state = member(result, "requestState");
    if (member(result, "inputRequests").truth() || state.is_absent()) break;
    parameters.set("requestState", state);
  }
  fail(ErrorKind::unsupported, "wants further input, which benthic cannot give");
}

Json Session::exchange(const std::string& method, JsonObject parameters, const Patience& patience, Headers headers) {
  if (is_stateless_) {
    parameters.set("_meta", JsonObject{{"io.modelcontextprotocol/protocolVersion", kStatelessVersion},
                                       {"io.modelcontextprotocol/clientInfo", our_name()},
                                       {"io.modelcontextprotocol/clientCapabilities", JsonObject()}});
    headers.emplace_back("Mcp-Method", method);
    if (const Json* name = parameters.find_name("name")) headers.emplace_back("Mcp-Name", header_value(name->string()));
  }
  const int64_t id = ++last_id_;
  const JsonObject request{{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", std::move(parameters)}};
  try {
    return transport_->exchange(request, headers, patience);
  } catch (const Error&) {
    // In stateless HTTP, the closing of the connection has said it.
    if (patience.is_over() && method != "initialize" && !mirrors_headers()) cancel(id);
    throw;
  }
}

void Session::cancel(int64_t id) {
  const JsonObject parameters{{"requestId", id}, {"reason", "The client stopped waiting"}};
  try {
    transport_->notify(JsonObject{{"jsonrpc", "2.0"}, {"method", "notifications/cancelled"}, {"params", parameters}},
                       Patience({}, kCancelSeconds));
  } catch (const Error&) {
    // The request's own error is the one to report.
  }
}

}  // namespace benthic::mcp
