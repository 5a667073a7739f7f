#include "agent/call_runner.h"

#include <fmt/core.h>

#include <map>
#include <thread>

#include "agent/mailbox.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr double kLongestWait = 1e9;

// Asks a call to stop when it goes out of scope, however that comes about.
class RunningCall {
 public:
  RunningCall() = default;
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;
  ~RunningCall() { stop_.request_stop(); }

  std::stop_token stop_token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
};

CallOutcome perform(size_t index, const PlannedCall& call, const std::stop_token& stop) {
  const double start = seconds_now();
  CallOutcome outcome{.index = index, .is_error = true};
  try {
    outcome.output = call.tool->function(call.arguments, stop);
    outcome.is_error = false;
  } catch (const std::exception& error) {
    outcome.output = error.what();
  } catch (...) {
    // pthread_exit unwinds with something that is no C++ exception, and that must go on.
    if (!std::current_exception()) throw;
  }
  if (outcome.is_error && outcome.output.empty()) outcome.output = "the tool failed, and gave no reason";
  outcome.seconds = seconds_now() - start;
  return outcome;
}

}  // namespace

void CallThreads::start(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  std::thread([self = shared_from_this(), work = std::move(work)]() mutable {
    work();
    work = nullptr;
    const std::lock_guard ending(self->mutex_);
    --self->running_;
    self->ended_.notify_all();
  }).detach();
  ++running_;
}

bool CallThreads::wait(double seconds) {
  std::unique_lock lock(mutex_);
  const std::chrono::duration<double> patience(seconds > 0 ? std::min(seconds, kLongestWait) : 0);
  return ended_.wait_for(lock, patience, [this] { return running_ == 0; });
}

void run_calls(CallThreads& threads, const std::vector<PlannedCall>& calls, Observer& observer,
               const std::function<void(CallOutcome)>& on_outcome) {
  const auto mailbox = std::make_shared<Mailbox<CallOutcome>>();
  const double start = seconds_now();
  std::map<size_t, RunningCall> running;
  for (size_t index = 0; index < calls.size(); ++index) {
    const std::stop_token stop = running[index].stop_token();
    if (observer.is_cancelled()) continue;
    try {
      threads.start([mailbox, index, call = calls[index], stop] { mailbox->put(perform(index, call, stop)); });
    } catch (const std::system_error& error) {
      mailbox->put({index, fmt::format("the tool could not be started: {}", error.what()), true});
    }
  }

  while (!running.empty()) {
    const auto by_timeout = [&calls](const auto& entry) { return calls[entry.first].timeout_seconds; };
    const size_t first_due = std::ranges::min_element(running, {}, by_timeout)->first;
    const double timeout = calls[first_due].timeout_seconds;
    const double patience =
        observer.is_cancelled() ? 0 : std::min(start + timeout - seconds_now(), Observer::kPollSeconds);
    // An outcome that has come counts, even if a slow listener kept this thread past its deadline.
    std::optional<CallOutcome> outcome = mailbox->take(patience, observer.stop_token());
    const double elapsed = seconds_now() - start;
    if (!outcome && observer.is_cancelled()) {
      outcome = {first_due, "the call was cancelled", true, elapsed};
    } else if (!outcome && elapsed >= timeout) {
      outcome = {first_due, fmt::format("the call timed out after {} seconds", timeout), true, elapsed};
    }
    if (outcome && running.erase(outcome->index) > 0) on_outcome(std::move(*outcome));
  }
}

}  // namespace benthic
