#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "agent/mixed_text.h"
#include "library/event.h"

namespace benthic {

// Carries a job's events to the application, and tools' results back. So the application's code runs only on its own
// threads: it may be slow, call the library, or hold an interpreter's lock.
class Channel {
 public:
  // The job's side.
  void send(Event event);
  // Returns once the application asks for the event after this one, or on a stop.
  void send_and_wait(Event event, const std::stop_token& stop);
  // Has the application run a tool. Throws the tool's error, or on a stop.
  MixedText call_tool(const std::string& name, std::string_view arguments, const std::stop_token& stop);
  void fail(std::exception_ptr error);

  // The application's side: benthic_job_next() and benthic_job_answer().
  const benthic_event* receive(int milliseconds);
  void answer(uint64_t ticket, MixedText content, bool is_error);

 private:
  struct Answer {
    MixedText content;
    bool is_error = false;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Event> queue_;
  std::unique_ptr<EventView> current_;
  std::exception_ptr error_;
  int round_ = 1;  // of the last event received
  uint64_t last_ticket_ = 0;
  std::map<uint64_t, std::optional<Answer>> answers_;  // by ticket, for the calls that still wait
};

}  // namespace benthic
