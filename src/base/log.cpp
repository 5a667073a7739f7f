#include "base/log.h"

#include <array>
#include <cstdio>
#include <mutex>
#include <utility>

namespace benthic {
namespace {

std::mutex sink_mutex;
NoticeSink current_sink;

}  // namespace

NoticeSink set_notice_sink(NoticeSink sink) {
  const std::lock_guard lock(sink_mutex);
  return std::exchange(current_sink, std::move(sink));
}

void write_notice(std::string_view line) {
  const std::lock_guard lock(sink_mutex);
  if (current_sink) {
    current_sink(line);
  } else {
    std::fprintf(stderr, "benthic: %.*s\n", static_cast<int>(line.size()), line.data());
  }
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, units[unit]);
}

}  // namespace benthic
