#include "formats/value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace benthic {
namespace {

struct ValueTypeInfo {
  std::string_view name;
  size_t bytes;
};

// By GGUF's id.
constexpr std::array<ValueTypeInfo, 13> kValueTypes{{
    {"uint8", 1},
    {"int8", 1},
    {"uint16", 2},
    {"int16", 2},
    {"uint32", 4},
    {"int32", 4},
    {"float32", 4},
    {"bool", 1},
    {"string", 0},
    {"array", 0},
    {"uint64", 8},
    {"int64", 8},
    {"float64", 8},
}};

template <class Number>
Number element(std::span<const std::byte> bytes, size_t index) {
  BENTHIC_CHECK(index < bytes.size() / sizeof(Number));
  Number number;
  std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
  return number;
}

template <class Strings>
StringList list_of(const Strings& strings) {
  StringList list;
  for (const std::string_view text : strings) list.push_back(text);
  return list;
}

// The length of the character that `text` starts with; zero for a control character or bytes that are not UTF-8.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code_point = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code_point = code_point << 6 | (next & 0x3f);
  }
  const uint32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code_point >= 0xd800 && code_point < 0xe000;
  return code_point >= lowest && code_point <= 0x10ffff && !is_surrogate ? length : 0;
}

std::string describe_element(const Value& value, size_t index, size_t width) {
  using enum ValueType;
  if (value.type() == string) return '"' + excerpt(value.texts()[index], width) + '"';
  if (value.type() == boolean) return value.integer(index) == 1 ? "true" : "false";
  if (value.type() == float32) return fmt::format("{}", element<float>(value.bytes(), index));
  if (value.type() == float64) return fmt::format("{}", element<double>(value.bytes(), index));
  if (value.type() == uint64) return std::to_string(element<uint64_t>(value.bytes(), index));
  return std::to_string(value.integer(index).value());
}

}  // namespace

struct Value::Contents {
  std::vector<std::byte> bytes;
  StringList texts;
};

size_t value_bytes(ValueType type) { return kValueTypes[static_cast<size_t>(type)].bytes; }

Value::Value(const std::vector<bool>& flags) : Value(std::vector<uint8_t>(flags.begin(), flags.end())) {
  type_ = ValueType::boolean;
}

Value::Value(std::string_view text) : Value(list_of(std::array{text})) { is_array_ = false; }

Value::Value(StringList texts)
    : is_array_(true), contents_(std::make_shared<Contents>(Contents{{}, std::move(texts)})) {}

Value::Value(const std::vector<std::string>& texts) : Value(list_of(texts)) {}

Value::Value(ValueType type, bool is_array, std::span<const std::byte> bytes)
    : type_(type), is_array_(is_array), contents_(std::make_shared<Contents>(Contents{{bytes.begin(), bytes.end()}})) {
  BENTHIC_CHECK(type != ValueType::string && bytes.size() % value_bytes(type) == 0 && (is_array || size() == 1));
}

size_t Value::size() const { return type_ == ValueType::string ? texts().size() : bytes().size() / value_bytes(type_); }

const StringList& Value::texts() const { return contents_->texts; }

std::span<const std::byte> Value::bytes() const { return contents_->bytes; }

std::optional<int64_t> Value::integer(size_t index) const {
  using enum ValueType;
  // clang-format off
  switch (type_) {
    case uint8: return element<uint8_t>(bytes(), index);
    case int8: return element<int8_t>(bytes(), index);
    case uint16: return element<uint16_t>(bytes(), index);
    case int16: return element<int16_t>(bytes(), index);
    case uint32: return element<uint32_t>(bytes(), index);
    case int32: return element<int32_t>(bytes(), index);
    case uint64: case int64: return element<int64_t>(bytes(), index);
    case boolean: return element<uint8_t>(bytes(), index) != 0 ? 1 : 0;
    case string: return std::nullopt;
    case float32: case float64: break;
  }
  // clang-format on
  const double real = number(index).value();
  if (std::abs(real) <= 0x1p53 && real == std::trunc(real)) return static_cast<int64_t>(real);
  return std::nullopt;
}

std::optional<double> Value::number(size_t index) const {
  using enum ValueType;
  if (type_ == string) return std::nullopt;
  if (type_ == float32) return element<float>(bytes(), index);
  if (type_ == float64) return element<double>(bytes(), index);
  if (type_ == uint64) return static_cast<double>(element<uint64_t>(bytes(), index));
  return static_cast<double>(integer(index).value());
}

std::string Value::type_name() const {
  const std::string_view name = kValueTypes[static_cast<size_t>(type_)].name;
  return is_array_ ? fmt::format("{}[{}]", name, size()) : std::string(name);
}

std::string Value::describe(size_t width) const {
  if (!is_array_) return describe_element(*this, 0, width);
  std::string text = "[";
  for (size_t index = 0; index < size(); ++index) {
    if (index > 0) text += ", ";
    if (text.size() > width) return text + "...]";
    text += describe_element(*this, index, width);
  }
  return text + "]";
}

bool Value::operator==(const Value& other) const {
  return type_ == other.type_ && is_array_ == other.is_array_ && contents_->bytes == other.contents_->bytes &&
         texts() == other.texts();
}

std::string excerpt(std::string_view text, size_t width) {
  std::string line;
  while (!text.empty() && line.size() < width) {
    const size_t length = printable_length(text);
    if (length > 0) {
      line += text.substr(0, length);
    } else {
      line += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? line : line + "...";
}

}  // namespace benthic
