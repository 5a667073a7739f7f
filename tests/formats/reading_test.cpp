#include <gtest/gtest.h>

#include <limits>

#include "base/numbers.h"
#include "formats/checkpoint.h"
#include "formats/files.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;

TEST(Metadata, FlattensJsonIntoDottedKeys) {
  const Metadata config = metadata_from_json(R"({
    "text_config": {"rope": {"theta": 1e7, "sections": [11, 11, 10]}, "window": null},
    "eos": 2, "tied": true, "kinds": ["full", "linear"], "mixed": [1, 0.5], "none": [],
    "layers": [{"size": 4}, {"size": -8}], "limit": -Infinity, "word": "\"NaN"})",
                                             "config.json");
  EXPECT_EQ(config.number("text_config.rope.theta"), 1e7);
  EXPECT_EQ(config.integer("text_config.rope.theta"), 10'000'000);
  EXPECT_EQ(config.under("text_config.").integers("rope.sections"), (Integers{11, 11, 10}));
  EXPECT_EQ(config.integer("text_config.window", 7), 7);
  EXPECT_EQ(config.integers("eos"), Integers{2});
  EXPECT_TRUE(config.flag("tied"));
  EXPECT_EQ(config.texts("kinds")[1], "linear");
  EXPECT_EQ(config.numbers("mixed"), (std::vector{1.0, 0.5}));
  EXPECT_TRUE(config.texts("none").empty());
  EXPECT_EQ(config.integer("layers.1.size"), -8);
  EXPECT_FALSE(config.contains("limit"));
  EXPECT_EQ(config.text("word"), "\"NaN");
}

TEST(Metadata, ErrorsNameTheFileTheKeyAndTheValue) {
  const Metadata config = metadata_from_json(R"({"a": {"size": "big", "half": 0.5, "list": [1], "n": 9}})", "c.json");
  const Metadata part = config.under("a.");
  EXPECT_REFUSED(part.integer("size", 1), "in c.json, a.size is \"big\" but must be a whole number");
  EXPECT_REFUSED(part.integer("half"), "0.5 but must be a whole number");
  EXPECT_REFUSED(part.number("list"), "[1] but must be a number");
  EXPECT_REFUSED(part.flag("n"), "9 but must be true or false");
  EXPECT_REFUSED(part.text("n"), "must be a string");
  EXPECT_REFUSED(part.texts("list"), "must be a list of strings");
  EXPECT_REFUSED(part.integer_between("n", 1, 8), "9 but must be between 1 and 8");
  EXPECT_REFUSED(part.text("gone"), "c.json lacks the key a.gone");
}

TEST(Metadata, RefusesBrokenJson) {
  EXPECT_REFUSED(metadata_from_json("{\"a\": ", "c.json"), "c.json is not valid JSON");
  EXPECT_REFUSED(metadata_from_json("{\"a\": 1e999}", "c.json"), "c.json is not valid JSON");
  EXPECT_REFUSED(metadata_from_json("[1]", "c.json"), "not a JSON object");
  const std::string deep = "{\"a\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  EXPECT_REFUSED(metadata_from_json(deep, "c.json"), "nested too deeply");
  EXPECT_REFUSED(metadata_from_json("{\"a\":[" + std::string(1 << 20, ','), "c.json"), "has over 1048576 values");
}

TEST(Value, DescribesItselfOnOneSafeLine) {
  EXPECT_EQ(Value("a\n\x1b[2J\xff\xc2\x9bé\xed\xa0\x80").describe(), R"("a\n\x1b[2J\xff\xc2\x9bé\xed\xa0\x80")");
  EXPECT_EQ(Value("ééé").describe(3), "\"éé...\"");
  EXPECT_EQ(Value(std::vector<int32_t>(100, -1)).describe(8), "[-1, -1, ...]");
  EXPECT_EQ(Value(std::numeric_limits<uint64_t>::max()).describe(), "18446744073709551615");
  EXPECT_EQ(Value(1e-5F).describe(), "1e-05");
  EXPECT_EQ(Value(std::vector{true, false}).type_name(), "bool[2]");
}

const std::vector<std::string> kKeys{
    gguf_key("count", 4, raw<uint32_t>(7)),
    gguf_key("words", 9, raw<uint32_t>(8) + raw<uint64_t>(2) + gguf_string("") + gguf_string("sea")),
    gguf_key("types", 9, raw<uint32_t>(3) + raw<uint64_t>(2) + raw<int16_t>(-1) + raw<int16_t>(5)),
};
const std::vector<std::string> kTensors{gguf_tensor("norm", {2}), gguf_tensor("matrix", {32, 2}, 8, 32)};

std::string sound_gguf() {
  const std::string half_two = raw<uint16_t>(0x4000);
  return gguf_file(
      kKeys, kTensors,
      raw(1.5F) + raw(-2.0F) + std::string(24, '\0') + half_two + std::string(32, 1) + half_two + std::string(32, -3));
}

TEST(Gguf, ReadsKeysAndTensors) {
  const TemporaryFolder folder;
  const Checkpoint checkpoint = open_checkpoint(save(folder / "m.gguf", sound_gguf()));
  EXPECT_EQ(checkpoint.metadata.integer("count"), 7);
  EXPECT_EQ(checkpoint.metadata.texts("words")[1], "sea");
  EXPECT_EQ(checkpoint.metadata.integers("types"), (Integers{-1, 5}));
  EXPECT_EQ(checkpoint.parameters(), 66);
  EXPECT_EQ(checkpoint.tensor_bytes(), 76);
  EXPECT_EQ(checkpoint.tensor("norm", {2, 1}).floats(), (Floats{1.5, -2}));
  Floats row(32);
  checkpoint.tensor("matrix").read_floats(1, row);
  EXPECT_EQ(row, Floats(32, -6));
  EXPECT_EQ(checkpoint.tensor("matrix").source->mapped().back(), std::byte{253});
  EXPECT_REFUSED(checkpoint.tensor("gone"), "m.gguf lacks the tensor gone");
  EXPECT_REFUSED(checkpoint.tensor("matrix", {2, 32}), "has the shape [32, 2] but the settings call for [2, 32]");
}

TEST(Gguf, NamesEachKindOfDamage) {
  const auto with_tensor = [](const std::string& tensor) { return gguf_file({}, {tensor}); };
  const auto with_alignment = [](uint32_t type, const std::string& value) {
    return gguf_file({gguf_key("general.alignment", type, value)});
  };
  const auto with_array = [](uint32_t type, uint64_t count) {
    return gguf_file({gguf_key("k", 9, raw(type) + raw(count))});
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"plain text", "is not a GGUF file"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"<!DOCTYPE html>", "a web page"},
      {"GGUF" + raw<uint32_t>(1), "GGUF version 1"},
      {"GGUF" + raw<uint32_t>(3 << 24), "big-endian"},
      {"GGUF" + raw<uint32_t>(3) + raw(~uint64_t{0}), "claims 18446744073709551615 tensors"},
      {gguf_file({kKeys[0], kKeys[0]}), "the key count appears twice"},
      {gguf_file({gguf_key("k\n", 13, "")}), "the key k\\n has the unknown type 13"},
      {gguf_file({gguf_key("k", 8, raw(~uint64_t{0}))}), "too large for a header"},
      {with_array(10, uint64_t{1} << 61), "too large for a header"},
      {with_array(8, 1'000'000), "is truncated"},
      {with_array(9, 1), "an array of arrays"},
      {with_alignment(8, gguf_string("32")), "general.alignment is the string \"32\""},
      {with_alignment(10, raw<uint64_t>(32)), "general.alignment is the uint64 32"},
      {with_alignment(4, raw<uint32_t>(0)), "general.alignment is the uint32 0"},
      {with_alignment(4, raw<uint32_t>(48)), "general.alignment is the uint32 48"},
      {with_tensor(gguf_tensor("t", {4, 0})), "tensor t has the impossible shape [4, 0]"},
      {with_tensor(gguf_tensor("t", {~uint64_t{0}})), "impossible shape"},
      {with_tensor(gguf_tensor("t", {uint64_t{1} << 31, uint64_t{1} << 31})), "impossible shape"},
      {with_tensor(gguf_tensor("t", {1 << 16, 1 << 16, 1 << 16, 1 << 16})), "impossible shape"},
      {with_tensor(gguf_tensor("t", {1, 1, 1, 1, 1})), "5 dimensions"},
      {with_tensor(gguf_tensor("t", {256}, 35)), "tensor t has type TQ2_0"},
      {with_tensor(gguf_tensor("t", {32}, 256 + 8)), "type number 264"},
      {with_tensor(gguf_tensor("t", {128, 2}, 12)), "rows of 128 values, but Q4_K comes in blocks of 256"},
      {with_tensor(gguf_tensor("t", {4}, 0, 4)), "not a multiple of 32"},
      {with_tensor(gguf_tensor("t", {65})), "is truncated: tensor t"},
      {with_tensor(gguf_tensor("t", {16}, 0, ~uint64_t{31})), "is truncated: tensor t"},
      {gguf_file({}, {gguf_tensor("a", {9}), gguf_tensor("b", {1}, 0, 32)}), "tensors a and b overlap"},
      {gguf_file({}, {gguf_tensor("a", {1}), gguf_tensor("a", {1}, 0, 32)}), "a second tensor named a"},
  };
  const TemporaryFolder folder;
  for (const auto& [bytes, words] : cases) {
    const std::string message = error_of([&, &file = bytes] { open_checkpoint(save(folder / "m.gguf", file)); });
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, message);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "m.gguf", message);
  }
  EXPECT_REFUSED(open_checkpoint(folder / "gone.gguf"), "gone.gguf: No such file");
}

TEST(Gguf, AShortFileIsTruncatedButAShortFrontAsksForMore) {
  const TemporaryFolder folder;
  const std::string file = sound_gguf();
  const size_t header_bytes = gguf_header(kKeys, kTensors).size();
  for (size_t length = 1; length < file.size(); ++length) {
    const std::string front = file.substr(0, length);
    EXPECT_REFUSED(open_checkpoint(save(folder / "m.gguf", front)), "is truncated");
    EXPECT_EQ(checkpoint_from_gguf_header(bytes_of(front), "m", file.size()).has_value(), length >= header_bytes);
  }
  const Checkpoint remote = checkpoint_from_gguf_header(bytes_of(file).first(header_bytes), "m").value();
  EXPECT_EQ(remote.tensor("matrix").type, TensorType::q8_0);
  EXPECT_REFUSED(remote.tensor("norm").floats(), "only the header of m");
}

// Each damaged copy is either refused with an Error or readable to the end.
void expect_survives_damage(const std::string& sound, const std::filesystem::path& path) {
  constexpr int kTrials = 1500;
  int refused = 0;
  for (uint64_t trial = 0; trial < kTrials; ++trial) {
    std::string file = sound;
    for (uint64_t change = 0; change <= trial % 3; ++change) {
      const uint64_t random = mix_bits(4 * trial + change);
      file[random % file.size()] ^= static_cast<char>(1 << (random >> 61));
    }
    const std::string message = error_of([&] {
      const Checkpoint checkpoint = open_checkpoint(save(path, file));
      EXPECT_LE(checkpoint.tensor_bytes(), file.size());
      for (const Tensor& tensor : checkpoint.tensors) tensor.floats();
      for (const auto& entry : checkpoint.metadata.entries()) entry.second.describe();
    });
    EXPECT_EQ(message.find('\n'), std::string::npos);
    refused += message == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kTrials);
}

TEST(Gguf, SurvivesRandomDamage) {
  const TemporaryFolder folder;
  expect_survives_damage(sound_gguf(), folder / "m.gguf");
}

std::string part_of_three(uint16_t index, const std::string& tensor = "") {
  std::vector<std::string> keys{gguf_key("split.no", 2, raw(index)), gguf_key("split.count", 2, raw<uint16_t>(3)),
                                gguf_key("split.tensors.count", 5, raw<int32_t>(2))};
  if (index == 0) keys.push_back(kKeys[0]);
  return tensor.empty() ? gguf_header(keys, {}) : gguf_file(keys, {gguf_tensor(tensor, {1})}, raw<float>(index));
}

TEST(SplitGguf, OpensFromAnyPartThroughLinksWithNoTensorInTheFirst) {
  const TemporaryFolder folder;
  const std::vector<std::string> names{"m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"};
  std::filesystem::create_symlink(save(folder / "f00d", part_of_three(0)), folder / names[0]);
  std::filesystem::create_symlink(save(folder / "beef", part_of_three(1, "a")), folder / names[1]);
  EXPECT_REFUSED(open_checkpoint(folder / names[0]), "m-00003-of-00003.gguf is missing");
  save(folder / names[2], part_of_three(1, "b"));
  EXPECT_REFUSED(open_checkpoint(folder / names[0]), "m-00003-of-00003.gguf is not part 3 of 3");
  save(folder / names[2], part_of_three(2));
  EXPECT_REFUSED(open_checkpoint(folder / names[0]), "hold 1 tensors instead of 2");
  EXPECT_REFUSED(open_checkpoint(folder / "f00d"), "is one of 3 parts, but is not named like one");

  save(folder / names[2], part_of_three(2, "b"));
  for (const std::string& name : names) {
    EXPECT_EQ(split_file_names(name), names);
    const Checkpoint checkpoint = open_checkpoint(folder / name);
    EXPECT_EQ(checkpoint.metadata.entries().size(), 1);
    EXPECT_EQ(checkpoint.metadata.integer("count"), 7);
    EXPECT_EQ(checkpoint.tensor("a").floats(), Floats{1});
    EXPECT_EQ(checkpoint.tensor("b").floats(), Floats{2});
    EXPECT_EQ(checkpoint.files.size(), 3);
  }
}

TEST(SplitGguf, OtherNamesStandAlone) {
  for (const std::string name : {"m.gguf", "m-00000-of-00002.gguf", "m-00003-of-00002.gguf", "m-0000x-of-00002.gguf"}) {
    EXPECT_EQ(split_file_names(name), std::vector{name});
  }
}

class Safetensors : public testing::Test {
 protected:
  Safetensors() { save(folder / "config.json", R"({"hidden_size": 3})"); }

  Checkpoint open_with(const std::string& file) {
    save(folder / "model.safetensors", file);
    return open_checkpoint(folder.path());
  }
  static std::string one_tensor(const std::string& name, const std::string& dtype, const std::string& shape,
                                const std::string& range) {
    const auto json =
        fmt::format(R"({{"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}}}})", name, dtype, shape, range);
    return safetensors_file(json, raw(4.0F) + raw(5.0F));
  }

  const std::string mixed = safetensors_file(
      R"({"__metadata__":{"dtype":"mixed"},
          "a.weight":{"dtype":"BF16","shape":[1,2],"data_offsets":[8,12]},
          "a.hash":{"dtype":"I64","shape":[1],"data_offsets":[0,8]},
          "wave":{"dtype":"C64","shape":[1],"data_offsets":[14,22]},
          "nothing":{"dtype":"F32","shape":[0,4],"data_offsets":[0,0]},
          "scalar":{"dtype":"F16","shape":[],"data_offsets":[12,14]}})",
      raw<int64_t>(23703573157769) + raw<uint32_t>(0xc0003f80) + raw<uint16_t>(0x3800) + raw(0.0));
  const TemporaryFolder folder;
};

TEST_F(Safetensors, KeepsWeightsAndConstantsApart) {
  const Checkpoint checkpoint = open_with(mixed);
  EXPECT_EQ(checkpoint.format, Checkpoint::Format::safetensors);
  EXPECT_EQ(checkpoint.metadata.integer("hidden_size"), 3);
  EXPECT_EQ(checkpoint.tensors.size(), 2);
  EXPECT_EQ(checkpoint.tensor("a.weight").shape, (Integers{2, 1}));
  EXPECT_EQ(checkpoint.tensor("a.weight").floats(), (Floats{1, -2}));
  EXPECT_EQ(checkpoint.tensor("scalar").floats(), Floats{0.5});
  EXPECT_EQ(checkpoint.constants.integers("a.hash"), Integers{23703573157769});
  EXPECT_EQ(open_checkpoint(folder / "model.safetensors").path, folder.path());
}

TEST_F(Safetensors, ReadsButDoesNotMapMisalignedFloats) {
  const std::string json = R"({"t":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  for (const size_t length : {64, 65, 66}) {
    const Tensor tensor =
        open_with(safetensors_file(json + std::string(length - json.size(), ' '), raw(4.0F))).tensor("t");
    EXPECT_EQ(tensor.floats(), Floats{4});
    EXPECT_EQ(tensor.source->mapped().size(), length == 64 ? 4 : 0);
  }
}

TEST_F(Safetensors, FollowsTheIndexAndNamesAMissingShard) {
  const auto index = folder / "model.safetensors.index.json";
  save(index, R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  save(folder / "1.safetensors", one_tensor("a", "F32", "1", "0,4"));
  save(folder / "consolidated.safetensors", one_tensor("c", "F32", "1", "0,4"));
  EXPECT_REFUSED(open_checkpoint(folder.path()), "2.safetensors is missing");

  save(folder / "2.safetensors", one_tensor("b", "F32", "1", "4,8"));
  const Checkpoint checkpoint = open_checkpoint(folder / "2.safetensors");
  EXPECT_EQ(checkpoint.tensors.size(), 2);
  EXPECT_EQ(checkpoint.tensor("b").floats(), Floats{5});
  EXPECT_EQ(open_checkpoint(folder / "consolidated.safetensors").tensors[0].name, "c");

  save(index, R"({"weight_map": {"a": "1.safetensors", "b": "./1.safetensors"}})");
  EXPECT_EQ(open_checkpoint(folder.path()).files.size(), 1);
  save(index, R"({"weight_map": {"a": "x/../../1.safetensors"}})");
  EXPECT_REFUSED(open_checkpoint(folder.path()), "not a file in its folder");
}

TEST_F(Safetensors, NamesEachKindOfDamage) {
  EXPECT_REFUSED(open_with("abc"), "is truncated");
  EXPECT_REFUSED(open_with(raw<uint64_t>(99) + "{}"), "is truncated");
  EXPECT_REFUSED(open_with("version https://git-lfs.github.com/spec/v1\n"), "a Git LFS pointer");
  EXPECT_REFUSED(open_with(raw(~uint64_t{0})), "is not a safetensors file");
  EXPECT_REFUSED(open_with(safetensors_file("{,", "")), "model.safetensors is not valid JSON");
  EXPECT_REFUSED(open_with(one_tensor("t", "F32", "3", "0,12")), "is truncated: tensor t");
  EXPECT_REFUSED(open_with(one_tensor("t", "I64", "2", "0,16")), "is truncated");
  EXPECT_REFUSED(open_with(one_tensor("t", "F32", "2", "0,4")), "needs 8 bytes but has the range [0, 4]");
  EXPECT_REFUSED(open_with(one_tensor("t", "F32", "1", "-4,0")), "has the range [-4, 0]");
  EXPECT_REFUSED(open_with(one_tensor("t", "F32", "4294967296,4294967296", "0,4")), "impossible shape");
  EXPECT_REFUSED(open_with(one_tensor("t", "F8_E4M3", "8", "0,8")), "tensor t has type F8_E4M3");
}

TEST_F(Safetensors, RefusesConstantsThatAddUpToMoreThanTheFile) {
  const std::string entry = R"({"dtype":"U8","shape":[1000],"data_offsets":[0,1000]})";
  EXPECT_REFUSED(open_with(safetensors_file(fmt::format(R"({{"a":{0},"b":{0}}})", entry), std::string(1000, 'x'))),
                 "tensor b overlaps others");
}

TEST_F(Safetensors, RefusesAnEndlessOrHugeConfiguration) {
  std::filesystem::resize_file(folder / "config.json", (64 << 20) + 1);
  EXPECT_REFUSED(open_with(mixed), "config.json is larger than 64.0 MiB");
  std::filesystem::remove(folder / "config.json");
  std::filesystem::create_symlink("/dev/zero", folder / "config.json");
  EXPECT_REFUSED(open_with(mixed), "config.json is not a regular file");
}

TEST_F(Safetensors, SaysWhatAFolderLacks) {
  EXPECT_REFUSED(open_checkpoint(folder.path()), "has no .safetensors file");
  save(folder / "pytorch_model.bin", "");
  EXPECT_REFUSED(open_checkpoint(folder.path()), "has only .bin weights");
  save(folder / "m.gguf", "");
  EXPECT_REFUSED(open_checkpoint(folder.path()), "is a folder of GGUF files; give one of them");
  save(folder / "config.json", R"({"quantization_config": {"quant_method": "gptq"}})");
  EXPECT_REFUSED(open_with(mixed), "quantised by gptq");
  save(folder / "config.json", "{");
  EXPECT_REFUSED(open_with(mixed), "config.json is not valid JSON");
  std::filesystem::remove(folder / "config.json");
  EXPECT_REFUSED(open_with(mixed), "config.json is missing");
}

TEST_F(Safetensors, SurvivesRandomDamage) { expect_survives_damage(mixed, folder / "model.safetensors"); }

}  // namespace
}  // namespace benthic
