#include "server/anthropic/response.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/anthropic/signature.h"
#include "server/json.h"

namespace benthic::anthropic {
namespace {

Json thinking_block(std::string_view thinking, std::string_view signature) {
  return {{"type", "thinking"}, {"thinking", thinking}, {"signature", signature}};
}

Json text_block(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

Json tool_use_block(const ToolCall& call) {
  return {{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", Json::object()}};
}

// `value` is JSON already, and takes the place of the member `key`. The object has other members.
std::string dump_with(Json object, const char* key, std::string_view value) {
  object.erase(key);
  std::string text = dump(object);
  text.pop_back();
  return fmt::format(R"({},"{}":{}}})", text, key, value);
}

std::string signature_of(std::string_view reasoning, const ResponseOptions& options) {
  return options.omits_thinking ? carrying_signature(reasoning) : short_signature(reasoning);
}

// Clients add the three input counts up to find how full the context is.
Json usage(int prompt_tokens, int reused, size_t output_tokens) {
  return {{"input_tokens", prompt_tokens - reused},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", reused},
          {"output_tokens", output_tokens}};
}

Json final_usage(const Reply& reply) {
  Json counts = usage(reply.result.prompt_tokens, reply.result.reused, reply.result.tokens.size());
  counts["output_tokens_details"] = {{"thinking_tokens", reply.reasoning_tokens}};
  return counts;
}

const char* stop_reason(const Reply& reply) {
  if (reply.stop_string) return "stop_sequence";
  if (reply.result.reason == FinishReason::max_tokens) return "max_tokens";
  if (reply.result.reason == FinishReason::context_full) return "model_context_window_exceeded";
  return reply.message.tool_calls.empty() ? "end_turn" : "tool_use";
}

Json ending(const Reply& reply) {
  return {{"stop_reason", stop_reason(reply)},
          {"stop_sequence", reply.stop_string ? Json(*reply.stop_string) : Json()}};
}

Json message(const ResponseOptions& options, Json usage) {
  return {{"id", random_id("msg_")},  {"type", "message"},        {"role", "assistant"},
          {"model", options.model},   {"content", Json::array()}, {"stop_reason", nullptr},
          {"stop_sequence", nullptr}, {"usage", std::move(usage)}};
}

// Turns a generation's events into the protocol's, with one content block open at a time.
class MessageStream {
 public:
  MessageStream(const ResponseOptions& options, Exchange& exchange) : options_(options), exchange_(exchange) {}

  void take(const Event& event) {
    if (!std::exchange(has_started_, true)) start(event);
    switch (event.kind) {
      case Event::Kind::keep_alive:
        return send("ping");
      case Event::Kind::reasoning:
        return add_reasoning(event.text);
      case Event::Kind::text:
        if (open_ != Block::text) open(Block::text, text_block(""));
        return send_delta("text_delta", "text", event.text);
      case Event::Kind::call_start:
        return open(Block::tool_use, tool_use_block(event.call));
      case Event::Kind::call_arguments:
        return send_delta("input_json_delta", "partial_json", event.text);
      case Event::Kind::call_end:
        return stop_block();
      default:
        return;
    }
  }

  void finish(const Reply& reply) {
    leave_block();
    send("message_delta", {{"delta", ending(reply)}, {"usage", final_usage(reply)}});
    send("message_stop");
  }

 private:
  enum class Block { none, thinking, text, tool_use };

  // It waits for the first event, which tells what the cache holds unless the request is still in the queue.
  void start(const Event& first) {
    const Progress known = first.kind == Event::Kind::progress ? first.progress : Progress{options_.prompt_tokens};
    send("message_start", {{"message", message(options_, usage(known.total, known.reused, 0))}});
  }

  void add_reasoning(const std::string& text) {
    if (open_ != Block::thinking) open(Block::thinking, thinking_block("", ""));
    reasoning_ += text;
    // An empty delta still resets the timers of clients that do not count pings.
    send_delta("thinking_delta", "thinking", options_.omits_thinking ? "" : text);
  }

  void open(Block block, Json content) {
    leave_block();
    open_ = block;
    send("content_block_start", {{"index", ++index_}, {"content_block", std::move(content)}});
  }

  // A call that was cut short gets no stop event, for that is what tells a client to run it.
  void leave_block() {
    if (open_ == Block::thinking) {
      send_delta("signature_delta", "signature", signature_of(std::exchange(reasoning_, {}), options_));
    }
    if (open_ == Block::thinking || open_ == Block::text) stop_block();
  }

  void stop_block() {
    open_ = Block::none;
    send("content_block_stop", {{"index", index_}});
  }

  void send_delta(const char* type, const char* key, std::string_view value) {
    send("content_block_delta", {{"index", index_}, {"delta", {{"type", type}, {key, value}}}});
  }

  void send(const char* type, const Json& members = Json::object()) {
    Json event = {{"type", type}};
    event.update(members);
    exchange_.send_event(type, dump(event));
  }

  const ResponseOptions& options_;
  Exchange& exchange_;
  bool has_started_ = false;
  Block open_ = Block::none;
  int index_ = -1;         // of the latest block
  std::string reasoning_;  // of the open block
};

}  // namespace

void send_message(Generation& generation, const ResponseOptions& options, Exchange& exchange) {
  generation.wait();
  const Reply& reply = generation.reply();
  std::vector<std::string> blocks;
  if (const std::string& reasoning = reply.message.reasoning; !reasoning.empty()) {
    blocks.push_back(dump(thinking_block(options.omits_thinking ? "" : reasoning, signature_of(reasoning, options))));
  }
  if (!reply.message.text.empty()) blocks.push_back(dump(text_block(reply.message.text)));
  // The arguments go as they were written, as in a stream. Parsing would round a long number, or fail at it.
  for (const ToolCall& call : reply.message.tool_calls) {
    blocks.push_back(dump_with(tool_use_block(call), "input", call.arguments));
  }
  Json body = message(options, final_usage(reply));
  body.update(ending(reply));
  exchange.send_json(dump_with(std::move(body), "content", fmt::format("[{}]", fmt::join(blocks, ","))));
}

void stream_message(Generation& generation, const ResponseOptions& options, Exchange& exchange) {
  exchange.begin_stream();
  MessageStream stream(options, exchange);
  while (const std::optional<Event> event = generation.next()) stream.take(*event);
  stream.finish(generation.reply());
}

}  // namespace benthic::anthropic
