#include "package/disk_cache.h"

#include <set>

#include "engine/rig.h"
#include "package/runtime.h"
#include "support/damage.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

class Restarting : public testing::TestWithParam<std::string> {
 protected:
  Restarting() {
    options_.engine.context = 2304;
    options_.disk_cache = {.budget = uint64_t{1} << 30, .folder = folder_.path()};
  }

  // Nothing but the folder is left of the runtime before.
  Engine& restart() {
    runtime_.reset();
    runtime_ = std::make_unique<Runtime>(open_checkpoint(model_fixture(GetParam())), options_);
    return runtime_->engine();
  }
  std::vector<fs::path> entries() {
    runtime_.reset();
    std::vector<fs::path> paths = files_below(folder_.path(), "page");
    for (const fs::path& path : files_below(folder_.path(), "checkpoint")) paths.push_back(path);
    return paths;
  }

  const TemporaryFolder folder_;
  const Rig rig_{GetParam()};
  RuntimeOptions options_{.threads = 1, .engine = test_options()};
  std::unique_ptr<Runtime> runtime_;
};

TEST_P(Restarting, EachOfTwentyRoundsComputesOnlyItsNewTokens) {
  // With nothing kept in RAM, every round comes from the disk or its queue.
  for (const bool keeps_in_ram : {true, false}) {
    options_.disk_cache.salt = keeps_in_ram ? "" : "second pass";
    if (!keeps_in_ram) options_.engine.cache_budget = 0;
    Engine* engine = &restart();
    Request request = request_for(random_tokens(100, 1), 12);
    int known = 0;
    std::vector<std::shared_ptr<Recording>> rounds;
    for (int round = 0; round < 20; ++round) {
      if (round == 10) engine = &restart();
      engine->generate(request_for(random_tokens(40, 100 + round), 3));
      request.boundaries.push_back(static_cast<int>(request.prompt.size()));
      request.prompt = joined(request.prompt, random_tokens(15 + round, 200 + round));
      rounds.push_back(record_to_end(*engine, request));
      EXPECT_EQ(rounds.back()->result->computed, std::ssize(request.prompt) - known) << round;
      request.boundaries.push_back(static_cast<int>(request.prompt.size()));
      request.prompt = rounds.back()->history();
      // The last token of a reply has been sampled, but not computed.
      known = static_cast<int>(request.prompt.size()) - 1;
    }
    const std::vector<float> cold = rig_.cold_logits(request.prompt);
    for (const auto& round : rounds) EXPECT_TRUE(agrees_with(*round, cold));
  }
}

TEST_P(Restarting, TwoThousandTokensAreExtendedAfterARestart) {
  restart().generate(request_for(random_tokens(2000, 1), 0));
  const auto longer = record_to_end(restart(), request_for(random_tokens(2030, 1), 3));
  EXPECT_EQ(longer->result->reused, 2000);
  EXPECT_TRUE(rig_.agrees_with_cold(*longer));
}

TEST_P(Restarting, DamageToAnyFileChangesNoLogitAndIsMended) {
  const Request request = request_for(random_tokens(300, 1), 4);
  const std::vector<float> cold = rig_.cold_logits(record_to_end(restart(), request)->history());
  const std::vector<std::function<void(const fs::path&)>> harms = {
      [](const fs::path& path) { flip_bit(path, fs::file_size(path) - 1); },
      [](const fs::path& path) { fs::resize_file(path, 0); },
      [](const fs::path& path) { fs::remove(path); },
  };
  for (const auto& harm : harms) {
    for (const fs::path& path : entries()) harm(path);
    const auto from_nothing = record_to_end(restart(), request);
    EXPECT_EQ(from_nothing->result->reused, 0);
    EXPECT_TRUE(agrees_with(*from_nothing, cold));
    EXPECT_EQ(restart().generate(request).reused, 300);
  }
  size_t turn = 0;
  for (const fs::path& path : entries()) {
    runtime_.reset();
    harms[turn++ % harms.size()](path);
    EXPECT_TRUE(agrees_with(*record_to_end(restart(), request), cold)) << path;
    EXPECT_EQ(restart().generate(request).reused, 300) << path;
  }
  EXPECT_GE(turn, 3U);
}

TEST_P(Restarting, LosingTheFolderKeepsWhatIsInRam) {
  const Request request = request_for(random_tokens(300, 1), 4);
  restart().generate(request);
  Engine& engine = restart();
  engine.generate(request);
  for (const fs::path& path : files_below(folder_.path(), "page")) fs::remove(path);
  const auto longer = record_to_end(engine, request_for(random_tokens(320, 1), 3));
  EXPECT_GE(longer->result->reused, 300);
  EXPECT_TRUE(rig_.agrees_with_cold(*longer));
}

TEST_P(Restarting, ARequestsSaltHoldsOnDiskToo) {
  Request request = request_for(random_tokens(200, 1), 1);
  request.cache_salt = "one";
  restart().generate(request);
  EXPECT_EQ(restart().generate(request).reused, 200);
  request.cache_salt = "two";
  EXPECT_EQ(restart().generate(request).reused, 0);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Restarting, testing::ValuesIn(kKindsOfModel), fixture_test_name);

TEST(StateSettings, WhateverChangesAPageChangesTheHash) {
  const Checkpoint checkpoint = import_checkpoint(open_checkpoint(model_fixture("llama")));
  Checkpoint other_config = checkpoint;
  other_config.metadata.set("llama.attention.layer_norm_rms_epsilon", 0.5F);
  const Hash plain = hash_state_settings(checkpoint, {}, "cpu", "");
  const std::vector<Hash> hashes = {
      plain,
      hash_state_settings(other_config, {}, "cpu", ""),
      hash_state_settings(checkpoint, {}, "gpu", ""),
      hash_state_settings(checkpoint, {}, "cpu", "salt"),
      hash_state_settings(checkpoint, {.kv_type = KvType::q8_0}, "cpu", ""),
      hash_state_settings(checkpoint, {.rope = {.scaling = RopeScaling::none}}, "cpu", ""),
      hash_state_settings(checkpoint, {.rope = {.scaling = RopeScaling::yarn}}, "cpu", ""),
      hash_state_settings(checkpoint, {.rope = {.factor = 2}}, "cpu", ""),
      hash_state_settings(checkpoint, {.rope = {.base = 2}}, "cpu", ""),
      hash_state_settings(checkpoint, {.rope = {.original_context = 2}}, "cpu", ""),
  };
  EXPECT_EQ(std::set(hashes.begin(), hashes.end()).size(), hashes.size());
  EXPECT_EQ(hash_state_settings(checkpoint, {.placement = Placement::mapped}, "cpu", ""), plain);
}

TEST(StateSettings, ARuntimeKeepsNothingOnDiskUnlessItIsAsked) {
  const TemporaryFolder folder;
  RuntimeOptions options{.threads = 1};
  options.disk_cache.folder = folder / "state";
  Runtime(open_checkpoint(model_fixture("llama")), options).engine().generate(request_for(random_tokens(200, 1), 1));
  EXPECT_FALSE(fs::exists(folder / "state"));
}

}  // namespace
}  // namespace benthic
