#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "formats/encode.h"
#include "formats/files.h"
#include "formats/gguf_writer.h"
#include "formats/recipe.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

using enum TensorType;

// With the number of codes of each.
constexpr std::array<std::pair<TensorType, int>, 8> kEncodedTypes{
    {{q4_0, 16}, {q4_1, 16}, {q4_k, 16}, {q5_0, 32}, {q5_1, 32}, {q5_k, 32}, {q6_k, 64}, {q8_0, 255}}};

// Between -1 and 1.
std::vector<float> random_values(size_t count) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index)
    values[index] = static_cast<float>(mix_bits(index + 1) >> 40) * 0x1p-23F - 1;
  return values;
}

std::vector<float> round_trip(TensorType type, const std::vector<float>& values) {
  return converted(float_tensor("t", {std::ssize(values)}, values), type).floats();
}

double rms_error(TensorType type, const std::vector<float>& values) {
  const std::vector<float> decoded = round_trip(type, values);
  double sum = 0;
  for (size_t index = 0; index < values.size(); ++index) sum += std::pow(decoded[index] - values[index], 2);
  return std::sqrt(sum / static_cast<double>(values.size()));
}

TEST(Encode, BeatsPlainRoundingAtEveryMagnitude) {
  for (const auto& [type, codes] : kEncodedTypes) {
    for (const float magnitude : {0.003F, 1.0F, kLargestQuantizable}) {
      std::vector<float> values = random_values(8192);
      for (float& value : values) value *= magnitude;
      // Rounding a uniform value to a step leaves an error of the step over the root of twelve.
      EXPECT_LT(rms_error(type, values), 2 * magnitude / codes / std::sqrt(12))
          << type_info(type).name << " " << magnitude;
    }
  }
}

TEST(Encode, KeepsDegenerateBlocksWithinAStep) {
  const std::vector<float> noise = random_values(256);
  const std::vector<std::function<float(int)>> patterns{
      [](int) { return 0.0F; },
      [](int) { return 0.37F; },
      [](int) { return -kLargestQuantizable; },
      [](int index) { return index == 77 ? 5.0F : 0.0F; },
      [](int index) { return index % 2 == 0 ? kLargestQuantizable : -kLargestQuantizable; },
      [&](int index) { return 1 + 1e-4F * noise[index]; },
      [&](int index) { return -1 + 0.1F * noise[index]; },
      [&](int index) { return 1e-40F * noise[index]; },
      [&](int index) { return 1e-9F * noise[index]; },
      [&](int index) { return noise[index] * (index < 32 ? 1000 : 1e-3F); },
  };
  for (size_t pattern = 0; pattern < patterns.size(); ++pattern) {
    std::vector<float> values;
    float peak = 0;
    for (int index = 0; index < 256; ++index)
      peak = std::max(peak, std::abs(values.emplace_back(patterns[pattern](index))));
    for (const auto& [type, codes] : kEncodedTypes) {
      EXPECT_LE(rms_error(type, values), 2 * peak / codes + std::min(peak, 1e-7F))
          << type_info(type).name << " " << pattern;
    }
  }
}

TEST(Encode, ABlockDoesNotDependOnItsNeighbours) {
  const std::vector<float> values = random_values(7 * 32);
  for (const TensorType type : {q4_0, q5_1, q8_0}) {
    const std::vector<float> together = round_trip(type, values);
    for (int start = 0; start < 7 * 32; start += 32) {
      const auto block = [&](const std::vector<float>& all) {
        return std::vector(all.begin() + start, all.begin() + start + 32);
      };
      EXPECT_EQ(round_trip(type, block(values)), block(together));
    }
  }
}

TEST(Encode, RefusesValuesThatTheTypeCannotHold) {
  std::vector<float> values(32, 70000);
  EXPECT_REFUSED(round_trip(f16, values), "tensor t holds the value 70000, which is too large for F16");
  EXPECT_REFUSED(round_trip(q4_1, values), "too large for Q4_1");
  EXPECT_EQ(round_trip(bf16, values)[0], 70144);
  values[0] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_REFUSED(round_trip(q8_0, values), "tensor t is damaged: it holds the value nan");
}

// Cached files are named by the version. If this fails on one processor only, the encoders are not portable.
TEST(Encode, OtherBytesNeedAnotherVersion) {
  const std::vector<float> values = random_values(4096);
  Hasher hasher;
  for (const auto& entry : kEncodedTypes) {
    std::vector<std::byte> bytes(bytes_for(entry.first, values.size()));
    encode(entry.first, values, bytes);
    hasher.add_bytes(bytes);
  }
  EXPECT_EQ(fmt::format("{} {}", kQuantizerVersion, hasher.finish().hex()), "1 ee3b181f3049b49f181a31874306272f");
}

class RecipeTest : public testing::Test {
 protected:
  ~RecipeTest() override { set_notice_sink(previous_sink); }

  void add(const std::string& name, std::vector<int64_t> shape, TensorType type = bf16) {
    checkpoint.tensors.add({name, type, std::move(shape)});
  }
  std::string types(std::string_view recipe, const std::vector<Fragile>& fragile = {}) const {
    std::string names;
    for (const Tensor& tensor : quantized(checkpoint, find_recipe(recipe), fragile).tensors)
      names += fmt::format("{} ", type_info(tensor.type).name);
    return names;
  }

  Checkpoint checkpoint;
  std::string notices;
  NoticeSink previous_sink = set_notice_sink([this](std::string_view line) { notices += line; });
};

TEST_F(RecipeTest, GivesTheHeadMoreBitsWhetherTiedOrNot) {
  add("token_embd.weight", {256, 9});
  EXPECT_EQ(types("q4_0"), "Q6_K ");
  add("output.weight", {256, 9});
  EXPECT_EQ(types("Q4_K_M"), "Q4_K Q6_K ");
  EXPECT_EQ(types("Q8_0"), "Q8_0 Q8_0 ");
  EXPECT_EQ(quantized(checkpoint, find_recipe("Q4_K_M")).metadata.at("general.file_type"), Value(uint32_t{15}));
  EXPECT_EQ(notices, "");
}

TEST_F(RecipeTest, GivesSomeLayersMoreBits) {
  for (int layer = 0; layer < 8; ++layer) add(fmt::format("blk.{}.ffn_down_exps.weight", layer), {256, 2, 2});
  add("blk.0.attn_v.weight", {256, 2});
  add("blk.0.attn_q.weight", {256, 2});
  EXPECT_EQ(types("Q5_K_M"), "Q6_K Q5_K Q5_K Q6_K Q5_K Q5_K Q6_K Q6_K Q6_K Q5_K ");
}

TEST_F(RecipeTest, KeepsSmallSensitiveTensorsInF32) {
  for (const char* part : {"ffn_gate_inp.weight", "ssm_conv1d.weight", "ple_conv1d.weight", "ssm_alpha.weight",
                           "ssm_beta.weight", "ple_norm_key.weight", "ffn_up_exps.bias"}) {
    add(fmt::format("blk.0.{}", part), {256, 4});
  }
  add("rope_freqs.weight", {256});
  for (const char* recipe : {"F16", "BF16", "Q8_0", "Q4_K_M"})
    EXPECT_EQ(types(recipe), "F32 F32 F32 F32 F32 F32 F32 F32 ");
}

TEST_F(RecipeTest, SparesAFragileTensorByTheFirstRuleThatNamesIt) {
  add("blk.3.indexer.k_proj.weight", {256, 4});
  add("blk.3.hc_ffn_down.weight", {256, 4});
  add("output_hc_up.weight", {320, 4});
  add("blk.3.hc_ffn_inject.weight", {256, 4});
  const std::vector<Fragile> fragile{
      {"_inject", Fragile::Keep::f32}, {"indexer.", Fragile::Keep::unchanged}, {"hc_", Fragile::Keep::eight_bits}};
  EXPECT_EQ(types("Q4_K_M", fragile), "BF16 Q8_0 Q8_0 F32 ");
  EXPECT_EQ(types("F16", fragile), "F16 F16 F16 F32 ");
}

TEST_F(RecipeTest, FallsBackWhereRowsAreNotWholeBlocks) {
  add("blk.0.attn_q.weight", {576, 4});
  add("blk.0.attn_k.weight", {100, 4});
  add("output.weight", {576, 4});
  EXPECT_EQ(types("Q4_K_M"), "Q5_0 F16 Q8_0 ");
  EXPECT_EQ(notices, "2 tensors get a larger type than Q4_K, because their rows are not multiples of 256 values");
  EXPECT_EQ(types("Q5_K_M"), "Q5_1 F16 Q8_0 ");
  EXPECT_EQ(types("Q6_K"), "Q8_0 F16 Q8_0 ");
  EXPECT_EQ(types("Q4_0"), "Q4_0 F16 Q8_0 ");
}

TEST_F(RecipeTest, WarnsOfRoundingTwiceAndListsTheRecipes) {
  add("blk.0.attn_q.weight", {256, 4}, q8_0);
  EXPECT_EQ(types("Q8_0") + types("F16"), "Q8_0 F16 ");
  EXPECT_EQ(notices, "");
  EXPECT_EQ(types("Q4_0"), "Q4_0 ");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "already quantised", notices);
  EXPECT_REFUSED(find_recipe("Q7"), "\"Q7\"; choose one of F32, F16, BF16, Q8_0");
}

TEST(GgufWriter, WritesTheSpecifiedBytes) {
  Checkpoint checkpoint;
  checkpoint.metadata.set("a", std::vector<std::string>{"x", ""});
  checkpoint.metadata.set("general.architecture", "llama");
  checkpoint.metadata.set("general.alignment", uint32_t{64});
  checkpoint.metadata.set("split.no", uint16_t{0});
  checkpoint.tensors.add(float_tensor("z", {1}, {1}));
  checkpoint.tensors.add(float_tensor("y", {1, 2}, {2, 3}));
  const std::string expected =
      gguf_file({gguf_key("general.architecture", 8, gguf_string("llama")),
                 gguf_key("a", 9, raw<uint32_t>(8) + raw<uint64_t>(2) + gguf_string("x") + gguf_string(""))},
                {gguf_tensor("z", {1}), gguf_tensor("y", {1, 2}, 0, 32)},
                raw(1.0F) + std::string(28, '\0') + raw(2.0F) + raw(3.0F) + std::string(24, '\0'));
  const TemporaryFolder folder;
  write_gguf(checkpoint, folder / "m.gguf");
  EXPECT_EQ(read_file(folder / "m.gguf"), expected);
  EXPECT_EQ(gguf_bytes(checkpoint), expected.size());
}

TEST(GgufWriter, ThreadsChangeNoByteAndProgressEndsAtTheTotal) {
  Checkpoint checkpoint;
  const std::vector<float> values = random_values(96 * 3000);
  for (int index = 0; index < 8; ++index)
    checkpoint.tensors.add(converted(float_tensor(std::to_string(index), {96, 3000}, values), q8_0));
  const TemporaryFolder folder;
  std::vector<uint64_t> left;
  write_gguf(checkpoint, folder / "1.gguf",
             {1, [&](uint64_t written, uint64_t total) { left.push_back(total - written); }});
  write_gguf(checkpoint, folder / "3.gguf", {3});
  EXPECT_TRUE(read_file(folder / "1.gguf") == read_file(folder / "3.gguf"));
  EXPECT_TRUE(open_checkpoint(folder / "3.gguf").tensor("5").floats() == round_trip(q8_0, values));
  EXPECT_GT(left.front(), 0);
  EXPECT_EQ(left.back(), 0);
}

TEST(GgufWriter, AFailureLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const std::string old = gguf_file({}, {gguf_tensor("t", {32})}, std::string(128, '\xff'));  // all NaN
  const std::filesystem::path path = save(folder / "m.gguf", old);
  const Checkpoint input = open_checkpoint(path);
  std::filesystem::create_symlink(path, folder / "link.gguf");
  EXPECT_REFUSED(write_gguf(input, path), "is the input");
  EXPECT_REFUSED(write_gguf(input, folder / "link.gguf"), "is the input");

  Checkpoint damaged;
  damaged.tensors.add(converted(input.tensor("t"), q8_0));
  EXPECT_REFUSED(write_gguf(damaged, path), "tensor t is damaged");

  Checkpoint vast;
  vast.tensors.add({"t", f32, {1 << 30, 1 << 30}});
  EXPECT_REFUSED(write_gguf(vast, path), "free some space");

  const auto cancel = [](uint64_t, uint64_t) { fail(ErrorKind::cancelled, "cancelled"); };
  EXPECT_REFUSED(write_gguf(Checkpoint(), path, {1, cancel}), "cancelled");
  EXPECT_EQ(read_file(path), old);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

}  // namespace
}  // namespace benthic
