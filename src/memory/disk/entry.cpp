#include "memory/disk/entry.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "compute/stores.h"

namespace benthic {
namespace {

// Small enough to be hashed while it is still in the processor's cache.
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr std::array<char, 8> kMagic = {'b', 'e', 'n', 't', 'h', 'i', 'c', 'S'};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kStateFormatVersion;
  int32_t part = 0;
  Hash scope;
  Hash before;
  Hash payload_checksum;
  uint64_t payload_bytes = 0;
  uint64_t token_count = 0;
  std::array<int32_t, kPageTokens> tokens{};
  std::array<Hash, kPageTokens> contents{};
  std::array<std::byte, 1440> zeros{};
  Hash checksum;  // of all that precedes it
};
static_assert(sizeof(Header) == kEntryHeaderBytes && std::has_unique_object_representations_v<Header>);
static_assert(std::endian::native == std::endian::little);

Hash checksum_of(const Header& header) {
  return hash_bytes(std::as_bytes(std::span(&header, 1)).first(sizeof(Header) - sizeof(Hash)));
}

template <class Byte>
std::span<Byte> chunk_of(std::span<Byte> payload, size_t index) {
  const std::span<Byte> rest = payload.subspan(index * kChunkBytes);
  return rest.first(std::min(rest.size(), kChunkBytes));
}

void require(bool condition, const InputFile& file) {
  if (!condition) fail(ErrorKind::malformed, "{} is damaged, or is not this entry", file.path().string());
}

Header read_header(const InputFile& file, const Hash& scope) {
  Header header;
  file.read(0, std::as_writable_bytes(std::span(&header, 1)));
  require(header.checksum == checksum_of(header), file);
  require(header.magic == kMagic && header.version == kStateFormatVersion && header.scope == scope, file);
  require(header.token_count >= 1 && header.token_count <= kPageTokens, file);
  require(header.payload_bytes == file.size() - sizeof(Header), file);
  return header;
}

TierKey key_in(const Header& header) {
  TierKey key{header.part, header.before, {}};
  for (size_t index = 0; index < header.token_count; ++index) {
    key.elements.push_back({header.tokens[index], header.contents[index]});
  }
  return key;
}

}  // namespace

EntryName EntryName::of(const TierKey& key) {
  return {key.part, static_cast<int>(key.elements.size()), chain_hash(key.before, key.elements)};
}

std::string EntryName::text() const {
  const std::string kind = part == kCheckpointPart ? "checkpoint" : fmt::format("page{}", part);
  return fmt::format("{}-{}-{}", kind, tokens, chain.hex());
}

std::optional<EntryName> EntryName::parse(std::string_view text) {
  const size_t first_dash = text.find('-');
  const size_t last_dash = text.rfind('-');
  if (first_dash == last_dash) return std::nullopt;
  EntryName name{kCheckpointPart, 0, parse_hash(text.substr(last_dash + 1)).value_or(Hash())};
  if (text.starts_with("page")) std::from_chars(&text[4], &text[first_dash], name.part);
  std::from_chars(&text[first_dash + 1], &text[last_dash], name.tokens);
  if (name.tokens < 1 || name.tokens > kPageTokens || name.text() != text) return std::nullopt;
  return name;
}

std::optional<Hash> parse_hash(std::string_view text) {
  if (text.size() != 32 || text.find_first_not_of("0123456789abcdef") != text.npos) return std::nullopt;
  Hash hash;
  std::from_chars(text.data(), text.data() + 16, hash.high, 16);
  std::from_chars(text.data() + 16, text.data() + 32, hash.low, 16);
  return hash;
}

void write_entry(const std::filesystem::path& path, const Hash& scope, const TierKey& key,
                 std::span<const std::byte> payload) {
  BENTHIC_CHECK(!key.elements.empty() && key.elements.size() <= kPageTokens);
  Header header{.part = key.part,
                .scope = scope,
                .before = key.before,
                .payload_bytes = payload.size(),
                .token_count = key.elements.size()};
  for (size_t index = 0; index < key.elements.size(); ++index) {
    header.tokens[index] = key.elements[index].token;
    header.contents[index] = key.elements[index].content;
  }
  std::vector<Hash> hashes(divide_up(payload.size(), kChunkBytes));
  for (size_t index = 0; index < hashes.size(); ++index) hashes[index] = hash_bytes(chunk_of(payload, index));
  header.payload_checksum = hash_bytes(std::as_bytes(std::span(hashes)));
  header.checksum = checksum_of(header);

  AtomicFile file(path, AtomicFile::Access::owner);
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(payload);
  // The checksums catch whatever a power cut leaves.
  file.commit(AtomicFile::Durability::cached);
}

TierKey read_entry_key(const std::filesystem::path& path, const Hash& scope) {
  const InputFile file(path);
  TierKey key = key_in(read_header(file, scope));
  require(path.filename() == EntryName::of(key).text() && path.parent_path().filename() == key.before.hex(), file);
  return key;
}

void read_entry(const std::filesystem::path& path, const Hash& scope, const TierKey& key, std::span<std::byte> payload,
                ThreadPool& threads) {
  const InputFile file(path);
  // The system cuts a larger hint short.
  for (uint64_t offset = 0; offset < sizeof(Header) + payload.size(); offset += kChunkBytes) {
    file.will_read(offset, kChunkBytes);
  }
  const Header header = read_header(file, scope);
  require(key_in(header) == key && header.payload_bytes == payload.size(), file);

  std::vector<Hash> hashes(divide_up(payload.size(), kChunkBytes));
  threads.run(static_cast<int>(hashes.size()), [&](int index, int) {
    const std::span<std::byte> chunk = chunk_of(payload, index);
    file.read(sizeof(Header) + index * kChunkBytes, chunk);
    hashes[index] = hash_bytes(chunk);
  });
  require(hash_bytes(std::as_bytes(std::span(hashes))) == header.payload_checksum, file);
}

}  // namespace benthic
