#include "package/package.h"

#include <gtest/gtest.h>

#include <fstream>

#include "formats/gguf_writer.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

using Tokens = std::vector<Token>;

// A copy of a tiny model whose control tokens are <|endoftext|>, <|im_start|> and <|im_end|>, in that order.
class PackageTest : public testing::Test {
 protected:
  PackageTest() { std::filesystem::copy("fixtures/models/llama", folder_.path()); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text;
  }

  // From the folder, and from a GGUF file made of it.
  std::vector<Package> both() const {
    const Package package = open_package(folder_.path());
    const TemporaryFolder other;
    write_gguf(gguf_checkpoint(package), other / "model.gguf", {.threads = 1});
    return {package, open_package(other / "model.gguf")};
  }

  TemporaryFolder folder_;
};

TEST_F(PackageTest, ATemplateFileComesBeforeTheTokenizersSettings) {
  write("tokenizer_config.json", R"({"chat_template": "from json"})");
  for (const Package& package : both()) EXPECT_EQ(package.chat_template, "from json");
  write("chat_template.jinja", "from a file\n");
  for (const Package& package : both()) {
    EXPECT_EQ(package.chat_template, "from a file\n");
    EXPECT_EQ(package.tool_template, "from a file\n");
  }
  write("additional_chat_templates/tool_use.jinja", "tools");
  for (const Package& package : both()) EXPECT_EQ(package.tool_template, "tools");
}

TEST_F(PackageTest, NamedTemplatesAreKeptApart) {
  write("tokenizer_config.json",
        R"({"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})");
  for (const Package& package : both()) {
    EXPECT_EQ(package.chat_template, "plain");
    EXPECT_EQ(package.tool_template, "tools");
  }
}

TEST_F(PackageTest, AModelMayHaveNoTemplate) {
  write("tokenizer_config.json", R"({"chat_template": null})");
  for (const Package& package : both()) EXPECT_EQ(package.chat_template, "");
}

TEST_F(PackageTest, EveryEndOfSequenceIdStops) {
  write("generation_config.json", R"({"eos_token_id": [77, 2, 50, 100000, -1]})");
  for (const Package& package : both()) EXPECT_EQ(package.stop_tokens, (Tokens{0, 2, 50, 77}));
}

TEST_F(PackageTest, TheTurnEnderStopsWhenEosIsAnotherToken) {
  write("generation_config.json", R"({"eos_token_id": 0})");
  write("tokenizer_config.json", R"({"eos_token": "<|endoftext|>", "chat_template": "{{ text }}<|im_end|>"})");
  for (const Package& package : both()) EXPECT_EQ(package.stop_tokens, (Tokens{0, 2}));
}

TEST_F(PackageTest, TheMakersSamplingSettingsAreTheDefaults) {
  write("generation_config.json",
        R"({"do_sample": true, "temperature": 0.6, "top_k": 20, "repetition_penalty": 1.05})");
  for (const Package& package : both()) {
    EXPECT_EQ(package.sampling.temperature, 0.6F);
    EXPECT_EQ(package.sampling.top_k, 20);
    EXPECT_EQ(package.sampling.top_p, 1);
    EXPECT_EQ(package.sampling.min_p, 0);
    EXPECT_EQ(package.sampling.repeat_penalty, 1.05F);
  }
  write("generation_config.json", R"({"do_sample": false, "temperature": 0.6})");
  for (const Package& package : both()) EXPECT_EQ(package.sampling.temperature, 0);
}

TEST_F(PackageTest, WithoutSamplingSettingsTheDefaultsAreThoseOfLlamaCpp) {
  std::filesystem::remove(folder_ / "generation_config.json");
  for (const Package& package : both()) {
    EXPECT_EQ(package.sampling.temperature, 0.8F);
    EXPECT_EQ(package.sampling.top_k, 40);
    EXPECT_EQ(package.sampling.top_p, 0.95F);
    EXPECT_EQ(package.sampling.min_p, 0.05F);
  }
}

TEST_F(PackageTest, ABadSettingIsNamedWithItsFile) {
  write("generation_config.json", R"({"temperature": "warm"})");
  const std::string error = error_of([&] { open_package(folder_.path()); });
  EXPECT_NE(error.find("generation_config.json"), std::string::npos) << error;
  EXPECT_NE(error.find("temperature"), std::string::npos) << error;
}

TEST_F(PackageTest, AFileNamesItsFolder) {
  EXPECT_EQ(open_package(folder_ / "model.safetensors").tokenizer.eos(), 2);
  std::filesystem::remove(folder_ / "model.safetensors");
  EXPECT_EQ(open_tokenizer(folder_.path()).eos(), 2);
  EXPECT_EQ(open_tokenizer(folder_ / "tokenizer.json").eos(), 2);
}

}  // namespace
}  // namespace benthic
