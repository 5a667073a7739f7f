#include "package/state_blobs.h"

#include <gmock/gmock.h>

#include "engine/rig.h"
#include "support/damage.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

using testing::HasSubstr;
using Bytes = std::vector<std::byte>;

// Offsets from the table in docs/cache.md.
constexpr size_t kVersionAt = 8;
constexpr size_t kNumericsAt = 12;
constexpr size_t kTokenCountAt = 48;
constexpr size_t kTokensAt = 64;

struct Loaded {
  explicit Loaded(const std::string& name, KvType kv_type = KvType::f16, int context = 1024)
      : package(open_package(model_fixture(name))),
        options{.threads = 1, .kv_type = kv_type, .engine = {.context = context, .memory_budget = kAmpleMemory}},
        runtime(package, options),
        blobs(runtime, package.checkpoint, options) {}

  int64_t tokens_computed() { return runtime.engine().stats().tokens_computed; }
  uint64_t used_bytes() { return runtime.engine().stats().used_bytes; }

  // Whether the tokens are in the cache, and lead on to the bits of a run from nothing.
  testing::AssertionResult goes_on_from(const std::vector<Token>& tokens) {
    const auto recording = record_to_end(runtime.engine(), request_for(joined(tokens, random_tokens(9, 77)), 3));
    if (recording->result->reused != std::ssize(tokens)) {
      return testing::AssertionFailure() << recording->result->reused << " tokens were reused";
    }
    return agrees_with(*recording, all_logits(runtime.model(), runtime.backend(), recording->history()));
  }

  Package package;
  RuntimeOptions options;
  Runtime runtime;
  StateBlobs blobs;
};

// With a number changed, and a checksum to match.
Bytes rewritten(Bytes blob, size_t offset, uint32_t value) {
  std::memcpy(&blob[offset], &value, sizeof value);
  const Hash checksum = hash_bytes(std::span(blob).first(blob.size() - sizeof(Hash)));
  std::memcpy(&blob[blob.size() - sizeof(Hash)], &checksum, sizeof checksum);
  return blob;
}

class EveryKindOfState : public testing::TestWithParam<std::string> {};

TEST_P(EveryKindOfState, IsRestoredWithoutComputingAndGivesTheSameBits) {
  for (const KvType type : {KvType::f16, KvType::q8_0}) {
    Loaded source(GetParam(), type);
    Loaded target(GetParam(), type);
    for (const int length : {1, 127, 128, 301}) {
      const std::vector<Token> tokens = random_tokens(length, length);
      const int64_t before = target.tokens_computed();
      EXPECT_EQ(target.blobs.restore(source.blobs.save(tokens).bytes).tokens, tokens);
      EXPECT_EQ(target.tokens_computed(), before);
      EXPECT_TRUE(target.goes_on_from(tokens)) << length;
    }
  }
}

TEST_P(EveryKindOfState, JoinsWhatTheCacheHasOfIt) {
  const std::vector<Token> tokens = random_tokens(200, 1);
  const Bytes blob = Loaded(GetParam()).blobs.save(tokens).bytes;
  Loaded target(GetParam());
  for (const int shared : {50, 128, 150, 200}) {
    const std::vector<Token> other = joined(first_of(tokens, shared), random_tokens(20, 2));
    target.runtime.engine().generate(request_for(other, 0));
    EXPECT_EQ(target.blobs.restore(blob).result.computed, 0);
    EXPECT_TRUE(target.goes_on_from(tokens)) << shared;
    EXPECT_TRUE(target.goes_on_from(other)) << shared;
    target.runtime.engine().clear_cache();
    EXPECT_EQ(target.used_bytes(), 0);
  }
}

TEST_P(EveryKindOfState, HoldsNothingOfOtherConversations) {
  const std::vector<Token> tokens = random_tokens(141, 1);
  for (const KvType type : {KvType::f16, KvType::q8_0}) {
    const Bytes fresh = Loaded(GetParam(), type).blobs.save(tokens).bytes;
    Loaded used(GetParam(), type);
    used.runtime.engine().generate(request_for(random_tokens(600, 2), 0));
    used.runtime.engine().clear_cache();
    EXPECT_TRUE(used.blobs.save(tokens).bytes == fresh) << "in pages that were used before";
    used.runtime.engine().generate(request_for(joined(tokens, random_tokens(50, 3)), 0));
    EXPECT_TRUE(used.blobs.save(tokens).bytes == fresh) << "in a page that a longer conversation shares";
  }
}

INSTANTIATE_TEST_SUITE_P(StateBlobs, EveryKindOfState, testing::ValuesIn(kKindsOfModel), fixture_test_name);

class StateBlobsTest : public testing::Test {
 protected:
  std::string refusal(const Bytes& blob) {
    std::string error = error_of([&] { target_.blobs.restore(blob); });
    EXPECT_EQ(target_.used_bytes(), 0);
    return error;
  }

  const std::vector<Token> tokens_ = random_tokens(140, 1);
  const Bytes blob_ = Loaded("llama").blobs.save(tokens_).bytes;
  Loaded target_{"llama"};
};

TEST_F(StateBlobsTest, DamageAnywhereIsRefusedAndChangesNothing) {
  for (size_t trial = 0; trial < 200; ++trial) {
    const size_t place = trial < 80 ? trial : trial < 100 ? blob_.size() - trial + 79 : mix_bits(trial) % blob_.size();
    const char* expected = place < kVersionAt ? "not a state that benthic saved" : "damaged or cut short";
    Bytes flipped = blob_;
    flipped[place] ^= std::byte{1} << trial % 8;
    EXPECT_THAT(refusal(flipped), HasSubstr(expected)) << place;
    EXPECT_THAT(refusal(Bytes(blob_.data(), blob_.data() + place)), HasSubstr(expected)) << place;
  }
}

TEST_F(StateBlobsTest, AChecksumDoesNotVouchForSizesOrTokens) {
  for (const uint32_t count : {0U, 139U, 141U, 0xffffffffU}) {
    EXPECT_THAT(refusal(rewritten(blob_, kTokenCountAt, count)), HasSubstr("damaged")) << count;
  }
  EXPECT_THAT(refusal(rewritten(blob_, kTokensAt, kFixtureVocabulary)), HasSubstr("has the token 288"));
}

TEST_F(StateBlobsTest, AModelIsKnownByEveryBitOfItsWeightsAndNotByItsPath) {
  const TemporaryFolder folder;
  const std::filesystem::path copy = folder.path() / "copy";
  std::filesystem::copy(model_fixture("llama"), copy);
  EXPECT_EQ(Loaded(copy).blobs.restore(blob_).result.computed, 0);
  flip_bit(copy / "model.safetensors", std::filesystem::file_size(copy / "model.safetensors") - 2);
  EXPECT_THAT(refusal(Loaded(copy).blobs.save(tokens_).bytes), HasSubstr("saved from another model"));
}

TEST_F(StateBlobsTest, StateOfOtherPositionSettingsIsComputedAnew) {
  Loaded stretched("llama-linear");
  EXPECT_EQ(stretched.blobs.restore(blob_).result.computed, 140);
  EXPECT_TRUE(stretched.goes_on_from(tokens_));
}

TEST_F(StateBlobsTest, ALaterFormatIsNamed) {
  EXPECT_THAT(refusal(rewritten(blob_, kVersionAt, 2)), HasSubstr("has format 2"));
}

TEST_F(StateBlobsTest, TheStateMustFitInTheContext) {
  Loaded small("llama", KvType::f16, 128);
  EXPECT_THAT(error_of([&] { small.blobs.restore(blob_); }), HasSubstr("140 tokens, but the context holds 128"));
  EXPECT_EQ(small.blobs.restore(target_.blobs.save(first_of(tokens_, 128)).bytes).result.computed, 0);
}

TEST_F(StateBlobsTest, StateFromOlderArithmeticIsComputedAnew) {
  const Bytes other_bits = rewritten(blob_, kTokensAt + tokens_.size() * sizeof(Token), 0x3c003c00);
  const RestoredBlob restored = target_.blobs.restore(rewritten(other_bits, kNumericsAt, kNumericsVersion - 1));
  EXPECT_EQ(restored.tokens, tokens_);
  EXPECT_EQ(restored.result.computed, 140);
  EXPECT_TRUE(target_.goes_on_from(tokens_));
}

TEST_F(StateBlobsTest, StateOfAnotherKvTypeIsComputedAnew) {
  Loaded eight_bit("llama", KvType::q8_0);
  EXPECT_EQ(eight_bit.blobs.restore(blob_).result.computed, 140);
  EXPECT_TRUE(eight_bit.goes_on_from(tokens_));
}

TEST_F(StateBlobsTest, ACancelledSaveHoldsNoMemory) {
  std::stop_source stop;
  target_.runtime.engine().set_batch_tokens(16);
  const auto cancel = [&](const Progress& progress) {
    if (progress.done > 0) stop.request_stop();
  };
  EXPECT_THAT(error_of([&] { target_.blobs.save(tokens_, {cancel, stop.get_token()}); }), HasSubstr("cancelled"));
  target_.runtime.engine().clear_cache();
  EXPECT_EQ(target_.used_bytes(), 0);
}

TEST_F(StateBlobsTest, ASaveThatWaitsBehindAnotherRequestEndsAtOnce) {
  Engine& engine = target_.runtime.engine();
  engine.set_batch_tokens(16);
  std::stop_source stop;
  Request leader = request_for(tokens_, 1);
  leader.on_progress = [&](const Progress& progress) {
    if (progress.done > 0) stop.request_stop();
    return true;
  };
  const auto recording = record(engine, leader);
  EXPECT_THAT(error_of([&] { target_.blobs.save(tokens_, {{}, stop.get_token()}); }), HasSubstr("cancelled"));
  EXPECT_LE(target_.tokens_computed(), 2 * 16);
  drain(engine);
  EXPECT_EQ(recording->result->reason, FinishReason::max_tokens);
}

// The file is never regenerated. Every later release must open it, if need be by computing its tokens.
TEST(StateBlobs, AStateFromTheFirstReleaseOpens) {
  Loaded loaded("gemma3");
  const std::vector<Token> tokens = loaded.package.tokenizer.encode("The sea is salty.");
  const std::string file = read_file("fixtures/states/gemma3-format-1.state");
  const RestoredBlob restored = loaded.blobs.restore(std::as_bytes(std::span(file)));
  EXPECT_EQ(restored.tokens, tokens);
  EXPECT_EQ(restored.result.computed, kNumericsVersion == 1 ? 0 : std::ssize(tokens));
  EXPECT_TRUE(loaded.goes_on_from(tokens));
}

}  // namespace
}  // namespace benthic
