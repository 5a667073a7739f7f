#include "server/next_turns.h"

#include <exception>

#include "base/log.h"

namespace benthic {
namespace {

constexpr size_t kMostTurns = 4;

}  // namespace

NextTurns::NextTurns(Engine& engine, const ChatFormats& formats)
    : engine_(engine), formats_(formats), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void NextTurns::add(Job job, Reply reply) {
  const std::lock_guard lock(mutex_);
  if (turns_.size() == kMostTurns) turns_.pop_front();
  turns_.push_back({std::move(job), std::move(reply)});
  added_.notify_one();
}

void NextTurns::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [this] { return !turns_.empty(); }) && !stop.stop_requested()) {
    Turn turn = std::move(turns_.front());
    turns_.pop_front();
    lock.unlock();
    prepare(std::move(turn));
    lock.lock();
  }
}

void NextTurns::prepare(Turn turn) {
  try {
    Conversation& conversation = *turn.job.conversation;
    conversation.messages.push_back(turn.reply.message);
    Replier::prepare_next_turn(engine_, formats_.of(conversation), conversation, turn.job.prompt, turn.reply,
                               turn.job.options);
  } catch (const std::exception& error) {
    notice("a conversation's next turn was not prepared: {}", error.what());
  }
}

}  // namespace benthic
