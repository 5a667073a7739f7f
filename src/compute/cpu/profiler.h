#pragma once

#include <string_view>
#include <vector>

#include "base/system.h"
#include "compute/backend.h"

namespace benthic::cpu {

// Sums the time of ops by name and kernel, between start() and stop().
class Profiler {
 public:
  explicit Profiler(std::string_view table) : table_(table) {}

  void start();
  std::vector<OpTime> stop();
  bool running() const { return running_; }

  // `variant` says which of the table's kernels runs, such as the weights' type.
  template <class Body>
  void time(std::string_view op, std::string_view variant, const Body& body) {
    const double began = running_ ? seconds_now() : 0;
    body();
    if (running_) add(op, variant, seconds_now() - began);
  }
  template <class Body>
  void time(std::string_view op, const Body& body) {
    time(op, "", body);
  }

 private:
  void add(std::string_view op, std::string_view variant, double seconds);

  std::string_view table_;
  bool running_ = false;
  std::vector<OpTime> times_;
};

}  // namespace benthic::cpu
