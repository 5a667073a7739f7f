#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "memory/disk/key_index.h"
#include "memory/disk/state_folder.h"
#include "memory/disk/weights_hash.h"
#include "memory/disk/write_queue.h"

namespace benthic {

struct DiskTierOptions {
  std::filesystem::path folder;
  std::optional<uint64_t> budget;  // for the whole folder; see StateFolder::default_budget
  // These two make the scope. Tiers with different scopes share nothing.
  std::vector<std::shared_ptr<const InputFile>> weights;
  Hash settings;      // everything else that decides an entry's bytes
  std::string about;  // what `benthic cache` shows
  int threads = 0;    // that read an entry; 0 is one per usable core
  size_t queue_bytes = size_t{32} << 20;
  // With more weights than this to hash, look-ups miss until that is done instead of waiting for it.
  uint64_t most_awaited_bytes = uint64_t{8} << 30;
};

// The tier below RAM, as files. A thread of its own hashes the weights and then writes what is queued.
class DiskTier final : public Tier {
 public:
  // Throws if the folder cannot be made, or is another user's.
  explicit DiskTier(DiskTierOptions options);
  // Writes what is still queued.
  ~DiskTier() override;

  bool contains(const TierKey& key) override;
  std::vector<TierKey> list(const TierKey& near) override;
  bool read(const TierKey& key, std::span<std::byte> out) override;
  // Waits if the disk has fallen a whole queue behind.
  bool wants(const TierKey& key, size_t bytes) override;
  void write(TierKey key, std::vector<std::byte> bytes) override;

  // Returns when nothing is queued.
  void flush();

 private:
  // On the writing thread.
  void work(const std::stop_token& stop);
  std::optional<Hash> compute_scope(const std::stop_token& stop);
  void note_trouble(std::string_view cause);

  bool is_hashing() const;
  // Nothing while the disk cannot be used.
  std::optional<Hash> scope() const;
  std::vector<TierKey> keys_near(const TierKey& near);
  std::optional<TierKey> read_key(const std::filesystem::path& path, const Hash& known_scope);
  bool is_stored(const TierKey& key) const;
  bool load(const TierKey& key, std::span<std::byte> out);
  bool survives_check(const TierKey& key, size_t bytes);
  void condemn(const std::filesystem::path& path);
  void report_trouble();

  const DiskTierOptions options_;
  const StateFolder folder_;
  const WeightsHash weights_;
  WriteQueue queue_;
  ThreadPool readers_;
  KeyIndex index_;
  // Whether each file is sound. It is empty until a damaged one is found.
  std::map<std::filesystem::path, bool> verdicts_;
  bool has_reported_ = false;

  std::promise<std::optional<Hash>> scope_promise_;
  const std::shared_future<std::optional<Hash>> scope_ = scope_promise_.get_future();
  std::string trouble_;  // the first; set before has_trouble_
  std::atomic<bool> has_trouble_ = false;
  std::atomic<double> resting_until_ = 0;  // after a failed write, in seconds_now()
  std::jthread writer_;
};

}  // namespace benthic
