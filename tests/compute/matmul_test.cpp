#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/bench.h"
#include "formats/blocks.h"

namespace benthic {
namespace {

// Random bits in every field, redrawn until the block's values are of a usual size.
Tensor random_weights(TensorType type, std::vector<int64_t> shape, uint64_t seed) {
  const TypeInfo& info = type_info(type);
  std::vector<std::byte> bytes(Tensor{"", type, shape}.bytes());
  std::vector<float> values(info.block_values);
  seed = mix_bits(seed);
  for (size_t at = 0; at < bytes.size(); at += info.block_bytes) {
    const std::span block(&bytes[at], info.block_bytes);
    const auto usual = [&] {
      decode(type, block, values);
      return std::ranges::all_of(values, [](float value) { return std::abs(value) < 4; }) &&
             std::ranges::any_of(values, [](float value) { return std::abs(value) > 0.01F; });
    };
    do {
      for (std::byte& byte : block) byte = static_cast<std::byte>(mix_bits(++seed));
    } while (!usual());
  }
  return tensor_in_memory("weights", type, std::move(shape), std::move(bytes));
}

std::vector<float> multiply(Bench& bench, const Tensor& weights, Placement placement, std::span<const float> in) {
  const auto matrix = bench.backend->load_matrix(weights, placement);
  const Rows rows = bench.rows(in, matrix->columns);
  const Rows out = bench.blank(rows.count, matrix->rows);
  bench.backend->matmul(rows, {{matrix.get(), out}});
  return bench.read(out);
}

class Matmul : public OnEachBackend<TypeInfo> {
 protected:
  const TensorType type_ = case_.type;
  const int columns_ = case_.block_values == 1 ? 77 : case_.block_values == 32 ? 160 : 512;
};

TEST_P(Matmul, IsExactWhenTheInputsNeedNoRounding) {
  const Tensor weights = random_weights(type_, {columns_, 21}, 1);
  std::vector<float> in = random_values(columns_, 2, 127);
  for (int at = 0; at < columns_; ++at) in[at] = (at % 32 == 5 ? 127 : std::round(in[at])) / 64;
  Bench bench(plain_setup(kind_));
  const std::vector<float> out = multiply(bench, weights, Placement::packed, in);
  const std::vector<float> decoded = weights.floats();
  for (int row = 0; row < 21; ++row) {
    EXPECT_NEAR(out[row], std::inner_product(in.begin(), in.end(), &decoded[row * columns_], 0.0), 2e-4) << row;
  }
}

TEST_P(Matmul, GivesTheSameBitsForEveryTableBatchThreadCountAndPlacement) {
  constexpr int kTokens = 71;
  const std::vector<float> in = random_values(kTokens * columns_, 3, 5);
  for (const int rows : {5, 112}) {
    const Tensor weights = random_weights(type_, {columns_, rows}, rows);
    Bench scalar(plain_setup(kind_));
    const std::vector<float> expected = multiply(scalar, weights, Placement::packed, in);
    for (const BackendSetup& setup : every_setup(kind_)) {
      if (setup.cpu.isa == "scalar") continue;
      Bench bench(setup);
      for (const Placement placement : {Placement::packed, Placement::mapped}) {
        for (const int tokens : {1, 2, 3, 4, 5, 6, 7, 9, 13, 16, 17, kTokens}) {
          EXPECT_TRUE(same_bits(multiply(bench, weights, placement, std::span(in).first(tokens * columns_)),
                                std::span(expected).first(tokens * rows)))
              << bench.backend->description() << ", " << rows << " rows, " << tokens
              << " tokens, mapped: " << (placement == Placement::mapped);
        }
      }
    }
  }
}

TEST_P(Matmul, DoesNotSaturateOnTheLargestCodes) {
  Bench scalar(plain_setup(BackendKind::cpu));
  const std::vector<float> in(2 * columns_, -1);
  // Each of these bytes, twice, is a finite 16-bit float. 0x0303 is subnormal, as real blocks' scales can be.
  for (const int fill : {0x77, 0x7b, 0x88, 0xbf, 0xf3, 0x03, 0x00}) {
    const size_t bytes = bytes_for(type_, columns_) * 16;
    const Tensor weights =
        tensor_in_memory("", type_, {columns_, 16}, std::vector(bytes, static_cast<std::byte>(fill)));
    const std::vector<float> expected = multiply(scalar, weights, Placement::packed, in);
    const double largest =
        std::abs(std::ranges::max(weights.floats(), {}, [](float value) { return std::abs(value); }));
    for (const BackendSetup& setup : every_setup(kind_)) {
      Bench bench(setup);
      const std::vector<float> found = multiply(bench, weights, Placement::packed, in);
      // A device sums in another order, and may drop subnormal F32 values.
      const auto is_near = [&](float value, float wanted) {
        return value == wanted || std::abs(value - wanted) < 1e-4 * largest * columns_ + 1e-30;
      };
      EXPECT_TRUE(same_bits(found, expected) ||
                  (kind_ != BackendKind::cpu && std::ranges::equal(found, expected, is_near)))
          << bench.backend->description() << " " << fill << ": " << found[0] << " for " << expected[0];
    }
  }
}

BENTHIC_ON_EACH_BACKEND(Matmul, testing::ValuesIn(kTensorTypes));

// Each loop of each table meets the largest codes and scales with the largest inputs, in every pattern of signs.
TEST(CpuMatmul, IsExactAtTheExtremesForOneAFewAndManyTokens) {
  constexpr int kColumns = 256;
  std::vector<float> in(50 * kColumns);
  for (int at = 0; at < std::ssize(in); ++at) in[at] = (at / kColumns >> at % 4 & 1) != 0 ? 1 : -1;
  Bench scalar(plain_setup(BackendKind::cpu));
  for (const TypeInfo& info : kTensorTypes) {
    if (info.block_values == 1) continue;
    // Two rows of each.
    constexpr int kFills[] = {0x77, 0x7b, 0x88, 0xbf, 0xf3, 0x80, 0x0f, 0x00};
    std::vector<std::byte> bytes(bytes_for(info.type, kColumns) * 16);
    for (size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<std::byte>(kFills[at * 8 / bytes.size()]);
    const Tensor weights = tensor_in_memory("", info.type, {kColumns, 16}, std::move(bytes));
    const std::vector<float> expected = multiply(scalar, weights, Placement::packed, in);
    for (const std::string& isa : usable_isas()) {
      Bench bench(make_cpu_backend({1, isa}));
      for (const int tokens : {1, 16, 17, 50}) {
        EXPECT_TRUE(same_bits(multiply(bench, weights, Placement::packed, std::span(in).first(tokens * kColumns)),
                              std::span(expected).first(tokens * 16)))
            << info.name << " " << isa << " " << tokens;
      }
    }
  }
}

class Experts : public OnEachBackend<OnlyCase> {
 protected:
  static constexpr int kWidth = 64;
  static constexpr int kHidden = 32;
  static constexpr int kExperts = 20;
  static constexpr int kUsed = 3;
  static constexpr int kTokens = 330;

  std::vector<float> mix(Bench& bench, int tokens) {
    const auto gate = bench.backend->load_matrix(gate_, Placement::packed);
    const auto up = bench.backend->load_matrix(up_, Placement::packed);
    const auto down = bench.backend->load_matrix(down_, Placement::mapped);
    const Rows out = bench.blank(tokens, kWidth);
    bench.backend->mix_experts({bench.rows(in_, kWidth).slice(0, tokens),
                                bench.rows(logits_, kExperts).slice(0, tokens), kUsed, true, gate.get(), up.get(),
                                down.get(), out});
    return bench.read(out);
  }

  Tensor gate_ = random_weights(TensorType::f32, {kWidth, kHidden, kExperts}, 1);
  Tensor up_ = random_weights(TensorType::f16, {kWidth, kHidden, kExperts}, 2);
  Tensor down_ = random_weights(TensorType::bf16, {kHidden, kWidth, kExperts}, 3);
  std::vector<float> in_ = random_values(kTokens * kWidth, 4, 0.2F);
  std::vector<float> logits_ = random_values(kTokens * kExperts, 5, 3);
};

BENTHIC_ON_EACH_BACKEND(Experts, testing::Values(OnlyCase{}));

TEST_P(Experts, WeighTheBestAndBreakTiesByIndex) {
  std::fill_n(logits_.begin(), kExperts, 0.0F);
  logits_[7] = std::log(2.0F);
  const std::vector<float> gate = gate_.floats();
  const std::vector<float> up = up_.floats();
  const std::vector<float> down = down_.floats();
  std::vector<double> expected(kWidth);
  for (const auto& [expert, weight] : {std::pair(7, 0.5), std::pair(0, 0.25), std::pair(1, 0.25)}) {
    for (int unit = 0; unit < kHidden; ++unit) {
      const int row = (expert * kHidden + unit) * kWidth;
      const double gated = std::inner_product(&in_[0], &in_[kWidth], &gate[row], 0.0);
      const double hidden = gated / (1 + std::exp(-gated)) * std::inner_product(&in_[0], &in_[kWidth], &up[row], 0.0);
      for (int at = 0; at < kWidth; ++at)
        expected[at] += weight * hidden * down[(expert * kWidth + at) * kHidden + unit];
    }
  }
  Bench bench({kind_});
  const std::vector<float> out = mix(bench, 1);
  for (int at = 0; at < kWidth; ++at) EXPECT_NEAR(out[at], expected[at], 1e-4);
}

TEST_P(Experts, GiveTheSameBitsHoweverTheWorkIsDivided) {
  up_ = random_weights(TensorType::q8_0, up_.shape, 6);
  down_ = random_weights(TensorType::q5_1, down_.shape, 7);
  Bench scalar(plain_setup(kind_));
  const std::vector<float> expected = mix(scalar, kTokens);
  for (const BackendSetup& setup : every_setup(kind_)) {
    Bench bench(setup);
    for (const int tokens : {1, 3, 26, 40, 100, kTokens}) {
      EXPECT_TRUE(same_bits(mix(bench, tokens), std::span(expected).first(tokens * kWidth)))
          << bench.backend->description() << ", " << tokens << " tokens";
    }
  }
}

// Rows long enough for sixteen parts of uneven length, in buffers that hold two panels each.
TEST_F(OnVulkan, AMatrixSplitOverBuffersGivesTheSameBits) {
  constexpr int kColumns = 77 * 32;
  constexpr int kRows = 150;
  const Tensor weights = random_weights(TensorType::q8_0, {kColumns, kRows}, 1);
  const std::vector<float> in = random_values(20 * kColumns, 2);
  Bench cpu;
  Bench whole({BackendKind::vulkan});
  Bench split(make_vulkan_backend({.device = test_device(), .buffer_limit = 90'000}));
  const std::vector<float> near = multiply(cpu, weights, Placement::packed, in);
  const std::vector<float> expected = multiply(whole, weights, Placement::packed, in);
  for (size_t at = 0; at < near.size(); ++at) ASSERT_NEAR(expected[at], near[at], 0.02) << at;
  for (const int tokens : {1, 20}) {
    EXPECT_TRUE(same_bits(multiply(split, weights, Placement::packed, std::span(in).first(tokens * kColumns)),
                          std::span(expected).first(tokens * kRows)));
  }
}

}  // namespace
}  // namespace benthic
