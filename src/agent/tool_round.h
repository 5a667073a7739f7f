#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "agent/agent.h"
#include "agent/call_runner.h"
#include "agent/result_text.h"

namespace benthic {

// What stands for a result until it comes, and for good if the run ends first.
Message interrupted_result(const ToolCall& call);

// A hash of the latest result of each call of a run, by call_key().
using KnownResults = std::map<std::string, Hash>;

// The calls of one reply, from the model's writing of them to their results.
class ToolRound {
 public:
  ToolRound(const Reply& reply, const ToolRegistry& tools, const AgentOptions& options, const Conversation& history);

  // Those that join the conversation, and each get a result. An invalid one is among them, so that the model can read
  // what was wrong with it. A repeat is not.
  std::vector<ToolCall> calls() const;
  // Tells the observer of every call, and counts them.
  void announce(const Observer& observer, AgentResult& totals) const;
  // Writes the result of each of calls() to its message as it comes. False if the model learnt nothing new.
  bool run(CallThreads& threads, Observer& observer, const ResultShaper& shaper, KnownResults& known,
           std::span<Message> results) const;

 private:
  struct Entry {
    ToolCall call;
    std::string problem;  // empty if it is valid
  };

  void add_invalid(ToolCall call, std::string problem, const Conversation& history);

  const ToolRegistry& tools_;
  const AgentOptions& options_;
  std::vector<Entry> kept_;
  std::vector<Entry> dropped_;
};

}  // namespace benthic
