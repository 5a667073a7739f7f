#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "models/model.h"
#include "text/tokenizer.h"

namespace benthic {

struct ScriptRule {
  std::string when;   // text to look for; empty matches always
  std::string reply;  // markers and control tokens in it are parsed
};

struct Script {
  std::vector<ScriptRule> rules;
  // The tokens that start a turn of the assistant, and the one that ends it.
  std::string opening = "<|im_start|>assistant\n";
  std::string ender = "<|im_end|>";
  // What a template may write after the opening, which is not part of the reply, such as "<think>\n".
  std::vector<std::string> preambles = {"<think>\n\n</think>\n\n", "<think>\n"};
  int context = 262144;
  double seconds_per_token = 0;  // for tests that must catch a request under way
};

// A model for the real engine that answers by rules. The first rule whose `when` occurs between the end of the
// assistant's previous turn and the opening of the last one gives the reply; then the turn ends. In a prompt with no
// opening, the reply follows `when` itself. Pushed off its script, by a constraint or a bias, it ends the turn as soon
// as it may. The scripted token leads by 30, so any sampler takes it.
class ScriptedModel : public Model {
 public:
  ScriptedModel(Backend& backend, Tokenizer tokenizer, Script script)
      : backend_(backend),
        tokenizer_(std::move(tokenizer)),
        script_(std::move(script)),
        opening_(tokenizer_.encode(script_.opening)),
        ender_(tokenizer_.find(script_.ender).value()),
        facts_{.architecture = "scripted",
               .vocabulary_size = static_cast<int>(tokenizer_.size()),
               .hidden_size = kHiddenSize,
               .input_width = kHiddenSize,
               .layers = 1,
               .trained_context = script_.context},
        layout_{.groups = {{.page_bytes = 4096}}} {
    for (const ScriptRule& rule : script_.rules) replies_.push_back(tokenizer_.encode(rule.reply));
  }

  const ModelFacts& facts() const override { return facts_; }
  const StateLayout& layout() const override { return layout_; }

  // A hidden row is the next token, then the token itself, then ones.
  Rows forward(std::span<const StepRun> runs, const StatePools& /*pools*/) override {
    std::vector<float> rows;
    int computed = 0;
    for (const StepRun& step : runs) {
      const int end = step.run.start + step.run.count;
      for (int length = end - step.outputs + 1; length <= end; ++length) {
        rows.push_back(static_cast<float>(next_after(step.tokens.first(length))));
        rows.push_back(static_cast<float>(step.tokens[length - 1]));
        rows.insert(rows.end(), kHiddenSize - 2, 1);
      }
      computed += step.run.count;
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(computed * script_.seconds_per_token));
    if (rows.size() > capacity_) hidden_ = backend_.allocate((capacity_ = rows.size()) * sizeof(float));
    backend_.upload(*hidden_, 0, std::as_bytes(std::span(rows)));
    return {hidden_.get(), 0, static_cast<int>(rows.size()) / kHiddenSize, kHiddenSize, kHiddenSize};
  }

  void logits(Rows hidden, Rows out) override {
    std::vector<float> rows(static_cast<size_t>(hidden.count) * kHiddenSize);
    backend_.download(*hidden.buffer, hidden.offset * sizeof(float), std::as_writable_bytes(std::span(rows)));
    backend_.finish();
    for (int row = 0; row < out.count; ++row) {
      const size_t start = out.slice(row, 1).offset;
      backend_.zero_bytes(*out.buffer, start * sizeof(float), out.width * sizeof(float));
      const auto next = static_cast<Token>(rows[static_cast<size_t>(row) * kHiddenSize]);
      for (const auto& [token, logit] : {std::pair(ender_, 30.0F), std::pair(next, 60.0F)}) {
        backend_.upload(*out.buffer, (start + token) * sizeof(float), std::as_bytes(std::span(&logit, 1)));
      }
    }
  }

 private:
  static constexpr int kHiddenSize = 16;

  std::string text_of(std::span<const Token> tokens) const {
    std::string text;
    for (const Token token : tokens) text += tokenizer_.piece(token);
    return text;
  }

  size_t last_opening(std::span<const Token> tokens) const {
    return std::ranges::find_end(tokens, opening_).begin() - tokens.begin();
  }

  Token next_after(std::span<const Token> tokens) const {
    const size_t turn = last_opening(tokens);
    const bool is_chat = turn < tokens.size();
    std::span<const Token> question = tokens.first(turn);
    if (const size_t before = last_opening(question); is_chat && before < turn) {
      question = {std::ranges::find(question.subspan(before), ender_), question.end()};
    }
    const std::string asked = text_of(question);
    for (size_t rule = 0; rule < replies_.size(); ++rule) {
      const std::string& when = script_.rules[rule].when;
      const size_t found = asked.find(when);
      if (found == std::string::npos) continue;
      return continuation(
          rule, is_chat ? text_of(tokens.subspan(turn + opening_.size())) : asked.substr(found + when.size()));
    }
    return ender_;
  }

  Token continuation(size_t rule, std::string said) const {
    const std::string& reply = script_.rules[rule].reply;
    for (const std::string& preamble : script_.preambles) {
      if (!reply.starts_with(said) && said.starts_with(preamble)) said.erase(0, preamble.size());
    }
    if (!reply.starts_with(said) || reply == said) return ender_;
    size_t offset = 0;
    for (const Token token : replies_[rule]) {
      if (offset == said.size()) return token;
      offset += tokenizer_.piece(token).size();
    }
    return tokenizer_.encode(reply.substr(said.size())).front();
  }

  Backend& backend_;
  Tokenizer tokenizer_;
  Script script_;
  std::vector<std::vector<Token>> replies_;
  std::vector<Token> opening_;
  Token ender_;
  ModelFacts facts_;
  StateLayout layout_;
  size_t capacity_ = 0;
  std::unique_ptr<Buffer> hidden_;
};

}  // namespace benthic
