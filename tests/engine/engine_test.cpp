#include <future>
#include <stdexcept>
#include <thread>

#include "base/log.h"
#include "engine/pacer.h"
#include "engine/rig.h"
#include "support/errors.h"

namespace benthic {
namespace {

class Requests : public testing::Test {
 protected:
  const Rig rig_{"llama"};
  EngineOptions options_ = test_options();
};

TEST_F(Requests, EndForTheReasonThatTheyReport) {
  options_.context = 100;
  const auto engine = rig_.engine(options_);
  EXPECT_EQ(engine->context(), 128);
  Request request = request_for(random_tokens(100, 1), 1000);
  const Result full = engine->generate(request);
  EXPECT_EQ(full.reason, FinishReason::context_full);
  ASSERT_EQ(full.tokens.size(), 28U);
  EXPECT_FALSE(full.truncated);
  EXPECT_EQ(engine->generate(request_for(random_tokens(128, 1), 5)).reason, FinishReason::context_full);

  request.max_tokens = 28;
  EXPECT_EQ(engine->generate(request).reason, FinishReason::max_tokens);

  request.stop_tokens = {full.tokens[9]};
  const Result stopped = engine->generate(request);
  EXPECT_EQ(stopped.reason, FinishReason::stop_token);
  EXPECT_EQ(stopped.stop_token, full.tokens[9]);
  EXPECT_EQ(stopped.tokens, std::vector(full.tokens.begin(), std::ranges::find(full.tokens, full.tokens[9])));

  request.on_token = [](Token, std::span<const float>) { return false; };
  const Result refused = engine->generate(request);
  EXPECT_EQ(refused.reason, FinishReason::stopped);
  EXPECT_EQ(refused.tokens, first_of(full.tokens, 1));
}

TEST_F(Requests, AreRefusedWithTheCause) {
  const auto engine = rig_.engine();
  const auto refusal = [&](const auto& spoil) {
    Request request = request_for({1, 2, 3}, 1);
    spoil(request);
    return error_of([&] { engine->submit(request); });
  };
  EXPECT_EQ(refusal([](Request& request) { request.prompt.clear(); }), "the prompt is empty; give at least one token");
  EXPECT_EQ(refusal([](Request& request) { request.prompt.resize(1025); }),
            "the prompt has 1025 tokens, but the context holds 1024; shorten it or raise -c");
  EXPECT_EQ(refusal([](Request& request) { request.prompt[1] = 288; }),
            "the prompt has the token 288; this model's tokens are 0 to 287");
  EXPECT_EQ(refusal([](Request& request) { request.forced = {-1}; }),
            "the forced continuation has the token -1; this model's tokens are 0 to 287");
  EXPECT_EQ(refusal([](Request& request) { request.boundaries = {4}; }),
            "the boundary 4 is outside the prompt of 3 tokens");
  EXPECT_EQ(refusal([](Request& request) { request.max_tokens = -2; }),
            "the limit on new tokens is -2; it must be at least 0");
  EXPECT_FALSE(engine->step());
}

TEST_F(Requests, GetTheLargestContextThatTheModelAndMemoryAllow) {
  // Two layers of one head of 32, as f16 keys and values.
  constexpr uint64_t kPageBytes = 2 * 32 * 2 * 2 * 128;
  options_.context = 0;
  EXPECT_EQ(rig_.engine(options_)->context(), 4096);
  options_.memory_budget = 5 * kPageBytes;
  EXPECT_EQ(rig_.engine(options_)->context(), 512);
  options_.context = 1000;
  EXPECT_EQ(error_of([&] { rig_.engine(options_); }),
            "a context of 1024 tokens needs 288.0 KiB, and 160.0 KiB is free; use -c 512 or less");

  std::string noticed;
  const NoticeSink before = set_notice_sink([&](std::string_view line) { noticed = line; });
  EXPECT_EQ(rig_.engine({.context = 5000, .memory_budget = kAmpleMemory})->context(), 5120);
  set_notice_sink(before);
  EXPECT_NE(noticed.find("beyond the 4096"), std::string::npos);
}

TEST_F(Requests, PrefillInFullChunksAndReportProgress) {
  options_.batch_tokens = 100;
  options_.step_seconds = 1e-9;
  const auto engine = rig_.engine(options_);
  engine->generate(request_for(random_tokens(30, 1), 0));
  std::vector<int> done;
  Request request = request_for(random_tokens(250, 1), 1);
  request.on_progress = [&](const Progress& progress) {
    EXPECT_EQ(progress.total, 250);
    EXPECT_EQ(progress.reused, 30);
    done.push_back(progress.done);
    return true;
  };
  engine->generate(request);
  EXPECT_EQ(done, (std::vector{30, 130, 230, 250}));

  request = request_for(random_tokens(250, 2), 1);
  request.on_progress = [](const Progress& progress) { return progress.done < 100; };
  EXPECT_EQ(engine->generate(request).reason, FinishReason::stopped);
  request.on_progress = nullptr;
  EXPECT_EQ(engine->generate(request).reused, 100);
}

TEST_F(Requests, ThatAreShortOvertakeAndThenDecodeInEveryStep) {
  options_.batch_tokens = 64;
  const auto engine = rig_.engine(options_);
  const auto long_one = record(*engine, request_for(random_tokens(1000, 1), 1));
  engine->step();
  const auto short_one = record(*engine, without_drafts(request_for(random_tokens(10, 2), 100)));
  for (size_t step = 1; step <= 10; ++step) {
    engine->step();
    EXPECT_EQ(short_one->logits.size(), step);
  }
  EXPECT_FALSE(long_one->result);
}

// Short prompts come faster than they can be computed. A long one and those before it take four steps each, alone.
TEST_F(Requests, ThatAreLongWaitAtMostFourTimesAsLongAsInOrderOfArrival) {
  options_.batch_tokens = 50;
  const auto engine = rig_.engine(options_);
  std::vector<std::shared_ptr<Recording>> long_ones;
  for (int seed = 1; seed <= 3; ++seed) long_ones.push_back(record(*engine, request_for(random_tokens(200, seed), 1)));
  uint64_t seed = 10;
  for (const auto& long_one : long_ones) {
    EXPECT_FALSE(long_one->result);
    for (int step = 0; step < 4 * 4; ++step) {
      for (int count = 0; count < 3; ++count) engine->submit(request_for(random_tokens(25, ++seed), 0));
      engine->step();
    }
    EXPECT_TRUE(long_one->result);
  }
}

TEST_F(Requests, RunUpTo256AtOnce) {
  options_.batch_tokens = 1024;
  const auto engine = rig_.engine(options_);
  std::vector<std::shared_ptr<Recording>> recordings;
  for (int index = 0; index < 260; ++index)
    recordings.push_back(record(*engine, request_for(random_tokens(3, index), 3)));
  engine->step();
  EXPECT_EQ(engine->stats().running, 256);
  EXPECT_EQ(engine->stats().waiting, 4);
  drain(*engine);
  EXPECT_EQ(engine->stats().steps, 6);
  for (const auto& recording : recordings) EXPECT_TRUE(rig_.agrees_with_cold(*recording));
}

TEST_F(Requests, DecodeForcedTokensOneAStepFromAnEmptyPrompt) {
  const auto engine = rig_.engine();
  Request request = request_for({}, 2);
  request.forced = random_tokens(7, 1);
  EXPECT_TRUE(rig_.agrees_with_cold(*record_to_end(*engine, request)));
  EXPECT_EQ(engine->stats().steps, 8);
}

TEST_F(Requests, ExtendASavedStateAndComputeOneThatIsGone) {
  const auto engine = rig_.engine();
  Request request = request_for(random_tokens(100, 1), 0);
  request.use_cache = false;
  request.save_state = true;
  const SavedState shallow = engine->generate(request).saved;
  request.prompt = random_tokens(200, 1);
  request.resume_from = shallow;
  const Result deeper = engine->generate(request);
  EXPECT_EQ(deeper.computed, 100);

  request.save_state = false;
  request.resume_from = deeper.saved;
  EXPECT_EQ(engine->generate(request).computed, 0);
  request.prompt[150] ^= 1;
  EXPECT_EQ(engine->generate(request).computed, 200);
  engine->release(shallow);
  request.resume_from = shallow;
  EXPECT_EQ(engine->generate(request).computed, 200);
  EXPECT_EQ(engine->duplicate(shallow), SavedState::none);
  engine->release(deeper.saved);
  EXPECT_EQ(engine->stats().used_bytes, 0U);
}

TEST_F(Requests, TakeTheMemoryOfSavedStatesAsALastResort) {
  options_.memory_budget = sequence_bytes(rig_.model->layout(), 1024);
  const auto engine = rig_.engine(options_);
  const SavedState saved = engine->synthesize(random_tokens(1000, 1));
  EXPECT_NE(error_of([&] { engine->duplicate(saved); }).find("does not fit"), std::string::npos);
  EXPECT_EQ(engine->generate(request_for(random_tokens(300, 2), 1)).tokens.size(), 1U);
  EXPECT_EQ(engine->duplicate(saved), SavedState::none);
}

TEST_F(Requests, FailAloneWhenTheirCallbackThrows) {
  const auto engine = rig_.engine();
  const auto neighbour = record(*engine, request_for(random_tokens(10, 1), 5));
  Request request = request_for(random_tokens(10, 2), 5);
  request.on_token = [](Token, std::span<const float>) -> bool { throw std::logic_error("from the caller"); };
  EXPECT_THROW(engine->generate(request), std::logic_error);
  drain(*engine);
  EXPECT_TRUE(rig_.agrees_with_cold(*neighbour));
}

// Writes its keys and values, and then fails as a lost file would.
struct FailingModel final : Model {
  explicit FailingModel(Model& real) : inner(real) {}
  const ModelFacts& facts() const override { return inner.facts(); }
  const StateLayout& layout() const override { return inner.layout(); }
  void logits(Rows hidden, Rows out) override { inner.logits(hidden, out); }
  Rows forward(std::span<const StepRun> runs, const StatePools& pools) override {
    const Rows hidden = inner.forward(runs, pools);
    if (--steps_left == 0) fail(ErrorKind::io, "cannot read the weights");
    return hidden;
  }

  Model& inner;
  int steps_left = 2;
};

TEST_F(Requests, FailWithTheModelAndLeaveTheEngineUsable) {
  FailingModel model(*rig_.model);
  options_.batch_tokens = 50;
  Engine engine(model, *rig_.backend, options_);
  const Request request = request_for(random_tokens(120, 1), 3);
  EXPECT_EQ(error_of([&] { engine.generate(request); }), "cannot read the weights");
  const auto retry = record_to_end(engine, request);
  EXPECT_EQ(retry->result->reused, 50);
  EXPECT_TRUE(rig_.agrees_with_cold(*retry));
  engine.clear_cache();
  EXPECT_EQ(engine.stats().used_bytes, 0U);
}

TEST_F(Requests, AreCancelledWithTheEngine) {
  auto engine = rig_.engine();
  const auto running = record(*engine, request_for({1, 2}, 100));
  engine->step();
  const auto queued = record(*engine, request_for({3, 4}, 100));
  engine.reset();
  EXPECT_EQ(running->result.value().reason, FinishReason::cancelled);
  EXPECT_EQ(queued->result.value().reason, FinishReason::cancelled);
}

TEST_F(Requests, ComeFromManyThreadsWithOrWithoutAServingOne) {
  const auto request_of = [](int seed) {
    return request_for(joined(random_tokens(40, 0), random_tokens(9, seed)), 12);
  };
  std::vector<std::vector<Token>> expected;
  for (int seed = 0; seed < 5; ++seed) expected.push_back(rig_.engine()->generate(request_of(seed)).tokens);

  for (const bool served : {false, true}) {
    const auto engine = rig_.engine();
    std::jthread server;
    if (served) server = std::jthread([&](const std::stop_token& stop) { engine->serve(stop); });
    std::vector<std::jthread> clients;
    for (int client = 0; client < 4; ++client) {
      clients.emplace_back([&, client] {
        for (int seed = 0; seed < 5; ++seed) {
          engine->cancel(engine->submit(request_of(100 + seed)));
          EXPECT_EQ(engine->generate(request_of(seed)).tokens, expected[seed]);
          if (client == seed) engine->clear_cache();
          EXPECT_LE(engine->stats().used_bytes, kAmpleMemory);
        }
      });
    }
    clients.clear();
    if (!served) continue;

    std::promise<std::vector<Token>> reply;
    Request request = request_of(0);
    request.on_finish = [&](const Result& result) { reply.set_value(result.tokens); };
    engine->submit(request);
    EXPECT_EQ(reply.get_future().get(), expected[0]);
    server = {};
  }
}

// Steps on an imagined machine, where a step costs 10 ms and each token 1 ms, and as much again per 2,000 of depth.
TEST(Pacer, KeepsStepsNearTheBudgetAtEveryDepth) {
  Pacer pacer(0.1);
  for (int depth = 0, step = 0; depth < 20000; ++step) {
    const int chunk = pacer.allowance(1, depth);
    const double seconds = 0.01 + 0.001 * (1 + chunk * (1 + depth / 2000.0));
    EXPECT_LT(seconds, 0.11) << depth;
    EXPECT_TRUE(step < 3 || seconds > 0.08) << depth;
    depth += chunk;
    pacer.record(1, chunk, depth, seconds);
  }
}

TEST(Pacer, IsWaryOfADeeperPromptAndPatientWithASlowModel) {
  Pacer pacer(0.1);
  pacer.record(1, 99, 0, 0.1);
  EXPECT_LE(pacer.allowance(1, 18000), 10);
  EXPECT_GT(pacer.allowance(0, 18000), 100000);
  pacer.record(1, 0, 0, 0.4);
  EXPECT_NEAR(pacer.allowance(1, 0), 999, 1);
}

}  // namespace
}  // namespace benthic
