#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace benthic::mcp {

// Reads server-sent events from bytes that are cut anywhere.
class EventStream {
 public:
  // The data of each "message" event that these bytes complete.
  std::vector<std::string> push(std::string_view bytes);
  // Forgets an unfinished event, because a new connection follows.
  void restart();

  size_t held_bytes() const { return line_.size() + data_.size(); }
  // Of the last whole event that had one.
  const std::string& last_id() const { return last_id_; }
  // How long the server wants us to wait before we connect again.
  std::optional<int> retry_milliseconds() const { return retry_milliseconds_; }

 private:
  void take_line(std::string_view line, std::vector<std::string>& events);

  std::string line_;
  bool is_first_line_ = true;
  bool follows_return_ = false;
  std::string type_;
  std::string data_;
  std::string id_;
  std::string last_id_;
  std::optional<int> retry_milliseconds_;
};

}  // namespace benthic::mcp
