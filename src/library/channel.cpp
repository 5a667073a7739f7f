#include "library/channel.h"

#include <chrono>
#include <stdexcept>
#include <utility>

namespace benthic {

void Channel::send(Event event) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(event));
  changed_.notify_all();
}

void Channel::send_and_wait(Event event, const std::stop_token& stop) {
  send(std::move(event));
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return queue_.empty() && !current_; });
}

MixedText Channel::call_tool(const std::string& name, std::string_view arguments, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = ++last_ticket_;
  const std::optional<Answer>& awaited = answers_[ticket];
  queue_.push_back(
      {.type = BENTHIC_EVENT_RUN_TOOL, .call = {.name = name, .arguments = std::string(arguments)}, .ticket = ticket});
  changed_.notify_all();
  changed_.wait(lock, stop, [&] { return awaited.has_value(); });

  std::optional<Answer> answer = std::move(answers_.extract(ticket).mapped());
  if (answer && !answer->is_error) return std::move(answer->content);
  if (answer) throw std::runtime_error(answer->content.text);
  // A call that the application has not heard of must not start now.
  if (std::erase_if(queue_, [&](const Event& event) { return event.ticket == ticket; }) == 0) {
    queue_.push_back({.type = BENTHIC_EVENT_STOP_TOOL, .ticket = ticket});
  }
  changed_.notify_all();
  throw std::runtime_error("the call was stopped");
}

void Channel::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
  changed_.notify_all();
}

const benthic_event* Channel::receive(int milliseconds) {
  std::unique_lock lock(mutex_);
  if (current_ && current_->get()->type == BENTHIC_EVENT_DONE) return current_->get();
  current_.reset();
  changed_.notify_all();
  const auto has_news = [&] { return !queue_.empty() || error_; };
  if (milliseconds < 0) {
    changed_.wait(lock, has_news);
  } else if (!changed_.wait_for(lock, std::chrono::milliseconds(milliseconds), has_news)) {
    return nullptr;
  }
  if (queue_.empty()) std::rethrow_exception(error_);
  Event event = std::move(queue_.front());
  queue_.pop_front();
  if (event.type == BENTHIC_EVENT_RUN_TOOL || event.type == BENTHIC_EVENT_STOP_TOOL) event.round = round_;
  round_ = event.round;
  current_ = std::make_unique<EventView>(std::move(event));
  return current_->get();
}

void Channel::answer(uint64_t ticket, MixedText content, bool is_error) {
  const std::lock_guard lock(mutex_);
  const auto found = answers_.find(ticket);
  if (found == answers_.end() || found->second) return;
  found->second = {std::move(content), is_error};
  changed_.notify_all();
}

}  // namespace benthic
