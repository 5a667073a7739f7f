#include "server/llama/line_limits.h"

namespace benthic::llama {

std::string_view LineLimits::admit(std::string_view text, double now) {
  if (!started_at_) started_at_ = now;
  const bool is_late = most_seconds_ > 0 && now - *started_at_ > most_seconds_;
  size_t length = 0;
  for (; length < text.size() && !is_reached_; ++length) {
    const char byte = text[length];
    if (byte == '\n') {
      indent_ = 0;
      is_reached_ = is_late;
    } else if (indent_ && (byte == ' ' || byte == '\t')) {
      ++*indent_;
    } else if (indent_ && byte != '\r') {
      is_reached_ = *indent_ < least_indent_;
      if (is_reached_) break;
      indent_.reset();
    }
  }
  return text.substr(0, length);
}

}  // namespace benthic::llama
