#include "hub/name.h"

#include <algorithm>
#include <filesystem>

namespace benthic {
namespace {

constexpr std::string_view kFolderPrefix = "models--";
constexpr size_t kLongestPart = 96;

bool is_word_character(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '_';
}

// The hub's rules for an owner's or a repository's name.
bool is_name_part(std::string_view part) {
  const auto allowed = [](char character) {
    return is_word_character(character) || character == '-' || character == '.';
  };
  return !part.empty() && part.size() <= kLongestPart && is_word_character(part.front()) &&
         is_word_character(part.back()) && std::ranges::all_of(part, allowed) &&
         part.find("--") == std::string_view::npos && part.find("..") == std::string_view::npos;
}

bool is_repository(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_name_part(text.substr(0, slash)) && is_name_part(text.substr(slash + 1));
}

}  // namespace

std::optional<ModelName> parse_model_name(std::string_view text) {
  const size_t whole_size = text.size();
  for (const std::string_view prefix : {"https://huggingface.co/", "https://hf.co/", "huggingface.co/", "hf.co/"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  const size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  if (!is_repository(repository)) return std::nullopt;
  if (colon != std::string_view::npos) {
    const std::string_view quant = text.substr(colon + 1);
    if (!is_safe_file_name(quant)) return std::nullopt;
    return ModelName{std::string(repository), std::string(quant)};
  }
  const bool names_a_file = text.ends_with(".gguf") || text.ends_with(".safetensors") || text.ends_with(".json");
  if (names_a_file && text.size() == whole_size) return std::nullopt;
  return ModelName{std::string(repository), ""};
}

std::string folder_of_repository(std::string_view repository) {
  std::string folder = std::string(kFolderPrefix).append(repository);
  return folder.replace(folder.find('/'), 1, "--");
}

std::optional<std::string> repository_of_folder(std::string_view folder) {
  if (!folder.starts_with(kFolderPrefix)) return std::nullopt;
  std::string repository(folder.substr(kFolderPrefix.size()));
  const size_t dashes = repository.find("--");
  if (dashes == std::string::npos || !is_repository(repository.replace(dashes, 2, "/"))) return std::nullopt;
  return repository;
}

bool is_safe_file_name(std::string_view name) {
  const auto is_odd = [](unsigned char byte) { return byte < 0x20 || byte == 0x7f || byte == '\\'; };
  if (name.empty() || name.size() > 1024 || name.front() == '/' || std::ranges::any_of(name, is_odd)) return false;
  if (name.find("//") != std::string_view::npos) return false;
  const std::filesystem::path path(name);
  return std::none_of(path.begin(), path.end(),
                      [](const auto& part) { return part.empty() || part == "." || part == ".."; });
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace benthic
