#pragma once

#include <charconv>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "benthic/cpp/error.h"

// Whatever is left unset has the default that docs/library.md gives.
namespace benthic::inline v1 {

using Token = benthic_token;

struct LoadOptions {
  std::optional<int> context_size{};
  std::optional<int> threads{};
  std::optional<int> prefill_chunk{};
  std::optional<std::string> kv_type{};
  std::optional<std::string> placement{};
  std::optional<uint64_t> max_memory{};
  std::optional<uint64_t> cache_ram{};
  std::optional<uint64_t> cache_disk{};
  std::optional<std::string> rope_scaling{};
  std::optional<double> rope_scale{};
  std::optional<double> rope_base{};
  std::optional<int> rope_original_context{};
  std::optional<std::string> draft_model{};
  std::optional<std::string> chat_template{};
  std::optional<bool> images{};
  std::optional<std::string> mmproj{};
  std::optional<int> image_min_tokens{};
  std::optional<int> image_max_tokens{};
  std::optional<std::string> device{};
  std::optional<int> gpu_layers{};
  std::optional<int> cpu_expert_layers{};
};

struct EmbeddingOptions {
  std::optional<int> columns{};  // the rows are a grid this wide, and take positions as an image does
  std::optional<Token> token{};  // that each row counts as, where an id matters
};

struct TokenizeOptions {
  bool control_tokens = false;  // text such as <|im_end|> becomes that token
  bool add_bos = false;
};

// A function refuses those that it has no use for.
struct Options {
  std::optional<int> max_tokens{};
  std::optional<double> temperature{};
  std::optional<int> top_k{};
  std::optional<double> top_p{};
  std::optional<double> min_p{};
  std::optional<double> repeat_penalty{};
  std::optional<int> repeat_last_n{};
  std::optional<double> presence_penalty{};
  std::optional<double> frequency_penalty{};
  std::map<Token, double> logit_bias{};
  std::optional<uint64_t> seed{};
  std::vector<std::string> stop{};
  std::optional<bool> ignore_eos{};
  std::optional<std::string> json_schema{};
  std::optional<bool> strict_schema{};
  std::optional<std::string> grammar{};
  std::optional<bool> use_cache{};

  // For conversations.
  std::optional<bool> thinking{};
  std::optional<int> reasoning_budget{};
  std::optional<std::string> template_arguments{};
  std::optional<int64_t> date{};
  std::optional<std::string> tool_choice{};
  std::optional<bool> parallel_calls{};

  // For agents.
  std::optional<int> max_rounds{};
  std::optional<int> max_calls{};
  std::optional<int> max_repeats{};
  std::optional<double> tool_timeout_seconds{};
  std::optional<uint64_t> max_result_bytes{};

  // For Model::render.
  std::optional<bool> open_reply{};
};

namespace detail {

// Owns a list of benthic_option.
class OptionList {
 public:
  template <class Value>
  OptionList& add(std::string name, const Value& value) {
    entries_.emplace_back(std::move(name), text_of(value));
    return *this;
  }
  template <class Value>
  OptionList& add(std::string name, const std::optional<Value>& value) {
    return value ? add(std::move(name), *value) : *this;
  }

  const benthic_option* get() {
    list_.clear();
    for (const auto& [name, value] : entries_) list_.push_back({terminated(name), terminated(value)});
    list_.push_back({nullptr, nullptr});
    return list_.data();
  }

  template <class Value>
  static std::string text_of(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<Value>) {
      char digits[32];
      return std::string(digits, std::to_chars(digits, std::end(digits), value).ptr);
    } else {
      return value;
    }
  }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
  std::vector<benthic_option> list_;
};

#define BENTHIC_ADD_OPTION(name) list.add(#name, options.name)

inline OptionList list_of(const LoadOptions& options) {
  OptionList list;
  BENTHIC_ADD_OPTION(context_size);
  BENTHIC_ADD_OPTION(threads);
  BENTHIC_ADD_OPTION(prefill_chunk);
  BENTHIC_ADD_OPTION(kv_type);
  BENTHIC_ADD_OPTION(placement);
  BENTHIC_ADD_OPTION(max_memory);
  BENTHIC_ADD_OPTION(cache_ram);
  BENTHIC_ADD_OPTION(cache_disk);
  BENTHIC_ADD_OPTION(rope_scaling);
  BENTHIC_ADD_OPTION(rope_scale);
  BENTHIC_ADD_OPTION(rope_base);
  BENTHIC_ADD_OPTION(rope_original_context);
  BENTHIC_ADD_OPTION(draft_model);
  BENTHIC_ADD_OPTION(chat_template);
  BENTHIC_ADD_OPTION(images);
  BENTHIC_ADD_OPTION(mmproj);
  BENTHIC_ADD_OPTION(image_min_tokens);
  BENTHIC_ADD_OPTION(image_max_tokens);
  BENTHIC_ADD_OPTION(device);
  BENTHIC_ADD_OPTION(gpu_layers);
  BENTHIC_ADD_OPTION(cpu_expert_layers);
  return list;
}

inline OptionList list_of(const Options& options) {
  OptionList list;
  BENTHIC_ADD_OPTION(max_tokens);
  BENTHIC_ADD_OPTION(temperature);
  BENTHIC_ADD_OPTION(top_k);
  BENTHIC_ADD_OPTION(top_p);
  BENTHIC_ADD_OPTION(min_p);
  BENTHIC_ADD_OPTION(repeat_penalty);
  BENTHIC_ADD_OPTION(repeat_last_n);
  BENTHIC_ADD_OPTION(presence_penalty);
  BENTHIC_ADD_OPTION(frequency_penalty);
  BENTHIC_ADD_OPTION(seed);
  BENTHIC_ADD_OPTION(ignore_eos);
  BENTHIC_ADD_OPTION(json_schema);
  BENTHIC_ADD_OPTION(strict_schema);
  BENTHIC_ADD_OPTION(grammar);
  BENTHIC_ADD_OPTION(use_cache);
  BENTHIC_ADD_OPTION(thinking);
  BENTHIC_ADD_OPTION(reasoning_budget);
  BENTHIC_ADD_OPTION(template_arguments);
  BENTHIC_ADD_OPTION(date);
  BENTHIC_ADD_OPTION(tool_choice);
  BENTHIC_ADD_OPTION(parallel_calls);
  BENTHIC_ADD_OPTION(max_rounds);
  BENTHIC_ADD_OPTION(max_calls);
  BENTHIC_ADD_OPTION(max_repeats);
  BENTHIC_ADD_OPTION(tool_timeout_seconds);
  BENTHIC_ADD_OPTION(max_result_bytes);
  BENTHIC_ADD_OPTION(open_reply);
  for (const std::string& text : options.stop) list.add("stop", text);
  for (const auto& [token, bias] : options.logit_bias) {
    list.add("logit_bias", OptionList::text_of(token).append("=").append(OptionList::text_of(bias)));
  }
  return list;
}

#undef BENTHIC_ADD_OPTION

}  // namespace detail
}  // namespace benthic::inline v1
