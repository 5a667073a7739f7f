// Drives an engine with random operations. The model of it is a cold, solitary run of each request.

#include <random>

#include "base/system.h"
#include "engine/rig.h"
#include "support/deferring_backend.h"
#include "support/memory_tier.h"

namespace benthic {
namespace {

constexpr int kContext = 384;
constexpr int kOperations = 120;

class Driver {
 public:
  Driver(const Rig& rig, const Rig& draft, uint64_t seed) : rig_(rig), random_(seed) {
    options_.context = kContext;
    options_.checkpoint_stride = 128;
    options_.batch_tokens = between(20, 150);
    options_.max_sequences = between(3, 8);
    options_.tier = seed % 2 == 0 ? &tier_ : nullptr;
    one_context_ = sequence_bytes(rig.model->layout(), kContext, options_.batch_tokens);
    if (seed % 3 == 0) {
      options_.draft_model = draft.model.get();
      options_.draft_backend = draft.backend.get();
    }
    options_.memory_budget = (options_.draft_model != nullptr ? 8 : 4) * one_context_;
    restart();
  }

  void operate() {
    const int choice = between(0, 99);
    if (choice < 8) {
      submit(random_tokens(between(1, 280), random_()));
    } else if (choice < 32) {
      for (int forks = between(1, 2); forks > 0; --forks) fork();
    } else if (choice < 38) {
      if (!recordings_.empty()) engine_->cancel(pick(4).id);
    } else if (choice < 40) {
      engine_->clear_cache();
    } else if (choice < 42) {
      restart();
    } else if (choice < 50) {
      change_budgets();
    } else if (choice < 54) {
      if (!tier_.entries.empty()) tier_.damage(random_() % tier_.entries.size());
    } else {
      for (int steps = between(1, 8); steps > 0; --steps) engine_->step();
    }
    check_budgets();
  }

  void finish() {
    drain(*engine_);
    check_budgets();
    restart();
    for (const auto& recording : recordings_) {
      EXPECT_TRUE(rig_.agrees_with_cold(*recording));
      const Result& result = *recording->result;
      reused += result.reused;
      drafted += result.drafted;
      if (result.reason == FinishReason::cancelled) continue;
      EXPECT_EQ(result.reused + result.computed, std::ssize(recording->request.prompt));
    }
  }

  int64_t reused = 0;
  int64_t drafted = 0;
  int64_t pauses = 0;
  int64_t evictions = 0;

 private:
  int between(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  const Recording& pick(int among_last) {
    const int count = static_cast<int>(recordings_.size());
    return *recordings_[between(std::max(0, count - among_last), count - 1)];
  }

  // Repeats, cuts short, edits or continues an earlier history, often at the edge of a page.
  void fork() {
    if (recordings_.empty()) return;
    const Recording& parent = pick(6);
    std::vector<Token> tokens = parent.result && between(0, 1) ? parent.history() : parent.request.prompt;
    const int size = static_cast<int>(tokens.size());
    if (between(0, 1))
      tokens.resize(std::min(size, between(0, 1) ? between(1, size) : 128 * between(1, 2) + between(-1, 1)));
    if (between(0, 2)) tokens = joined(tokens, random_tokens(between(1, 70), random_()));
    submit(first_of(tokens, std::min<size_t>(tokens.size(), kContext)));
  }

  void submit(const std::vector<Token>& prompt) {
    const int size = static_cast<int>(prompt.size());
    Request request = request_for(prompt, between(0, 60));
    request.sampling = between(0, 1) ? repetitive_sampling(between(0, 1)) : SamplingOptions{.seed = random_() % 2};
    request.boundaries = {between(0, size), between(0, size)};
    request.use_cache = between(0, 9) > 0;
    request.speculation = {.max_tokens = between(0, 6), .min_probability = 0};
    recordings_.push_back(record(*engine_, request, between(0, 5) == 0 ? between(0, size - 1) : size - 1));
  }

  void change_budgets() {
    // The upper half is the draft model's, if there is one.
    const uint64_t draft_budget = options_.memory_budget - 4 * one_context_;
    budget_ = draft_budget + one_context_ + (between(0, 1) ? 0 : random_() % (3 * one_context_));
    cache_budget_ = between(0, 3) == 0 ? random_() % one_context_ : budget_;
    engine_->set_budgets(budget_, cache_budget_);
  }

  void check_budgets() {
    const EngineStats stats = engine_->stats();
    EXPECT_LE(stats.used_bytes, budget_);
    EXPECT_LE(stats.peak_bytes, budget_);
    if (stats.running > 0) return;
    EXPECT_EQ(stats.cached_bytes, stats.used_bytes);
    EXPECT_LE(stats.cached_bytes, cache_budget_);
  }

  // Half the time the old engine is checked for leaks, and otherwise it is destroyed with its requests in flight.
  void restart() {
    if (engine_) {
      if (engine_->stats().running == 0 || between(0, 1)) {
        for (const auto& recording : recordings_) engine_->cancel(recording->id);
        EXPECT_FALSE(engine_->step());
        evictions += engine_->stats().evictions;
        engine_->clear_cache();
        EXPECT_EQ(engine_->stats().used_bytes, 0U);
      }
      pauses += engine_->stats().pauses;
      engine_.reset();
    }
    engine_ = rig_.engine(options_);
    change_budgets();
  }

  const Rig& rig_;
  std::mt19937_64 random_;
  MemoryTier tier_;
  EngineOptions options_ = test_options();
  uint64_t one_context_ = 0;
  uint64_t budget_ = 0;
  uint64_t cache_budget_ = 0;
  std::vector<std::shared_ptr<Recording>> recordings_;
  std::unique_ptr<Engine> engine_;
};

// It shows up any result that is read, or any memory that is freed, before the back end has finished.
std::unique_ptr<Backend> deferring_backend() {
  return std::make_unique<DeferringBackend>(make_cpu_backend({.threads = 1}));
}

class AnyOperations : public testing::TestWithParam<std::string> {};

// $BENTHIC_TEST_SEEDS makes the search longer.
TEST_P(AnyOperations, GiveColdLogitsLeakNothingAndKeepTheBudgets) {
  const Rig rig(GetParam(), deferring_backend(), {});
  const Rig draft(GetParam(), deferring_backend(), {KvType::f16, Placement::packed, {.base = 500}});
  const int seeds = std::stoi(environment("BENTHIC_TEST_SEEDS").value_or("4"));
  int64_t reused = 0;
  int64_t drafted = 0;
  int64_t pauses = 0;
  int64_t evictions = 0;
  for (int seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Driver driver(rig, draft, seed);
    for (int operation = 0; operation < kOperations; ++operation) driver.operate();
    driver.finish();
    reused += driver.reused;
    drafted += driver.drafted;
    pauses += driver.pauses;
    evictions += driver.evictions;
  }
  EXPECT_GT(reused, 0);
  EXPECT_GT(drafted, 0);
  EXPECT_GT(pauses, 0);
  EXPECT_GT(evictions, 0);
}

INSTANTIATE_TEST_SUITE_P(EveryKind, AnyOperations, testing::ValuesIn(kKindsOfModel), fixture_test_name);

}  // namespace
}  // namespace benthic
