#include "models/import/transforms.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "formats/encode.h"

namespace benthic {
namespace {

// A tensor, and the values that it should have.
struct Tracked {
  Tensor tensor;
  std::vector<float> values;
};

class RandomTransforms {
 public:
  int64_t draw(int64_t bound) { return static_cast<int64_t>(mix_bits(++counter_) % bound); }

  // Whole numbers that every float type holds exactly.
  Tracked fresh(int64_t columns, int64_t rows) {
    std::vector<float> values(columns * rows);
    for (float& value : values) value = static_cast<float>(draw(200));
    const TensorType type = std::array{TensorType::f32, TensorType::f16, TensorType::bf16}[draw(3)];
    std::vector<std::byte> bytes(bytes_for(type, values.size()));
    encode(type, values, bytes);
    return {tensor_in_memory("tensor", type, {columns, rows}, std::move(bytes)), values};
  }

  Tracked transformed(Tracked in) {
    const int64_t columns = in.tensor.columns();
    const int64_t rows = in.tensor.rows();
    std::vector<float> values;
    switch (draw(7)) {
      case 0:
        return {reshaped(in.tensor, {rows, columns}), in.values};
      case 1: {
        const int64_t first = draw(rows);
        const int64_t count = 1 + draw(rows - first);
        values.assign(in.values.begin() + first * columns, in.values.begin() + (first + count) * columns);
        return {slice_rows(in.tensor, first, count), values};
      }
      case 2: {
        const Tracked more = fresh(columns, 1 + draw(4));
        in.values.insert(in.values.end(), more.values.begin(), more.values.end());
        return {join_rows({in.tensor, more.tensor}, {columns, rows + more.tensor.rows()}), in.values};
      }
      case 3: {
        const std::vector<int64_t> order = indices(rows);
        for (const int64_t row : order) {
          values.insert(values.end(), in.values.begin() + row * columns, in.values.begin() + (row + 1) * columns);
        }
        return {pick_rows(in.tensor, {columns, rows}, [order](int64_t row) { return order.at(row); }), values};
      }
      case 4: {
        const std::vector<int64_t> order = indices(columns);
        for (int64_t row = 0; row < rows; ++row) {
          for (const int64_t column : order) values.push_back(in.values[row * columns + column]);
        }
        return {reorder_columns(in.tensor, [order](int64_t column) { return order.at(column); }), values};
      }
      case 5: {
        const int64_t count = rows % 2 == 0 ? 2 : 1;
        const int64_t height = rows / count;
        for (int64_t line = 0; line < count * columns; ++line) {
          for (int64_t row = 0; row < height; ++row) {
            values.push_back(in.values[(line / columns * height + row) * columns + line % columns]);
          }
        }
        return {transposed(reshaped(in.tensor, {columns, height, count})), values};
      }
      default:
        for (float& value : in.values) value += 1;
        return {plus_one(in.tensor), in.values};
    }
  }

 private:
  // Runs of neighbours, with jumps between them.
  std::vector<int64_t> indices(int64_t count) {
    std::vector<int64_t> order{draw(count)};
    while (std::ssize(order) < count) order.push_back(draw(3) == 0 ? draw(count) : (order.back() + 1) % count);
    return order;
  }

  uint64_t counter_ = 0;
};

TEST(Transforms, GiveTheRightRowsInAnyChainAndAnyRange) {
  RandomTransforms random;
  for (int trial = 0; trial < 1000; ++trial) {
    Tracked tracked = random.fresh(1 + random.draw(7), 1 + random.draw(9));
    for (int depth = 0; depth < 4; ++depth) {
      tracked = random.transformed(tracked);
      const Tensor& tensor = tracked.tensor;
      ASSERT_EQ(tensor.floats(), tracked.values) << "trial " << trial;

      const int64_t first = random.draw(tensor.rows());
      std::vector<float> part((1 + random.draw(tensor.rows() - first)) * tensor.columns());
      tensor.read_floats(first, part);
      ASSERT_TRUE(std::equal(part.begin(), part.end(), tracked.values.begin() + first * tensor.columns()))
          << "trial " << trial;
    }
  }
}

TEST(Transforms, KeepASliceMapped) {
  const Tensor whole = RandomTransforms().fresh(4, 5).tensor;
  const Tensor slice = slice_rows(whole, 2, 3);
  EXPECT_EQ(slice.source->mapped().data(), whole.source->mapped().data() + 2 * whole.row_bytes());
  EXPECT_EQ(slice.source->mapped().size(), 3 * whole.row_bytes());
}

}  // namespace
}  // namespace benthic
