#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "formats/string_list.h"

namespace benthic {

// One of a tokenizer's JSON files. The two long lists of tokenizer.json never become a tree, which would take far more
// memory; they are left empty in `root`.
struct TokenizerJson {
  nlohmann::json root = nlohmann::json::object();
  StringList spellings;       // the keys of model.vocab
  std::vector<uint64_t> ids;  // and their values
  StringList merges;          // model.merges, as "LEFT RIGHT"
};

TokenizerJson read_tokenizer_json(const std::filesystem::path& path);

}  // namespace benthic
