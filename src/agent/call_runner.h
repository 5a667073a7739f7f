#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/observer.h"
#include "agent/tool_registry.h"

namespace benthic {

// Starts and counts the threads of calls. Nobody joins them, because a tool may never return.
class CallThreads : public std::enable_shared_from_this<CallThreads> {
 public:
  // `work` must not throw. It has been destroyed by the time that its thread counts as ended.
  void start(std::function<void()> work);
  // False if one is still running after that time.
  bool wait(double seconds);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  int running_ = 0;
};

struct PlannedCall {
  std::shared_ptr<const AgentTool> tool;
  std::string arguments;
  double timeout_seconds = 0;
};

struct CallOutcome {
  size_t index = 0;  // among the calls
  MixedText output;  // its text may be any bytes
  bool is_error = false;
  double seconds = 0;
};

// Runs the calls at once, and hands over each one's outcome on this thread as it comes. A call that runs out of time or
// is cancelled is asked to stop, and is not waited for.
void run_calls(CallThreads& threads, const std::vector<PlannedCall>& calls, Observer& observer,
               const std::function<void(CallOutcome)>& on_outcome);

}  // namespace benthic
