#include "server/json.h"

#include <fmt/core.h>
#include <openssl/rand.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "server/http/http_error.h"

namespace benthic {
namespace {

const char* kind_of(const Json& value) {
  if (value.is_string()) return "a string";
  if (value.is_number()) return "a number";
  if (value.is_boolean()) return "a boolean";
  return value.is_array() ? "an array" : "an object";
}

template <class Number>
std::string describe_range(Number lowest, Number highest) {
  if (highest == std::numeric_limits<Number>::max() && lowest != std::numeric_limits<Number>::lowest()) {
    return fmt::format("at least {}", lowest);
  }
  return fmt::format("from {} to {}", lowest, highest);
}

}  // namespace

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Field Field::operator[](std::string_view key) const {
  std::string path = path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  if (!*this) return {nullptr, std::move(path)};
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? nullptr : &*found, std::move(path)};
}

Field Field::required() const {
  if (!*this) refuse("is missing");
  return *this;
}

Field::operator bool() const { return !json().is_null(); }
bool Field::is_text() const { return json().is_string(); }
bool Field::is_number() const { return json().is_number(); }
bool Field::is_boolean() const { return json().is_boolean(); }
bool Field::is_array() const { return json().is_array(); }
bool Field::is_object() const { return json().is_object(); }

const std::string& Field::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

bool Field::boolean() const {
  expect(is_boolean(), "true or false");
  return value_->get<bool>();
}

int Field::integer(int lowest, int highest) const {
  expect(is_number(), "an integer");
  const auto value = value_->get<double>();
  if (value != std::floor(value)) refuse(fmt::format("is {}; it must be an integer", value));
  if (value < lowest || value > highest) {
    const bool fits = std::abs(value) <= std::numeric_limits<int>::max();
    refuse(fmt::format("is {}; it must be {}", dump(*value_),
                       fits ? describe_range(lowest, highest) : fmt::format("from {} to {}", lowest, highest)));
  }
  return static_cast<int>(value);
}

double Field::number(double lowest, double highest) const {
  expect(is_number(), "a number");
  const auto value = value_->get<double>();
  if (value < lowest || value > highest) {
    refuse(fmt::format("is {}; it must be {}", value, describe_range(lowest, highest)));
  }
  return value;
}

std::vector<Field> Field::items() const {
  if (!*this) return {};
  expect(is_array(), "an array");
  std::vector<Field> fields;
  fields.reserve(value_->size());
  for (const Json& item : *value_) fields.push_back({&item, fmt::format("{}[{}]", path_, fields.size())});
  return fields;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (!*this) return {};
  expect(is_object(), "an object");
  std::vector<std::pair<std::string, Field>> fields;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    fields.emplace_back(key, Field(&value, path_.empty() ? key : fmt::format("{}.{}", path_, key)));
  }
  return fields;
}

std::string Field::object_text() const {
  expect(is_object(), "an object");
  return dump(*value_);
}

const Json& Field::json() const {
  static const Json nothing;
  return value_ != nullptr ? *value_ : nothing;
}

void Field::refuse(std::string_view problem) const {
  throw HttpError(400, fmt::format("{} {}", path_.empty() ? "the request" : path_, problem), path_);
}

void Field::expect(bool holds, std::string_view what) const {
  if (holds) return;
  if (!*this) refuse(fmt::format("is missing; it must be {}", what));
  refuse(fmt::format("must be {}, not {}", what, kind_of(*value_)));
}

// An id may be all that guards a stored response, so it comes from a cryptographic generator.
std::string random_id(std::string_view prefix) {
  std::array<uint32_t, 3> words{};
  BENTHIC_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(words.data()), sizeof(words)) == 1);
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, words[0], words[1], words[2]);
}

}  // namespace benthic
