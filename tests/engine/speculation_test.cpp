#include <gmock/gmock.h>

#include "base/error.h"
#include "base/log.h"
#include "engine/prompt_lookup.h"
#include "engine/rig.h"

namespace benthic {
namespace {

struct Tally {
  int steps = 0;
  int drafted = 0;
};

// Replays a reply as the engine would, with no model.
Tally replay(const std::vector<Token>& prompt, const std::vector<Token>& reply) {
  const std::vector<Token> text = joined(prompt, reply);
  PromptLookup lookup;
  Tally tally;
  for (size_t length = prompt.size() + 1; length < text.size(); ++length, ++tally.steps) {
    const std::vector<Token> draft = lookup.draft(std::span(text).first(length), 16);
    tally.drafted += static_cast<int>(draft.size());
    length += std::ranges::mismatch(draft, std::span(text).subspan(length)).in1 - draft.begin();
  }
  return tally;
}

TEST(PromptLookup, ReprintsATextWithOneChangeInFewSteps) {
  const std::vector<Token> file = random_tokens(1000, 1);
  std::vector<Token> changed = file;
  changed.insert(changed.begin() + 500, {7, 7, 7});
  EXPECT_LT(replay(file, changed).steps, 100);
}

TEST(PromptLookup, DraftsNothingWhereNothingRepeats) {
  EXPECT_EQ(replay(random_tokens(500, 1), random_tokens(500, 2)).drafted, 0);
}

// One phrase keeps coming back, and what follows it never does.
TEST(PromptLookup, BacksOffFromMatchesThatLeadNowhereAndRecovers) {
  std::vector<Token> text;
  for (Token phrase = 0; phrase < 100; ++phrase) text = joined(text, {1, 2, 3, 1000 + phrase, 2000 + phrase});
  EXPECT_LT(replay({0}, text).drafted, 5);
  const std::vector<Token> file = random_tokens(500, 1);
  EXPECT_LT(replay(file, joined(text, file)).steps, 500 + 60);
}

TEST(PromptLookup, ContinuesAShortCycle) {
  std::vector<Token> cycle;
  for (int round = 0; round < 30; ++round) cycle = joined(cycle, {4, 5});
  EXPECT_EQ(PromptLookup().draft(cycle, 5), (std::vector<Token>{4, 5, 4, 5, 4}));
}

class Speculating : public testing::TestWithParam<std::string> {
 protected:
  Speculating() {
    options_.draft_model = draft_.model.get();
    options_.draft_backend = draft_.backend.get();
    request_.speculation = {.lookup = false, .max_tokens = 5, .min_probability = 0};
  }

  const Rig rig_{GetParam()};
  const Rig draft_{GetParam()};
  EngineOptions options_ = test_options();
  Request request_ = request_for(random_tokens(100, 1), 61);
};

// It would not be, if undoing a draft left any trace in the draft model's state.
TEST_P(Speculating, AModelIsAlwaysRightAboutItself) {
  const auto engine = rig_.engine(options_);
  const auto recording = record_to_end(*engine, request_);
  EXPECT_EQ(recording->result->drafted, 50);
  EXPECT_EQ(recording->result->drafts_accepted, 50);
  EXPECT_EQ(engine->stats().steps, 11);
  EXPECT_TRUE(rig_.agrees_with_cold(*recording));
}

TEST_P(Speculating, WrongDraftsChangeNothingAtAnyTemperature) {
  const Rig stranger("qwen2");
  options_.draft_model = stranger.model.get();
  options_.draft_backend = stranger.backend.get();
  const auto engine = rig_.engine(options_);
  std::vector<std::shared_ptr<Recording>> recordings;
  for (const float temperature : {0.0F, 0.7F, 2.0F}) {
    request_.sampling = repetitive_sampling(3, temperature);
    request_.sampling.frequency_penalty = 0.1F;
    recordings.push_back(record(*engine, request_));
  }
  drain(*engine);
  for (const auto& recording : recordings) {
    EXPECT_LT(recording->result->drafts_accepted, recording->result->drafted);
    EXPECT_TRUE(rig_.agrees_with_cold(*recording));
  }
}

TEST_P(Speculating, AStopInsideADraftLeavesStateThatCanBeResumed) {
  const auto engine = rig_.engine(options_);
  int count = 0;
  request_.on_token = [&](Token, std::span<const float>) { return ++count < 10; };
  const auto stopped = record_to_end(*engine, request_);
  ASSERT_EQ(stopped->result->tokens.size(), 10U);
  const auto resumed = record_to_end(*engine, request_for(stopped->history(), 5));
  EXPECT_EQ(resumed->result->computed, 1);
  EXPECT_TRUE(rig_.agrees_with_cold(*resumed));
}

// A template that drops a reply's reasoning makes each turn part from the one before at its last boundary. Reading the
// prompt again would take the draft model 13 steps.
TEST_P(Speculating, TheDraftModelResumesFromABoundaryToo) {
  options_.batch_tokens = 32;
  const auto engine = rig_.engine(options_);
  request_.prompt = random_tokens(400, 1);
  request_.boundaries = {390};
  engine->generate(request_);

  request_.prompt[390] ^= 1;
  request_.max_tokens = 7;
  const auto next_turn = record_to_end(*engine, request_);
  EXPECT_EQ(next_turn->result->drafts_accepted, 5);
  EXPECT_TRUE(rig_.agrees_with_cold(*next_turn));
}

// A model that fails in its third step.
class FailingModel : public Model {
 public:
  FailingModel(Model& model, ErrorKind kind) : model_(model), kind_(kind) {}

  const ModelFacts& facts() const override { return model_.facts(); }
  const StateLayout& layout() const override { return model_.layout(); }
  void logits(Rows hidden, Rows out) override { model_.logits(hidden, out); }
  Rows forward(std::span<const StepRun> runs, const StatePools& pools) override {
    if (++steps_ == 3) fail(kind_, "a fault");
    return model_.forward(runs, pools);
  }

 private:
  Model& model_;
  ErrorKind kind_;
  int steps_ = 0;
};

TEST_P(Speculating, AFailedDraftCostsNeitherARequestNorTheCache) {
  for (const ErrorKind kind : {ErrorKind::malformed, ErrorKind::invalid_argument}) {
    FailingModel failing(*draft_.model, kind);
    options_.draft_model = &failing;
    const auto engine = rig_.engine(options_);
    const Request earlier = request_for(random_tokens(50, 2), 0);
    engine->generate(earlier);
    std::vector<std::string> notices;
    const NoticeSink outer = set_notice_sink([&](std::string_view line) { notices.emplace_back(line); });
    const auto recording = record_to_end(*engine, request_);
    set_notice_sink(outer);

    EXPECT_TRUE(rig_.agrees_with_cold(*recording));
    EXPECT_EQ(engine->generate(earlier).computed, 0);
    if (kind == ErrorKind::malformed) {
      EXPECT_THAT(notices, testing::ElementsAre("going on without the draft model, which failed: a fault"));
      EXPECT_EQ(recording->result->drafted, 0);
    } else {
      EXPECT_THAT(notices, testing::IsEmpty());
      EXPECT_GT(recording->result->drafts_accepted, 40);
    }
  }
}

TEST_P(Speculating, HonoursItsLimits) {
  const auto engine = rig_.engine(options_);
  request_.speculation.min_tokens = 6;
  EXPECT_EQ(engine->generate(request_).drafted, 0);
  request_.speculation = {.lookup = false, .min_probability = 1};
  EXPECT_EQ(engine->generate(request_).drafted, 0);
  request_.speculation = {.lookup = false, .draft_model = false, .min_probability = 0};
  EXPECT_EQ(engine->generate(request_).drafted, 0);
}

TEST_P(Speculating, AContextShiftGoesOnToTheLengthAskedForWithOrWithoutDrafts) {
  options_.context = 256;
  request_.prompt = random_tokens(248, 1);
  request_.max_tokens = 256;
  request_.context_shift = true;
  request_.keep = 16;
  const auto engine = rig_.engine(options_);
  const auto drafted = record_to_end(*engine, request_);
  EXPECT_GT(drafted->result->drafts_accepted, 0);
  EXPECT_TRUE(drafted->result->truncated);
  EXPECT_EQ(drafted->result->reason, FinishReason::max_tokens);
  ASSERT_EQ(drafted->logits.size(), 256U);

  request_.speculation.draft_model = false;
  request_.use_cache = false;
  EXPECT_EQ(engine->generate(request_).tokens, drafted->result->tokens);

  // The context fills at 256, 376 and 496 tokens, and loses 120 each time.
  std::vector<Token> left = first_of(drafted->history(), 503);
  left.erase(left.begin() + 16, left.begin() + 16 + 360);
  const std::vector<float> cold = rig_.cold_logits(left);
  EXPECT_EQ(drafted->logits.back().first, 502);
  EXPECT_EQ(drafted->logits.back().second, std::vector(cold.end() - kFixtureVocabulary, cold.end()));

  // The whole conversation, sent again, is cut in the same places.
  request_.prompt = drafted->history();
  request_.max_tokens = 1;
  request_.use_cache = true;
  const Result next_turn = engine->generate(request_);
  EXPECT_TRUE(next_turn.truncated);
  EXPECT_EQ(next_turn.computed, 1);
}

INSTANTIATE_TEST_SUITE_P(EveryKind, Speculating, testing::ValuesIn(kKindsOfModel), fixture_test_name);

}  // namespace
}  // namespace benthic
