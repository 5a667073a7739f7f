#include "compute/cpu/specification.h"

#include <cmath>
#include <cstring>

#include "formats/blocks.h"

namespace benthic::cpu {
namespace {

float& output(const MatmulTask& task, int token, int row) { return task.outputs[token][task.first_output + row]; }

void multiply_floats(const MatmulTask& task) {
  const std::span weights(reinterpret_cast<float*>(task.scratch), task.columns);
  for (int row = 0; row < task.rows; ++row) {
    decode(task.type, {task.weights + row * task.row_bytes, task.row_bytes}, weights);
    for (int token = 0; token < task.tokens; ++token) {
      const auto* input = static_cast<const float*>(task.inputs[token]);
      float sum = 0;
      for (int column = 0; column < task.columns; ++column) sum = std::fma(weights[column], input[column], sum);
      output(task, token, row) = sum;
    }
  }
}

// The integer sums are exact, so only the order of the float steps matters.
template <int kValues>
float add_block(TensorType type, const IntegerBlock& weights, const InputBlock<kValues>& input, float sum) {
  int32_t products = 0;
  for (int at = 0; at < kValues; ++at) products += weights.scales[at / 16] * weights.codes[at] * input.codes[at];
  sum = std::fma(static_cast<float>(products), weights.scale * input.scale, sum);
  if (!has_offsets(type)) return sum;

  int32_t offsets = 0;
  for (int at = 0; at < kValues; ++at) offsets += weights.offsets[at / 16] * input.codes[at];
  return std::fma(static_cast<float>(offsets), weights.offset * input.scale, sum);
}

template <int kValues>
void multiply_blocks(const MatmulTask& task) {
  const size_t block_bytes = type_info(task.type).block_bytes;
  IntegerBlock weights;
  for (int row = 0; row < task.rows; ++row) {
    for (int block = 0; block < task.columns / kValues; ++block) {
      unpack_block(task.type, task.weights + row * task.row_bytes + block * block_bytes, weights);
      for (int token = 0; token < task.tokens; ++token) {
        const auto& input = static_cast<const InputBlock<kValues>*>(task.inputs[token])[block];
        float& sum = output(task, token, row);
        sum = add_block(task.type, weights, input, block == 0 ? 0 : sum);
      }
    }
  }
}

void copy_panel(const std::byte* rows, size_t row_bytes, std::byte* panel) {
  std::memcpy(panel, rows, kPanelRows * row_bytes);
}

}  // namespace

void add_specified_matmuls(KernelTable& table) {
  for (const TypeInfo& info : kTensorTypes) {
    WeightKernels& kernels = table.weights[static_cast<int>(info.type)];
    kernels = {copy_panel, multiply_floats};
    if (info.block_values == 32) kernels.matmul = multiply_blocks<32>;
    if (info.block_values == 256) kernels.matmul = multiply_blocks<256>;
  }
}

}  // namespace benthic::cpu
