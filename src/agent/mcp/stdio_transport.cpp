#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "agent/mcp/transport.h"
#include "base/log.h"

namespace benthic::mcp {
namespace {

constexpr int kMostNoiseNotices = 3;
constexpr size_t kKeptErrorBytes = 4096;
constexpr std::chrono::milliseconds kLookInterval(50);

// A message is a line of the child's input or output.
class StdioTransport : public Transport {
 public:
  explicit StdioTransport(const ServerConfig& config) : name_(config.name) {
    // The child's thread waits for the lock, so it does not find child_ unset.
    const std::lock_guard lock(mutex_);
    try {
      child_.emplace(config.command, ChildListener{[this](std::string_view bytes) { take_output(bytes); },
                                                   [this](std::string_view bytes) { take_errors(bytes); },
                                                   [this](const std::string& how) { take_end(how); }});
    } catch (const Error& error) {
      fail(error.kind(), "did not start: {}", error.what());
    }
  }

  ~StdioTransport() override {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }

  Json exchange(const Json& request, const Headers& /*headers*/, const Patience& patience) override {
    std::unique_lock lock(mutex_);
    const auto awaited = awaited_.try_emplace(member(request, "id").integer()).first;
    const int losses = losses_;
    send(request);
    const auto is_settled = [&] { return !awaited->second.is_undefined() || ending_ || losses_ != losses; };
    while (!changed_.wait_for(lock, patience.stop(), kLookInterval, is_settled) && !patience.is_over()) continue;
    Json response = std::move(awaited_.extract(awaited).mapped());
    if (!response.is_undefined()) return response;
    if (ending_) fail(ErrorKind::io, "{}", *ending_);
    if (losses_ != losses) fail(ErrorKind::malformed, "wrote a line of more than {}", format_bytes(kLargestMessage));
    patience.give_up();
  }

  void notify(const Json& notification, const Patience& /*patience*/) override {
    const std::lock_guard lock(mutex_);
    send(notification);
  }

  bool is_open() const override {
    const std::lock_guard lock(mutex_);
    return !ending_;
  }

  void set_version(const std::string& /*version*/) override {
    const std::lock_guard lock(mutex_);
    has_version_ = true;
  }

 private:
  // With the mutex locked.
  void send(const Json& message) {
    if (!ending_ && !is_closing_) child_->write(dump_json(message) + "\n");
  }

  void take_output(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      if (!std::exchange(skips_line_, false)) take_line(line_.append(bytes.substr(0, end)));
      line_.clear();
    }
    if (!skips_line_) line_ += bytes;
    if (line_.size() > kLargestMessage) {
      line_ = std::string();
      skips_line_ = true;
      ++losses_;
    }
    changed_.notify_all();
  }

  void take_line(std::string_view line) {
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) return;
    JsonArray messages = messages_in(line);
    if (messages.empty()) {
      report_noise(line);
      // Noise that lacks its own line ending runs into the next message.
      messages = messages_in(line.substr(std::min(line.find("{\""), line.size())));
    }
    for (const Json& message : messages) {
      if (const Json response = response_to(message); !response.is_undefined()) send(response);
      const Json id = member(message, "id");
      if (!is_response(message) || id.type() != Json::Type::integer) continue;
      if (const auto awaited = awaited_.find(id.integer()); awaited != awaited_.end()) awaited->second = message;
    }
  }

  void report_noise(std::string_view line) {
    if (noise_notices_ == kMostNoiseNotices) return;
    const bool is_last = ++noise_notices_ == kMostNoiseNotices;
    notice("the MCP server '{}' printed something that is not a message: {}{}", name_, excerpt(line),
           is_last ? " (no more of this is shown)" : "");
  }

  // A server logs there freely. Only its last line is of use, to say why it ended.
  void take_errors(std::string_view bytes) {
    errors_ += bytes;
    if (errors_.size() > kKeptErrorBytes) errors_.erase(0, errors_.size() - kKeptErrorBytes);
  }

  void take_end(const std::string& how) {
    errors_.erase(errors_.find_last_not_of(" \t\r\n") + 1);
    const std::string last_line = errors_.substr(errors_.rfind('\n') + 1);
    const std::lock_guard lock(mutex_);
    take_line(line_);
    ending_ = last_line.empty() ? how : fmt::format("{} after it said: {}", how, excerpt(last_line));
    // During the handshake or a request, the error says it instead.
    if (!is_closing_ && awaited_.empty() && has_version_) notice("the MCP server '{}' {}", name_, *ending_);
    changed_.notify_all();
  }

  const std::string name_;
  std::string errors_;  // the child's thread alone uses it

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<int64_t, Json> awaited_;  // by id; undefined until the response comes
  std::string line_;
  bool skips_line_ = false;
  int losses_ = 0;  // lines that were too long, any of which may have been a response
  int noise_notices_ = 0;
  bool has_version_ = false;
  bool is_closing_ = false;
  std::optional<std::string> ending_;

  std::optional<ChildProcess> child_;  // last, so that its thread ends before the rest does
};

}  // namespace

std::unique_ptr<Transport> stdio_transport(const ServerConfig& config) {
  return std::make_unique<StdioTransport>(config);
}

}  // namespace benthic::mcp
