#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "base/ascii.h"
#include "base/error.h"
#include "formats/checkpoint.h"
#include "hub/name.h"

namespace benthic {
namespace {

constexpr const char* kSingleWeights = "model.safetensors";
constexpr const char* kWeightIndex = "model.safetensors.index.json";
constexpr std::string_view kDynamicPrefix = "UD-";

bool is_quant(std::string_view word) {
  return std::ranges::any_of(std::array{"Q", "IQ", "TQ", "F", "FP", "BF", "MXFP", "NVFP"},
                             [&](std::string_view prefix) {
                               return word.starts_with(prefix) && word.size() > prefix.size() &&
                                      word[prefix.size()] >= '1' && word[prefix.size()] <= '9';
                             });
}

bool is_language_model(const std::filesystem::path& path) {
  const std::string name = upper_case(path.filename().string());
  return name.ends_with(".GGUF") && name.find("MMPROJ") == std::string::npos && !name.starts_with("IMATRIX") &&
         !(name.ends_with("IMATRIX.GGUF") && quant_of_file(name).empty()) && !name.starts_with("MTP-");
}

template <class Predicate>
const GgufVariant* only_match(const std::vector<GgufVariant>& variants, const Predicate& matches) {
  return std::ranges::count_if(variants, matches) == 1 ? &*std::ranges::find_if(variants, matches) : nullptr;
}

}  // namespace

std::string quant_of_file(std::string_view name) {
  const std::string text = upper_case(name);
  // The last word that names a type, where words may follow an underscore but keep the ones inside them.
  for (size_t end = text.size(); end > 0;) {
    const size_t separator = text.find_last_of("-./ ", end - 1);
    const size_t start = separator == std::string::npos ? 0 : separator + 1;
    for (size_t word = start; word < end; word = std::min(text.find('_', word), end) + 1) {
      if (!is_quant(std::string_view(text).substr(word, end - word))) continue;
      const bool dynamic = std::string_view(text).substr(0, word).ends_with(kDynamicPrefix);
      return std::string(dynamic ? kDynamicPrefix : "") + text.substr(word, end - word);
    }
    end = start == 0 ? 0 : separator;
  }
  return "";
}

std::vector<GgufVariant> gguf_variants(const FileNames& names) {
  std::map<std::string, GgufVariant> by_first_part;
  for (const std::string& name : names) {
    if (!is_language_model(name)) continue;
    const std::vector<std::string> parts = split_file_names(name);
    by_first_part.try_emplace(parts.front(), GgufVariant{quant_of_file(name), parts});
  }
  std::map<std::string, int> uses;
  for (const auto& [first, variant] : by_first_part) ++uses[variant.quant];
  std::vector<GgufVariant> variants;
  for (auto& [first, variant] : by_first_part) {
    if (variant.quant.empty() || uses[variant.quant] > 1) variant.quant = first;
    variants.push_back(std::move(variant));
  }
  return variants;
}

const GgufVariant* choose_variant(const std::vector<GgufVariant>& variants, std::string_view quant) {
  if (quant.empty()) {
    for (const char* preferred : {"Q4_K_M", "Q8_0"}) {
      if (const GgufVariant* variant = choose_variant(variants, preferred)) return variant;
    }
    return variants.size() == 1 ? variants.data() : nullptr;
  }
  const auto named = [](const std::string& wanted) {
    return [wanted](const GgufVariant& variant) {
      return upper_case(variant.quant) == wanted || upper_case(variant.parts.front()) == wanted;
    };
  };
  const GgufVariant* exact = only_match(variants, named(upper_case(quant)));
  return exact != nullptr ? exact : only_match(variants, named(std::string(kDynamicPrefix) + upper_case(quant)));
}

bool has_safetensors(const FileNames& names) {
  return names.contains("config.json") && (names.contains(kSingleWeights) || names.contains(kWeightIndex));
}

std::vector<std::string> settings_files(const FileNames& names) {
  std::vector<std::string> files{
      "config.json",           "generation_config.json", "preprocessor_config.json",
      "processor_config.json", "tokenizer_config.json",  "special_tokens_map.json",
      "chat_template.jinja",   "chat_template.json",     "additional_chat_templates/tool_use.jinja",
      "tokenizer.json"};
  std::erase_if(files, [&](const std::string& name) { return !names.contains(name); });
  return files;
}

std::vector<std::string> weight_files(const FileNames& names,
                                      const std::function<std::string(const std::string&)>& read) {
  if (names.contains(kSingleWeights)) return {kSingleWeights};
  const Metadata map = metadata_from_json(read(kWeightIndex), kWeightIndex).under("weight_map.");
  FileNames shards;
  for (const auto& [tensor, value] : map.entries()) shards.insert(map.text(tensor));
  if (shards.empty()) fail(ErrorKind::malformed, "{} lists no weights; choose another repository", kWeightIndex);
  std::vector<std::string> files{kWeightIndex};
  files.insert(files.end(), shards.begin(), shards.end());
  return files;
}

bool has_all(const FileNames& names, const std::vector<std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& name) { return names.contains(name); });
}

}  // namespace benthic
