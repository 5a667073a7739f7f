#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "engine/sampler.h"
#include "formats/metadata.h"
#include "text/tokenizer.h"

// What a model's makers say about generating with it: chat templates, stop tokens and sampling defaults.

namespace benthic {

// Those settings of a safetensors folder, under GGUF's keys. `config` is its config.json.
Metadata import_generation_settings(const std::filesystem::path& folder, const Metadata& config);

// These read GGUF's keys.
std::string read_chat_template(const Metadata& metadata, bool with_tools);
std::vector<Token> read_stop_tokens(const Metadata& metadata, const Tokenizer& tokenizer);
SamplingOptions read_sampling(const Metadata& metadata);

}  // namespace benthic
