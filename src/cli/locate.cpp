#include "cli/model_flags.h"

namespace benthic {

std::filesystem::path locate_model(const std::string& model) { return model; }
std::filesystem::path locate_tokenizer(const std::string& model) { return model; }

}  // namespace benthic
