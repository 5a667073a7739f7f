#include "memory/disk/entry_writer.h"

#include <algorithm>
#include <utility>

#include "base/disk.h"
#include "base/error.h"
#include "base/file.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

// The share of the budget that is written between two looks at what other processes have added, and that an eviction
// frees.
constexpr uint64_t kSlices = 16;
constexpr size_t kMostLeftOut = 1 << 14;
constexpr int kAttempts = 3;

}  // namespace

EntryWriter::EntryWriter(StateFolder folder, const Hash& scope, std::string about, std::optional<uint64_t> budget)
    : folder_(std::move(folder)), scope_(scope), about_(std::move(about)), budget_(budget) {}

void EntryWriter::add(const TierKey& key, std::span<const std::byte> payload) {
  if (left_out_.contains(key.before) || !make_room(key, space_for(kEntryHeaderBytes + payload.size()))) {
    if (left_out_.size() >= kMostLeftOut) left_out_.clear();
    if (key.part != kCheckpointPart) left_out_.insert(EntryName::of(key).chain);
    return;
  }
  for (int attempt = 1;; ++attempt) {
    try {
      store(key, payload);
      break;
    } catch (const Error& error) {
      // Another process may have removed a folder that was still empty.
      if (error.kind() != ErrorKind::not_found || attempt == kAttempts) throw;
    }
  }
  if (key.part != kCheckpointPart) remove_shorter_pages(key);
}

bool EntryWriter::make_room(const TierKey& key, uint64_t bytes) {
  if (bytes <= allowance_) {
    allowance_ -= bytes;
    return true;
  }
  std::vector<StoredFile> files = folder_.scan();
  const uint64_t held = total_bytes(files);
  const uint64_t budget = budget_.value_or(folder_.default_budget(held));
  if (held + bytes <= budget) {
    allowance_ = std::min(budget / kSlices, budget - held - bytes);
    return true;
  }

  // The newcomer has no path yet, and sorts straight after the pages that it needs.
  files.push_back({{}, scope_, key.before, std::nullopt, bytes, fs::file_time_type::max()});
  sort_by_worth(files);
  const auto newcomer = std::ranges::find(files, fs::path(), &StoredFile::path);
  const uint64_t lineage = total_bytes({files.begin(), newcomer});
  files.erase(newcomer);
  const bool fits = lineage + bytes <= budget;
  const uint64_t to_free = std::min(budget, bytes + budget / kSlices);
  folder_.shrink(files, fits ? std::max(lineage, budget - to_free) : budget);
  allowance_ = fits ? std::min(budget / kSlices, budget - total_bytes(files) - bytes) : 0;
  return fits;
}

void EntryWriter::store(const TierKey& key, std::span<const std::byte> payload) const {
  const fs::path about = folder_.about(scope_);
  folder_.create();
  make_private_folder(about.parent_path());
  make_private_folder(folder_.entries(scope_, key.before));
  std::error_code ignored;
  if (!fs::exists(about, ignored)) {
    AtomicFile file(about, AtomicFile::Access::owner);
    file.write(std::as_bytes(std::span(about_)));
    file.commit(AtomicFile::Durability::cached);
  }
  write_entry(folder_.entry(scope_, key), scope_, key, payload);
}

// By name, because the folder may be crowded.
void EntryWriter::remove_shorter_pages(const TierKey& key) const {
  const fs::path folder = folder_.entries(scope_, key.before);
  std::error_code absent;
  for (int tokens = 1; tokens < std::ssize(key.elements); ++tokens) {
    const EntryName name{key.part, tokens, chain_hash(key.before, std::span(key.elements).first(tokens))};
    fs::remove(folder / name.text(), absent);
  }
}

}  // namespace benthic
