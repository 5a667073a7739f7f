#include "measure/bench.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <climits>

#include "compute/cpu/cpu_backend.h"
#include "measure/bandwidth.h"
#include "measure/number_list.h"
#include "measure/test_timer.h"
#include "models/registry.h"
#include "package/memory_plan.h"
#include "support/errors.h"
#include "support/fixtures.h"

namespace benthic {
namespace {

using Numbers = std::vector<int>;
using Lines = std::vector<std::string>;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

TEST(NumberList, ExpandsRanges) {
  EXPECT_EQ(parse_number_list("7,1-3", 0, 99), (Numbers{7, 1, 2, 3}));
  EXPECT_EQ(parse_number_list("0-10+4", 0, 99), (Numbers{0, 4, 8}));
  EXPECT_EQ(parse_number_list("3-24*2,5-5", 0, 99), (Numbers{3, 6, 12, 24, 5}));
  EXPECT_EQ(parse_number_list("2000000000-2147483647*2000000000", 0, INT_MAX), (Numbers{2000000000}));
}

TEST(NumberList, NamesWhatIsWrong) {
  for (const auto& [text, cause] : {std::pair{"", "not a whole number"},
                                    {"1,,2", "not a whole number"},
                                    {"4k", "not a whole number"},
                                    {"1-", "not a whole number"},
                                    {"1+2", "not a whole number"},
                                    {"99999999999", "not a whole number"},
                                    {"-1", "not between"},
                                    {"1-100000", "not between"},
                                    {"8-2", "ends before"},
                                    {"0-8*2", "never advances"},
                                    {"1-8+0", "never advances"},
                                    {"1-9000", "more than"}}) {
    EXPECT_TRUE(contains(error_of([&] { parse_number_list(text, 0, 9999); }), cause)) << text;
  }
}

TEST(NumberList, AnyTextGivesNumbersInRangeOrAnError) {
  constexpr std::string_view kLetters = "01239-+*,";
  int accepted = 0;
  for (uint64_t seed = 1; seed <= 3000; ++seed) {
    std::string text;
    for (uint64_t i = 0; i <= seed % 7; ++i) text += kLetters[mix_bits(seed * 8 + i) % kLetters.size()];
    error_of([&] {
      for (const int number : parse_number_list(text, 1, 500)) EXPECT_TRUE(number >= 1 && number <= 500) << text;
      ++accepted;
    });
  }
  EXPECT_GT(accepted, 300);
}

TEST(BenchTest, HasTheNamesOfLlamaBench) {
  EXPECT_EQ(BenchTest{.workload = (Workload{512, 0})}.name(), "pp512");
  EXPECT_EQ((BenchTest{.depth = 4096, .workload = {0, 128}}.name()), "tg128 @ d4096");
  EXPECT_EQ((BenchTest{.depth = 9, .parallel = 8, .workload = {512, 128}, .synthetic = true}.name()),
            "pp512+tg128 x8 @ d9 (synthetic)");
}

TEST(BenchResult, CountsEverySequenceInTheSpeedAndEveryStepInTheShare) {
  const BenchResult result{
      .test = {.parallel = 4, .workload = {0, 10}}, .seconds = {2, 2}, .step_bytes = 1000, .bandwidth = 20000};
  EXPECT_EQ(result.speeds(), (std::vector<double>{20, 20}));
  EXPECT_DOUBLE_EQ(result.bandwidth_share(), 0.25);
}

TEST(StateBytes, FollowWindows) {
  const auto backend = make_cpu_backend({.threads = 1});
  const KvShape dense{.heads = 2, .head_size = 64};
  const uint64_t token_bytes = 2 * 2 * 64 * 2;  // keys and values, in f16
  StateLayout layout{.groups = {{.window = 0}, {.window = 256}}, .slot_bytes = 1000};
  layout.kv_stores = {{.group = 0, .shape = dense}, {.group = 1, .shape = dense}};
  EXPECT_EQ(state_bytes_read(layout, *backend, 100, 0), 1000 + (100 + 100) * token_bytes);
  EXPECT_EQ(state_bytes_read(layout, *backend, 5000, 0), 1000 + (5000 + 256) * token_bytes);
}

class Timer : public testing::TestWithParam<std::string> {
 protected:
  int64_t computed_by(const BenchTest& test) {
    const int64_t before = engine.stats().tokens_computed;
    cached = timer.time(test).cached;
    return engine.stats().tokens_computed - before;
  }
  static BenchTest at(int depth, Workload workload, int parallel = 1) { return {depth, 64, 64, parallel, workload}; }

  std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
  std::unique_ptr<Model> model = load_model(open_checkpoint(model_fixture(GetParam())), *backend);
  Engine engine{*model, *backend, {.context = 512, .memory_budget = 64 << 20, .cache_budget = 0}};
  TestTimer timer{engine, model->facts().vocabulary_size, [](std::string_view) {}};
  bool cached = false;
};

TEST_P(Timer, ComputesADepthOnceAndExtendsIt) {
  EXPECT_EQ(computed_by(at(0, {20, 3})), 23);
  EXPECT_FALSE(cached);
  EXPECT_EQ(computed_by(at(150, {0, 4})), 150 + 4);
  EXPECT_EQ(computed_by(at(150, {0, 4})), 4);
  EXPECT_EQ(computed_by(at(150, {70, 0})), 70);
  EXPECT_EQ(computed_by(at(150, {1, 0})), 1);
  EXPECT_TRUE(cached);
  EXPECT_EQ(computed_by(at(256, {0, 4})), 106 + 4);
  EXPECT_EQ(computed_by(at(150, {5, 4}, 3)), 3 * 9);
}

TEST_P(Timer, ComputesTheDepthAgainWhenARestoreFails) {
  computed_by(at(150, {0, 4}, 2));
  timer.lose_depths();
  EXPECT_EQ(computed_by(at(150, {0, 4}, 2)), 150 + 2 * 4);
  EXPECT_FALSE(cached);
  EXPECT_EQ(computed_by(at(150, {0, 4}, 2)), 2 * 4);
  EXPECT_TRUE(cached);
}

TEST_P(Timer, ComputesNoneOfASyntheticDepth) {
  BenchTest test = at(300, {0, 4}, 2);
  test.synthetic = true;
  EXPECT_EQ(computed_by(test), 2 * 4);
}

TEST_P(Timer, DecodesOneTokenOfEachSequenceInAStep) {
  timer.prepare(at(100, {}, 5));
  const int64_t before = engine.stats().steps;
  timer.time(at(100, {0, 20}, 5));
  EXPECT_NEAR(static_cast<double>(engine.stats().steps - before), 20, 1);
}

TEST_P(Timer, GivesBackTheMemoryOfItsDepths) {
  computed_by(at(100, {0, 1}, 2));
  computed_by(at(300, {0, 1}));
  timer.keep_only(0);
  EXPECT_EQ(engine.stats().used_bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Families, Timer, testing::Values("llama", "gemma3"));

// What run_bench says that it did, and how many results each report held.
struct Trace {
  explicit Trace(BenchOptions options) {
    options.threads = {1};
    options.workloads = {{0, 2}};
    options.repetitions = 2;
    options.bandwidth = false;
    options.on_progress = [&](std::string_view line) {
      if (line.starts_with("test")) turns.emplace_back(line.substr(0, line.find(':')));
      if (contains(line, "computing")) depths.emplace_back(line);
    };
    run_bench(options,
              [&](std::span<const BenchResult> results) { reports.push_back(static_cast<int>(results.size())); });
  }

  Lines turns;
  Lines depths;
  Numbers reports;
};

BenchModel tiny_model() { return {"tiny", open_checkpoint(model_fixture("llama"))}; }

TEST(RunBench, TakesTurnsOverModelsAndDepths) {
  const Trace trace({.models = {tiny_model(), tiny_model()}, .depths = {200, 100}});
  EXPECT_EQ(trace.turns, (Lines{"test 1/4", "test 2/4", "test 3/4", "test 4/4",  //
                                "test 4/4", "test 3/4", "test 2/4", "test 1/4"}));
  EXPECT_EQ(trace.reports, Numbers{4});
}

TEST(RunBench, RunsModelsOneAfterAnotherIfTheyDoNotFitTogether) {
  const Trace trace({.models = {tiny_model(), tiny_model()}, .memory = kWorkingBytes + (8 << 20)});
  EXPECT_EQ(trace.turns, (Lines{"test 1/2", "test 1/2", "test 2/2", "test 2/2"}));
  EXPECT_EQ(trace.reports, (Numbers{1, 1}));
}

TEST(RunBench, StillExtendsDepthsThatDoNotFitTogether) {
  // A token takes 256 bytes, so 32 sequences take about 8 MiB at each depth.
  const Trace trace(
      {.models = {tiny_model()}, .depths = {1000, 1020}, .parallel = {32}, .memory = kWorkingBytes + (14 << 20)});
  EXPECT_EQ(trace.reports, (Numbers{1, 1}));
  EXPECT_EQ(trace.depths, (Lines{"depth 1000: computing 1000 tokens", "depth 1020: computing 20 tokens"}));
}

}  // namespace
}  // namespace benthic
