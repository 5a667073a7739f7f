#include "package/generation.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>
#include <string_view>

#include "base/error.h"
#include "formats/side_files.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr std::string_view kTemplateKey = "tokenizer.chat_template";
constexpr std::string_view kStopTokensKey = "tokenizer.ggml.eos_token_ids";
constexpr int64_t kLargestInteger = std::numeric_limits<int32_t>::max();

// Many files name only the end of a document as their EOS, while their template ends a turn with one of these.
constexpr std::array<std::string_view, 8> kTurnEnders{
    "<|im_end|>",      "<|eot_id|>", "<|eom_id|>",    "<end_of_turn>",
    "<|end_of_turn|>", "<|end|>",    "<|endoftext|>", "<|end_of_text|>",
};

std::string read_template(const std::filesystem::path& path) {
  return decode_text_file(read_side_file(path), path.string());
}

// By name. As in transformers, template files replace what the JSON files say.
std::map<std::string, std::string> find_templates(const std::filesystem::path& folder) {
  std::map<std::string, std::string> templates;
  if (const auto path = folder / "chat_template.jinja"; std::filesystem::exists(path)) {
    templates["default"] = read_template(path);
  }
  if (const auto path = folder / "additional_chat_templates/tool_use.jinja"; std::filesystem::exists(path)) {
    templates["tool_use"] = read_template(path);
  }
  for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
    if (!templates.empty()) break;
    const Metadata json = read_side_json(folder / name);
    const Value* single = json.find("chat_template");
    if (single != nullptr && single->size() > 0) templates["default"] = json.text("chat_template");
    for (int index = 0; json.contains(fmt::format("chat_template.{}.name", index)); ++index) {
      const Metadata entry = json.under(fmt::format("chat_template.{}.", index));
      templates[entry.text("name")] = entry.text("template");
    }
  }
  return templates;
}

void import_templates(const std::filesystem::path& folder, Metadata& out) {
  std::vector<std::string> names;
  for (const auto& [name, text] : find_templates(folder)) {
    out.set(name == "default" ? std::string(kTemplateKey) : fmt::format("{}.{}", kTemplateKey, name), text);
    if (name != "default") names.push_back(name);
  }
  if (!names.empty()) out.set("tokenizer.chat_templates", names);
}

void import_stop_tokens(const Metadata& generation, const Metadata& config, Metadata& out) {
  std::set<int32_t> tokens;
  for (const Metadata& source : {generation, config, config.under("text_config.")}) {
    if (!source.contains("eos_token_id")) continue;
    for (const int64_t token : source.integers("eos_token_id")) {
      if (token >= 0 && token <= kLargestInteger) tokens.insert(static_cast<int32_t>(token));
    }
    if (!tokens.empty()) break;
  }
  if (!tokens.empty()) out.set(kStopTokensKey, std::vector<int32_t>(tokens.begin(), tokens.end()));
}

void import_sampling(const Metadata& generation, Metadata& out) {
  const auto copy = [&](std::string_view from, std::string_view to) {
    if (generation.contains(from)) out.set(to, static_cast<float>(generation.number(from)));
  };
  copy("temperature", "general.sampling.temp");
  copy("top_p", "general.sampling.top_p");
  copy("min_p", "general.sampling.min_p");
  copy("repetition_penalty", "general.sampling.penalty_repeat");
  if (generation.contains("top_k")) {
    out.set("general.sampling.top_k", static_cast<int32_t>(generation.integer_between("top_k", -1, kLargestInteger)));
  }
  if (!generation.flag("do_sample", true)) out.set("general.sampling.temp", 0.0F);
}

}  // namespace

Metadata import_generation_settings(const std::filesystem::path& folder, const Metadata& config) {
  const Metadata generation = read_side_json(folder / "generation_config.json");
  Metadata out;
  import_templates(folder, out);
  import_stop_tokens(generation, config, out);
  import_sampling(generation, out);
  return out;
}

std::string read_chat_template(const Metadata& metadata, bool with_tools) {
  const std::string plain = metadata.text(kTemplateKey, "");
  return with_tools ? metadata.text("tokenizer.chat_template.tool_use", plain) : plain;
}

std::vector<Token> read_stop_tokens(const Metadata& metadata, const Tokenizer& tokenizer) {
  std::set<Token> tokens;
  if (const auto eos = tokenizer.eos()) tokens.insert(*eos);
  constexpr std::array<std::string_view, 3> kKeys{kStopTokensKey, "tokenizer.ggml.eot_token_id",
                                                  "tokenizer.ggml.eom_token_id"};
  for (const std::string_view key : kKeys) {
    if (!metadata.contains(key)) continue;
    for (const int64_t token : metadata.integers(key)) {
      if (token >= 0 && token < static_cast<int64_t>(tokenizer.size())) tokens.insert(static_cast<Token>(token));
    }
  }
  // Some converters do not mark an ender as a control token, but the template's use of it shows what it is.
  const std::string chat_template = read_chat_template(metadata, false);
  for (const std::string_view ender : kTurnEnders) {
    const auto token = tokenizer.find(ender);
    if (token && (tokenizer.is_control(*token) || chat_template.find(ender) != std::string::npos))
      tokens.insert(*token);
  }
  return {tokens.begin(), tokens.end()};
}

SamplingOptions read_sampling(const Metadata& metadata) {
  const Metadata given = metadata.under("general.sampling.");
  // Makers who tune some of these four mean the others to be off. For the rest, these are llama.cpp's defaults.
  const bool tuned = std::ranges::any_of(std::array{"temp", "top_k", "top_p", "min_p"},
                                         [&](const char* key) { return given.contains(key); });
  SamplingOptions options;
  if (!tuned) options = {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F};

  options.temperature = static_cast<float>(given.number("temp", options.temperature));
  options.top_k = static_cast<int>(std::clamp<int64_t>(given.integer("top_k", options.top_k), 0, kLargestInteger));
  options.top_p = static_cast<float>(given.number("top_p", options.top_p));
  options.min_p = static_cast<float>(given.number("min_p", options.min_p));
  options.repeat_penalty = static_cast<float>(given.number("penalty_repeat", options.repeat_penalty));
  options.repeat_last_n = static_cast<int>(
      std::clamp<int64_t>(given.integer("penalty_last_n", options.repeat_last_n), -1, kLargestInteger));
  return options;
}

}  // namespace benthic
