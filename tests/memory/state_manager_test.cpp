#include "memory/state_manager.h"

#include <gtest/gtest.h>

#include <numeric>

#include "compute/cpu/cpu_backend.h"
#include "support/memory_tier.h"

namespace benthic {
namespace {

// With no model, a token's "keys and values" are a hash of the history up to it, and so is the recurrent state.
using Cell = uint64_t;
constexpr size_t kPage = kPageTokens * sizeof(Cell);
constexpr size_t kSlot = 4 * kPage;

const StateLayout kDense{{{0, kPage}}};
const StateLayout kWindow{{{0, kPage}, {100, kPage}}};
const StateLayout kRecurrent{{{0, kPage}}, kSlot};

History counting(Token first, int count) {
  History history{std::vector<Token>(count)};
  std::iota(history.tokens.begin(), history.tokens.end(), first);
  return history;
}

History edited(History history, int index) {
  history.tokens[index] = -1;
  return history;
}

Cell cell_after(const History& history, int length) {
  Cell cell = 0;
  for (int index = 0; index < length; ++index) cell = mix_bits(cell + history.tokens[index] + 2);
  return cell;
}

class Memory {
 public:
  explicit Memory(const StateLayout& layout, uint64_t budget = 100 * kPage, Tier* tier = nullptr)
      : manager(*backend_, layout, {budget, budget, 1, tier}) {}

  int resumable(const History& history) { return manager.find(history, history.size() - 1).resumable; }

  SequenceState open(const History& history) {
    manager.find(history, history.size() - 1);
    SequenceState state = manager.open_cached(history, history.size() - 1).value();
    expect_holds(state, history);
    return state;
  }

  void compute(SequenceState& state, const History& history, int end) {
    ASSERT_TRUE(manager.reserve(state, end));
    for (int index = state.length; index < end; ++index) {
      for (size_t group = 0; group < state.pages.size(); ++group) {
        write(*buffers().pages[group], place(state, group, index), cell_after(history, index + 1));
      }
    }
    if (state.slot != kNoUnit) write(*buffers().slots, state.slot * kSlot, cell_after(history, end));
    state.hidden = {static_cast<float>(end)};
    manager.advance(state, history, end - state.length);
  }

  // Returns how many tokens it had to compute.
  int run(const History& history, const std::vector<int>& checkpoints = {}) {
    SequenceState state = open(history);
    const int count = history.size() - state.length;
    for (const int length : checkpoints) {
      compute(state, history, length);
      manager.checkpoint(state, history);
    }
    if (state.length < history.size()) compute(state, history, history.size());
    expect_holds(state, history);
    manager.close(state, history);
    return count;
  }

  void expect_holds(const SequenceState& state, const History& history) {
    for (size_t group = 0; group < state.pages.size(); ++group) {
      const int window = manager.layout().groups[group].window;
      for (int index = window == 0 ? 0 : std::max(0, state.length - window + 1); index < state.length; ++index) {
        ASSERT_EQ(read(*buffers().pages[group], place(state, group, index)), cell_after(history, index + 1)) << index;
      }
    }
    if (state.slot == kNoUnit) return;
    EXPECT_EQ(read(*buffers().slots, state.slot * kSlot), cell_after(history, state.length));
  }

  uint64_t used() const { return manager.pools().used_bytes(); }

 private:
  const StatePools& buffers() const { return manager.pools().buffers(); }
  static size_t place(const SequenceState& state, size_t group, int index) {
    return state.pages[group][index / kPageTokens] * kPage + index % kPageTokens * sizeof(Cell);
  }
  void write(Buffer& buffer, size_t offset, Cell cell) {
    backend_->upload(buffer, offset, std::as_bytes(std::span(&cell, 1)));
  }
  Cell read(const Buffer& buffer, size_t offset) {
    Cell cell = 0;
    backend_->download(buffer, offset, std::as_writable_bytes(std::span(&cell, 1)));
    backend_->finish();
    return cell;
  }

  std::unique_ptr<Backend> backend_ = make_cpu_backend({.threads = 1});

 public:
  StateManager manager;
};

TEST(StateManager, MatchesToTheTokenAndSharesWholePages) {
  Memory memory(kDense);
  const History first = counting(0, 300);
  EXPECT_EQ(memory.run(first), 300);
  EXPECT_EQ(memory.used(), 3 * kPage);

  const Reuse reuse = memory.manager.find(edited(first, 261), 299);
  EXPECT_EQ(reuse.matched, 261);
  EXPECT_TRUE(reuse.diverges);
  EXPECT_EQ(memory.run(edited(first, 261)), 39);
  EXPECT_EQ(memory.used(), 4 * kPage);
  EXPECT_EQ(memory.run(first), 0);
}

TEST(StateManager, AContinuationTakesThePlaceOfItsPartialPage) {
  Memory memory(kDense);
  for (int length = 10; length <= 120; length += 10) {
    EXPECT_FALSE(memory.manager.find(counting(0, length), length - 1).diverges);
    EXPECT_EQ(memory.run(counting(0, length)), 10);
    EXPECT_EQ(memory.used(), kPage);
  }
}

TEST(StateManager, TwoWritersOfOnePartialPageDoNotDisturbEachOther) {
  Memory memory(kDense);
  const History first = counting(0, 100);
  const History second = edited(first, 50);
  SequenceState owner = memory.open(first);
  memory.compute(owner, first, 50);
  SequenceState guest = memory.open(second);
  EXPECT_EQ(guest.length, 50);
  memory.compute(owner, first, 70);
  EXPECT_EQ(memory.used(), kPage);
  memory.compute(guest, second, 100);
  memory.compute(owner, first, 100);
  memory.expect_holds(owner, first);
  memory.expect_holds(guest, second);
}

TEST(StateManager, APageComputedTwiceIsKeptOnce) {
  Memory memory(kDense);
  const History history = counting(0, 256);
  SequenceState first = memory.open(history);
  SequenceState second = memory.open(history);
  memory.compute(first, history, 256);
  memory.compute(second, history, 256);
  EXPECT_EQ(memory.used(), 2 * kPage);
  memory.expect_holds(second, history);
}

TEST(StateManager, ContentAndSaltSeparateEqualTokens) {
  Memory memory(kDense);
  History image = counting(0, 50);
  image.contents[20] = {1, 1};
  memory.run(image);
  History other = image;
  other.contents[20] = {1, 2};
  EXPECT_EQ(memory.resumable(image), 50);
  EXPECT_EQ(memory.resumable(other), 20);
  EXPECT_EQ(memory.resumable(counting(0, 50)), 20);
  EXPECT_EQ(image.common_prefix(other), 20);
  EXPECT_EQ(counting(0, 50).common_prefix(image), 20);

  other = image;
  other.salt = {7, 7};
  EXPECT_EQ(memory.resumable(other), 0);
  EXPECT_EQ(image.common_prefix(other), 0);
}

TEST(StateManager, ReleasesPagesBehindTheWindow) {
  Memory memory(kWindow);
  const History history = counting(0, 1024);
  SequenceState state = memory.open(history);
  for (int end = 64; end <= 1024; end += 64) memory.compute(state, history, end);
  memory.expect_holds(state, history);
  EXPECT_EQ(memory.used(), (8 + 1) * kPage);
  EXPECT_EQ(memory.manager.pools().peak_bytes(), (8 + 2) * kPage);
}

TEST(StateManager, WindowsAndRecurrentStateResumeOnlyFromCheckpoints) {
  for (const StateLayout& layout : {kWindow, kRecurrent}) {
    Memory memory(layout);
    const History history = counting(0, 500);
    memory.run(history, {150, 300});
    EXPECT_EQ(memory.run(history), 0);
    EXPECT_EQ(memory.run(counting(0, 510)), 10);
    EXPECT_EQ(memory.run(edited(history, 499)), 200);
    EXPECT_EQ(memory.run(edited(history, 299)), 350);
    EXPECT_EQ(memory.run(edited(history, 149)), 500);
    memory.manager.clear();
    EXPECT_EQ(memory.used(), 0U);
  }
}

TEST(StateManager, EvictsTheEndOfTheHistoryUsedLongestAgo) {
  Memory memory(kDense, 6 * kPage);
  memory.run(counting(0, 384));
  memory.run(counting(1000, 384));
  memory.run(counting(0, 384));
  memory.run(counting(2000, 128));
  EXPECT_EQ(memory.resumable(counting(0, 384)), 384);
  EXPECT_EQ(memory.resumable(counting(1000, 384)), 256);
}

TEST(StateManager, AmongManyHistoriesTheOldestGoWholeAndOneInUseStays) {
  constexpr int kKept = 150;
  constexpr int kAll = 400;
  const auto numbered = [](int number) { return counting(1000 * number, 2 * kPageTokens); };
  Memory memory(kDense, size_t{2} * kKept * kPage);
  for (int number = 0; number < kAll; ++number) {
    memory.run(numbered(number));
    // Each time, this one is the next to go.
    if (number >= kKept - 1 && number % (kKept - 1) == 0) {
      EXPECT_EQ(memory.run(numbered(0)), 0) << number;
    }
  }
  EXPECT_EQ(memory.resumable(numbered(0)), 2 * kPageTokens);
  // A second page is worth 3% more than a first, so the edge is blurred by that share of the age.
  constexpr int kBlur = 6;
  for (int number = 1; number < kAll - kKept - kBlur; ++number) EXPECT_EQ(memory.resumable(numbered(number)), 0);
  for (int number = kAll - kKept + kBlur; number < kAll; ++number) {
    EXPECT_EQ(memory.resumable(numbered(number)), 2 * kPageTokens) << number;
  }
}

TEST(StateManager, EvictsCheapStateBeforeOlderCostlyStateOfTheSameSize) {
  Memory memory(kDense, 2 * kPage);
  memory.run(counting(0, 128));
  memory.run(counting(1000, 5));
  memory.run(counting(2000, 128));
  EXPECT_EQ(memory.resumable(counting(0, 128)), 128);
  EXPECT_EQ(memory.resumable(counting(1000, 5)), 0);
}

TEST(StateManager, ThinsCrowdedCheckpointsAndKeepsTheLast) {
  Memory memory(kRecurrent);
  const History history = counting(0, 640);
  memory.run(history, {300, 310, 600});
  ASSERT_TRUE(memory.manager.set_budgets(100 * kPage, 5 * kPage + 3 * kSlot));
  EXPECT_EQ(memory.resumable(edited(history, 320)), 300);
  EXPECT_EQ(memory.resumable(edited(history, 620)), 600);
  ASSERT_TRUE(memory.manager.set_budgets(100 * kPage, 5 * kPage + kSlot));
  EXPECT_EQ(memory.resumable(history), 640);
  ASSERT_TRUE(memory.manager.set_budgets(100 * kPage, 5 * kPage));
  EXPECT_EQ(memory.used(), 0U);
}

TEST(StateManager, RefusesWhatDoesNotFitAndChangesNothing) {
  Memory memory(kDense, 2 * kPage);
  const History history = counting(0, 300);
  SequenceState state = memory.open(history);
  memory.compute(state, history, 100);
  EXPECT_FALSE(memory.manager.reserve(state, 257));
  EXPECT_FALSE(memory.manager.set_budgets(kPage / 2, 0));
  EXPECT_EQ(memory.used(), kPage);
  memory.compute(state, history, 256);
  memory.expect_holds(state, history);
}

TEST(StateManager, MemoryFreedInOnePoolServesAnother) {
  Memory memory(kRecurrent, 4 * kSlot);
  for (Token first = 0; first < 3; ++first) memory.run(counting(first, 5));
  memory.run(counting(100, 12 * kPageTokens));
  EXPECT_EQ(memory.manager.pools().peak_bytes(), 4 * kSlot);
}

TEST(StateManager, TheTierOutlivesRamAndIsWrittenOnce) {
  for (const StateLayout& layout : {kDense, kWindow, kRecurrent}) {
    MemoryTier tier;
    const History history = counting(0, 300);
    Memory(layout, 100 * kPage, &tier).run(history, {200});
    const int writes = tier.writes;
    EXPECT_EQ(Memory(layout, 100 * kPage, &tier).run(history), 0);
    EXPECT_EQ(tier.writes, writes);

    Memory restarted(layout, 100 * kPage, &tier);
    const Reuse reuse = restarted.manager.find(edited(history, 280), 299);
    EXPECT_EQ(reuse.matched, 280);
    EXPECT_TRUE(reuse.diverges);
    EXPECT_EQ(restarted.run(edited(history, 280)), is_rewindable(layout) ? 20 : 100);
    EXPECT_EQ(Memory(layout, 100 * kPage, &tier).run(counting(0, 333)), 33);
  }
}

TEST(StateManager, ADamagedTierEntryCostsOnlyWhatDependsOnIt) {
  const History history = counting(0, 500);
  MemoryTier whole;
  Memory(kRecurrent, 100 * kPage, &whole).run(history, {100, 300});
  for (const auto& [key, bytes] : whole.entries) {
    MemoryTier tier = whole;
    tier.entries[key].clear();
    const int start = key.elements.front().token;
    const bool is_last_checkpoint = key.part == kCheckpointPart && start == 384;
    const int after_page = start == 0 ? 500 : start == 384 ? 200 : 400;
    const int expected = key.part != kCheckpointPart ? after_page : is_last_checkpoint ? 200 : 0;
    EXPECT_EQ(Memory(kRecurrent, 100 * kPage, &tier).run(history), expected) << key.part << " at " << start;
  }
}

}  // namespace
}  // namespace benthic
