#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

namespace benthic {

// Carries items from any thread to one that waits.
template <class Item>
class Mailbox {
 public:
  void put(Item item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    filled_.notify_all();
  }

  // None if the time passes or a stop is requested before one comes.
  std::optional<Item> take(double seconds, const std::stop_token& stop = {}) {
    std::unique_lock lock(mutex_);
    const std::chrono::duration<double> patience(std::clamp(seconds, 0.0, kLongestWait));
    if (!filled_.wait_for(lock, stop, patience, [this] { return !items_.empty(); })) return std::nullopt;
    std::optional<Item> item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  static constexpr double kLongestWait = 1e9;  // in seconds; ten times as much would overflow the clock

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::deque<Item> items_;
};

}  // namespace benthic
