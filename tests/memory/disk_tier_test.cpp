#include "memory/disk/disk_tier.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/log.h"
#include "compute/stores.h"
#include "support/damage.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

// With its header and its folder, an entry counts as 16 KiB.
constexpr size_t kPayload = 8192;
constexpr uint64_t kEntry = 16384;

TierKey page(Token token, int count = kPageTokens, const Hash& before = {}, int part = 0) {
  return {part, before, std::vector<Element>(count, {token, {}})};
}

// The whole pages of a history that repeats one token.
std::vector<TierKey> history(Token token, int pages) {
  std::vector<TierKey> keys = {page(token)};
  while (std::ssize(keys) < pages) {
    keys.push_back(page(token, kPageTokens, chain_hash(keys.back().before, keys.back().elements)));
  }
  return keys;
}

std::vector<std::byte> bytes_of(const TierKey& key) {
  const uint64_t seed = chain_hash(key.before, key.elements).low + key.part;
  std::vector<std::byte> bytes(kPayload);
  for (size_t index = 0; index < kPayload; index += 64) bytes[index] = static_cast<std::byte>(mix_bits(seed + index));
  return bytes;
}

// Returns how many it took.
int offer(Tier& tier, const std::vector<TierKey>& keys) {
  int taken = 0;
  for (const TierKey& key : keys) {
    if (!tier.wants(key, kPayload)) continue;
    tier.write(key, bytes_of(key));
    ++taken;
  }
  return taken;
}

bool reads(Tier& tier, const TierKey& key) {
  std::vector<std::byte> out(kPayload);
  if (!tier.read(key, out)) return false;
  EXPECT_TRUE(out == bytes_of(key));
  return true;
}

// Such as "110" for the first two of three.
std::string presence(Tier& tier, const std::vector<TierKey>& keys) {
  std::string marks;
  for (const TierKey& key : keys) marks += tier.contains(key) ? '1' : '0';
  return marks;
}

class OnDisk : public testing::Test {
 protected:
  OnDisk() : outer_(set_notice_sink([this](std::string_view line) { notices_.append(line).append("\n"); })) {}
  ~OnDisk() override { set_notice_sink(outer_); }

  // As a new process would.
  std::unique_ptr<DiskTier> open() const { return std::make_unique<DiskTier>(options_); }
  std::vector<fs::path> pages() const { return files_below(options_.folder, "page"); }
  void let_an_hour_pass() const {
    for (const fs::path& path : files_below(options_.folder, "")) {
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    }
  }

  const TemporaryFolder temporary_;
  DiskTierOptions options_{.folder = temporary_ / "cache/state", .budget = 1000 * kEntry, .threads = 1};
  const StateFolder folder_{options_.folder};
  std::string notices_;
  NoticeSink outer_;
};

TEST_F(OnDisk, EachPageIsWrittenOnceAndOutlivesTheProcess) {
  const std::vector<TierKey> keys = history(1, 40);
  options_.queue_bytes = 3 * kPayload;
  auto tier = open();
  EXPECT_EQ(offer(*tier, keys), 40);
  EXPECT_EQ(offer(*tier, keys), 0);
  for (const TierKey& key : keys) EXPECT_TRUE(reads(*tier, key));
  tier.reset();
  tier = open();
  EXPECT_EQ(offer(*tier, keys), 0);
  for (const TierKey& key : keys) EXPECT_TRUE(reads(*tier, key));
  EXPECT_EQ(pages().size(), 40U);
  EXPECT_EQ(notices_, "");
}

TEST_F(OnDisk, AShortageOfDescriptorsIsAMissThatRemovesNothing) {
  const TierKey key = page(1);
  offer(*open(), {key});
  const auto tier = open();
  ASSERT_TRUE(reads(*tier, key));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const bool was_read = reads(*tier, key);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_FALSE(was_read);
  EXPECT_TRUE(reads(*tier, key));
}

TEST(WriteQueue, HoldsNoMoreThanItsCapacityOrOneItem) {
  WriteQueue queue(100);
  EXPECT_TRUE(queue.has_room(1000));
  queue.push({page(1), std::vector<std::byte>(60)});
  EXPECT_TRUE(queue.has_room(40));
  EXPECT_FALSE(queue.has_room(41));
  queue.push({page(2), std::vector<std::byte>(40)});
  EXPECT_EQ(queue.front({})->key, page(1));
  EXPECT_FALSE(queue.has_room(1));
  queue.pop();
  EXPECT_TRUE(queue.has_room(60));
}

TEST_F(OnDisk, ALongerPageReplacesItsPrefixButNoCheckpointOrOtherPage) {
  const TierKey checkpoint = page(1, 10, {}, kCheckpointPart);
  const TierKey later_checkpoint = page(1, 20, {}, kCheckpointPart);
  const auto tier = open();
  EXPECT_EQ(offer(*tier, {page(1, 10), page(2, 10), page(1, 10, {}, 1), later_checkpoint, checkpoint, page(1, 50)}), 6);
  for (int flushes = 0; flushes < 2; ++flushes, tier->flush()) {
    EXPECT_EQ(offer(*tier, {page(1, 10), page(1, 49)}), 0);
    EXPECT_EQ(tier->list({0}), (std::vector{page(1, 50), page(2, 10)}));
    EXPECT_EQ(tier->list({kCheckpointPart}), (std::vector{checkpoint, later_checkpoint}));
  }
  EXPECT_EQ(pages().size(), 3U);
}

// Up to twelve tokens of two kinds, so that many keys start alike.
TierKey random_key(int part, uint64_t seed) {
  TierKey key{part};
  const uint64_t bits = mix_bits(seed + 1);
  for (uint64_t index = 0; index < 3 + bits % 10; ++index)
    key.elements.push_back({Token((bits >> (20 + index)) & 1), {}});
  return key;
}

// The longest start that any key has in common with `near`, and the keys that `near` starts with.
std::pair<ptrdiff_t, std::set<TierKey>> resemblance(const std::vector<TierKey>& keys, const TierKey& near) {
  std::pair<ptrdiff_t, std::set<TierKey>> found;
  for (const TierKey& key : keys) {
    const auto end = std::ranges::mismatch(key.elements, near.elements).in1;
    found.first = std::max(found.first, end - key.elements.begin());
    if (end == key.elements.end()) found.second.insert(key);
  }
  return found;
}

TEST_F(OnDisk, ACrowdedFolderAnswersAsASearchOfEveryKeyWould) {
  for (const int part : {0, kCheckpointPart}) {
    auto tier = open();
    std::vector<TierKey> offered;
    for (uint64_t seed = 0; seed < 300; ++seed) {
      if (seed == 200) tier.reset();
      if (!tier) tier = open();
      const TierKey key = random_key(part, seed);
      const auto [length, prefixes] = resemblance(tier->list(key), key);
      EXPECT_EQ(length, resemblance(offered, key).first) << seed;
      EXPECT_TRUE(part == 0 || prefixes == resemblance(offered, key).second) << seed;
      offer(*tier, {offered.emplace_back(key)});
    }
  }
}

TEST_F(OnDisk, ACrowdedFolderFollowsWhatAnotherProcessAddsAndRemoves) {
  const auto tier = open();
  for (Token token = 0; token < 100; ++token) offer(*tier, {page(token)});
  tier->flush();
  ASSERT_EQ(resemblance(tier->list(page(7, 9)), page(7, 9)).first, 9);
  folder_.clear();
  EXPECT_TRUE(tier->list(page(7, 9)).empty());
  offer(*open(), {page(200)});
  for (int look = 0; look < 3; ++look) tier->list(page(200, 9));
  EXPECT_EQ(tier->list(page(200, 9)), std::vector{page(200)});
}

TEST_F(OnDisk, OtherSettingsShareNothingEvenIfTheFilesAreMovedIn) {
  offer(*open(), {page(1)});
  const fs::path foreign = pages().at(0);
  options_.settings = {0, 1};
  EXPECT_EQ(offer(*open(), {page(1)}), 1);
  for (const fs::path& path : pages()) {
    if (path != foreign) fs::rename(foreign, path);
  }
  EXPECT_FALSE(reads(*open(), page(1)));
}

TEST_F(OnDisk, AFileUnderAnotherEntrysNameIsAMiss) {
  offer(*open(), {page(1), page(2)});
  const std::vector<fs::path> paths = pages();
  fs::rename(paths[0], temporary_ / "spare");
  fs::rename(paths[1], paths[0]);
  fs::rename(temporary_ / "spare", paths[1]);
  const auto tier = open();
  EXPECT_FALSE(reads(*tier, page(1)));
  EXPECT_TRUE(tier->list({0}).empty());
}

TEST_F(OnDisk, OnePassMendsEveryDamagedPageAndRewritesNoOther) {
  const std::vector<TierKey> keys = history(1, 10);
  offer(*open(), {keys.begin(), keys.begin() + 6});
  for (const fs::path& path : pages()) flip_bit(path, 5000);
  offer(*open(), keys);
  {
    const auto tier = open();
    EXPECT_FALSE(reads(*tier, keys[0]));
    EXPECT_FALSE(tier->contains(keys[0]));
    EXPECT_EQ(offer(*tier, keys), 6);
  }
  for (const TierKey& key : keys) EXPECT_TRUE(reads(*open(), key));
}

TEST_F(OnDisk, TheLeastRecentlyUsedHistoryLosesItsEndFirst) {
  options_.budget = 16 * kEntry;
  for (const Token token : {1, 2}) {
    offer(*open(), history(token, 6));
    let_an_hour_pass();
  }
  // Using its last page alone keeps the whole of the older history.
  EXPECT_TRUE(reads(*open(), history(1, 6).back()));
  offer(*open(), history(3, 6));
  const auto tier = open();
  EXPECT_EQ(presence(*tier, history(1, 6)), "111111");
  EXPECT_EQ(presence(*tier, history(2, 6)), "111100");
  EXPECT_EQ(presence(*tier, history(3, 6)), "111111");
}

TEST_F(OnDisk, AHistoryLongerThanTheBudgetKeepsItsStart) {
  options_.budget = 5 * kEntry;
  for (int runs = 0; runs < 2; ++runs) {
    offer(*open(), history(1, 12));
    EXPECT_EQ(presence(*open(), history(1, 12)), "111110000000");
  }
  options_.budget = kEntry - 1;
  EXPECT_EQ(offer(*open(), {page(2)}), 0);
}

TEST_F(OnDisk, TheBudgetHoldsAcrossScopesAfterEveryWrite) {
  options_.budget = 40 * kEntry;
  for (uint64_t round = 0; round < 8; ++round) {
    options_.settings = {0, round % 3};
    const auto tier = open();
    for (const TierKey& key : history(static_cast<Token>(round), 10 + static_cast<int>(mix_bits(round) % 20))) {
      offer(*tier, {key});
      tier->flush();
      EXPECT_TRUE(tier->contains(key));
      ASSERT_LE(pages().size(), 40U);
    }
  }
  EXPECT_GE(pages().size(), 36U);
}

TEST_F(OnDisk, TiersThatWriteEvictAndClearAtOnceNeverReadWrongBytes) {
  options_.budget = 30 * kEntry;
  std::vector<std::unique_ptr<DiskTier>> tiers;
  for (int index = 0; index < 3; ++index) tiers.push_back(open());
  int hits = 0;
  for (uint64_t round = 0; round < 150; ++round) {
    const uint64_t draw = mix_bits(round);
    const std::vector<TierKey> keys = history(static_cast<Token>(draw % 7), 8);
    offer(*tiers[round % 3], keys);
    for (const TierKey& key : keys) hits += reads(*tiers[(round + 1) % 3], key);
    if (round % 40 == 39) folder_.clear();
    if (round == 0) tiers[0]->flush();
    if (round == 0) hits += reads(*tiers[1], keys[0]);
  }
  EXPECT_GT(hits, 0);
}

TEST_F(OnDisk, OnlyTheOwnerCanLookIn) {
  fs::create_directories(options_.folder);
  fs::permissions(options_.folder, fs::perms::all);
  offer(*open(), history(1, 2));
  const auto is_private = [](const fs::path& path) {
    return (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none;
  };
  EXPECT_TRUE(is_private(options_.folder));
  for (const auto& entry : fs::recursive_directory_iterator(options_.folder)) EXPECT_TRUE(is_private(entry)) << entry;
}

TEST_F(OnDisk, AFolderThatVanishesComesBackAndOneThatIsBlockedIsReportedOnce) {
  auto tier = open();
  fs::remove_all(temporary_ / "cache");
  offer(*tier, {page(1)});
  tier->flush();
  EXPECT_EQ(pages().size(), 1U);

  fs::remove_all(options_.folder);
  std::ofstream(options_.folder) << "in the way";
  offer(*tier, history(2, 3));
  tier->flush();
  EXPECT_FALSE(tier->contains(page(2)));
  tier.reset();
  const std::string cause = options_.folder.string() + " is not a folder; move it away";
  EXPECT_EQ(notices_, "some prompts were not saved to the disk cache: " + cause + "\n");
  EXPECT_EQ(error_of([&] { open(); }), cause);
}

TEST_F(OnDisk, WhatIsQueuedWhileWeightsAreHashedIsWrittenUnderTheirHash) {
  std::ofstream(temporary_ / "model").put('w');
  fs::resize_file(temporary_ / "model", 32 << 20);
  options_.weights = {std::make_shared<InputFile>(temporary_ / "model")};
  options_.most_awaited_bytes = 0;
  EXPECT_EQ(offer(*open(), history(1, 3)), 3);
  options_.most_awaited_bytes = UINT64_MAX;
  EXPECT_EQ(presence(*open(), history(1, 3)), "111");
}

TEST_F(OnDisk, WeightsThatChangeWhileInUseEndReadingAndWriting) {
  std::ofstream(temporary_ / "model") << "weights";
  options_.weights = {std::make_shared<InputFile>(temporary_ / "model")};
  auto tier = open();
  offer(*tier, {page(1)});
  tier->flush();
  std::ofstream(temporary_ / "model") << "other weights";
  EXPECT_FALSE(reads(*tier, page(1)));
  offer(*tier, {page(2)});
  tier.reset();
  EXPECT_EQ(pages().size(), 1U);
  EXPECT_NE(notices_.find("the model's files have changed"), std::string::npos) << notices_;
}

TEST_F(OnDisk, ClearingTakesLeftoversButFollowsNoLinkAndSparesStrangers) {
  offer(*open(), history(1, 2));
  std::ofstream(pages().at(0).string() + ".7-0.partial") << "cut short";
  EXPECT_EQ(total_bytes(folder_.scan()), 2 * kEntry + 8192);
  const fs::path outside = temporary_ / "outside" / Hash().hex();
  fs::create_directories(outside);
  std::ofstream(outside / "precious") << "text";
  fs::create_directory_symlink(outside.parent_path(), options_.folder / Hash{7, 7}.hex());
  std::ofstream(options_.folder / "notes") << "text";
  folder_.clear();
  EXPECT_TRUE(fs::exists(outside / "precious"));
  EXPECT_EQ(files_below(options_.folder, ""), std::vector{options_.folder / "notes"});
  EXPECT_EQ(paths_in(options_.folder).size(), 2U);
}

}  // namespace
}  // namespace benthic
