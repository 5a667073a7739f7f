#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace benthic {

// owner/repo[:QUANT]
struct ModelName {
  std::string repository;
  std::string quant;  // may be empty

  std::string text() const { return quant.empty() ? repository : repository + ":" + quant; }
};

// Nothing if `text` does not have the form of a name. It may start with hf.co/ or the hub's address.
// The file system is not consulted.
std::optional<ModelName> parse_model_name(std::string_view text);

// A repository's folder in a cache, "models--owner--repo", and back.
std::string folder_of_repository(std::string_view repository);
std::optional<std::string> repository_of_folder(std::string_view folder);

// Whether a file name from a server stays inside the folder that it is put under, and is fit to print.
bool is_safe_file_name(std::string_view name);
bool is_hex(std::string_view text, size_t digits);

}  // namespace benthic
