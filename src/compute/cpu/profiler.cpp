#include "compute/cpu/profiler.h"

#include <utility>

#include "compute/op_times.h"

namespace benthic::cpu {

void Profiler::start() {
  times_.clear();
  running_ = true;
}

std::vector<OpTime> Profiler::stop() {
  running_ = false;
  return std::exchange(times_, {});
}

void Profiler::add(std::string_view op, std::string_view variant, double seconds) {
  OpTime& time = times_[place_of_op(times_, op, table_, variant)];
  ++time.calls;
  time.seconds += seconds;
}

}  // namespace benthic::cpu
