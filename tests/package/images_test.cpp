// From an image's file to the logits.

#include <gmock/gmock.h>

#include "base/file.h"
#include "chat/chat_format.h"
#include "engine/rig.h"
#include "formats/gguf_writer.h"
#include "formats/recipe.h"
#include "images/kept_pixels.h"
#include "models/checkpoints.h"
#include "models/import/transforms.h"
#include "models/vision/encoder.h"
#include "package/projector_hash.h"
#include "package/runtime.h"
#include "support/deferring_backend.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

using testing::HasSubstr;

constexpr double kBound = 1e-4;
constexpr double kClearlyWrong = 10 * kBound;

Message user_says(std::initializer_list<std::string_view> parts) {
  Message message;
  for (const std::string_view part : parts) {
    if (part.ends_with(".png") || part.ends_with(".jpg") || part.ends_with(".webp")) {
      message.add_image(Image::open(std::filesystem::path("fixtures/images") / part));
    } else {
      message.text += part;
    }
  }
  return message;
}

// As in tools/model_fixtures/vision.py.
Conversation conversation(std::string_view name) {
  if (name == "one") return {{user_says({"wide.png", "What is it?"})}};
  return {{user_says({"Of ", "tall.jpg", "small.webp", " and ", "wide.png", ", which is red?"}),
           {Role::assistant, "The tall one."},
           user_says({"And then, on an island in the south?"})}};
}

Request request_of(const Package& package, const Conversation& turns, int max_tokens = 0) {
  ChatFormat format(package.tokenizer, package.chat_template, package.stop_tokens);
  format.set_image_sizing(package.image_sizing);
  Prompt prompt = format.render(turns);
  return {
      .prompt = prompt.tokens, .inserts = prompt.inserts, .boundaries = prompt.boundaries, .max_tokens = max_tokens};
}

RuntimeOptions runtime_options(int batch_tokens = 512, int threads = 1) {
  RuntimeOptions options{.threads = threads, .disk_cache = {.budget = 0}, .engine = test_options()};
  options.engine.batch_tokens = batch_tokens;
  return options;
}

struct Outcome {
  Result result;
  std::vector<float> logits;
};

// With the logits of every token, or else from the prompt's last on.
Outcome run(Engine& engine, Request request, bool every_token = false) {
  const auto recording = record_to_end(engine, std::move(request), every_token ? std::optional(0) : std::nullopt);
  if (recording->result->error) std::rethrow_exception(recording->result->error);
  Outcome outcome{*recording->result};
  for (const auto& [position, row] : recording->logits)
    outcome.logits.insert(outcome.logits.end(), row.begin(), row.end());
  return outcome;
}

Outcome run_cold(const Package& package, Request request, bool every_token = false) {
  return run(Runtime(package, runtime_options()).engine(), std::move(request), every_token);
}

double divergence_of(const Package& package, const std::string& fixture, const std::string& name) {
  const ExpectedLogits expected = expected_logits(fixture, "expected-" + name);
  const Request request = request_of(package, conversation(name));
  EXPECT_EQ(request.prompt, expected.tokens);
  return mean_divergence(expected, run_cold(package, request, true).logits);
}

class SeeingFixture : public testing::TestWithParam<std::string> {
 protected:
  const Package package_ = open_package(model_fixture(GetParam()));
  const Request several_ = request_of(package_, conversation("several"), 4);
  TemporaryFolder folder_;
};

TEST_P(SeeingFixture, AgreesWithTransformersFromSafetensorsAndFromGguf) {
  const Recipe& recipe = find_recipe("F32");
  write_gguf(quantized(gguf_checkpoint(package_), recipe), folder_ / "model.gguf");
  write_gguf(quantized_projector(*package_.projector, recipe), folder_ / "mmproj-model.gguf");
  for (const std::string name : {"one", "several"}) {
    const double found = divergence_of(package_, GetParam(), name);
    RecordProperty("mean_kl_" + name, fmt::format("{:.1e}", found));
    EXPECT_LT(found, kBound) << name;
    EXPECT_LT(divergence_of(open_package(folder_ / "model.gguf"), GetParam(), name), kBound) << name;
  }
}

TEST_P(SeeingFixture, FailsWithoutTheAxesOfAnImage) {
  Package flat = package_;
  const std::string architecture = flat.checkpoint.metadata.text("general.architecture");
  flat.checkpoint.metadata.set(architecture + ".rope.dimension_sections", std::vector<int32_t>{16, 0, 0, 0});
  EXPECT_GT(divergence_of(flat, GetParam(), "several"), kClearlyWrong);
}

TEST_P(SeeingFixture, GivesTheSameBitsWhereverAChunkEnds) {
  const std::vector<float> whole = run_cold(package_, several_, true).logits;
  for (const auto& [batch_tokens, threads] : {std::pair(1, 1), {7, 3}}) {
    Runtime runtime(package_, runtime_options(batch_tokens, threads));
    EXPECT_TRUE(run(runtime.engine(), several_, true).logits == whole) << batch_tokens;
  }
}

TEST_P(SeeingFixture, EncodesEachImageOfAConversationOnceAcrossRestarts) {
  RuntimeOptions options = runtime_options();
  options.disk_cache = {.budget = kAmpleMemory, .folder = folder_ / "state"};
  Conversation turns;
  int known = 0;
  for (const std::string_view image : {"wide.png", "tall.jpg", "small.webp"}) {
    turns.messages.push_back(user_says({image, "And this?"}));
    const Request request = request_of(package_, turns, 4);
    const Outcome cold = run_cold(package_, request);
    Runtime runtime(package_, options);
    const Outcome restored = run(runtime.engine(), request);
    const Outcome warm = run(runtime.engine(), request);
    EXPECT_EQ(restored.result.images_encoded, 1);
    EXPECT_GE(restored.result.reused, known);
    EXPECT_EQ(warm.result.images_encoded + warm.result.computed, 0);
    EXPECT_TRUE(restored.logits == cold.logits && warm.logits == cold.logits);
    known = cold.result.prompt_tokens;
    turns.messages.push_back({Role::assistant, "Yes."});
  }
}

TEST_P(SeeingFixture, ReusesAnImageUnderAnotherQuestionAndInAnotherPlace) {
  Runtime runtime(package_, runtime_options());
  const auto ask = [&](std::initializer_list<std::string_view> parts, const char* salt = "") {
    Request request = request_of(package_, {{user_says(parts)}}, 2);
    request.cache_salt = salt;
    const Outcome outcome = run(runtime.engine(), request);
    EXPECT_TRUE(outcome.logits == run_cold(package_, request).logits);
    return outcome.result;
  };
  EXPECT_EQ(ask({"tall.jpg", "Who?"}).images_encoded, 1);
  EXPECT_LT(ask({"tall.jpg", "Why?"}).computed, 20);
  EXPECT_EQ(ask({"See ", "tall.jpg", "tall.jpg"}).images_encoded, 0);
  EXPECT_EQ(ask({"tall.jpg", "Who?"}, "another tenant").images_encoded, 1);
}

std::vector<std::string> seeing_fixtures() {
  std::vector<std::string> names = model_fixture_names();
  std::erase_if(names, [](const std::string& name) { return !exists(model_fixture(name) / "expected-one.bin"); });
  return names;
}

INSTANTIATE_TEST_SUITE_P(Families, SeeingFixture, testing::ValuesIn(seeing_fixtures()), fixture_test_name);

TEST(KeptPixels, AreGivenOnceAndTheOldestMakeRoom) {
  const auto third = [](uint8_t level) {
    return Pixels{.rgb = std::vector<uint8_t>(KeptPixels::kMostBytes / 3, level)};
  };
  const std::array kept{KeptPixels(third(0)), KeptPixels(third(1)), KeptPixels(third(2)), KeptPixels(third(3))};
  EXPECT_FALSE(KeptPixels({.rgb = std::vector<uint8_t>(KeptPixels::kMostBytes + 1)}).take());
  EXPECT_FALSE(kept[0].take());
  for (int level = 1; level < 4; ++level) {
    EXPECT_EQ(kept[level].take().value_or(third(0)).rgb.back(), level);
    EXPECT_FALSE(kept[level].take());
  }
}

TEST(ProjectorHash, IsRememberedForTheSameFilesAndSettings) {
  const TemporaryFolder folder;
  const auto hash = [&](const Checkpoint& projector) {
    return remembered_projector_hash({.budget = 1, .folder = folder / "."}, projector, -1);
  };
  const Checkpoint source = open_package(model_fixture("qwen3vl")).projector.value_or(Checkpoint());
  write_gguf(source, folder / "mmproj.gguf");
  const Checkpoint first = open_checkpoint(folder / "mmproj.gguf");
  const std::optional<Hash> remembered = hash(first);
  EXPECT_EQ(VisionEncoder(first, test_backend(), remembered).identity(),
            VisionEncoder(first, test_backend()).identity());
  EXPECT_EQ(hash(unreadable(first)), remembered);
  EXPECT_NE(hash(with_key(first, "clip.vision.attention.layer_norm_epsilon", 0.5)), remembered);
  EXPECT_FALSE(remembered_projector_hash({}, unreadable(first)));

  Checkpoint changed = source;
  for (const Tensor& tensor : std::exchange(changed.tensors, {})) {
    changed.tensors.add(tensor.name == "mm.0.bias" ? plus_one(tensor) : tensor);
  }
  write_gguf(changed, folder / "mmproj.gguf");
  EXPECT_NE(hash(open_checkpoint(folder / "mmproj.gguf")), remembered);
}

class Images : public testing::Test {
 protected:
  // As the encoder gives them for the one image of a request.
  std::vector<float> encode(const Request& request, Backend& backend = test_backend()) const {
    const Insert& image = request.inserts.begin()->second;
    VisionEncoder encoder(*package_.projector, backend);
    ImageEncoding encoding(encoder, image.pixels(), image.columns);
    while (!encoding.finished()) encoding.advance();
    return encoding.result();
  }

  static Request with_embeddings(Request request, std::vector<float> values) {
    Insert& insert = request.inserts.begin()->second;
    insert = {insert.tokens, insert.columns, hash_bytes(std::as_bytes(std::span(values))),
              std::make_shared<const std::vector<float>>(values)};
    return request;
  }

  double divergence_with(const Request& request) const {
    return mean_divergence(expected_logits("qwen3vl", "expected-one"), run_cold(package_, request, true).logits);
  }

  const Package package_ = open_package(model_fixture("qwen3vl"));
  const Request one_ = request_of(package_, conversation("one"));
  const Request tall_ = request_of(package_, {{user_says({"tall.jpg"})}}, 3);
};

TEST_F(Images, RawEmbeddingsStandForAnImageAndNeedTheirDeepstackSlices) {
  constexpr size_t kHidden = 64;
  EXPECT_EQ(plan_model(package_.checkpoint, test_backend()).facts.input_width, 3 * kHidden);
  std::vector<float> values = encode(one_);
  EXPECT_LT(divergence_with(with_embeddings(one_, values)), kBound);
  for (size_t index = 0; index < values.size(); ++index) values[index] *= index % (3 * kHidden) < kHidden;
  EXPECT_GT(divergence_with(with_embeddings(one_, values)), kClearlyWrong);
}

TEST_F(Images, RowsAndColumnsCannotBeSwapped) {
  Request request = with_embeddings(one_, encode(one_));
  Insert& insert = request.inserts.begin()->second;
  insert.columns = insert.tokens / insert.columns;
  EXPECT_GT(divergence_with(request), kClearlyWrong);
}

TEST_F(Images, EmbeddingsFromTheTableGiveTheBitsOfTheirTokens) {
  const Package text = open_package(model_fixture("llama"));
  const Tensor& table = text.checkpoint.tensor("token_embd.weight");
  const std::vector<Token> tokens = random_tokens(30, 0);
  Request request = request_for(tokens, 0);
  std::vector<float> values(20 * table.columns());
  for (int row = 0; row < 20; ++row) {
    table.read_floats(std::exchange(request.prompt[5 + row], 0),
                      std::span(values).subspan(row * table.columns(), table.columns()));
  }
  request.inserts[5].tokens = 20;
  EXPECT_TRUE(run_cold(text, with_embeddings(request, values), true).logits ==
              run_cold(text, request_for(tokens, 0), true).logits);
}

// Cached state is reused by later builds, so a change to this hash must raise kNumericsVersion.
TEST_F(Images, TheEncodersBitsArePinnedForEveryTableAndWhenOpsAreDeferred) {
  for (const std::string& isa : usable_isas()) {
    DeferringBackend backend(make_cpu_backend({.threads = 1, .isa = isa}));
    const std::vector<float> values = encode(tall_, backend);
    EXPECT_EQ(hash_bytes(std::as_bytes(std::span(values))).hex().substr(0, 12), "4841ee21cfe3") << isa;
  }
}

TEST_F(Images, OfOneSizeShareNothingAndNeitherDoTwoEncoders) {
  TemporaryFolder folder;
  RuntimeOptions options = runtime_options();
  options.disk_cache = {.budget = kAmpleMemory, .folder = folder / "state"};
  const int start = one_.inserts.begin()->first;
  run(Runtime(package_, options).engine(), one_);

  const Message twin{.text = "What is it?",
                     .images = {{0, Image(read_file("fixtures/images/wide.png") + " ", "twin")}}};
  const Request other = request_of(package_, {{twin}});
  ASSERT_EQ(other.prompt, one_.prompt);
  EXPECT_EQ(run(Runtime(package_, options).engine(), other).result.reused, start);

  Package retrained = package_;
  retrained.projector =
      with_tensor(*package_.projector, "v.post_ln.bias", package_.projector->tensor("v.post_ln.weight"));
  EXPECT_EQ(run(Runtime(retrained, options).engine(), one_).result.reused, start);
}

TEST_F(Images, OtherStreamsDecodeWhileOneIsEncodedAndARetryGoesOnWithIt) {
  const Outcome cold = run_cold(package_, tall_);
  Runtime runtime(package_, runtime_options());
  Engine& engine = runtime.engine();
  const auto cancelled = record(engine, tall_);
  const auto stream = record(engine, without_drafts(request_for(random_tokens(5, 1), 8)));
  // Three layers of two passes over two pieces take twelve steps.
  for (int step = 0; step < 9; ++step) engine.step();
  EXPECT_EQ(stream->result.value().tokens.size(), 8);
  EXPECT_FALSE(cancelled->result);
  engine.cancel(cancelled->id);
  drain(engine);

  const int64_t before = engine.stats().steps;
  EXPECT_TRUE(run(engine, tall_).logits == cold.logits);
  EXPECT_LT(engine.stats().steps - before, 12);
}

TEST_F(Images, AContextShiftDropsThemWhole) {
  RuntimeOptions options = runtime_options();
  options.engine.context = 128;
  Runtime runtime(package_, options);
  Request request = request_of(package_, {{user_says({"tall.jpg", "wide.png", "wide.png", "Which?"})}}, 3);
  const int dropped = request.inserts.begin()->first + request.inserts.begin()->second.tokens;
  Request rest = request_for({request.prompt.begin() + dropped, request.prompt.end()}, 3);
  for (const auto& [start, insert] : request.inserts) {
    if (start >= dropped) rest.inserts[start - dropped] = insert;
  }
  request.context_shift = true;
  request.sampling.temperature = rest.sampling.temperature = 0;
  const Result shifted = runtime.engine().generate(request);
  EXPECT_TRUE(shifted.truncated);
  EXPECT_EQ(shifted.prompt_tokens, std::ssize(rest.prompt));
  EXPECT_EQ(shifted.tokens, run_cold(package_, rest).result.tokens);
}

TEST_F(Images, TextCannotSpellOne) {
  const Request request = request_of(package_, {{user_says({"<|vision_start|><|image_pad|>", "wide.png"})}});
  EXPECT_EQ(std::ranges::count(request.prompt, *package_.tokenizer.find("<|image_pad|>")),
            request.inserts.begin()->second.tokens);
}

TEST_F(Images, BadInsertsAreRefusedOrFailAlone) {
  Runtime runtime(package_, runtime_options());
  Engine& engine = runtime.engine();
  const auto refusal = [&](const Request& request) { return error_of([&] { engine.generate(request); }); };
  std::vector<float> values = encode(one_);
  EXPECT_THAT(refusal(with_embeddings(one_, {values.begin(), values.begin() + values.size() / 3})),
              HasSubstr("takes 192 for each"));
  values[7] = NAN;
  EXPECT_THAT(refusal(with_embeddings(one_, values)), HasSubstr("not a finite number"));
  Request request = one_;
  request.inserts.begin()->second.pixels = [] { return std::vector<uint8_t>(30); };
  EXPECT_THAT(refusal(request), HasSubstr("an image of 10 pixels"));
  request.inserts[request.inserts.begin()->first + 1] = request.inserts.begin()->second;
  EXPECT_THAT(refusal(request), HasSubstr("must lie between"));
  EXPECT_EQ(engine.generate(one_).images_encoded, 1);

  const Package blind = open_package(model_fixture("qwen3vl"), {.enabled = false});
  EXPECT_THAT(error_of([&] { run_cold(blind, one_); }), HasSubstr("no vision encoder"));
}

}  // namespace
}  // namespace benthic
