#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/hash.h"

namespace benthic {

// [tokens, ModelFacts::input_width]
using Embeddings = std::shared_ptr<const std::vector<float>>;

// Consecutive tokens of a prompt whose input embeddings do not come from their ids: an image, or the caller's own rows.
struct Insert {
  int tokens = 0;
  int columns = 0;  // they are a grid this wide, row by row; 0 if they take positions as text does
  Hash content;     // cached state is shared between inserts with the same content and shape

  // One of these two.
  Embeddings embeddings;
  // The image at the encoder's size for this grid, as [height, width, 3]. It is called on a thread of its own, and only
  // if the cache lacks the image.
  std::function<std::vector<uint8_t>()> pixels;
};

// By the index of the first token.
using Inserts = std::map<int, Insert>;

}  // namespace benthic
