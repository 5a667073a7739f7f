#include "hub/settings.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "base/ascii.h"
#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "hub/name.h"
#include "text/text_file.h"

namespace benthic {
namespace {

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return value;
  }
  return std::nullopt;
}

// $NAME and ${NAME}, which stay as they are if NAME is not set. Files of settings pass them on unexpanded.
std::string expand_variables(std::string_view rest) {
  constexpr std::string_view kNameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string text;
  for (size_t dollar = 0; (dollar = rest.find('$')) != std::string_view::npos;) {
    const bool is_braced = rest.substr(dollar).starts_with("${");
    const size_t first = dollar + (is_braced ? 2 : 1);
    const size_t last = std::min(rest.find_first_not_of(kNameCharacters, first), rest.size());
    const bool is_whole = !is_braced || rest.substr(last).starts_with('}');
    const size_t end = last + (is_braced && is_whole ? 1 : 0);
    const auto value = is_whole ? environment(std::string(rest.substr(first, last - first)).c_str()) : std::nullopt;
    text += value ? std::string(rest.substr(0, dollar)) + *value : std::string(rest.substr(0, end));
    rest.remove_prefix(end);
  }
  return text.append(rest);
}

std::filesystem::path expanded(const std::string& path) {
  const auto home = environment("HOME");
  return expand_variables(home && (path == "~" || path.starts_with("~/")) ? *home + path.substr(1) : path);
}

bool is_true(const std::optional<std::string>& value) {
  const std::string word = upper_case(value.value_or(""));
  return word == "1" || word == "ON" || word == "YES" || word == "TRUE";
}

std::string trimmed(const std::string& text, const char* unwanted) {
  const size_t first = text.find_first_not_of(unwanted);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(unwanted) - first + 1);
}

std::string find_token(const std::filesystem::path& home) {
  constexpr const char* kBlanks = " \t\r\n";
  if (is_true(environment("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string token = trimmed(first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or(""), kBlanks);
  if (!token.empty()) return token;
  try {
    return trimmed(read_text_file(expanded(environment("HF_TOKEN_PATH").value_or(home / "token"))), kBlanks);
  } catch (const Error& error) {
    // Most users have no token, and in a shared HF_HOME it may be someone else's.
    if (error.kind() == ErrorKind::malformed) notice("going on without a token: {}", error.what());
    return "";
  }
}

}  // namespace

HubSettings hub_settings_from_environment() {
  const auto given_home = environment("HF_HOME");
  const std::filesystem::path home = given_home ? expanded(*given_home) : user_cache_folder() / "huggingface";
  return {
      .endpoint = trimmed(environment("HF_ENDPOINT").value_or("https://huggingface.co"), "/ "),
      .token = find_token(home),
      .offline = is_true(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
      .uses_symlinks = !is_true(environment("HF_HUB_DISABLE_SYMLINKS")),
      .hub_cache = expanded(first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home / "hub")),
      .quantized_cache = benthic_cache_folder() / "models",
  };
}

}  // namespace benthic
