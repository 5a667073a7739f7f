// parse_body(). nlohmann's own builder takes quadratic time over an ordered object's keys, and has no limits.

#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>

#include "server/http/http_error.h"
#include "server/json.h"

namespace benthic {
namespace {

constexpr size_t kEscapeBytes = 6;  // \uXXXX

enum class Surrogate { none, high, low };

Surrogate surrogate_at(std::string_view text, size_t index) {
  if (index + kEscapeBytes > text.size() || text.substr(index, 2) != "\\u") return Surrogate::none;
  unsigned unit = 0;
  std::from_chars(text.data() + index + 2, text.data() + index + kEscapeBytes, unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return Surrogate::none;
  return unit < 0xDC00 ? Surrogate::high : Surrogate::low;
}

// Nothing if every surrogate has its partner.
std::optional<std::string> with_surrogates_repaired(std::string_view text) {
  std::optional<std::string> repaired;
  for (size_t index = text.find('\\'); index != std::string_view::npos; index = text.find('\\', index + 2)) {
    const Surrogate half = surrogate_at(text, index);
    if (half == Surrogate::high && surrogate_at(text, index + kEscapeBytes) == Surrogate::low) {
      index += kEscapeBytes;
    } else if (half != Surrogate::none) {
      if (!repaired) repaired = text;
      repaired->replace(index, kEscapeBytes, "\\ufffd");
    }
  }
  return repaired;
}

class Builder final : public nlohmann::json_sax<Json> {
 public:
  Json take() { return std::move(values_.back()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t&) override { return false; }
  bool key(std::string& name) override { return add(std::move(name)); }
  bool start_array(size_t) override { return open(); }
  bool start_object(size_t) override { return open(); }

  bool end_array() override {
    const auto first = values_.begin() + starts_.back();
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  // As in JavaScript and Python, a repeated key keeps its first place and its last value.
  bool end_object() override {
    Json::object_t object;
    object.reserve((values_.size() - starts_.back()) / 2);
    std::unordered_map<std::string_view, Json*> places;
    for (auto entry = values_.begin() + starts_.back(); entry != values_.end(); entry += 2) {
      const std::string& name = entry[0].get_ref<const std::string&>();
      Json*& place = places[name];
      if (place == nullptr) place = &object.emplace_back(name, nullptr).second;
      *place = std::move(entry[1]);
    }
    return close(std::move(object));
  }

  // The library's message goes on to quote the input, which may be megabytes long.
  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    std::string_view reason = error.what();
    const size_t dash = reason.find(" - ");
    reason = dash == std::string_view::npos ? "a number is out of range" : reason.substr(dash + 3);
    throw HttpError(400, fmt::format("the body is not valid JSON at byte {}: {}", position,
                                     reason.substr(0, reason.find("; last read"))));
  }

 private:
  bool add(Json value) {
    if (++count_ > kMostJsonValues) {
      throw HttpError(413, fmt::format("the body has over {} JSON keys and values; send less", kMostJsonValues));
    }
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (std::ssize(starts_) == kDeepestJson) {
      throw HttpError(400, fmt::format("the body's JSON is nested over {} levels deep", kDeepestJson));
    }
    starts_.push_back(std::ssize(values_));
    return true;
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  std::vector<Json> values_;       // the contents of the open containers; an object's alternate with their keys
  std::vector<ptrdiff_t> starts_;  // where each container's begin
  size_t count_ = 0;
};

}  // namespace

Json parse_body(std::string_view text) {
  if (text.empty()) throw HttpError(400, "the request has no body; send a JSON object");
  const std::optional<std::string> repaired = with_surrogates_repaired(text);
  if (repaired) text = *repaired;
  Builder builder;
  Json::sax_parse(text.begin(), text.end(), &builder);
  Json json = builder.take();
  if (!json.is_object()) throw HttpError(400, "the body must be a JSON object");
  return json;
}

}  // namespace benthic
