#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "agent/agent.h"
#include "base/console.h"

namespace benthic {

// An agent at the command line: it shows each run, asks before calls and keeps the conversation's file up to date.
class AgentSession {
 public:
  struct Options {
    bool as_json = false;
    bool allows_all = false;
    std::filesystem::path file;                  // empty if the conversation is not saved
    std::map<std::string, std::string> servers;  // of the tools that need approval, by their names
  };

  AgentSession(Agent& agent, Options options);

  // These return the exit status. `first` may be empty.
  int do_task(const MixedText& task);
  // Each message is a task.
  int talk(const MixedText& first);

 private:
  AgentFinish run(const MixedText& task, const InterruptScope& interrupt);
  void clear();
  bool approves(const ToolCall& call, const InterruptScope& interrupt);
  void save() const;

  Agent& agent_;
  Options options_;
  std::set<std::string> always_allowed_;
};

}  // namespace benthic
