#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "memory/tier.h"

namespace benthic {

// Entries on their way from one thread to another. Each can be found here until it is on the disk.
class WriteQueue {
 public:
  struct Item {
    TierKey key;
    std::vector<std::byte> bytes;
  };

  explicit WriteQueue(size_t capacity_bytes) : capacity_(capacity_bytes) {}

  // An empty queue has room for an item of any size.
  bool has_room(size_t bytes) const;
  void wait_for_room(size_t bytes) const;
  void wait_until_empty() const { wait_for_room(capacity_ + 1); }
  void push(Item item);
  std::vector<std::shared_ptr<const Item>> items() const;

  // Waits for the oldest item. Null once the queue is empty and a stop has been requested.
  std::shared_ptr<const Item> front(const std::stop_token& stop) const;
  void pop();

 private:
  bool fits(size_t bytes) const { return items_.empty() || bytes_ + bytes <= capacity_; }

  const size_t capacity_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::deque<std::shared_ptr<const Item>> items_;
  size_t bytes_ = 0;
};

}  // namespace benthic
