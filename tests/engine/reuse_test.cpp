#include "engine/rig.h"
#include "support/memory_tier.h"

namespace benthic {
namespace {

class Reusing : public testing::TestWithParam<std::string> {
 protected:
  Reusing() {
    options_.checkpoint_stride = kStride;
    options_.batch_tokens = 64;
  }

  static constexpr int kStride = 256;
  const Rig rig_{GetParam()};
  EngineOptions options_ = test_options();
  MemoryTier tier_;
};

TEST_P(Reusing, EachOfTwentyRoundsComputesOnlyItsNewTokens) {
  options_.tier = &tier_;
  auto engine = rig_.engine(options_);
  Request request = request_for(random_tokens(100, 1), 12);
  int known = 0;
  std::vector<std::shared_ptr<Recording>> rounds;
  for (int round = 0; round < 20; ++round) {
    if (round == 10) engine = rig_.engine(options_);
    engine->generate(request_for(random_tokens(40, 100 + round), 3));
    request.boundaries.push_back(static_cast<int>(request.prompt.size()));
    request.prompt = joined(request.prompt, random_tokens(15 + round, 200 + round));

    rounds.push_back(record_to_end(*engine, request));
    EXPECT_EQ(rounds.back()->result->reused, known) << round;
    EXPECT_EQ(rounds.back()->result->computed, std::ssize(request.prompt) - known) << round;
    EXPECT_EQ(rounds.back()->result->diverged_at.value_or(0), 0) << round;
    request.boundaries.push_back(static_cast<int>(request.prompt.size()));
    request.prompt = rounds.back()->history();
    // The last token of a reply has been sampled, but not computed.
    known = static_cast<int>(request.prompt.size()) - 1;
  }
  const std::vector<float> cold = rig_.cold_logits(request.prompt);
  for (const auto& round : rounds) EXPECT_TRUE(agrees_with(*round, cold));
}

TEST_P(Reusing, AnEditCostsAtMostAStrideAndNothingAtABoundary) {
  const auto engine = rig_.engine(options_);
  Request original = request_for(random_tokens(800, 1), 2);
  original.boundaries = {600};
  engine->generate(original);
  for (const int index : {767, 600, 512, 511, 300}) {
    Request request = original;
    request.prompt[index] ^= 1;
    const auto recording = record_to_end(*engine, request);
    EXPECT_EQ(recording->result->diverged_at, index);
    EXPECT_LE(recording->result->reused, index);
    EXPECT_GE(recording->result->reused, index == 600 ? 600 : index / kStride * kStride);
    EXPECT_TRUE(rig_.agrees_with_cold(*recording));
  }
}

TEST_P(Reusing, AnIdenticalPromptComputesNothingEvenAfterARestart) {
  options_.tier = &tier_;
  const Request request = request_for(random_tokens(300, 1), 20);
  auto engine = rig_.engine(options_);
  const Result first = engine->generate(request);
  const int writes = tier_.writes;
  for (int restarts = 0; restarts < 2; ++restarts) {
    const Result again = engine->generate(request);
    EXPECT_EQ(again.reused, 300);
    EXPECT_EQ(again.computed, 0);
    EXPECT_EQ(again.tokens, first.tokens);
    engine = rig_.engine(options_);
  }
  EXPECT_EQ(tier_.writes, writes);
}

TEST_P(Reusing, ConcurrentRequestsComputeACommonPrefixOnce) {
  const auto engine = rig_.engine(options_);
  std::vector<std::shared_ptr<Recording>> recordings;
  for (Token index = 0; index < 4; ++index) {
    const std::vector<Token> own = joined({index}, random_tokens(19, 10 + index));
    recordings.push_back(record(*engine, request_for(joined(random_tokens(200, 1), own), 1)));
  }
  recordings.push_back(record(*engine, recordings[2]->request));
  recordings.push_back(record(*engine, request_for(random_tokens(150, 1), 1)));
  drain(*engine);
  EXPECT_EQ(engine->stats().tokens_computed, 200 + 4 * 20);
  for (const auto& recording : recordings) EXPECT_TRUE(rig_.agrees_with_cold(*recording));
}

TEST_P(Reusing, AFollowerTakesOverFromACancelledLeader) {
  const auto engine = rig_.engine(options_);
  const auto leader = record(*engine, request_for(random_tokens(300, 1), 1));
  const auto follower = record(*engine, leader->request);
  engine->step();
  engine->cancel(leader->id);
  drain(*engine);
  EXPECT_EQ(leader->result->reason, FinishReason::cancelled);
  EXPECT_EQ(follower->result->reused, 64);
  EXPECT_EQ(engine->stats().tokens_computed, 300);
  EXPECT_TRUE(rig_.agrees_with_cold(*follower));
}

TEST_P(Reusing, WorkCancelledInMidReplyIsKept) {
  const auto engine = rig_.engine(options_);
  const auto cancelled = record(*engine, without_drafts(request_for(random_tokens(50, 1), 100)));
  for (int step = 0; step < 10; ++step) engine->step();
  engine->cancel(cancelled->id);
  EXPECT_FALSE(engine->step());
  ASSERT_EQ(cancelled->result->tokens.size(), 10U);
  const auto resumed = record_to_end(*engine, request_for(cancelled->history(), 5));
  EXPECT_EQ(resumed->result->computed, 1);
  EXPECT_TRUE(rig_.agrees_with_cold(*resumed));
}

TEST_P(Reusing, SequencesPausedForMemoryResumeToTheSameBits) {
  options_.context = 384;
  options_.memory_budget = sequence_bytes(rig_.model->layout(), 384, options_.batch_tokens);
  const auto engine = rig_.engine(options_);
  std::vector<std::shared_ptr<Recording>> recordings;
  for (int index = 0; index < 4; ++index) {
    Request request = request_for(random_tokens(110, index), 160);
    request.use_cache = index != 1;
    recordings.push_back(record(*engine, request));
  }
  drain(*engine);
  EXPECT_GT(engine->stats().pauses, 0);
  EXPECT_LE(engine->stats().peak_bytes, options_.memory_budget);
  for (const auto& recording : recordings) EXPECT_TRUE(rig_.agrees_with_cold(*recording));
}

TEST_P(Reusing, TheCacheCanBeAvoidedSaltedOrTurnedOff) {
  options_.tier = &tier_;
  auto engine = rig_.engine(options_);
  Request request = request_for(random_tokens(60, 1), 1);
  request.use_cache = false;
  engine->generate(request);
  EXPECT_EQ(engine->stats().used_bytes, 0U);
  EXPECT_EQ(tier_.writes, 0);

  request.use_cache = true;
  engine->generate(request);
  request.cache_salt = "another tenant";
  EXPECT_EQ(engine->generate(request).reused, 0);
  EXPECT_EQ(engine->generate(request).reused, 60);
  request.use_cache = false;
  EXPECT_EQ(engine->generate(request).reused, 0);

  options_.tier = nullptr;
  options_.cache_budget = 0;
  engine = rig_.engine(options_);
  request.use_cache = true;
  engine->generate(request);
  EXPECT_EQ(engine->stats().used_bytes, 0U);
}

TEST_P(Reusing, SyntheticStateServesOnlyThoseWhoAskForIt) {
  options_.tier = &tier_;
  const auto engine = rig_.engine(options_);
  Request request = request_for(random_tokens(300, 1), 0);
  request.forced = {5, 6, 7};
  request.resume_from = engine->synthesize(request.prompt);
  EXPECT_EQ(engine->generate(request).reused, 300);
  EXPECT_EQ(engine->stats().tokens_computed, 3);
  EXPECT_EQ(tier_.writes, 0);

  const auto real = record_to_end(*engine, request_for(request.prompt, 2));
  EXPECT_EQ(real->result->reused, 0);
  EXPECT_TRUE(rig_.agrees_with_cold(*real));
}

INSTANTIATE_TEST_SUITE_P(EveryKind, Reusing, testing::ValuesIn(kKindsOfModel), fixture_test_name);

}  // namespace
}  // namespace benthic
