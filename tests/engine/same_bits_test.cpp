#include <tuple>

#include "engine/rig.h"
#include "support/deferring_backend.h"
#include "support/memory_tier.h"

namespace benthic {
namespace {

// Into a second page, and beyond every fixture's window.
constexpr int kLength = 150;

class SameBits : public testing::TestWithParam<std::tuple<std::string, KvType>> {
 protected:
  Rig make_rig(const CpuOptions& cpu = {.threads = 1}, Placement placement = Placement::packed) const {
    return Rig(std::get<0>(GetParam()), cpu, {std::get<1>(GetParam()), placement});
  }

  // The last tokens take the decode path.
  testing::AssertionResult agrees(const Rig& rig, int batch_tokens = 512) const {
    EngineOptions options = test_options();
    options.batch_tokens = batch_tokens;
    Request request = request_for(first_of(tokens_, kLength - 3), 0);
    request.forced.assign(tokens_.end() - 3, tokens_.end());
    return agrees_with(*record_to_end(*rig.engine(options), request, 0), cold_);
  }

  const Rig rig_ = make_rig();
  const std::vector<Token> tokens_ = random_tokens(kLength, 1);
  const std::vector<float> cold_ = rig_.cold_logits(tokens_);
};

TEST_P(SameBits, InAnyChunks) {
  for (const int batch_tokens : {1, 3, 512}) EXPECT_TRUE(agrees(rig_, batch_tokens)) << batch_tokens;
}

TEST_P(SameBits, OnAnyThreadsKernelTableAndPlacement) {
  for (const int threads : {2, 5}) EXPECT_TRUE(agrees(make_rig({.threads = threads}))) << threads;
  for (const std::string& isa : usable_isas()) EXPECT_TRUE(agrees(make_rig({1, isa}))) << isa;
  EXPECT_TRUE(agrees(make_rig({.threads = 1}, Placement::mapped)));
}

TEST_P(SameBits, BesideOtherSequences) {
  EngineOptions options = test_options();
  options.batch_tokens = 37;
  const auto engine = rig_.engine(options);
  record(*engine, request_for(random_tokens(20, 2), 8));
  const auto recording = record(*engine, request_for(tokens_, 0), 0);
  const auto other = record(*engine, request_for(random_tokens(45, 3), 8), 0);
  drain(*engine);
  EXPECT_TRUE(agrees_with(*recording, cold_));
  EXPECT_TRUE(rig_.agrees_with_cold(*other));
}

TEST_P(SameBits, AfterARestoreInMidSequence) {
  constexpr int kSaved = 101;
  MemoryTier tier;
  EngineOptions options = test_options();
  options.tier = &tier;
  const auto expect_resumes = [&](Engine& engine, SavedState state) {
    Request request = request_for(tokens_, 0);
    request.resume_from = state;
    const auto recording = record_to_end(engine, request, kSaved);
    EXPECT_EQ(recording->result->reused, kSaved);
    EXPECT_TRUE(agrees_with(*recording, cold_));
  };

  const auto engine = rig_.engine(options);
  Request start = request_for(first_of(tokens_, kSaved), 0);
  start.save_state = true;
  const SavedState saved = engine->generate(start).saved;
  expect_resumes(*engine, saved);
  expect_resumes(*engine, engine->duplicate(saved));
  expect_resumes(*rig_.engine(options), SavedState::none);  // from the tier
  expect_resumes(*engine, SavedState::none);                // from RAM
}

// The draft is the same family with the other KV type, and look-up adds drafts that are often wrong.
TEST_P(SameBits, WithSpeculation) {
  const KvType other_type = std::get<1>(GetParam()) == KvType::f16 ? KvType::q8_0 : KvType::f16;
  const Rig draft(std::get<0>(GetParam()), {.threads = 1}, {other_type});
  EngineOptions options = test_options();
  options.draft_model = draft.model.get();
  options.draft_backend = draft.backend.get();
  Request request = request_for(first_of(tokens_, 90), 80);
  request.sampling = repetitive_sampling(4, 100);
  request.speculation = {.max_tokens = 4, .min_probability = 0};

  const auto recording = record_to_end(*rig_.engine(options), request);
  EXPECT_TRUE(rig_.agrees_with_cold(*recording));
  EXPECT_GT(recording->result->drafts_accepted, 10);
  EXPECT_LT(recording->result->drafts_accepted, recording->result->drafted);
}

INSTANTIATE_TEST_SUITE_P(EveryFixture, SameBits,
                         testing::Combine(testing::ValuesIn(model_fixture_names()),
                                          testing::Values(KvType::f16, KvType::q8_0)),
                         [](const auto& test) {
                           return as_test_name(std::get<0>(test.param)) +
                                  (std::get<1>(test.param) == KvType::f16 ? "_f16" : "_q8_0");
                         });

// On a GPU each wait is a round trip.
TEST(Steps, WaitForTheBackEndOnce) {
  struct CountingBackend : DeferringBackend {
    using DeferringBackend::DeferringBackend;
    void finish() override {
      ++waits;
      DeferringBackend::finish();
    }
    int waits = 0;
  };
  const Rig rig("qwen4exp", std::make_unique<CountingBackend>(make_cpu_backend({.threads = 1})), {});
  const std::unique_ptr<Engine> engine = rig.engine();
  const auto first = record(*engine, without_drafts(request_for(random_tokens(20, 1), 9)));
  const auto second = record(*engine, without_drafts(request_for(random_tokens(30, 2), 9)));
  int steps = 0;
  while (engine->step()) ++steps;
  const int waits = static_cast<CountingBackend&>(*rig.backend).waits;
  EXPECT_GE(steps, 8);
  EXPECT_LE(waits, steps + 2);  // one for loading, and one for the last step
  EXPECT_TRUE(rig.agrees_with_cold(*first));
  EXPECT_TRUE(rig.agrees_with_cold(*second));
}

}  // namespace
}  // namespace benthic
