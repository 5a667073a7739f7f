#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "formats/string_list.h"

namespace benthic {

// The values are GGUF's ids.
enum class ValueType : uint8_t {
  uint8 = 0,
  int8 = 1,
  uint16 = 2,
  int16 = 3,
  uint32 = 4,
  int32 = 5,
  float32 = 6,
  boolean = 7,
  string = 8,
  uint64 = 10,
  int64 = 11,
  float64 = 12,
};

// Zero for a string.
size_t value_bytes(ValueType type);

template <class Number>
concept Arithmetic = std::is_arithmetic_v<Number>;

template <Arithmetic Number>
constexpr ValueType value_type_of() {
  using enum ValueType;
  constexpr bool is_signed = std::is_signed_v<Number>;
  if (std::is_same_v<Number, bool>) return boolean;
  if (std::is_floating_point_v<Number>) return sizeof(Number) == 4 ? float32 : float64;
  if (sizeof(Number) == 1) return is_signed ? int8 : uint8;
  if (sizeof(Number) == 2) return is_signed ? int16 : uint16;
  if (sizeof(Number) == 4) return is_signed ? int32 : uint32;
  return is_signed ? int64 : uint64;
}

// One metadata value: a number, a flag, a string, or an array of one of those. Copies share their contents.
// The C++ type that it is made from is the type that a GGUF file gets; llama.cpp expects uint32_t and float of most
// keys.
class Value {
 public:
  template <Arithmetic Number>
  Value(Number number) : Value(value_type_of<Number>(), false, std::as_bytes(std::span(&number, 1))) {}
  template <Arithmetic Number>
  Value(const std::vector<Number>& numbers) : Value(value_type_of<Number>(), true, std::as_bytes(std::span(numbers))) {}
  Value(const std::vector<bool>& flags);
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(StringList texts);
  Value(const std::vector<std::string>& texts);
  // Numbers or flags, as a file stores them.
  Value(ValueType type, bool is_array, std::span<const std::byte> bytes);

  // Of the elements, for an array.
  ValueType type() const { return type_; }
  bool is_array() const { return is_array_; }
  // One, unless it is an array.
  size_t size() const;

  // Empty unless the element is a whole number. A uint64 keeps its bits; a flag is 0 or 1.
  std::optional<int64_t> integer(size_t index = 0) const;
  // Empty for a string.
  std::optional<double> number(size_t index = 0) const;
  // The elements of a string type; empty for the others.
  const StringList& texts() const;
  // The elements of the other types.
  std::span<const std::byte> bytes() const;

  // Such as "uint32" or "string[49152]".
  std::string type_name() const;
  // One line of valid UTF-8 for a person to read, cut short with "..." after about `width` bytes.
  std::string describe(size_t width = 60) const;

  bool operator==(const Value& other) const;

 private:
  struct Contents;

  ValueType type_ = ValueType::string;
  bool is_array_ = false;
  std::shared_ptr<const Contents> contents_;
};

// Text from a file, made fit for one line of a terminal: control characters and stray bytes are escaped.
std::string excerpt(std::string_view text, size_t width = 100);

}  // namespace benthic
