#include "compute/vulkan/matmul.h"

#include <algorithm>

#include "base/error.h"

namespace benthic::vulkan {
namespace {

constexpr size_t kInputPieceBytes = 48;
// These two cut a row's sum into parts, so they are part of the numerics.
constexpr int kMostParts = 16;
constexpr int kLeastPartPieces = 4;
constexpr int kTileRows = 64;

int batch_size_for(int tokens) { return tokens == 1 ? 1 : tokens <= 16 ? 4 : tokens <= 32 ? 32 : 64; }

}  // namespace

void Inputs::prepare_for(const DeviceMatrix& matrix) {
  Address& pieces = pieces_[is_quantized(matrix.type)];
  if (pieces != 0) return;
  pieces = context_.for_op(kInputPieceBytes * count_ * matrix.shape.pieces);
  const struct {
    DeviceRows values;
    Address pieces;
    int32_t count;
  } arguments{rows_, pieces, count_};
  context_.commands.dispatch({"prepare_inputs", {is_quantized(matrix.type)}},
                             groups_for(count_, matrix.shape.pieces, 64), arguments);
}

void multiply(Context& context, const DeviceMatrix& matrix, const Inputs& inputs, const Entries& entries,
              DeviceRows out) {
  const PanelShape& shape = matrix.shape;
  const int part_pieces = std::max(kLeastPartPieces, divide_up(shape.pieces, kMostParts));
  const int batch_count = entries.batches != 0 ? entries.batch_count : divide_up(entries.count, entries.batch_size);
  const struct {
    DeviceRows result;
    Address first_slab, slabs, codebook, inputs, batches, order;
    int32_t slab_panels, panel_bytes, pieces, part_pieces, entries, entries_per_input, batch_count;
  } arguments{out.columns(0, matrix.rows),
              matrix.slabs.front().place().address,
              matrix.slab_table.place().address,
              matrix.codebook->place().address,
              inputs.pieces_for(matrix),
              entries.batches,
              entries.order,
              matrix.slab_panels,
              static_cast<int32_t>(shape.bytes()),
              shape.pieces,
              part_pieces,
              entries.count,
              entries.per_input,
              batch_count};

  const bool is_tiled = entries.batch_size >= 16;
  const Kernel kernel{is_tiled ? "matrix_tiled" : "matrix_vector",
                      {static_cast<int32_t>(matrix.type), shape.code_words, shape.side_bytes, shape.head_bytes,
                       is_tiled ? entries.batch_size / 16 : entries.batch_size,
                       is_tiled ? 0 : kPanelRows * divide_up(shape.pieces, part_pieces), entries.batches != 0}};
  const uint64_t row_groups = divide_up(matrix.rows, is_tiled ? kTileRows : kPanelRows);
  context.commands.dispatch(kernel, row_groups * batch_count, arguments,
                            1.0 * entries.count * matrix.rows * matrix.columns);
}

void matmul(Context& context, const Rows& in, std::span<const Product> products) {
  Inputs inputs(context, context.rows_of(in), in.count);
  for (const Product& product : products) {
    BENTHIC_CHECK(product.matrix->columns == in.width && product.matrix->rows == product.out.width);
    inputs.prepare_for(on_device(product.matrix));
  }
  const Commands::Together together(context.commands);
  for (const Product& product : products) {
    multiply(context, on_device(product.matrix), inputs, {.count = in.count, .batch_size = batch_size_for(in.count)},
             context.rows_of(product.out));
  }
}

}  // namespace benthic::vulkan
