#include "memory/disk/disk_tier.h"

#include <algorithm>
#include <utility>

#include "base/disk.h"
#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "compute/stores.h"
#include "memory/disk/entry_writer.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

constexpr double kRestSeconds = 30;
constexpr size_t kMostVerdicts = 1 << 16;
constexpr std::string_view kChangedWeights = "the model's files have changed since they were opened";

StateFolder created(const fs::path& root) {
  StateFolder folder(root);
  folder.create();
  return folder;
}

// Whether an entry does the work of `key`: a page serves its own prefixes.
bool serves(const TierKey& entry, const TierKey& key) {
  if (entry.part != key.part || entry.before != key.before) return false;
  if (key.part == kCheckpointPart || entry.elements.size() <= key.elements.size()) return entry == key;
  return std::equal(key.elements.begin(), key.elements.end(), entry.elements.begin());
}

bool blames_the_file(const Error& error) {
  return error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::out_of_memory;
}

}  // namespace

DiskTier::DiskTier(DiskTierOptions options)
    : options_(std::move(options)),
      folder_(created(options_.folder)),
      weights_(options_.weights, folder_.weights()),
      queue_(options_.queue_bytes),
      readers_(options_.threads),
      writer_([this](const std::stop_token& stop) { work(stop); }) {}

DiskTier::~DiskTier() {
  if (is_hashing() && !queue_.items().empty()) {
    notice("reading the rest of the weights once, so that the disk cache can know them; Ctrl-C skips this");
  }
  flush();
  writer_.request_stop();
  writer_.join();
  report_trouble();
}

void DiskTier::flush() { queue_.wait_until_empty(); }

void DiskTier::work(const std::stop_token& stop) {
  survive_file_size_limit();
  const std::optional<Hash> found = compute_scope(stop);
  scope_promise_.set_value(found);
  EntryWriter entries(folder_, found.value_or(Hash()), options_.about + "\n", options_.budget);
  for (; const auto item = queue_.front(stop); queue_.pop()) {
    if (!found || seconds_now() < resting_until_) continue;
    try {
      if (!weights_.is_current()) fail(ErrorKind::io, "{}", kChangedWeights);
      entries.add(item->key, item->bytes);
    } catch (const std::exception& error) {
      note_trouble(error.what());
      resting_until_ = seconds_now() + kRestSeconds;
    }
  }
}

std::optional<Hash> DiskTier::compute_scope(const std::stop_token& stop) {
  try {
    const std::optional<Hash> weights = weights_.compute(stop);
    if (weights) return Hasher().add(kStateFormatVersion).add(*weights).add(options_.settings).finish();
    if (!stop.stop_requested()) note_trouble(kChangedWeights);
  } catch (const std::exception& error) {
    note_trouble(error.what());
  }
  return std::nullopt;
}

void DiskTier::note_trouble(std::string_view cause) {
  if (has_trouble_) return;
  trouble_ = cause;
  has_trouble_ = true;
}

// The notice waits for the start of a request or for the end, so that it does not break into a reply.
void DiskTier::report_trouble() {
  if (!has_trouble_ || std::exchange(has_reported_, true)) return;
  notice("some prompts were not saved to the disk cache: {}", trouble_);
}

bool DiskTier::is_hashing() const {
  return weights_.unread_bytes() > options_.most_awaited_bytes &&
         scope_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

std::optional<Hash> DiskTier::scope() const { return is_hashing() ? std::nullopt : scope_.get(); }

// Each look-up tries the queue first, because an entry leaves it only after reaching the disk.
bool DiskTier::contains(const TierKey& key) {
  report_trouble();
  bool is_queued = false;
  for (const auto& item : queue_.items()) {
    // A longer page is about to replace it.
    if (serves(item->key, key) && item->key != key) return false;
    is_queued |= item->key == key;
  }
  return is_queued || is_stored(key);
}

bool DiskTier::is_stored(const TierKey& key) const {
  const std::optional<Hash> known = scope();
  if (!known) return false;
  const fs::path path = folder_.entry(*known, key);
  const auto verdict = verdicts_.find(path);
  std::error_code ignored;
  return (verdict == verdicts_.end() || verdict->second) && fs::exists(path, ignored);
}

std::vector<TierKey> DiskTier::list(const TierKey& near) {
  std::vector<TierKey> found = keys_near(near);
  std::ranges::sort(found);
  std::vector<TierKey> longest;
  for (size_t index = 0; index < found.size(); ++index) {
    if (index + 1 == found.size() || !serves(found[index + 1], found[index])) longest.push_back(found[index]);
  }
  return longest;
}

std::vector<TierKey> DiskTier::keys_near(const TierKey& near) {
  std::vector<TierKey> found;
  for (const auto& item : queue_.items()) {
    if (item->key.part == near.part && item->key.before == near.before) found.push_back(item->key);
  }
  const std::optional<Hash> known = scope();
  if (!known) return found;
  const std::vector<TierKey> stored = index_.find(
      near, folder_.entries(*known, near.before), [&](const fs::path& path) { return read_key(path, *known); },
      [&](const TierKey& key) { return std::ranges::count(found, key) > 0 || is_stored(key); });
  // A fresh listing lacks what is still queued.
  for (const TierKey& queued : found) index_.add(queued);
  found.insert(found.end(), stored.begin(), stored.end());
  return found;
}

std::optional<TierKey> DiskTier::read_key(const fs::path& path, const Hash& known_scope) {
  if (const auto verdict = verdicts_.find(path); verdict != verdicts_.end() && !verdict->second) return std::nullopt;
  try {
    return read_entry_key(path, known_scope);
  } catch (const Error& error) {
    if (blames_the_file(error)) condemn(path);
    return std::nullopt;
  }
}

bool DiskTier::read(const TierKey& key, std::span<std::byte> out) {
  for (const auto& item : queue_.items()) {
    if (item->key != key || item->bytes.size() != out.size()) continue;
    std::ranges::copy(item->bytes, out.begin());
    return true;
  }
  return weights_.is_current() && load(key, out);
}

bool DiskTier::load(const TierKey& key, std::span<std::byte> out) {
  const std::optional<Hash> known = scope();
  if (!known) return false;
  const fs::path path = folder_.entry(*known, key);
  try {
    read_entry(path, *known, key, out, readers_);
  } catch (const Error& error) {
    if (blames_the_file(error)) condemn(path);
    return false;
  }
  if (!verdicts_.empty()) verdicts_[path] = true;
  std::error_code read_only;
  fs::last_write_time(path, fs::file_time_type::clock::now(), read_only);
  return true;
}

// The verdict keeps the file out of look-ups even if it cannot be removed.
void DiskTier::condemn(const fs::path& path) {
  std::error_code read_only;
  fs::remove(path, read_only);
  verdicts_[path] = false;
}

// Damage seldom comes alone, and a look-up stops at the first. So from then on each file is read before it is relied
// on, and one pass over a prompt mends them all.
bool DiskTier::survives_check(const TierKey& key, size_t bytes) {
  if (verdicts_.size() > kMostVerdicts) verdicts_.clear();
  if (verdicts_.empty() || !is_stored(key) || verdicts_.contains(folder_.entry(*scope(), key))) return true;
  std::vector<std::byte> scratch(bytes);
  return load(key, scratch);
}

bool DiskTier::wants(const TierKey& key, size_t bytes) {
  if (seconds_now() < resting_until_) return false;
  if (options_.budget && space_for(kEntryHeaderBytes + bytes) > *options_.budget) return false;
  for (const auto& item : queue_.items()) {
    if (serves(item->key, key)) return false;
  }
  if (is_hashing()) return queue_.has_room(bytes);
  if (!scope() || (is_stored(key) && survives_check(key, bytes))) return false;
  if (key.part != kCheckpointPart && key.elements.size() < kPageTokens) {
    for (const TierKey& other : keys_near(key)) {
      if (serves(other, key) && survives_check(other, bytes)) return false;
    }
  }
  queue_.wait_for_room(bytes);
  return true;
}

void DiskTier::write(TierKey key, std::vector<std::byte> bytes) {
  if (!verdicts_.empty()) verdicts_[folder_.entry(*scope(), key)] = true;
  index_.add(key);
  queue_.push({std::move(key), std::move(bytes)});
}

}  // namespace benthic
