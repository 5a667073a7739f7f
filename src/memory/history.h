#pragma once

#include <compare>
#include <map>
#include <span>
#include <vector>

#include "base/hash.h"
#include "base/numbers.h"

namespace benthic {

// What cached state is matched by. `content` tells apart tokens with the same id, such as the patches of two images.
struct Element {
  Token token = 0;
  Hash content;

  auto operator<=>(const Element&) const = default;
};

// A sequence's tokens from its start.
struct History {
  std::vector<Token> tokens;
  std::map<int, Hash> contents;  // by index, for the tokens that have one
  Hash salt;                     // histories with different salts have nothing in common

  int size() const { return static_cast<int>(tokens.size()); }
  Element at(int index) const;
  std::vector<Element> elements(int first, int end) const;
  // How many of `others` equal the elements from `first` on.
  int match(int first, std::span<const Element> others) const;
  int common_prefix(const History& other) const;
  void erase(int first, int count);
};

}  // namespace benthic
