#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/system.h"
#include "engine/request.h"
#include "server/cache_miss.h"
#include "server/recent_map.h"

namespace benthic {

// One reply, as far as it has come. It holds none of the text.
struct ReplyRecord {
  std::string id;
  std::string route;
  double submitted_at = 0;
  const char* state = "queued";  // prefill and decode follow, and then stop, length, cancelled or error
  int prompt_tokens = 0;
  int reused = 0;
  int computed = 0;
  int generated = 0;
  int images_encoded = 0;
  int drafted = 0;
  int drafts_accepted = 0;
  std::optional<int> diverged_at;
  double queue_seconds = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

// Sums over finished replies.
struct Totals {
  void add(const ReplyRecord& record);

  int64_t replies = 0;
  int64_t prompt_tokens = 0;
  int64_t reused = 0;
  int64_t computed = 0;
  int64_t generated = 0;
  int64_t images_encoded = 0;
  int64_t drafted = 0;
  int64_t drafts_accepted = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

struct Histogram {
  static constexpr std::array kBounds{0.005, 0.01, 0.025, 0.05, 0.1,  0.25,  0.5,
                                      1.0,   2.5,  5.0,   10.0, 30.0, 120.0, 600.0};

  void add(double seconds);

  std::array<int64_t, kBounds.size()> at_most{};
  int64_t count = 0;
  double sum = 0;
};

// What the server is doing and has done, kept apart by cache salt. Any thread may use it.
class Activity {
 public:
  enum class Ticket : uint64_t {};

  struct MissRecord {
    Miss miss;
    std::string id;
    double at = 0;
  };
  // What the holder of one salt may see.
  struct View {
    Totals totals;
    std::deque<ReplyRecord> running;  // newest first
    std::deque<ReplyRecord> recent;
    std::optional<MissRecord> last_miss;
  };
  struct Overall {
    Totals totals;
    std::map<std::string_view, int64_t> endings;  // by state
    Histogram queue_time;
    Histogram first_token_time;
    Histogram reply_time;
  };

  Ticket begin(ReplyRecord record, std::string_view salt);
  void note_progress(Ticket ticket, const Progress& progress);
  void note_token(Ticket ticket);
  ReplyRecord finish(Ticket ticket, const Result& result);
  // For a reply that the engine refused.
  void withdraw(Ticket ticket);

  // See SeenPrompts.
  int seen_length(std::string_view salt, const Prompt& prompt) const;
  void note_seen(std::string_view salt, const Prompt& prompt);
  void note_miss(std::string_view salt, const std::string& id, const Miss& miss);

  // For how long there has been work and no step, given the engine's count of steps.
  double stalled_seconds(int64_t steps);
  double uptime() const { return seconds_now() - started_at_; }
  View view(std::string_view salt) const;
  Overall overall() const;

 private:
  static constexpr size_t kMostSalts = 256;

  struct Running {
    ReplyRecord record;
    Hash salt;
  };
  struct Tenant {
    View view;  // without the running replies
    SeenPrompts prompts;
  };

  const double started_at_ = seconds_now();
  mutable std::mutex mutex_;
  uint64_t last_ticket_ = 0;
  std::map<Ticket, Running> running_;
  RecentMap<Hash, Tenant> tenants_{kMostSalts};
  Overall overall_;
  int64_t steps_ = 0;
  double advanced_at_ = 0;
};

}  // namespace benthic
