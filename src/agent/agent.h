#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>

#include "agent/events.h"
#include "agent/tool_registry.h"
#include "chat/chat_format.h"
#include "chat/reply.h"

// A model that calls tools until it has an answer:
//
//     ToolRegistry tools;
//     tools.add({{"today", "Gives today's date"}, [](std::string_view, std::stop_token) { return today(); }});
//     Agent agent(engine, replier, format, std::move(tools));
//     const AgentResult result = agent.run("How many days are left in this year?");

namespace benthic {

class CallThreads;

struct AgentOptions {
  // For each reply. ToolChoice::required binds only the first of a run.
  ReplyOptions reply;
  int max_rounds = 16;  // replies that may call tools; one more follows that may not
  int max_calls = 16;   // in one reply, which ends there
  // Rounds in a row that only repeat earlier calls and get the same results. Then the model must answer. 0 is no limit.
  int max_repeats = 2;
  double tool_timeout_seconds = 60;  // may be infinite
  size_t max_result_bytes = 16384;   // a longer result becomes an error that shows how it begins

  // Throws, naming the member that is out of range.
  void validate() const;
};

// One thread at a time may use an agent. Many agents may share an engine.
class Agent {
 public:
  // The engine, the replier and the format must outlive the agent.
  Agent(Engine& engine, const Replier& replier, const ChatFormat& format, ToolRegistry tools = {},
        AgentOptions options = {}, Conversation conversation = {});
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  // Gives calls that were left behind a second to end.
  ~Agent();

  // Adds the task as a user's message, and runs rounds. An empty task goes on with a conversation that lacks its
  // answer. While it runs, a thread of the agent's steps the engine, by turns with any other.
  //
  // However it ends, each call in the conversation has its result. If it throws before the model's first message, as
  // for a task that does not fit in the context, the task is not added.
  AgentResult run(const MixedText& task, const AgentListener& listener = {}, std::stop_token stop = {});

  const ChatFormat& format() const { return format_; }

  // These may be changed between runs. Each run sets the conversation's tools from the registry.
  Conversation& conversation() { return conversation_; }
  ToolRegistry& tools() { return tools_; }
  AgentOptions& options() { return options_; }

  // Waits for calls that were asked to stop and went on. False if one is still running after that time.
  bool wait_for_calls(double seconds);

 private:
  class Run;

  Engine& engine_;
  const Replier& replier_;
  const ChatFormat& format_;
  ToolRegistry tools_;
  AgentOptions options_;
  Conversation conversation_;
  std::shared_ptr<CallThreads> threads_;
  bool running_ = false;
};

}  // namespace benthic
