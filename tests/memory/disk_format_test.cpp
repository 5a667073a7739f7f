#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "memory/disk/entry.h"
#include "memory/disk/weights_hash.h"
#include "support/damage.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

Hash hash_of(std::string_view bytes) { return hash_bytes(std::as_bytes(std::span(bytes))); }

std::string little_endian(uint64_t value, int size) {
  std::string bytes;
  for (int index = 0; index < size; ++index) bytes += static_cast<char>(value >> (8 * index));
  return bytes;
}

std::string stored(const Hash& hash) { return little_endian(hash.high, 8) + little_endian(hash.low, 8); }

class EntryFile : public testing::Test {
 protected:
  EntryFile() {
    for (size_t index = 0; index < 300000; ++index) payload_ += static_cast<char>(mix_bits(index));
    fs::create_directory(path_.parent_path());
    write_entry(path_, scope_, key_, std::as_bytes(std::span(payload_)));
  }

  // The file as docs/cache.md lays it out.
  std::string documented(uint32_t version, uint64_t token_count = 2) const {
    const std::string chunks = stored(hash_of(payload_.substr(0, 262144))) + stored(hash_of(payload_.substr(262144)));
    std::string bytes = "benthicS" + little_endian(version, 4) + little_endian(3, 4) + stored(scope_) + stored({3, 4}) +
                        stored(hash_of(chunks)) + little_endian(300000, 8) + little_endian(token_count, 8) +
                        little_endian(70000, 4) + little_endian(9, 4);
    bytes.resize(592 + 16);
    bytes += stored({5, 6});
    bytes.resize(4080);
    return bytes + stored(hash_of(bytes)) + payload_;
  }

  bool reads(const Hash& scope, const TierKey& key, size_t size = 300000) {
    std::string out(size, ' ');
    const auto read = [&] { read_entry(path_, scope, key, std::as_writable_bytes(std::span(out)), threads_); };
    if (error_of(read) != "no error") return false;
    EXPECT_TRUE(out == payload_);
    return true;
  }

  const TemporaryFolder folder_;
  const Hash scope_{1, 2};
  const TierKey key_{3, {3, 4}, {{70000, {}}, {9, {5, 6}}}};
  const fs::path path_ = folder_ / key_.before.hex() / EntryName::of(key_).text();
  std::string payload_;
  ThreadPool threads_{2};
};

TEST_F(EntryFile, HasTheDocumentedNameAndBytes) {
  const Hash chain =
      hash_of(stored({3, 4}) + little_endian(70000, 4) + stored({}) + little_endian(9, 4) + stored({5, 6}));
  EXPECT_EQ(path_.filename(), "page3-2-" + chain.hex());
  EXPECT_TRUE(read_file(path_) == documented(1));
  EXPECT_TRUE(reads(scope_, key_));
  EXPECT_EQ(read_entry_key(path_, scope_), key_);
}

TEST_F(EntryFile, AFlippedBitAnywhereIsFound) {
  std::vector<uint64_t> offsets = {4079, 4080, 4095, 4096, 4096 + 262143, 4096 + 262144, 4096 + 299999};
  for (uint64_t offset = 0; offset < 90; ++offset) offsets.push_back(offset);
  for (uint64_t draw = 0; draw < 100; ++draw) offsets.push_back(mix_bits(draw) % (4096 + 300000));
  for (const uint64_t offset : offsets) {
    flip_bit(path_, offset);
    EXPECT_FALSE(reads(scope_, key_)) << offset;
    flip_bit(path_, offset);
  }
  EXPECT_TRUE(reads(scope_, key_));
}

TEST_F(EntryFile, AnyOtherLengthIsRefused) {
  for (const int size : {304097, 304095, 4096, 4095, 1, 0}) {
    fs::resize_file(path_, size);
    EXPECT_FALSE(reads(scope_, key_)) << size;
    EXPECT_NE(error_of([&] { read_entry_key(path_, scope_); }), "no error") << size;
  }
}

TEST_F(EntryFile, ASoundFileOfAnotherScopeKeySizeOrVersionIsRefused) {
  EXPECT_FALSE(reads({1, 3}, key_));
  EXPECT_FALSE(reads(scope_, key_, 299999));
  EXPECT_FALSE(reads(scope_, {2, key_.before, key_.elements}));
  EXPECT_FALSE(reads(scope_, {3, {3, 5}, key_.elements}));
  EXPECT_FALSE(reads(scope_, {3, key_.before, {{70001, {}}, {9, {5, 6}}}}));
  EXPECT_FALSE(reads(scope_, {3, key_.before, {{70000, {}}, {9, {5, 7}}}}));
  for (const std::string& bytes : {documented(2), documented(1, 0), documented(1, uint64_t{1} << 40)}) {
    std::ofstream(path_, std::ios::binary) << bytes;
    EXPECT_FALSE(reads(scope_, key_));
  }
}

TEST(EntryNames, OnlyTheExactFormIsRead) {
  const std::string hash = "000000000000000a00000000000000ff";
  EXPECT_EQ(EntryName::parse("page1-128-" + hash), (EntryName{1, 128, {10, 255}}));
  EXPECT_EQ(EntryName::parse("checkpoint-7-" + hash), (EntryName{kCheckpointPart, 7, {10, 255}}));
  for (const std::string start : {"", "-", "--", "page-1-", "page0-0-", "page0-129-", "page00-1-", "book0-1-"}) {
    EXPECT_FALSE(EntryName::parse(start + hash)) << start;
  }
  EXPECT_FALSE(EntryName::parse("page1-128-" + hash + ".12-0.partial"));
  EXPECT_FALSE(EntryName::parse(""));
}

class HashingWeights : public testing::Test {
 protected:
  HashingWeights() { std::ofstream(path_) << std::string(600000, 'w'); }

  WeightsHash open(double settling_seconds) const {
    return WeightsHash({std::make_shared<InputFile>(path_)}, folder_ / "weights", settling_seconds);
  }
  // Waits until the system can give a change a later time than the last one.
  void change_last_byte() const {
    const std::string stamp = InputFile(path_).stamp();
    const auto modified = fs::last_write_time(path_);
    flip_bit(path_, 599999);
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      fs::last_write_time(path_, modified);
    } while (InputFile(path_).stamp() == stamp);
  }

  static constexpr double kAtOnce = -1;
  const TemporaryFolder folder_;
  const fs::path path_ = folder_ / "model.gguf";
};

TEST_F(HashingWeights, AFileIsReadOnceUntilAByteChangesUnderTheSameNameSizeAndDate) {
  EXPECT_EQ(open(kAtOnce).unread_bytes(), 600000U);
  const Hash first = open(kAtOnce).compute().value();
  EXPECT_EQ(first, hash_of(stored(hash_of(std::string(600000, 'w')))));
  EXPECT_EQ(open(kAtOnce).unread_bytes(), 0U);
  EXPECT_EQ(open(kAtOnce).compute(), first);
  change_last_byte();
  EXPECT_EQ(open(kAtOnce).compute(), hash_of(stored(hash_of(std::string(599999, 'w') + 'v'))));
}

TEST_F(HashingWeights, AFileThatHasJustChangedIsNotRemembered) {
  EXPECT_TRUE(open(1e6).compute());
  EXPECT_EQ(open(1e6).unread_bytes(), 600000U);
}

TEST_F(HashingWeights, AFileThatChangesAfterItWasOpenedHasNoHash) {
  const WeightsHash hash = open(kAtOnce);
  EXPECT_TRUE(hash.is_current());
  change_last_byte();
  EXPECT_FALSE(hash.is_current());
  EXPECT_FALSE(hash.compute());
}

TEST_F(HashingWeights, ADamagedRecordIsIgnoredAndAStopLeavesNone) {
  const std::optional<Hash> first = open(kAtOnce).compute();
  flip_bit(files_below(folder_ / "weights", "").at(0), 3);
  const std::stop_source source;
  source.request_stop();
  EXPECT_FALSE(open(kAtOnce).compute(source.get_token()));
  EXPECT_EQ(open(kAtOnce).unread_bytes(), 600000U);
  EXPECT_EQ(open(kAtOnce).compute(), first);
}

}  // namespace
}  // namespace benthic
