#pragma once

#include <cstddef>
#include <vector>

#include "compute/backend.h"

namespace benthic {

// Layers with the same retention. They share a pool, and a page holds kPageTokens tokens of each of them.
struct PageGroup {
  int window = 0;  // a token reads itself and window - 1 before it; 0 keeps everything
  size_t page_bytes = 0;
  std::vector<LayerPart> parts;
};

// What a model keeps for each sequence. To the memory layer, pages and slots are opaque bytes.
struct StateLayout {
  std::vector<PageGroup> groups;
  size_t slot_bytes = 0;           // of recurrent state; 0 if there is none
  std::vector<KvStore> kv_stores;  // every attention layer's place, with no pool set
  std::vector<LayerPart> slot_parts;
};

// The buffers that hold a layout: page p of a group is at p * page_bytes, and slot s at s * slot_bytes.
struct StatePools {
  std::vector<Buffer*> pages;  // one for each group
  Buffer* slots = nullptr;
};

}  // namespace benthic
