#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "hub/name.h"
#include "hub/selection.h"

namespace benthic {
namespace {

std::string parsed(std::string_view text) {
  const auto name = parse_model_name(text);
  return name ? name->repository + " " + name->quant : "a path";
}

std::string chosen(const FileNames& names, std::string_view quant) {
  const std::vector<GgufVariant> variants = gguf_variants(names);
  const GgufVariant* variant = choose_variant(variants, quant);
  return variant == nullptr ? "none" : variant->parts.front();
}

TEST(ModelName, ANameIsToldFromAPath) {
  EXPECT_EQ(parsed("Qwen/Qwen3-0.6B"), "Qwen/Qwen3-0.6B ");
  EXPECT_EQ(parsed("a/b:Q4_K_M"), "a/b Q4_K_M");
  EXPECT_EQ(parsed("hf.co/a/b:sub/file.gguf"), "a/b sub/file.gguf");
  EXPECT_EQ(parsed("https://huggingface.co/a/b.gguf"), "a/b.gguf ");
  for (const char* text : {"", "a", "a/", "/a", "./a", "../a", "a/..", "a/b/c", "a/b.gguf", "a/b:", "a/b:../c",
                           "a--b/c", "a/b c", "a/b?c", "~/a"}) {
    EXPECT_EQ(parsed(text), "a path") << text;
  }
}

TEST(ModelName, FoldersAreNamedAsInHuggingfaceHub) {
  EXPECT_EQ(folder_of_repository("openai-community/gpt2"), "models--openai-community--gpt2");
  EXPECT_EQ(repository_of_folder("models--openai-community--gpt2"), "openai-community/gpt2");
  for (const char* folder : {"datasets--a--b", "models--gpt2", ".locks"}) EXPECT_FALSE(repository_of_folder(folder));
}

TEST(ModelName, NoAcceptedNameLeavesItsFolder) {
  std::mt19937 random(7);
  const std::vector<std::string> pieces{"a",  "Q8_0", ".", "..", "/",     "/",
                                        "\\", ":",    "-", "_",  ".gguf", std::string(1, '\0')};
  int safe = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    for (unsigned count = random() % 7; count > 0; --count) text += pieces[random() % pieces.size()];
    if (is_safe_file_name(text)) {
      ++safe;
      ASSERT_EQ((std::filesystem::path("/cache") / text).lexically_normal().string(), "/cache/" + text);
      ASSERT_LE(gguf_variants({text}).size(), 1U);
    }
    if (const auto name = parse_model_name(text)) {
      const std::string folder = folder_of_repository(name->repository);
      ASSERT_EQ(folder.find('/'), std::string::npos) << text;
      ASSERT_EQ(repository_of_folder(folder), name->repository);
    }
  }
  EXPECT_GT(safe, 1000);
}

TEST(Selection, TheQuantIsReadFromPublishedNames) {
  EXPECT_EQ(quant_of_file("Qwen3-4B-Q4_K_M.gguf"), "Q4_K_M");
  EXPECT_EQ(quant_of_file("mistral-7b-v0.1.Q5_K_S.gguf"), "Q5_K_S");
  EXPECT_EQ(quant_of_file("qwen2.5-0.5b-instruct-fp16.gguf"), "FP16");
  EXPECT_EQ(quant_of_file("Model.i1-IQ2_XXS.gguf"), "IQ2_XXS");
  EXPECT_EQ(quant_of_file("gemma_2b_q8_0.gguf"), "Q8_0");
  EXPECT_EQ(quant_of_file("UD-Q4_K_XL/Big-FP8-UD-Q4_K_XL-00002-of-00004.gguf"), "UD-Q4_K_XL");
  EXPECT_EQ(quant_of_file("BF16/model-00001-of-00002.gguf"), "BF16");
  EXPECT_EQ(quant_of_file("Qwen3-Flash.gguf"), "");
}

TEST(Selection, AQuantMatchesAWholeType) {
  const FileNames names{"m-BF16.gguf",  "m-Q4_K.gguf",     "m-Q4_K_M.gguf",
                        "m-IQ1_S.gguf", "m-UD-IQ1_S.gguf", "mmproj-F16.gguf"};
  EXPECT_EQ(chosen(names, "q4_k"), "m-Q4_K.gguf");
  EXPECT_EQ(chosen(names, "IQ1_S"), "m-IQ1_S.gguf");
  EXPECT_EQ(chosen(names, "UD-IQ1_S"), "m-UD-IQ1_S.gguf");
  EXPECT_EQ(chosen(names, "F16"), "none");
  EXPECT_EQ(chosen(names, ""), "m-Q4_K_M.gguf");
}

TEST(Selection, NothingIsGuessed) {
  const FileNames names{"large-Q8_0.gguf", "small-Q8_0.gguf"};
  EXPECT_EQ(chosen(names, "Q8_0"), "none");
  EXPECT_EQ(chosen(names, ""), "none");
  EXPECT_EQ(chosen(names, "small-Q8_0.gguf"), "small-Q8_0.gguf");
  EXPECT_EQ(chosen({"model.gguf", "imatrix.gguf"}, ""), "model.gguf");
}

}  // namespace
}  // namespace benthic
