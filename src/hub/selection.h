#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// Which of a repository's files make up a model. The same rules serve the hub's list and a snapshot on the disk.

namespace benthic {

using FileNames = std::set<std::string>;

// One GGUF model.
struct GgufVariant {
  std::string quant;               // what selects it: such as "Q4_K_M", or else its file's name
  std::vector<std::string> parts;  // every one that it should have, in order
};

// Vision projectors and other files that are not language models are left out.
std::vector<GgufVariant> gguf_variants(const FileNames& names);
// Null if none matches, or if several do. With no `quant`, Q4_K_M, Q8_0 or the only one.
const GgufVariant* choose_variant(const std::vector<GgufVariant>& variants, std::string_view quant);
// Such as "UD-Q4_K_XL" for "folder/Qwen3-4B-UD-Q4_K_XL-00001-of-00002.gguf". Empty if the name has none.
std::string quant_of_file(std::string_view name);

bool has_safetensors(const FileNames& names);
// The small files of a safetensors model that benthic reads and that are there.
std::vector<std::string> settings_files(const FileNames& names);
// The files that the weights should be in. `read` gives the text of one of `names`.
std::vector<std::string> weight_files(const FileNames& names,
                                      const std::function<std::string(const std::string&)>& read);

bool has_all(const FileNames& names, const std::vector<std::string>& wanted);

}  // namespace benthic
