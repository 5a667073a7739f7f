#pragma once

#include <cstdio>
#include <optional>
#include <string_view>

#include "agent/events.h"
#include "cli/progress_bar.h"

namespace benthic {

// Shows one run: the answer on stdout and the rest on stderr, or every event on stdout as a line of JSON.
class AgentPrinter {
 public:
  explicit AgentPrinter(bool as_json);
  AgentPrinter(const AgentPrinter&) = delete;
  AgentPrinter& operator=(const AgentPrinter&) = delete;
  ~AgentPrinter();

  void show(const AgentEvent& event);

 private:
  void show(const ProgressEvent& event);
  void show(const ReasoningEvent& event);
  void show(const TextEvent& event);
  void show(const MessageEvent& event);
  void show(const ToolCallEvent& event);
  void show(const InvalidCallEvent& event);
  void show(const ToolResultEvent& event);
  void show(const DoneEvent& event);

  void stream(std::FILE* file, std::string_view text);
  void end_line();
  void log(std::string_view line);

  bool as_json_;
  // Whether text is the answer is known only when its reply ends, so it streams only to a terminal.
  bool streams_text_;
  std::optional<ProgressBar> bar_;
  std::FILE* open_line_ = nullptr;  // where text was streamed last, if its line has not ended
};

}  // namespace benthic
