#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace benthic::grammar {

// A set of Unicode scalar values. It never holds a surrogate, so each member has a UTF-8 form.
class CharacterSet {
 public:
  static constexpr char32_t highest = 0x10FFFF;

  struct Range {
    char32_t first = 0;
    char32_t last = 0;

    auto operator<=>(const Range&) const = default;
  };

  enum class Coverage { none, some, all };

  CharacterSet() = default;
  explicit CharacterSet(char32_t character) : CharacterSet(character, character) {}
  CharacterSet(char32_t first, char32_t last) : CharacterSet(std::vector<Range>{{first, last}}) {}
  // The ranges may overlap, and come in any order.
  explicit CharacterSet(std::vector<Range> ranges);
  static CharacterSet of(std::string_view ascii);
  static const CharacterSet& everything();

  // In order, with a gap after each.
  std::span<const Range> ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  uint32_t size() const;
  bool contains(char32_t character) const { return coverage(character, character) == Coverage::all; }
  Coverage coverage(char32_t first, char32_t last) const;

  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator&(const CharacterSet& other) const;
  CharacterSet operator-(const CharacterSet& other) const { return *this & ~other; }
  CharacterSet operator~() const;
  auto operator<=>(const CharacterSet&) const = default;

 private:
  std::vector<Range> ranges_;
};

}  // namespace benthic::grammar
