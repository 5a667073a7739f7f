#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "chat/reply.h"

namespace benthic {

enum class AgentFinish {
  answered,
  round_limit,  // the model still wanted tools, and was made to answer without them
  repeating,    // it went round in circles, and was made to answer or was cut off
  max_tokens,
  context_full,
  cancelled,
};

struct AgentResult {
  AgentFinish finish = AgentFinish::answered;
  std::string text;  // of the last reply, unless it called tools
  int rounds = 0;    // replies
  int calls = 0;     // valid ones
  int invalid_calls = 0;
  // Tokens, over all rounds.
  int reused = 0;
  int computed = 0;
  int generated = 0;
  double seconds = 0;
};

// A round brings progress, then reasoning and text, then the message, then its calls, then their results.

struct ProgressEvent {
  Progress progress;
};

struct ReasoningEvent {
  std::string text;  // a piece, in valid UTF-8
};

struct TextEvent {
  std::string text;
};

// The assistant's message as it joins the conversation, and how the engine made it.
struct MessageEvent {
  Message message;
  std::vector<Token> prompt;
  Result result;
};

struct ToolCallEvent {
  ToolCall call;
};

// It is not run. If it is among the message's calls, an error result follows.
struct InvalidCallEvent {
  ToolCall call;
  std::string problem;
};

// One for each of the message's calls, in the order in which they end.
struct ToolResultEvent {
  std::string call_id;
  std::string name;
  std::string text;  // what the model reads
  bool is_error = false;
  double seconds = 0;
  std::vector<PlacedImage> images;  // that the model sees in the text
};

// The last event of a run that does not throw.
struct DoneEvent {
  AgentResult result;
};

struct AgentEvent {
  int round = 0;  // from 1
  std::variant<ProgressEvent, ReasoningEvent, TextEvent, MessageEvent, ToolCallEvent, InvalidCallEvent, ToolResultEvent,
               DoneEvent>
      detail;
};

// Every member is optional. They are called on the thread that called Agent::run, and never inside a step, so they may
// be slow and may use the engine. An exception from one ends the run, and leaves it.
struct AgentListener {
  std::function<void(const AgentEvent&)> on_event;
  // Whether a call that needs approval may run. Without this member, none may.
  std::function<bool(const ToolCall&)> approve;
  // For callers that have no stop token. Asked after each event, and every 50 ms.
  std::function<bool()> is_cancelled;
};

}  // namespace benthic
