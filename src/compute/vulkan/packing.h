#pragma once

// How weights lie on a device. Packing loses nothing, and adds at most 4% to the bytes.
//
// A panel is 16 rows. A piece is 32 values of a row, or 8 of a float type. For each piece a panel has a record of its
// rows' code words, in runs of four, two and one words a row, and then their side bytes. After all the records come the
// heads, for each block of 256 values and each row. So sixteen threads with a row each always read one run of memory.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "formats/tensor_type.h"

namespace benthic::vulkan {

inline constexpr int kPanelRows = 16;

struct PanelShape {
  int code_words = 0;  // of a piece
  int side_bytes = 0;  // of a piece
  int head_bytes = 0;  // of a block
  int pieces = 0;

  size_t record_bytes() const { return size_t{kPanelRows} * (4 * code_words + side_bytes); }
  size_t bytes() const { return pieces * record_bytes() + size_t{kPanelRows} * head_bytes * (pieces / 8); }
};

PanelShape panel_shape(TensorType type, int64_t columns);

// `rows` holds up to 16 rows as the file has them. The rest of the panel is zeros.
void pack_panel(TensorType type, int64_t columns, std::span<const std::byte> rows, std::span<std::byte> panel);

// The table that shaders/codebooks.glsl reads for a type. Most have none.
std::vector<uint32_t> codebook_of(TensorType type);

}  // namespace benthic::vulkan
