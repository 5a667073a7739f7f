#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/hash.h"

// For formats that are mostly bulk: an input is then a list of edits to a sound file.

namespace benthic::fuzz {

// Zeros follow the input's end.
template <class Number>
Number take(std::string_view& input) {
  Number number = 0;
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&number), sizeof number));
  return number;
}

// Half of the edits fall within the first `front` bytes.
inline std::string edited(std::string bytes, std::string_view edits, size_t front) {
  const size_t largest = 2 * bytes.size();
  while (!edits.empty() && !bytes.empty()) {
    const int kind = take<uint8_t>(edits);
    const size_t at = (kind % 2 == 0 ? take<uint16_t>(edits) % front : take<uint32_t>(edits)) % bytes.size();
    if (kind < 8) {
      bytes.resize(kind < 4 ? at : std::min(bytes.size() + at, largest));
    } else if (kind < 64) {
      const size_t count = std::min<size_t>(take<uint16_t>(edits), bytes.size() - at);
      std::memset(&bytes[at], take<uint8_t>(edits), count);
    } else {
      edits.remove_prefix(edits.copy(&bytes[at], std::min<size_t>(1 << kind / 2 % 4, bytes.size() - at)));
    }
  }
  return bytes;
}

template <class Value>
void put(std::string& bytes, size_t at, const Value& value) {
  std::memcpy(&bytes[at], &value, sizeof value);
}

inline Hash hash_of(std::string_view bytes) { return hash_bytes(std::as_bytes(std::span(bytes))); }

}  // namespace benthic::fuzz
