#include "compute/vulkan/packing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"
#include "base/numbers.h"
#include "formats/blocks.h"
#include "formats/codebooks.h"

namespace benthic::vulkan {
namespace {

using enum TensorType;

// Bytes of a file's block. A field of a piece is there once for each piece.
struct Field {
  int offset = 0;
  int bytes = 0;
};

struct Form {
  int code_words;
  int side_bytes;
  int head_bytes;
  // Types with a codebook keep the file's fields, which fill the code words and then the side bytes. The others have
  // none listed: their codes are cut into planes of four, two and one bits.
  std::array<Field, 4> piece{};
  std::array<Field, 2> head{};
};

Form form_of(TensorType type) {
  // clang-format off
  switch (type) {
    case f32: return {8, 0, 0};
    case f16: case bf16: return {4, 0, 0};
    case q4_0: return {4, 2, 0};
    case q4_1: return {4, 4, 0};
    case q5_0: return {5, 2, 0};
    case q5_1: return {5, 4, 0};
    case q8_0: return {8, 2, 0};
    case q2_k: return {2, 2, 4};
    case q3_k: return {3, 2, 2};
    case q4_k: return {4, 2, 4};
    case q5_k: return {5, 2, 4};
    case q6_k: return {6, 2, 2};
    case iq4_nl: return {4, 2, 0, {{{2, 16}, {0, 2}}}};
    case mxfp4: return {4, 1, 0, {{{1, 16}, {0, 1}}}};
    case iq4_xs: return {4, 0, 8, {{{8, 16}}}, {{{0, 8}}}};
    case iq3_s: return {3, 1, 8, {{{2, 8}, {74, 4}, {66, 1}}}, {{{0, 4}, {106, 4}}}};
    case iq3_xxs: return {3, 0, 2, {{{2, 8}, {66, 4}}}, {{{0, 2}}}};
    case iq2_s: return {2, 2, 2, {{{2, 4}, {34, 4}, {66, 1}, {74, 1}}}, {{{0, 2}}}};
    case iq2_xs: return {2, 1, 2, {{{2, 8}, {66, 1}}}, {{{0, 2}}}};
    case iq2_xxs: return {2, 0, 2, {{{2, 8}}}, {{{0, 2}}}};
    case iq1_m: return {1, 2, 8, {{{0, 4}, {32, 2}}}, {{{48, 8}}}};
    case iq1_s: return {1, 2, 2, {{{2, 4}, {34, 2}}}, {{{0, 2}}}};
  }
  // clang-format on
  __builtin_unreachable();
}

// A piece's code words, followed by its side bytes.
using PieceWords = std::array<uint32_t, 9>;

// Writes one row's share of a panel.
struct RowWriter {
  void put_piece(int piece, const PieceWords& words) const {
    std::byte* out = panel + piece * shape.record_bytes();
    const uint32_t* next = words.data();
    const auto put = [&](size_t bytes) {
      std::memcpy(out + row * bytes, next, bytes);
      out += kPanelRows * bytes;
      next += bytes / 4;
    };
    if (shape.code_words >= 4) put(16);
    if (shape.code_words == 8) put(16);
    if ((shape.code_words & 2) != 0) put(8);
    if ((shape.code_words & 1) != 0) put(4);
    if (shape.side_bytes == 2) {
      put(2);
    } else if (shape.side_bytes > 0) {
      put(shape.side_bytes);
    }
  }

  std::byte* head(int block) const {
    return panel + shape.pieces * shape.record_bytes() + (block * kPanelRows + row) * shape.head_bytes;
  }

  PanelShape shape;
  std::byte* panel;
  size_t row;
};

void pack_floats(std::span<const std::byte> row, const RowWriter& writer) {
  const size_t piece_bytes = size_t{4} * writer.shape.code_words;
  for (int piece = 0; piece < writer.shape.pieces; ++piece) {
    PieceWords words{};
    std::memcpy(words.data(), &row[piece * piece_bytes], std::min(piece_bytes, row.size() - piece * piece_bytes));
    writer.put_piece(piece, words);
  }
}

void copy_fields(std::span<const Field> fields, const std::byte* block, int piece, std::byte* out) {
  for (const Field& field : fields) out = std::copy_n(block + field.offset + piece * field.bytes, field.bytes, out);
}

// Byte b of quad q is value 4 q + b, and keeps to byte b of each plane's word.
PieceWords to_planes(const int8_t* codes, int bits, bool is_signed) {
  PieceWords quads{};
  std::memcpy(quads.data(), codes, 32);
  if (bits == 8) return quads;
  PieceWords words{};
  const uint32_t zero = is_signed ? 0x01010101U << (bits - 1) : 0;
  for (int quad = 0; quad < 8; ++quad) {
    // In two's complement, adding half the range flips the top bit.
    const uint32_t bytes = quads[quad] ^ zero;
    if ((bits & 4) != 0) words[quad % 4] |= (bytes & 0x0f0f0f0f) << (quad / 4 * 4);
    if ((bits & 2) != 0) words[(bits & 4) + quad / 4] |= (bytes >> (bits & 4) & 0x03030303) << (quad % 4 * 2);
    if ((bits & 1) != 0) words[bits - 1] |= (bytes >> (bits - 1) & 0x01010101) << quad;
  }
  return words;
}

// The scale and the offset, as the two 16-bit floats that they were.
uint32_t halves_of(TensorType type, const IntegerBlock& block) {
  return float_to_half(block.scale) | (has_offsets(type) ? uint32_t{float_to_half(block.offset)} << 16 : 0);
}

uint32_t steps_of(TensorType type, const IntegerBlock& block, int piece) {
  const auto scale = [&](int half) -> uint32_t { return static_cast<uint8_t>(block.scales[2 * piece + half]); };
  const auto offset = [&](int half) -> uint32_t { return static_cast<uint8_t>(block.offsets[2 * piece + half]); };
  if (type == q2_k) return scale(0) | offset(0) << 4 | scale(1) << 8 | offset(1) << 12;
  return scale(0) | (has_offsets(type) ? offset(0) : scale(1)) << 8;
}

void pack_blocks(TensorType type, std::span<const std::byte> row, const RowWriter& writer) {
  const Form form = form_of(type);
  const TypeInfo& info = type_info(type);
  const int pieces = info.block_values / 32;
  IntegerBlock integers;
  for (int index = 0; index < writer.shape.pieces / pieces; ++index) {
    const std::byte* block = &row[static_cast<size_t>(index) * info.block_bytes];
    PieceWords words{};
    if (form.piece[0].bytes > 0) {
      for (int piece = 0; piece < pieces; ++piece) {
        copy_fields(form.piece, block, piece, reinterpret_cast<std::byte*>(words.data()));
        writer.put_piece(index * pieces + piece, words);
      }
      copy_fields(form.head, block, 0, writer.head(index));
      continue;
    }
    unpack_block(type, block, integers);
    const uint32_t halves = halves_of(type, integers);
    for (int piece = 0; piece < pieces; ++piece) {
      words = to_planes(&integers.codes[size_t{32} * piece], form.code_words, !has_offsets(type));
      words[form.code_words] = pieces == 1 ? halves : steps_of(type, integers, piece);
      writer.put_piece(index * pieces + piece, words);
    }
    if (pieces > 1) std::memcpy(writer.head(index), &halves, form.head_bytes);
  }
}

std::vector<uint32_t> nibble_pairs(const std::array<int8_t, 16>& values) {
  std::vector<uint32_t> pairs(256);
  for (int byte = 0; byte < 256; ++byte) pairs[byte] = (values[byte & 15] & 255) | (values[byte >> 4] & 255) << 16;
  return pairs;
}

template <class Grid>
std::vector<uint32_t> words_of(const Grid& grid) {
  std::vector<uint32_t> words(sizeof grid / sizeof(uint32_t));
  std::memcpy(words.data(), grid.data(), sizeof grid);
  return words;
}

}  // namespace

PanelShape panel_shape(TensorType type, int64_t columns) {
  const Form form = form_of(type);
  const auto pieces = static_cast<int>(divide_up<int64_t>(columns, is_quantized(type) ? 32 : 8));
  return {form.code_words, form.side_bytes, form.head_bytes, pieces};
}

void pack_panel(TensorType type, int64_t columns, std::span<const std::byte> rows, std::span<std::byte> panel) {
  const size_t row_bytes = bytes_for(type, columns);
  if (rows.size() < kPanelRows * row_bytes) std::ranges::fill(panel, std::byte{0});
  for (size_t row = 0; row < rows.size() / row_bytes; ++row) {
    const RowWriter writer{panel_shape(type, columns), panel.data(), row};
    const std::span<const std::byte> bytes = rows.subspan(row * row_bytes, row_bytes);
    is_quantized(type) ? pack_blocks(type, bytes, writer) : pack_floats(bytes, writer);
  }
}

std::vector<uint32_t> codebook_of(TensorType type) {
  if (type == iq4_nl || type == iq4_xs) return nibble_pairs(kIq4Values);
  if (type == mxfp4) return nibble_pairs(kMxfp4Values);
  if (type == iq3_s) return words_of(kIq3SGrid);
  if (type == iq3_xxs) return words_of(kIq3XxsGrid);
  if (type == iq2_s) return words_of(kIq2SGrid);
  if (type == iq2_xs) return words_of(kIq2XsGrid);
  if (type == iq2_xxs) return words_of(kIq2XxsGrid);
  if (type != iq1_s && type != iq1_m) return {};
  // The bytes 255, 0 and 1 become 0, 8 and 16.
  std::vector<uint32_t> words = words_of(kIq1Grid);
  for (uint32_t& word : words) word = (((word & 0x03030303) + 0x01010101) & 0x03030303) << 3;
  return words;
}

}  // namespace benthic::vulkan
