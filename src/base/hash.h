#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace benthic {

// An XXH3 hash of 128 bits. It detects accidents; it does not resist an attacker.
struct Hash {
  uint64_t high = 0;
  uint64_t low = 0;

  std::string hex() const;
  auto operator<=>(const Hash&) const = default;
};

Hash hash_bytes(std::span<const std::byte> bytes);

class Hasher {
 public:
  Hasher();
  ~Hasher();

  Hasher& add_bytes(std::span<const std::byte> bytes);
  // Adds the length too, so that neighbouring strings cannot trade characters.
  Hasher& add_text(std::string_view text);
  template <class Value>
    requires std::has_unique_object_representations_v<Value> || std::is_floating_point_v<Value>
  Hasher& add(const Value& value) {
    return add_bytes(std::as_bytes(std::span(&value, 1)));
  }
  Hash finish() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace benthic
