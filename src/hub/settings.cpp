#include "hub/settings.h"

#include <initializer_list>
#include <optional>

#include "base/file.h"
#include "base/system.h"
#include "hub/name.h"

namespace benthic {
namespace {

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return value;
  }
  return std::nullopt;
}

std::filesystem::path expand_home(const std::string& path) {
  const auto home = environment("HOME");
  return home && (path == "~" || path.starts_with("~/")) ? *home + path.substr(1) : path;
}

std::string trimmed(const std::string& text, const char* unwanted) {
  const size_t first = text.find_first_not_of(unwanted);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(unwanted) - first + 1);
}

std::string find_token(const std::filesystem::path& home) {
  if (const auto token = first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) return *token;
  const std::filesystem::path file = expand_home(environment("HF_TOKEN_PATH").value_or(home / "token"));
  try {
    return read_file(file);
  } catch (const std::exception&) {
    // Most users have no token, and in a shared HF_HOME it may be someone else's.
    return "";
  }
}

}  // namespace

HubSettings hub_settings_from_environment() {
  const auto given_home = environment("HF_HOME");
  const std::filesystem::path home = given_home ? expand_home(*given_home) : user_cache_folder() / "huggingface";
  const std::string offline = upper_case(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or(""));
  return {
      .endpoint = trimmed(environment("HF_ENDPOINT").value_or("https://huggingface.co"), "/ "),
      .token = trimmed(find_token(home), " \t\r\n"),
      .offline = offline == "1" || offline == "ON" || offline == "YES" || offline == "TRUE",
      .hub_cache = expand_home(first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home / "hub")),
      .quantized_cache = benthic_cache_folder() / "models",
  };
}

}  // namespace benthic
