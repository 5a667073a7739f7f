#include "support/scripted_model.h"

#include <gtest/gtest.h>

#include "compute/cpu/cpu_backend.h"
#include "engine/engine.h"
#include "support/vocabularies.h"

namespace benthic {
namespace {

TEST(ScriptedModel, AnswersTheLastTurnByItsRules) {
  const Tokenizer tokenizer(byte_vocabulary({}, {"<|im_start|>", "<|im_end|>"}));
  const auto backend = make_cpu_backend({.threads = 1});
  ScriptedModel model(*backend, tokenizer, {.rules = {{"sea", "Salt."}, {"sky", "Air."}}});
  Engine engine(model, *backend);
  const auto answer = [&](const std::string& prompt) {
    const Request request{.prompt = tokenizer.encode(prompt), .stop_tokens = {*tokenizer.find("<|im_end|>")}};
    return tokenizer.decode(engine.generate(request).tokens);
  };
  EXPECT_EQ(answer("sea?<|im_start|>assistant\n"), "Salt.");
  EXPECT_EQ(answer("sea?<|im_start|>assistant\nsea<|im_end|>sky?<|im_start|>assistant\n<think>\n"), "Air.");
  EXPECT_EQ(answer("land?<|im_start|>assistant\n"), "");
  EXPECT_EQ(answer("the sky"), "Air.");
}

}  // namespace
}  // namespace benthic
