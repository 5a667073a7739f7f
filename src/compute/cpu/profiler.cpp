#include "compute/cpu/profiler.h"

#include <algorithm>
#include <utility>

namespace benthic::cpu {

void Profiler::start() {
  times_.clear();
  running_ = true;
}

std::vector<OpTime> Profiler::stop() {
  running_ = false;
  for (OpTime& time : times_) time.kernel = std::string(table_) + (time.kernel.empty() ? "" : " ") + time.kernel;
  return std::exchange(times_, {});
}

void Profiler::add(std::string_view op, std::string_view variant, double seconds) {
  auto time =
      std::ranges::find_if(times_, [&](const OpTime& known) { return known.op == op && known.kernel == variant; });
  if (time == times_.end()) time = times_.insert(time, {std::string(op), std::string(variant)});
  ++time->calls;
  time->seconds += seconds;
}

}  // namespace benthic::cpu
