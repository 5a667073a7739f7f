#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "server/activity.h"
#include "server/generation.h"
#include "server/http/exchange.h"
#include "server/job.h"
#include "server/next_turns.h"

namespace benthic {

// What a service's generations share.
struct GenerationContext {
  Engine& engine;
  Replier replier;
  int capacity = 0;  // replies that may be running or waiting
  double keep_alive_seconds = 0;

  Activity activity;
  std::optional<NextTurns> next_turns;
  std::atomic<int> replies = 0;  // running or waiting
  std::atomic<bool> aborted = false;
};

// Carries events from the engine's thread to the handler's.
class Generation::State {
 public:
  enum class Queueing { refused_when_full, always };

  State(GenerationContext& context, Exchange& exchange);
  State(const State&) = delete;
  // Cancels what is left, and waits for the engine to let go of it, which takes at most a step.
  ~State();

  // It may be called again for more choices.
  void submit(std::vector<Job> jobs, Queueing queueing);
  std::optional<Event> next();
  void wait();
  void stop(int choice);

  int choices() const { return static_cast<int>(choices_.size()); }
  const Reply& reply(int choice) const { return choices_.at(choice).reply; }

 private:
  struct Choice {
    int index = 0;
    Job* job = nullptr;
    bool leads = false;  // it is the first of its job
    int seen = 0;        // as in PromptFacts
    Activity::Ticket ticket{};
    RequestId request{};
    std::atomic<bool> stopped = false;
    // The engine's thread sets these before it posts `done`.
    Reply reply;
    ReplyRecord record;
  };

  Request request_for(Choice& choice, int number);
  ReplyListener listener_for(Choice& choice);
  void submit_one(Choice& choice, Request request);

  // On the engine's thread.
  void post(Event event);
  void finish(Choice& choice, Reply reply);

  void conclude(const Choice& choice);
  void write_note() const;
  void offer_next_turn();

  GenerationContext& context_;
  Exchange& exchange_;
  std::deque<Job> jobs_;
  std::deque<Choice> choices_;
  int submitted_ = 0;
  int concluded_ = 0;
  double keep_alive_due_;
  std::deque<Event> ready_;

  std::mutex mutex_;
  std::condition_variable finished_changed_;
  std::deque<Event> posted_;
  int finished_ = 0;
  bool skips_events_ = false;
};

}  // namespace benthic
