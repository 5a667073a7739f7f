#include "package/runtime.h"

#include <gtest/gtest.h>

#include <fstream>

#include "base/log.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

// The model was trained on 4,096 tokens, and keeps 256 bytes for each: 2 layers of keys and values of 32 halves.
class RuntimeTest : public testing::Test {
 protected:
  RuntimeTest() : outer_(set_notice_sink([this](std::string_view line) { notices_.append(line).append("\n"); })) {}
  ~RuntimeTest() override { set_notice_sink(outer_); }

  std::vector<Token> reply(Runtime& runtime) const {
    return runtime.engine()
        .generate({.prompt = package_.tokenizer.encode("the sea"), .sampling = {.temperature = 0}, .max_tokens = 6})
        .tokens;
  }

  std::string notices_;
  NoticeSink outer_;
  const Package package_ = open_package("fixtures/models/llama");
};

TEST_F(RuntimeTest, WithRoomTheContextIsTheTrainedOneAndNothingIsSaid) {
  Runtime runtime(package_, {.threads = 1});
  EXPECT_EQ(runtime.engine().context(), 4096);
  EXPECT_EQ(runtime.plan().placement, Placement::packed);
  EXPECT_EQ(notices_, "");
}

TEST_F(RuntimeTest, WhatMemoryForcesIsSaidAndChangesNoReply) {
  Runtime roomy(package_, {.threads = 1});
  Runtime tight(package_, {.threads = 1, .memory_limit = kWorkingBytes + 600000});
  EXPECT_EQ(tight.plan().placement, Placement::mapped);
  EXPECT_EQ(tight.engine().context(), tight.plan().context);
  EXPECT_LE(tight.engine().context() * 256, 600000);
  EXPECT_NE(notices_.find("the weights stay in their file"), std::string::npos) << notices_;
  EXPECT_NE(notices_.find("of the model's 4096 tokens"), std::string::npos) << notices_;
  EXPECT_EQ(reply(roomy).size(), 6U);
  EXPECT_EQ(reply(tight), reply(roomy));
}

TEST_F(RuntimeTest, AContextBeyondTheTrainedOneWorksWithANotice) {
  Runtime runtime(package_, {.threads = 1, .engine = {.context = 5000}});
  EXPECT_EQ(runtime.engine().context(), 5120);
  EXPECT_NE(notices_.find("beyond the 4096"), std::string::npos) << notices_;
}

TEST_F(RuntimeTest, ADraftModelMustShareTheVocabulary) {
  Runtime plain(package_, {.threads = 1});
  const Package relative = open_package("fixtures/models/qwen2");
  Runtime drafting(package_, {.threads = 1}, &relative);
  EXPECT_EQ(reply(drafting), reply(plain));

  const TemporaryFolder folder;
  std::filesystem::copy("fixtures/models/llama", folder.path());
  std::string json = read_file(folder / "tokenizer.json");
  for (size_t at = json.find("im_start"); at != std::string::npos; at = json.find("im_start"))
    json.replace(at, 8, "begin");
  std::ofstream(folder / "tokenizer.json") << json;
  const Package stranger = open_package(folder.path());
  const std::string error = error_of([&] { Runtime refused(package_, {.threads = 1}, &stranger); });
  EXPECT_NE(error.find("token 1 is '<|begin|>', not '<|im_start|>'"), std::string::npos) << error;
}

}  // namespace
}  // namespace benthic
