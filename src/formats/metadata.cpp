#include "formats/metadata.h"

#include <cmath>

#include "base/error.h"

namespace benthic {

const Value* Metadata::find(std::string_view key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const Value& Metadata::at(std::string_view key) const {
  if (const Value* value = find(key)) return *value;
  fail(ErrorKind::malformed, "{} lacks the key {}{}; fetch or convert the model again", origin_, prefix_, excerpt(key));
}

void Metadata::fail_as_not(std::string_view key, std::string_view expected) const {
  fail(ErrorKind::malformed, "in {}, {}{} is {} but must be {}; fetch or convert the model again", origin_, prefix_,
       excerpt(key), at(key).describe(), expected);
}

int64_t Metadata::integer(std::string_view key) const {
  const Value& value = at(key);
  const std::optional<int64_t> whole = value.is_array() ? std::nullopt : value.integer();
  if (!whole) fail_as_not(key, "a whole number");
  return *whole;
}

int64_t Metadata::integer_between(std::string_view key, int64_t lowest, int64_t highest) const {
  const int64_t whole = integer(key);
  if (whole < lowest || whole > highest) fail_as_not(key, fmt::format("between {} and {}", lowest, highest));
  return whole;
}

double Metadata::number(std::string_view key) const {
  const Value& value = at(key);
  const std::optional<double> real = value.is_array() ? std::nullopt : value.number();
  if (!real || std::isnan(*real)) fail_as_not(key, "a number");
  return *real;
}

bool Metadata::flag(std::string_view key) const {
  const Value& value = at(key);
  const int64_t whole = value.is_array() ? -1 : value.integer().value_or(-1);
  if (whole != 0 && whole != 1) fail_as_not(key, "true or false");
  return whole == 1;
}

std::string Metadata::text(std::string_view key) const {
  const Value& value = at(key);
  if (value.is_array() || value.type() != ValueType::string) fail_as_not(key, "a string");
  return std::string(value.texts()[0]);
}

int64_t Metadata::integer(std::string_view key, int64_t fallback) const {
  return contains(key) ? integer(key) : fallback;
}

double Metadata::number(std::string_view key, double fallback) const { return contains(key) ? number(key) : fallback; }

bool Metadata::flag(std::string_view key, bool fallback) const { return contains(key) ? flag(key) : fallback; }

std::string Metadata::text(std::string_view key, std::string_view fallback) const {
  return contains(key) ? text(key) : std::string(fallback);
}

std::vector<int64_t> Metadata::integers(std::string_view key) const {
  const Value& value = at(key);
  std::vector<int64_t> elements(value.size());
  for (size_t index = 0; index < elements.size(); ++index) {
    const std::optional<int64_t> whole = value.integer(index);
    if (!whole) fail_as_not(key, "a list of whole numbers");
    elements[index] = *whole;
  }
  return elements;
}

std::vector<double> Metadata::numbers(std::string_view key) const {
  const Value& value = at(key);
  std::vector<double> elements(value.size());
  for (size_t index = 0; index < elements.size(); ++index) {
    const std::optional<double> real = value.number(index);
    if (!real || std::isnan(*real)) fail_as_not(key, "a list of numbers");
    elements[index] = *real;
  }
  return elements;
}

const StringList& Metadata::texts(std::string_view key) const {
  const Value& value = at(key);
  if (value.texts().size() != value.size()) fail_as_not(key, "a list of strings");
  return value.texts();
}

void Metadata::set(std::string_view key, Value value) { entries_.insert_or_assign(std::string(key), std::move(value)); }

void Metadata::erase(std::string_view key) { entries_.erase(std::string(key)); }

void Metadata::merge(const Metadata& other) {
  for (const auto& [key, value] : other.entries_) set(key, value);
}

Metadata Metadata::under(std::string_view prefix) const {
  Metadata part(origin_);
  part.prefix_ = prefix_ + std::string(prefix);
  for (auto entry = entries_.lower_bound(prefix); entry != entries_.end(); ++entry) {
    if (!entry->first.starts_with(prefix)) break;
    part.set(entry->first.substr(prefix.size()), entry->second);
  }
  return part;
}

}  // namespace benthic
