#include "measure/device_bandwidth.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/numbers.h"
#include "base/system.h"

namespace benthic {
namespace {

// A piece is 64 MiB, which every device takes in one buffer.
constexpr int kSide = 4096;
constexpr size_t kPieceBytes = sizeof(float) * kSide * kSide;
// The first pass also wakes the device and takes the memory.
constexpr int kPasses = 5;

// Some devices compress regular data.
std::vector<std::byte> random_floats() {
  std::vector<std::byte> bytes(kPieceBytes);
  for (size_t offset = 0; offset < kPieceBytes; offset += sizeof(float)) {
    const float value = static_cast<float>(mix_bits(offset) >> 40) / (1 << 24);
    std::memcpy(&bytes[offset], &value, sizeof value);
  }
  return bytes;
}

template <class Pass>
double best_rate(Backend& backend, size_t bytes, const Pass& pass) {
  backend.finish();
  double best = 0;
  for (int round = 0; round < kPasses; ++round) {
    const double start = seconds_now();
    pass();
    backend.finish();
    best = std::max(best, static_cast<double>(bytes) / (seconds_now() - start));
  }
  return best;
}

double product_rate(Backend& backend, const Tensor& piece, size_t pieces) {
  std::vector<std::unique_ptr<Matrix>> matrices(pieces);
  for (auto& matrix : matrices) matrix = backend.load_matrix(piece, Placement::packed);
  const std::unique_ptr<Buffer> rows = backend.allocate(sizeof(float) * kSide * (1 + pieces));
  const Rows all{rows.get(), 0, static_cast<int>(1 + pieces), kSide, kSide};
  return best_rate(backend, pieces * kPieceBytes, [&] {
    for (int row = 0; const auto& matrix : matrices)
      backend.matmul(all.slice(0, 1), {{matrix.get(), all.slice(++row, 1)}});
  });
}

double copy_rate(Backend& backend, std::span<const std::byte> piece, size_t pairs) {
  std::vector<std::unique_ptr<Buffer>> buffers(2 * pairs);
  for (auto& buffer : buffers) buffer = backend.allocate(kPieceBytes);
  for (size_t pair = 0; pair < pairs; ++pair) backend.upload(*buffers[pair], 0, piece);
  return best_rate(backend, 2 * pairs * kPieceBytes, [&] {
    for (size_t pair = 0; pair < pairs; ++pair)
      backend.copy_bytes(*buffers[pair], 0, *buffers[pairs + pair], 0, kPieceBytes);
  });
}

}  // namespace

double measure_device_bandwidth(Backend& backend, uint64_t probe_bytes) {
  const size_t pairs = std::max<size_t>(probe_bytes / kPieceBytes / 2, 1);
  std::vector<std::byte> bytes = random_floats();
  const double copying = copy_rate(backend, bytes, pairs);
  const Tensor piece = tensor_in_memory("probe", TensorType::f32, {kSide, kSide}, std::move(bytes));
  return std::max(copying, product_rate(backend, piece, 2 * pairs));
}

}  // namespace benthic
