#include "memory/disk/write_queue.h"

#include <utility>

namespace benthic {

bool WriteQueue::has_room(size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  return fits(bytes);
}

void WriteQueue::wait_for_room(size_t bytes) const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return fits(bytes); });
}

void WriteQueue::push(Item item) {
  const std::scoped_lock lock(mutex_);
  items_.push_back(std::make_shared<const Item>(std::move(item)));
  bytes_ += items_.back()->bytes.size();
  changed_.notify_all();
}

std::vector<std::shared_ptr<const WriteQueue::Item>> WriteQueue::items() const {
  const std::scoped_lock lock(mutex_);
  return {items_.begin(), items_.end()};
}

std::shared_ptr<const WriteQueue::Item> WriteQueue::front(const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  return changed_.wait(lock, stop, [&] { return !items_.empty(); }) ? items_.front() : nullptr;
}

void WriteQueue::pop() {
  const std::scoped_lock lock(mutex_);
  bytes_ -= items_.front()->bytes.size();
  items_.pop_front();
  changed_.notify_all();
}

}  // namespace benthic
