// The JSON of an agent's events and its result.

#include <cmath>

#include "agent/json_forms.h"
#include "agent/message_fields.h"

namespace benthic {
namespace {

double to_microseconds(double seconds) { return std::round(seconds * 1e6) / 1e6; }

JsonObject result_fields(const AgentResult& result) {
  return {{"finish", name_of(result.finish)},
          {"text", result.text},
          {"rounds", result.rounds},
          {"calls", result.calls},
          {"invalid_calls", result.invalid_calls},
          {"reused", result.reused},
          {"computed", result.computed},
          {"generated", result.generated},
          {"seconds", to_microseconds(result.seconds)}};
}

JsonObject event_fields(const ProgressEvent& event) {
  const Progress& progress = event.progress;
  return {{"total", progress.total},
          {"reused", progress.reused},
          {"done", progress.done},
          {"seconds", to_microseconds(progress.seconds)}};
}

JsonObject event_fields(const ReasoningEvent& event) { return {{"text", event.text}}; }
JsonObject event_fields(const TextEvent& event) { return {{"text", event.text}}; }
JsonObject event_fields(const ToolCallEvent& event) { return fields_of(event.call); }
JsonObject event_fields(const DoneEvent& event) { return result_fields(event.result); }

JsonObject event_fields(const MessageEvent& event) {
  const Result& result = event.result;
  return {{"message", fields_of(event.message)},
          {"prompt_tokens", result.prompt_tokens},
          {"reused", result.reused},
          {"computed", result.computed},
          {"generated", Json::count(result.tokens.size())},
          {"prefill_seconds", to_microseconds(result.prefill_seconds)},
          {"decode_seconds", to_microseconds(result.decode_seconds)},
          {"ids", JsonArray(result.tokens.begin(), result.tokens.end())}};
}

JsonObject event_fields(const InvalidCallEvent& event) {
  JsonObject fields = fields_of(event.call);
  fields.set("problem", event.problem);
  return fields;
}

JsonObject event_fields(const ToolResultEvent& event) {
  JsonObject fields{{"id", event.call_id},
                    {"name", event.name},
                    {"text", event.text},
                    {"is_error", event.is_error},
                    {"seconds", to_microseconds(event.seconds)}};
  if (!event.images.empty()) fields.set("images", list_of(event.images));
  return fields;
}

}  // namespace

const char* name_of(AgentFinish finish) {
  switch (finish) {
    case AgentFinish::answered:
      return "answered";
    case AgentFinish::round_limit:
      return "round_limit";
    case AgentFinish::repeating:
      return "repeating";
    case AgentFinish::max_tokens:
      return "max_tokens";
    case AgentFinish::context_full:
      return "context_full";
    case AgentFinish::cancelled:
      break;
  }
  return "cancelled";
}

const char* type_of(const AgentEvent& event) {
  constexpr const char* kTypes[] = {"progress",  "reasoning",    "text",        "message",
                                    "tool_call", "invalid_call", "tool_result", "done"};
  static_assert(std::size(kTypes) == std::variant_size_v<decltype(event.detail)>);
  return kTypes[event.detail.index()];
}

std::string to_json(const AgentResult& result) { return dump_json(result_fields(result)); }

std::string to_json(const AgentEvent& event, bool with_prompt_ids) {
  JsonObject fields{{"type", type_of(event)}, {"round", event.round}};
  for (const auto& [name, value] : std::visit([](const auto& detail) { return event_fields(detail); }, event.detail)) {
    fields.set(name, value);
  }
  if (const auto* message = std::get_if<MessageEvent>(&event.detail); message != nullptr && with_prompt_ids) {
    fields.set("prompt_ids", JsonArray(message->prompt.begin(), message->prompt.end()));
  }
  return dump_json(std::move(fields));
}

}  // namespace benthic
