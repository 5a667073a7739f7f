#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "chat/chat_format.h"
#include "chat/reply.h"
#include "engine/constraint.h"
#include "support/vocabularies.h"
#include "text/utf8.h"

// Plays the engine's part in a reply, with tokens that a test chooses.
namespace benthic::rig {

using Merges = std::vector<std::pair<std::string, std::string>>;

inline const std::vector<std::string> kControls{"<end>",  "<turn>",  "[TOOL_CALLS]", "[CALL_ID]",
                                                "[ARGS]", "[THINK]", "[/THINK]",     "<|python_tag|>"};
inline const std::vector<std::string> kMarkers{"<think>", "</think>", "<tool_call>", "</tool_call>"};

inline Tokenizer tokenizer_with(const Merges& merges = {}) {
  return Tokenizer(byte_vocabulary(merges, kControls, kMarkers));
}

// A template that lists its tools, and writes each call `c` so.
inline std::string template_with(const std::string& call, const std::string& opening = "") {
  return "{{ tools|tojson }}{% for m in messages %}<turn>{{ m.content }}{% for t in m.tool_calls %}"
         "{% set c = t.function %}" +
         call + "{% endfor %}<end>{% endfor %}{% if add_generation_prompt %}<turn>" + opening + "{% endif %}";
}

inline const std::string kObject = R"({"name": "{{ c.name }}", "arguments": {{ c.arguments|tojson }}})";
inline const std::string kThinks = "{{ '<think></think>' if enable_thinking is false }}";
inline const std::string kPlain = "{% for m in messages %}<turn>{{ m.content }}<end>{% endfor %}<turn>";
inline const std::string kHermes = template_with("<tool_call>\n" + kObject + "\n</tool_call>", kThinks);
inline const std::string kLlama = template_with(R"({"name": "{{ c.name }}", "parameters": {{ c.arguments|tojson }}})");
inline const std::string kMistralList = template_with("[TOOL_CALLS] [" + kObject + "]");
inline const std::string kMistral =
    template_with("[TOOL_CALLS]{{ c.name }}[ARGS]{{ c.arguments|tojson }}", "{# [THINK] [/THINK] #}");
inline const std::string kMistralWithIds =
    template_with("[TOOL_CALLS]{{ c.name }}[CALL_ID]{{ t.id }}[ARGS]{{ c.arguments|tojson }}");
inline const std::string kXml = template_with(
    "<tool_call>\n<function={{ c.name }}>\n{% for k, v in c.arguments|items %}<parameter={{ k }}>\n{{ v }}\n"
    "</parameter>\n{% endfor %}</function>\n</tool_call>",
    kThinks);

inline const std::vector<Tool> kTools{
    {"add", "", R"({"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]})"},
    {"add_note", "", R"({"properties": {"text": {"type": "string", "maxLength": 500000}}})"},
    {"now"}};

inline Prompt prompt_for(const Tokenizer& tokenizer, const std::string& source, std::vector<Tool> tools = kTools,
                         std::optional<bool> thinking = std::nullopt) {
  return ChatFormat(tokenizer, source, {}).render({{{Role::user, "Q"}}, std::move(tools), thinking});
}

inline bool allows(Constraint* constraint, Token token) {
  const std::span<const uint64_t> mask = constraint != nullptr ? constraint->allowed() : std::span<const uint64_t>();
  return mask.empty() || (mask[token / 64] >> token % 64 & 1) != 0;
}

// One reply. It checks that the events keep their promises and add up to the whole.
class Player {
 public:
  Player(const Replier& replier, const Prompt& prompt, const ReplyOptions& options)
      : request_(replier.request(prompt, options, listener(), [this](Reply reply) { reply_ = std::move(reply); })) {}

  Constraint* constraint() const { return request_.constraint.get(); }
  const Message& streamed() const { return streamed_; }
  const std::vector<ToolCall>& started() const { return started_; }

  void push(Token token) {
    if (is_stopped_) return;
    if (constraint() != nullptr) constraint()->accept(token);
    is_stopped_ = !request_.on_token(token, {});
  }

  Reply finish(FinishReason reason = FinishReason::stop_token) {
    request_.on_finish({.reason = is_stopped_ ? FinishReason::stopped : reason});
    EXPECT_EQ(streamed_.reasoning, reply_.message.reasoning);
    EXPECT_EQ(streamed_.text, reply_.message.text);
    EXPECT_EQ(fields_of(streamed_.tool_calls), fields_of(reply_.message.tool_calls));
    std::set<std::string> ids;
    for (const ToolCall& call : started_) EXPECT_TRUE(ids.insert(call.id).second && call.id.size() == 9);
    return reply_;
  }

 private:
  static std::string fields_of(const std::vector<ToolCall>& calls) {
    std::string fields;
    for (const ToolCall& call : calls) fields += call.id + " " + call.name + " " + call.arguments + "\n";
    return fields;
  }

  static void append(std::string& whole, std::string_view piece) {
    EXPECT_TRUE(!piece.empty() && is_valid_utf8(piece)) << piece;
    whole += piece;
  }

  ReplyListener listener() {
    return {
        .on_reasoning = [this](std::string_view text) { append(streamed_.reasoning, text); },
        .on_text = [this](std::string_view text) { append(streamed_.text, text); },
        .on_call_start =
            [this](int index, const ToolCall& call) {
              EXPECT_EQ(index, std::ssize(started_));
              started_.push_back(call);
            },
        .on_call_arguments = [this](int index, std::string_view text) { append(started_.at(index).arguments, text); },
        .on_call_end = [this](int index, const ToolCall&) { streamed_.tool_calls.push_back(started_.at(index)); }};
  }

  Message streamed_;
  std::vector<ToolCall> started_;
  Reply reply_;
  bool is_stopped_ = false;
  Request request_;
};

// Such as "(reasoning)text add{...} !add: problem".
inline std::string summary_of(const Reply& reply) {
  const Message& message = reply.message;
  std::string summary = (message.reasoning.empty() ? "" : "(" + message.reasoning + ")") + message.text;
  for (const ToolCall& call : message.tool_calls) summary += " " + call.name + call.arguments;
  for (const auto& [call, problem] : reply.invalid_calls) summary += " !" + call.name + ": " + problem;
  return summary + (reply.stop_string ? " stop=" + *reply.stop_string : "");
}

}  // namespace benthic::rig
