#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/thread_pool.h"
#include "memory/tier.h"

// One page or checkpoint as a file. docs/cache.md describes the format.

namespace benthic {

inline constexpr uint32_t kStateFormatVersion = 1;
inline constexpr size_t kEntryHeaderBytes = 4096;

// What an entry's file name says. The folder that holds it is named after the key's `before`.
struct EntryName {
  int part = 0;
  int tokens = 0;
  Hash chain;  // over every token up to the entry's end; for a whole page, the next page's `before`

  static EntryName of(const TierKey& key);
  static std::optional<EntryName> parse(std::string_view text);
  std::string text() const;
  bool operator==(const EntryName&) const = default;
};

// The inverse of Hash::hex().
std::optional<Hash> parse_hash(std::string_view text);

// The file appears whole or not at all. Throws if it cannot be written.
void write_entry(const std::filesystem::path& path, const Hash& scope, const TierKey& key,
                 std::span<const std::byte> payload);

// These two throw if the file is absent, damaged, or of another scope or version.

// Checks the header alone.
TierKey read_entry_key(const std::filesystem::path& path, const Hash& scope);
// Also throws unless the file has this key and as many bytes as `payload`.
void read_entry(const std::filesystem::path& path, const Hash& scope, const TierKey& key, std::span<std::byte> payload,
                ThreadPool& threads);

}  // namespace benthic
