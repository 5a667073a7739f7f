#include "agent/mcp/event_stream.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace benthic::mcp {

std::vector<std::string> EventStream::push(std::string_view bytes) {
  std::vector<std::string> events;
  for (const char byte : bytes) {
    if (std::exchange(follows_return_, byte == '\r') && byte == '\n') continue;
    if (byte == '\r' || byte == '\n') {
      take_line(std::exchange(line_, {}), events);
    } else {
      line_ += byte;
    }
  }
  return events;
}

void EventStream::restart() {
  line_.clear();
  type_.clear();
  data_.clear();
  id_ = last_id_;
  is_first_line_ = true;
  follows_return_ = false;
}

void EventStream::take_line(std::string_view line, std::vector<std::string>& events) {
  if (std::exchange(is_first_line_, false) && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.empty()) {
    last_id_ = id_;
    if (data_.size() > 1 && (type_.empty() || type_ == "message")) events.push_back(data_.substr(0, data_.size() - 1));
    type_.clear();
    data_.clear();
    return;
  }
  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "data") data_.append(value).push_back('\n');
  if (field == "event") type_ = value;
  if (field == "id" && value.find('\0') == std::string_view::npos) id_ = value;
  if (field == "retry" && value.find_first_not_of("0123456789") == std::string_view::npos) {
    int milliseconds = 0;
    if (std::from_chars(value.begin(), value.end(), milliseconds).ec == std::errc()) retry_milliseconds_ = milliseconds;
  }
}

}  // namespace benthic::mcp
