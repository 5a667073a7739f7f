#include "engine/constraint.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "engine/rig.h"

namespace benthic {
namespace {

// Forces a list of tokens, and leaves the rest free.
class Dictation : public Constraint {
 public:
  Dictation(std::vector<Token> tokens, bool tells) : rest_(std::move(tokens)), tells_(tells) {}

  std::span<const uint64_t> allowed() override {
    if (rest_.empty()) return {};
    mask_.assign(rest_.front() / 64 + 1, 0);
    mask_.back() = uint64_t{1} << (rest_.front() % 64);
    return mask_;
  }
  void accept(Token /*token*/) override {
    if (!rest_.empty()) rest_.erase(rest_.begin());
  }
  std::vector<Token> expected(int limit) override {
    return first_of(rest_, tells_ ? std::min<size_t>(limit, rest_.size()) : 0);
  }

 private:
  std::vector<Token> rest_;
  bool tells_;
  std::vector<uint64_t> mask_;
};

class Constrained : public testing::TestWithParam<std::string> {};

TEST_P(Constrained, ForcedTokensTakeOneStepAndChangeNothingElse) {
  const Rig rig(GetParam());
  const std::vector<Token> prompt = random_tokens(20, 1);
  const std::vector<Token> dictated = random_tokens(12, 2);
  const std::vector<Token> sequel = rig.engine()->generate(request_for(joined(prompt, dictated), 3)).tokens;
  for (const bool tells : {false, true}) {
    const auto engine = rig.engine();
    Request request = request_for(prompt, 15);
    request.speculation.lookup = false;
    request.constraint = std::make_shared<Dictation>(dictated, tells);
    EXPECT_EQ(engine->generate(request).tokens, joined(dictated, sequel));
    // The prompt, the dictation with the token after it, and two more.
    EXPECT_EQ(engine->stats().steps, tells ? 4 : 15);
  }
}

TEST_P(Constrained, HiddenRowsAreTheSameColdCachedAndInChunks) {
  const Rig rig(GetParam());
  const auto engine = rig.engine();
  const auto rows_from = [&](int first) {
    std::vector<std::vector<float>> rows;
    Request request = request_for(random_tokens(40, 3), 0);
    request.hidden_from = first;
    request.on_hidden = [&](int position, std::span<const float> row) {
      EXPECT_EQ(position, first + std::ssize(rows));
      rows.emplace_back(row.begin(), row.end());
    };
    const int computed = engine->generate(request).computed;
    return std::pair(rows, computed);
  };
  const auto all = rows_from(0).first;
  ASSERT_EQ(all.size(), 40);
  EXPECT_NE(all[38], all[39]);
  EXPECT_EQ(rows_from(39), std::pair(std::vector(1, all.back()), 0));
  engine->set_batch_tokens(3);
  EXPECT_EQ(rows_from(0).first, all);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Constrained, testing::ValuesIn(kKindsOfModel), fixture_test_name);

TEST(Constraint, ThatThrowsEndsItsRequestAlone) {
  struct Broken : Dictation {
    Broken() : Dictation({}, false) {}
    std::vector<Token> expected(int /*limit*/) override { throw std::runtime_error("broken"); }
  };
  const Rig rig("llama");
  const auto engine = rig.engine();
  Request request = request_for(random_tokens(9, 1), 8);
  const auto neighbour = record(*engine, request);
  request.constraint = std::make_shared<Broken>();
  EXPECT_THROW(engine->generate(request), std::runtime_error);
  drain(*engine);
  EXPECT_TRUE(rig.agrees_with_cold(*neighbour));
}

Request idle_request(std::vector<Token> prompt) {
  Request request = request_for(std::move(prompt), 0);
  request.when_idle = true;
  return request;
}

TEST(IdleWork, WaitsForOtherRequests) {
  const Rig rig("llama");
  const auto engine = rig.engine();
  const auto reply = record(*engine, without_drafts(request_for(random_tokens(10, 1), 5)));
  const auto idle = record(*engine, idle_request(random_tokens(30, 2)));
  while (!reply->result) engine->step();
  EXPECT_EQ(engine->stats().tokens_computed, 14);
  drain(*engine);
  EXPECT_EQ(idle->result->computed, 30);
}

TEST(IdleWork, GivesWayAndLeavesWhatItComputed) {
  const Rig rig("qwen35");
  const auto engine = rig.engine();
  engine->set_batch_tokens(40);
  const std::vector<Token> prompt = random_tokens(200, 1);
  const auto idle = record(*engine, idle_request(prompt));
  engine->step();
  const auto reply = record_to_end(*engine, request_for(prompt, 2));
  EXPECT_EQ(idle->result->reason, FinishReason::cancelled);
  EXPECT_EQ(reply->result->reused, 40);
  EXPECT_TRUE(rig.agrees_with_cold(*reply));
}

}  // namespace
}  // namespace benthic
