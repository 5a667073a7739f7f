#include "cli/progress_bar.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>

#include "base/log.h"
#include "base/system.h"
#include "cli/terminal.h"

namespace benthic {
namespace {

constexpr double kQuietSeconds = 0.5;
constexpr double kTerminalPeriod = 0.1;
constexpr double kLogPeriod = 5;
constexpr double kMemorySeconds = 10;
constexpr int kWidestBar = 30;
constexpr int kNarrowestBar = 8;

std::atomic<bool> bar_on_screen = false;

std::string figures(const ProgressLine& line) {
  const int percent = line.total == 0 ? 0 : static_cast<int>(100.0 * line.done / line.total);
  std::string text = fmt::format("{}%, ", percent);
  if (line.unit == ProgressUnit::bytes) {
    text += fmt::format("{} of {}", format_bytes(line.done), format_bytes(line.total));
    if (line.rate > 0) text += fmt::format(", {}/s", format_bytes(static_cast<uint64_t>(line.rate)));
  } else {
    text += fmt::format("{} of {}", line.done, line.total);
    if (line.unit == ProgressUnit::tokens) text += " tokens";
    if (line.unit == ProgressUnit::tokens && line.rate > 0) text += fmt::format(", {:.0f}/s", line.rate);
  }
  if (line.rate > 0 && line.done < line.total) {
    text += fmt::format(", {} left", format_duration(static_cast<double>(line.total - line.done) / line.rate));
  }
  return text;
}

}  // namespace

void erase_progress_bar() {
  if (bar_on_screen.exchange(false)) std::fputs("\r\x1b[K", stderr);
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(std::min(seconds, 1e9)));
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string ProgressLine::text(int columns) const {
  const std::string numbers = figures(*this);
  if (columns == 0) return fmt::format("{}: {}", label, numbers);

  const int room = std::min(kWidestBar, columns - static_cast<int>(label.size() + numbers.size()) - 4);
  if (room >= kNarrowestBar) {
    const int filled = total == 0 ? 0 : static_cast<int>(1.0 * room * done / total);
    return fmt::format("{} [{}{}] {}", label, std::string(filled, '='), std::string(room - filled, ' '), numbers);
  }
  const int label_room = std::max(0, columns - static_cast<int>(numbers.size()) - 1);
  return fmt::format("{:.{}} {}", label, label_room, numbers).substr(0, columns);
}

ProgressBar::ProgressBar(std::string label, ProgressUnit unit)
    : line_{one_line(label), unit}, terminal_(is_terminal(stderr)), next_drawing_(seconds_now() + kQuietSeconds) {}

ProgressBar::~ProgressBar() { finish(); }

void ProgressBar::update(uint64_t done, uint64_t total) {
  const std::lock_guard lock(mutex_);
  if (finished_) return;
  const double now = seconds_now();
  line_.done = std::min(done, total);
  line_.total = total;
  if (!started_ || line_.done < sample_done_) {
    started_ = true;
    sample_time_ = now;
    sample_done_ = line_.done;
  }
  if (now < next_drawing_ || (done >= total && !shown_)) return;
  next_drawing_ = now + (terminal_ ? kTerminalPeriod : kLogPeriod);
  measure_rate(now);
  shown_ = true;
  const std::string text =
      terminal_ ? fmt::format("\r{}\x1b[K", line_.text(terminal_columns(stderr) - 1)) : line_.text(0) + "\n";
  std::fputs(text.c_str(), stderr);
  bar_on_screen = terminal_;
}

void ProgressBar::measure_rate(double now) {
  if (line_.done == sample_done_) return;
  const double fade = std::exp((sample_time_ - now) / kMemorySeconds);
  recent_work_ = recent_work_ * fade + static_cast<double>(line_.done - sample_done_);
  recent_seconds_ = recent_seconds_ * fade + (now - sample_time_);
  line_.rate = recent_seconds_ > 0 ? recent_work_ / recent_seconds_ : 0;
  sample_time_ = now;
  sample_done_ = line_.done;
}

void ProgressBar::finish() {
  const std::lock_guard lock(mutex_);
  if (shown_ && !finished_) erase_progress_bar();
  finished_ = true;
}

}  // namespace benthic
