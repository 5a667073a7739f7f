#pragma once

#include <cstdint>
#include <mutex>
#include <string>

namespace benthic {

enum class ProgressUnit { bytes, tokens, steps };

// The state of a piece of work, as one line of text.
struct ProgressLine {
  std::string label;
  ProgressUnit unit = ProgressUnit::steps;
  uint64_t done = 0;
  uint64_t total = 0;
  double rate = 0;  // units a second; 0 while unknown

  // With a bar and at most `columns` wide, or for a log if `columns` is 0.
  std::string text(int columns) const;
};

// Shows progress and the time remaining on stderr. Work that ends within half a second shows nothing. A terminal gets
// one line, redrawn and erased at the end; anything else gets a plain line every few seconds. Any thread may update.
class ProgressBar {
 public:
  ProgressBar(std::string label, ProgressUnit unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // The first call is the starting point, so work that was resumed or reused does not count towards the speed.
  void update(uint64_t done, uint64_t total);
  // Erases the bar, and ignores later updates. Call it before writing to the terminal.
  void finish();

 private:
  void measure_rate(double now);

  std::mutex mutex_;
  ProgressLine line_;
  bool terminal_;
  bool started_ = false;
  bool finished_ = false;
  bool shown_ = false;
  double next_drawing_;
  double sample_time_ = 0;
  uint64_t sample_done_ = 0;
  // Sums in which older samples fade, because a deep token costs more than a shallow one.
  double recent_work_ = 0;
  double recent_seconds_ = 0;
};

// Frees the line for other text, if a bar is on it. The bar draws itself again at its next update.
void erase_progress_bar();

// Such as "42s", "3m05s" or "1h20m".
std::string format_duration(double seconds);

}  // namespace benthic
