#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/wide_text.h"
#include "formats/metadata.h"

namespace benthic {
namespace {

using Json = nlohmann::json;

// Each level of nesting lengthens the key, so this bounds the recursion too.
constexpr size_t kLongestKey = 500;
// A value of two bytes may become an entry of hundreds.
constexpr size_t kMostValues = 1 << 20;

// Counts the values before any is built. Python writes three words that JSON lacks, which become null.
std::string prepared(std::string_view json, std::string_view origin) {
  std::string clean;
  size_t values = 0;
  bool is_in_string = false;
  while (!json.empty()) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (is_in_string || !json.starts_with(word)) continue;
      clean += "null";
      json.remove_prefix(word.size());
    }
    if (json.starts_with('"')) is_in_string = !is_in_string;
    if (!is_in_string && (json.starts_with(',') || json.starts_with('[') || json.starts_with('{')) &&
        ++values > kMostValues) {
      fail(ErrorKind::malformed, "{} has over {} values; fetch it again", origin, kMostValues);
    }
    const std::string_view taken = json.substr(0, json.starts_with('\\') ? 2 : 1);
    clean += taken;
    json.remove_prefix(taken.size());
  }
  return clean;
}

std::optional<Value> as_value(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return json.get<uint64_t>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get_ref<const std::string&>();
  if (!json.is_array()) return std::nullopt;

  const auto all = [&](auto test) { return std::all_of(json.begin(), json.end(), std::mem_fn(test)); };
  if (all(&Json::is_number_integer)) return json.get<std::vector<int64_t>>();
  if (all(&Json::is_number)) return json.get<std::vector<double>>();
  if (all(&Json::is_boolean)) return json.get<std::vector<bool>>();
  if (all(&Json::is_string)) return json.get<std::vector<std::string>>();
  return std::nullopt;
}

void flatten(const Json& parent, const std::string& prefix, Metadata& out) {
  for (const auto& item : parent.items()) {
    const std::string key = prefix + item.key();
    if (key.size() > kLongestKey) {
      fail(ErrorKind::malformed, "in {}, the key {} is too long or nested too deeply; fetch the file again",
           out.origin(), excerpt(key, 40));
    }
    if (std::optional<Value> value = as_value(item.value())) {
      out.set(key, std::move(*value));
    } else if (item.value().is_structured()) {
      flatten(item.value(), key + ".", out);
    }
  }
}

}  // namespace

Metadata metadata_from_json(std::string_view json, std::string origin) {
  refuse_wide_json(json, origin);
  Json root;
  try {
    root = Json::parse(prepared(json, origin));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[its class] its cause"
    fail(ErrorKind::malformed, "{} is not valid JSON ({}); fetch it again", origin,
         excerpt(message.substr(message.find(' ') + 1), 160));
  }
  if (!root.is_object()) fail(ErrorKind::malformed, "{} is not a JSON object; fetch it again", origin);
  Metadata metadata(std::move(origin));
  flatten(root, "", metadata);
  return metadata;
}

}  // namespace benthic
