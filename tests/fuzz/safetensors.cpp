// config.json, generation_config.json, preprocessor_config.json, and the header of model.safetensors.

#include "base/file.h"
#include "fuzz/support/model_trial.h"

namespace benthic::fuzz {

void try_input(std::string_view input) {
  // It has the tokens for images, so that a vision encoder is loaded too.
  static const std::filesystem::path tokenizer =
      write_scratch_file("tokenizer.json", read_file("tests/fixtures/models/qwen3vl/tokenizer.json"));
  const std::vector<std::string_view> parts = parts_of(input, 4);
  write_scratch_file("config.json", parts[0]);
  write_scratch_file("generation_config.json", parts[1]);
  write_scratch_file("preprocessor_config.json", parts[2]);
  const uint64_t length = parts[3].size();
  const uint64_t seed = seed_of(input);
  write_with_weights("model.safetensors", std::string(reinterpret_cast<const char*>(&length), 8).append(parts[3]),
                     seed);
  try_model(tokenizer.parent_path(), seed / 2);
}

}  // namespace benthic::fuzz
