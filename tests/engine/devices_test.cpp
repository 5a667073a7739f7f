// A model that is split between a device and the CPU, and a device that fails.

#include <gmock/gmock.h>

#include "compute/split/split_backend.h"
#include "engine/rig.h"
#include "support/errors.h"
#include "support/memory_tier.h"
#include "support/mock_device.h"

namespace benthic {
namespace {

using testing::ElementsAre;

constexpr const char* kFailure = "the mock device failed";

// A fixture on a mock device, whole if the split is empty.
struct DeviceRig {
  DeviceRig(const Checkpoint& checkpoint, const Split& split, bool is_skewed = false)
      : both(split == Split() ? nullptr : make_split_backend(device, cpu, split)),
        backend(both ? *both : device),
        model(load_model(checkpoint, backend, {.placement = Placement::mapped})) {
    device.is_skewed = is_skewed;
  }

  MockDevice device;
  DeferringBackend cpu{make_cpu_backend({.threads = 1})};
  std::unique_ptr<Backend> both;
  Backend& backend;
  std::unique_ptr<Model> model;
};

Checkpoint fixture(const std::string& name) { return import_checkpoint(open_checkpoint(model_fixture(name))); }

std::vector<Split> splits_of(const Model& model) {
  const int layers = model.facts().layers;
  return {{1, 0}, {layers - 1, layers}, {layers, 0}, {0, 1}, {0, layers}};
}

// Overlapping prompts, in chunks and side by side, with drafts that are taken back.
std::vector<std::shared_ptr<Recording>> converse(Engine& engine) {
  const std::vector<Token> opening = random_tokens(140, 1);
  std::vector<std::shared_ptr<Recording>> recordings;
  for (int turn = 0; turn < 3; ++turn) {
    Request request = request_for(joined(opening, random_tokens(3 + 2 * turn, 2)), 7);
    request.sampling = repetitive_sampling(turn);
    request.boundaries = {135};
    request.speculation = {.max_tokens = 3, .min_probability = 0};
    recordings.push_back(record(engine, std::move(request)));
    if (turn != 1) drain(engine);
  }
  return recordings;
}

EngineOptions options_with(Tier* tier, Model* draft = nullptr) {
  EngineOptions options = test_options();
  options.batch_tokens = 60;
  options.tier = tier;
  options.draft_model = draft;
  return options;
}

std::vector<std::byte> exported(Engine& engine, const std::vector<Token>& tokens) {
  const SavedState state = engine.generate({.prompt = tokens, .max_tokens = 0, .save_state = true}).saved;
  std::vector<std::byte> bytes(engine.exported_bytes(static_cast<int>(tokens.size())));
  return engine.export_state(state, bytes) ? bytes : std::vector<std::byte>();
}

class SplitFixture : public testing::TestWithParam<std::string> {};

TEST_P(SplitFixture, GivesTheBitsAndTheStateOfOneBackEnd) {
  const Rig plain(GetParam());
  const std::vector<Token> tokens = random_tokens(133, 7);
  const std::vector<Token> longer = joined(tokens, {5, 6});
  const std::vector<float> cold = plain.cold_logits(longer);
  const std::vector<std::byte> state = exported(*plain.engine(), tokens);
  for (const Split& split : splits_of(*plain.model)) {
    SCOPED_TRACE(fmt::format("{} layers, {} layers' experts", split.cpu_layers, split.cpu_expert_layers));
    DeviceRig rig(fixture(GetParam()), split);
    EXPECT_TRUE(all_logits(*rig.model, rig.backend, longer, 37) == cold);
    Engine engine(*rig.model, rig.backend, options_with(nullptr));
    EXPECT_TRUE(exported(engine, tokens) == state);

    Engine restored(*rig.model, rig.backend, options_with(nullptr));
    ASSERT_TRUE(restored.import_state(tokens, state));
    const auto recording = record_to_end(restored, request_for(longer, 0));
    EXPECT_TRUE(agrees_with(*recording, cold));
    EXPECT_EQ(recording->result->reused, 133);
  }
}

// Only a device with arithmetic of its own shows an op that changes sides from one step to another.
TEST_P(SplitFixture, GivesTheSameBitsInAnyBatchWhenTheSidesDiffer) {
  const Rig plain(GetParam());
  const int layers = plain.model->facts().layers;
  for (const Split& split : {Split{layers - 1, 0}, Split{0, layers}}) {
    DeviceRig rig(fixture(GetParam()), split, true);
    Engine engine(*rig.model, rig.backend, options_with(nullptr));
    for (const auto& recording : converse(engine)) {
      const std::vector<float> cold = all_logits(*rig.model, rig.backend, recording->history());
      EXPECT_TRUE(agrees_with(*recording, cold)) << split.cpu_layers;
      if (recording->id == RequestId{1}) {
        EXPECT_FALSE(cold == plain.cold_logits(recording->history()));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Families, SplitFixture, testing::ValuesIn(model_fixture_names()), fixture_test_name);

TEST(Split, PlacesMatricesByTheirNames) {
  const auto on_device = [](const Split& split, std::string_view part) {
    std::vector<std::string> names;
    const DeviceRig rig(fixture("qwen3moe"), split);
    std::ranges::copy_if(rig.device.matrices, std::back_inserter(names),
                         [&](const std::string& name) { return name.find(part) != std::string::npos; });
    return names;
  };
  EXPECT_THAT(on_device({0, 1}, "down"), ElementsAre("blk.1.ffn_down_exps.weight"));
  EXPECT_THAT(on_device({0, 2}, "ffn"), ElementsAre("blk.0.ffn_gate_inp.weight", "blk.1.ffn_gate_inp.weight"));
  EXPECT_THAT(on_device({1, 0}, "_q."), ElementsAre("blk.1.attn_q.weight"));
  EXPECT_THAT(on_device({2, 0}, ""), ElementsAre("output.weight"));
}

TEST(Split, WaitsForTheDeviceOnlyWhereExpertsAreOnTheCpu) {
  const Checkpoint checkpoint = fixture("qwen3moe");
  const size_t crossing =
      checkpoint.metadata.integer("qwen3moe.embedding_length") + checkpoint.metadata.integer("qwen3moe.expert_count");
  const std::vector<Token> tokens = random_tokens(10, 3);
  for (const auto& [split, crossings] :
       {std::pair{Split{1, 0}, 0}, {{2, 0}, 0}, {{0, 1}, 1}, {{0, 2}, 2}, {{1, 2}, 1}}) {
    DeviceRig rig(checkpoint, split);
    ModelRunner runner(*rig.model, rig.backend, 10);
    rig.device.waits = 0;
    runner.step({runner.run(0, tokens, 0, 10, 10)});
    // The last wait, and the last download, are for the logits.
    EXPECT_EQ(rig.device.waits, crossings + 1);
    EXPECT_EQ(rig.device.bytes_downloaded, 10 * sizeof(float) * (crossings * crossing + kFixtureVocabulary));
  }
}

TEST(Split, HasAnIdentityForEachPlacement) {
  MockDevice device;
  const std::unique_ptr<Backend> cpu = make_cpu_backend({.threads = 1});
  std::set<std::string> identities{device.identity(), cpu->identity(),
                                   make_split_backend(*cpu, *cpu, {1, 0})->identity()};
  for (const Split& split : {Split{1, 0}, Split{2, 0}, Split{0, 1}, Split{1, 2}}) {
    EXPECT_TRUE(identities.insert(make_split_backend(device, *cpu, split)->identity()).second);
  }
  EXPECT_EQ(identities.size(), 7U);
}

// Against the same ops on one back end. Views of any stride overlap in one buffer, and products move them about.
TEST(Split, KeepsRandomViewsOfABufferUpToDate) {
  constexpr int kValues = 4096;
  constexpr int kWidth = 32;
  std::vector<float> start(kValues);
  for (int index = 0; index < kValues; ++index) start[index] = static_cast<float>(mix_bits(index) % 100) / 1000;
  const auto play = [&](Backend& backend, uint64_t counter) {
    const auto draw = [&](int bound) { return static_cast<int>(mix_bits(++counter) % bound); };
    const std::span<const std::byte> bytes = std::as_bytes(std::span(start));
    std::vector<std::unique_ptr<Matrix>> matrices;
    for (const char* name : {"blk.0.a", "blk.1.a"}) {
      const Tensor tensor =
          tensor_in_memory(name, TensorType::f32, {kWidth, kWidth}, {bytes.begin(), bytes.begin() + 4096});
      matrices.push_back(backend.load_matrix(tensor, Placement::packed));
    }
    const std::unique_ptr<Buffer> buffer = backend.allocate(bytes.size());
    backend.upload(*buffer, 0, bytes.first(bytes.size() / 2));
    for (int op = 0; op < 60; ++op) {
      const int count = 1 + draw(8);
      const auto view = [&](int half) {
        return Rows{buffer.get(), static_cast<size_t>(half * kValues / 2 + draw(300)), count, kWidth,
                    kWidth + draw(3) * 20};
      };
      const Rows in = view(op % 2);
      const Rows out = view(1 - op % 2);
      const int kind = draw(5);
      if (kind < 2) backend.matmul(in, {{matrices[kind].get(), out}});
      if (kind == 2) backend.add(in.repeated(count), out, out);
      if (kind == 3) backend.copy_bytes(*buffer, in.offset * 4, *buffer, out.offset * 4, 400);
      if (kind == 4) backend.upload(*buffer, out.offset * 4, bytes.first(200));
    }
    std::vector<float> values(kValues);
    backend.download(*buffer, 0, std::as_writable_bytes(std::span(values)));
    backend.finish();
    return values;
  };
  MockDevice device;
  const std::unique_ptr<Backend> cpu = make_cpu_backend({.threads = 1});
  for (uint64_t seed = 0; seed < 40; ++seed) {
    ASSERT_TRUE(play(*make_split_backend(device, *cpu, {1, 0}), seed << 32) == play(*cpu, seed << 32)) << seed;
  }
}

class FailingDevice : public testing::TestWithParam<std::pair<std::string, Split>> {
 protected:
  // The tier starts with less than the conversation needs, so that pages are both read and written.
  FailingDevice() {
    const Rig plain(GetParam().first);
    plain.engine(options_with(&first_tier_))->generate(request_for(random_tokens(130, 1), 0));
    expected_ = converse(*plain.engine());
    for (const auto& recording : expected_) EXPECT_TRUE(plain.agrees_with_cold(*recording));
    state_ = exported(*plain.engine(), tokens_);
  }

  // Returns how many failed. What those delivered first must be right too.
  int check_conversation(Engine& engine) const {
    int failed = 0;
    for (size_t turn = 0; const auto& recording : converse(engine)) {
      auto wanted = expected_[turn++]->logits;
      if (const std::exception_ptr error = recording->result.value().error) {
        EXPECT_EQ(error_of([&] { std::rethrow_exception(error); }), kFailure);
        wanted.resize(recording->logits.size());
        ++failed;
      }
      EXPECT_TRUE(recording->logits == wanted) << "turn " << turn;
    }
    return failed;
  }

  // A failure while its sequence closes leaves a request with no error, and no state.
  void check_export_and_import(Engine& engine) const {
    const std::string error = error_of([&] {
      engine.import_state(tokens_, state_);
      const std::vector<std::byte> bytes = exported(engine, tokens_);
      EXPECT_TRUE(bytes.empty() || bytes == state_);
    });
    EXPECT_THAT(error, testing::AnyOf("no error", kFailure));
  }

  const Checkpoint checkpoint_ = fixture(GetParam().first);
  const std::vector<Token> tokens_ = random_tokens(20, 9);
  MemoryTier first_tier_;
  std::vector<std::shared_ptr<Recording>> expected_;
  std::vector<std::byte> state_;
};

TEST_P(FailingDevice, NeverGivesOrKeepsAWrongBitAndWorksAgain) {
  int failed = 0;
  // Every one of the first calls, where constants, the tier's pages and slots are sent, and then a sample.
  for (int call = 1; !HasFailure(); call += call < 40 ? 1 : 3) {
    SCOPED_TRACE(call);
    DeviceRig rig(checkpoint_, GetParam().second);
    const std::unique_ptr<Model> draft = load_model(checkpoint_, rig.backend);
    MemoryTier tier = first_tier_;
    Engine engine(*rig.model, rig.backend, options_with(&tier, call % 2 == 0 ? draft.get() : nullptr));
    rig.device.calls_to_failure = call;
    failed += check_conversation(engine);
    check_export_and_import(engine);
    const bool was_past_the_end = std::exchange(rig.device.calls_to_failure, 0) > 0;

    EXPECT_EQ(check_conversation(engine), 0);
    EXPECT_EQ(engine.stats().lost_device, "");
    engine.clear_cache();
    EXPECT_EQ(check_conversation(engine), 0) << "from the tier";
    if (was_past_the_end && call % 2 == 0) break;
  }
  EXPECT_GT(failed, 40);
}

TEST_P(FailingDevice, FailsEveryRequestOnceItIsLost) {
  for (const int call : {1, 5, 30, 60}) {
    DeviceRig rig(checkpoint_, GetParam().second);
    MemoryTier tier = first_tier_;
    Engine engine(*rig.model, rig.backend, options_with(&tier));
    rig.device.failure = ErrorKind::io;
    rig.device.calls_to_failure = call;
    EXPECT_GT(check_conversation(engine), 0);
    EXPECT_EQ(engine.stats().lost_device, kFailure);
    EXPECT_EQ(check_conversation(engine), 3);
    EXPECT_EQ(engine.stats().used_bytes, 0U);
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, FailingDevice,
                         testing::Values(std::pair{std::string("gemma3"), Split()},
                                         std::pair{std::string("qwen4exp"), Split{1, 2}}),
                         [](const auto& kind) { return kind.param.first; });

}  // namespace
}  // namespace benthic
