// The C++ interface, and through it the C one, where the sanitizers can see them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <semaphore>

#include "benthic/benthic.hpp"

namespace benthic {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kFixture = "fixtures/models/llama";

template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(benthic_status_name(error.status())) + ": " + error.what();
  }
  return "no error";
}

class CppInterface : public testing::Test {
 protected:
  // The fixture's weights are random, so its one call is forced on it.
  Agent agent_with(ToolFunction function) {
    Agent agent(model_, {.max_tokens = 120, .temperature = 0, .tool_choice = "required", .max_rounds = 1});
    agent.add_tool(tool_, std::move(function), 600);
    return agent;
  }

  Model model_{kFixture, {.threads = 1}};
  const Tool tool_{"dive", "Dives.",
                   R"({"type": "object", "properties": {"to": {"const": 7}}, "required": ["to"],
                       "additionalProperties": false})"};
};

TEST_F(CppInterface, EveryOptionIsOneThatTheLibraryKnows) {
  Model model(kFixture, {256, 1, 7, "q8_0", "mapped", uint64_t{1} << 32, 1 << 20, 0, "yarn", 2.0, 500.0, 128, kFixture,
                         "{{ messages[0].content }}{{ x }}"});
  EXPECT_EQ(model.facts().context_size, 256);
  EXPECT_EQ(model.prefill_chunk(), 7);
  EXPECT_EQ(model.detokenize(model.render("a", {.template_arguments = R"({"x": "b"})", .open_reply = false})), "ab");
  const Token letter = model.tokenize("z").at(0);
  Agent agent(model, {3,    0.5,    5,     0.9, 0.1,   1.1, 8,    0.1,   0.1, {{letter, 100}},
                      1,    {"q"},  true,  {},  false, {},  true, false, 100, "{}",
                      1000, "none", false, 2,   2,     1,   1.5,  100});
  EXPECT_EQ(agent.run("a").text, "zzz");
}

TEST_F(CppInterface, PartsOfAPromptAreJoined) {
  std::vector<Token> tokens = model_.tokenize("a<|im_end|>", {.control_tokens = true});
  ASSERT_EQ(tokens.size(), 2);
  tokens.push_back(40);
  Prompt parts("a");
  parts.add_text("<|im_end|>", true).add_tokens(std::vector<Token>{40});
  EXPECT_EQ(model_.logits(parts, 3), model_.logits(tokens, 3));
}

TEST_F(CppInterface, ImagesGoInMessagesTasksAndResults) {
  Model model("fixtures/models/qwen3vl", {.threads = 1, .images = true, .image_min_tokens = 1, .image_max_tokens = 10});
  constexpr Token kPad = 287;
  const Image wide = Image::open("fixtures/images/wide.png");
  const std::vector<Token> asked = model.render(Content{wide, "What?"});
  EXPECT_EQ(std::ranges::count(asked, kPad), 4 * 2);
  Prompt prompt;
  prompt.add_text("<|im_start|>user\n", true)
      .add_image(wide)
      .add_text("What?<|im_end|>\n<|im_start|>assistant\n", true);
  EXPECT_EQ(model.generate(prompt, {.max_tokens = 4, .temperature = 0}).tokens,
            model.chat(Content{wide, "What?"}, {.max_tokens = 4, .temperature = 0}).tokens);

  Agent agent(
      model,
      {.max_tokens = 120, .temperature = 0, .tool_choice = "required", .parallel_calls = false, .max_rounds = 1});
  agent.add_tool(tool_, [&](std::string_view, const std::stop_token&) { return Content{"Here:", wide, wide}; });
  int shown = 0;
  agent.run(wide, {}, {.on_tool_result = [&](const ToolResult& result) { shown += result.images; }});
  EXPECT_EQ(shown, 2);
  EXPECT_EQ(std::ranges::count(model.render(Conversation(agent.conversation())), kPad), 3 * 4 * 2);
  EXPECT_THAT(refusal([&] { agent.run({"a", Image{"b"}}); }), StartsWith("unsupported: part 2 of 2 is not a JPEG"));
  EXPECT_THAT(refusal([] { Image::open("absent.png"); }), StartsWith("not_found: "));
}

TEST_F(CppInterface, EmbeddingsMustHaveTheInputWidth) {
  const auto width = static_cast<size_t>(model_.facts().input_embedding_size);
  const std::vector<float> values(4 * width, 1);
  EXPECT_EQ(model_.generate(Prompt().add_embeddings(values, width, {2, 5}), {.max_tokens = 1}).computed, 4);
  EXPECT_THAT(refusal([&] { model_.logits(Prompt().add_embeddings(values, 2 * width)); }),
              HasSubstr("have a width of"));
  EXPECT_THAT(refusal([&] { Prompt().add_embeddings(values, width + 1); }), HasSubstr("not whole rows"));
}

TEST_F(CppInterface, AStateMovesToAnotherModelAndADamagedOneIsRefused) {
  std::vector<std::byte> state = model_.save_state("0123456789");
  Model other(kFixture, {.threads = 1});
  EXPECT_EQ(other.restore_state(state).tokens, model_.tokenize("0123456789"));
  EXPECT_EQ(other.generate("0123456789!", {.max_tokens = 1}).computed, 1);
  state.pop_back();
  EXPECT_THAT(refusal([&] { other.restore_state(state); }), StartsWith("malformed: "));
}

TEST_F(CppInterface, ThreadsGetWhatTheyWouldAlone) {
  const auto reply = [&](uint64_t seed) { return model_.chat("Hi", {.max_tokens = 20, .seed = seed}).tokens; };
  std::vector<std::future<std::vector<Token>>> replies;
  for (uint64_t seed = 0; seed < 4; ++seed) replies.push_back(std::async(std::launch::async, reply, seed));
  for (uint64_t seed = 0; seed < 4; ++seed) EXPECT_EQ(replies[seed].get(), reply(seed));
}

TEST_F(CppInterface, AStopTokenCancels) {
  std::stop_source stop;
  stop.request_stop();
  Model roomy(kFixture, {.context_size = 1 << 16, .threads = 1});
  const Listener listener{.stop = stop.get_token()};
  EXPECT_EQ(roomy.generate("a", {.ignore_eos = true}, listener).finish, "cancelled");
  EXPECT_THAT(refusal([&] { roomy.logits(std::vector<Token>(1 << 16, 40), 1, listener); }), StartsWith("cancelled: "));
}

TEST_F(CppInterface, AListenersExceptionGoesToTheCallerButNeverThroughC) {
  EXPECT_THROW(model_.chat("Hi", {}, {.on_progress = [](const Progress&) { throw 7; }}), int);

  benthic_job* job = nullptr;
  ASSERT_EQ(benthic_logits(model_.handle(), Prompt("a").handle(), nullptr, &job), BENTHIC_OK);
  const benthic_listener throwing = [](benthic_job*, const benthic_event*, void*) { throw std::logic_error("mine"); };
  EXPECT_EQ(benthic_job_wait(job, throwing, nullptr, nullptr), BENTHIC_INTERNAL);
  EXPECT_STREQ(benthic_last_error(), "mine");
  benthic_job_free(job);
}

TEST_F(CppInterface, AChatsCallIsAnsweredInItsConversation) {
  Conversation conversation("Dive.");
  conversation.add_tool(tool_);
  const Result reply =
      model_.chat(conversation, {.temperature = 0, .tool_choice = "required", .parallel_calls = false});
  ASSERT_EQ(reply.message.calls.size(), 1);
  const std::string& id = reply.message.calls[0].id;
  EXPECT_THAT(refusal([&] { conversation.add_tool_result(id, "cold"); }), HasSubstr("has no call"));
  const Conversation before = conversation;
  conversation.add_reply(reply).add_tool_result(id, "cold");
  EXPECT_THAT(model_.detokenize(model_.render(conversation)), HasSubstr("cold"));
  EXPECT_THAT(before.to_json(), testing::Not(HasSubstr("cold")));
}

TEST_F(CppInterface, AToolsExceptionGoesToTheModel) {
  Agent agent = agent_with([](std::string_view, std::stop_token) -> std::string { throw std::range_error("deep"); });
  std::vector<ToolResult> results;
  agent.run("Dive.", {.parallel_calls = false}, {.on_tool_result = [&](const auto& one) { results.push_back(one); }});
  ASSERT_EQ(results.size(), 1);
  EXPECT_TRUE(results[0].is_error);
  EXPECT_THAT(agent.conversation().to_json(), HasSubstr("Error: deep"));
}

TEST_F(CppInterface, ACallThatIgnoresItsStopIsLeftBehindSafely) {
  struct Gates {
    std::stop_source cancel;
    std::binary_semaphore may_end{0};
    std::promise<bool> was_stopped;
  };
  const auto gates = std::make_shared<Gates>();
  std::future<bool> was_stopped = gates->was_stopped.get_future();
  const auto stubborn = [gates](std::string_view, const std::stop_token& stop) {
    gates->cancel.request_stop();
    gates->may_end.acquire();
    gates->was_stopped.set_value(stop.stop_requested());
    return "late";
  };
  EXPECT_EQ(agent_with(stubborn).run("Dive.", {.parallel_calls = false}, {.stop = gates->cancel.get_token()}).finish,
            "cancelled");
  gates->may_end.release();
  EXPECT_TRUE(was_stopped.get());
}

}  // namespace
}  // namespace benthic
