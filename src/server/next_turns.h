#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "chat/chat_formats.h"
#include "server/job.h"

namespace benthic {

// Runs Replier::prepare_next_turn on a thread of its own, since it renders the whole conversation again and no
// response should wait for that.
class NextTurns {
 public:
  // Both must outlive this.
  NextTurns(Engine& engine, const ChatFormats& formats);

  // The job has a conversation. If turns pile up, the oldest is forgotten.
  void add(Job job, Reply reply);

 private:
  struct Turn {
    Job job;
    Reply reply;
  };

  void run(const std::stop_token& stop);
  void prepare(Turn turn);

  Engine& engine_;
  const ChatFormats& formats_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Turn> turns_;
  std::jthread thread_;
};

}  // namespace benthic
