#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace benthic::grammar {

// A position in the source of a grammar or a regular expression, which is valid UTF-8.
class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source) {}

  size_t position() const { return position_; }
  void move_to(size_t position) { position_ = position; }
  std::string_view rest() const { return source_.substr(position_); }
  std::string_view since(size_t start) const { return source_.substr(start, position_ - start); }
  bool at_end() const { return position_ == source_.size(); }
  // Whether the next byte is one of these.
  bool at_any(std::string_view bytes) const { return !at_end() && bytes.find(source_[position_]) != bytes.npos; }

  // Each of these moves on only if it finds what it is asked for.
  bool take(std::string_view text);
  std::string_view take_while(std::string_view bytes);
  std::optional<char32_t> take_character();
  // A number above `largest_count` reads as that.
  std::optional<uint32_t> take_count();
  std::optional<char32_t> take_hex(size_t digits);

  static constexpr uint32_t largest_count = 2'000'000'000;

 private:
  std::string_view source_;
  size_t position_ = 0;
};

}  // namespace benthic::grammar
