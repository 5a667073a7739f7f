#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "base/system.h"
#include "compute/bench.h"
#include "compute/cpu/tables.h"

namespace benthic {
namespace {

// Not a multiple of the sixteen lanes.
constexpr int kWidth = 2 * 52;

class RowOps : public OnEachBackend<OnlyCase> {
 protected:
  // Runs an op on one row with every setup. Value i must be near expected(i), and the same bits everywhere.
  void check(const std::vector<float>& in, const std::function<void(Bench&, Rows)>& op,
             const std::function<double(int)>& expected) {
    std::vector<float> first;
    for (const BackendSetup& setup : every_setup(kind_)) {
      Bench bench(setup);
      const Rows row = bench.rows(in, kWidth);
      op(bench, row);
      const std::vector<float> out = bench.read(row);
      for (int at = 0; at < kWidth; ++at) {
        EXPECT_NEAR(out[at], expected(at), 1e-6 * (1 + std::abs(expected(at))))
            << bench.backend->description() << " at " << at;
      }
      if (first.empty()) first = out;
      EXPECT_TRUE(same_bits(out, first)) << bench.backend->description();
    }
  }
};
BENTHIC_ON_EACH_BACKEND(RowOps, testing::Values(OnlyCase{}));

TEST_P(RowOps, NormaliseEachGroup) {
  const std::vector<float> in = random_values(kWidth, 1, 9);
  const std::vector<float> weight = random_values(52, 2);
  check(
      in, [&](Bench& bench, Rows row) { bench.backend->rms_norm(row, bench.rows(weight, 52), 52, 0.5F, row); },
      [&](int at) {
        double squares = 0;
        for (int other = at / 52 * 52; other < at / 52 * 52 + 52; ++other) squares += in[other] * in[other];
        return in[at] / std::sqrt(squares / 52 + 0.5) * weight[at % 52];
      });
}

TEST_P(RowOps, CentreAndNormaliseARow) {
  std::vector<float> in = random_values(kWidth, 1, 9);
  for (float& value : in) value += 5;
  const std::vector<float> weight = random_values(kWidth, 2);
  const std::vector<float> bias = random_values(kWidth, 3);
  double mean = 0;
  double variance = 0;
  for (const float value : in) mean += double{value} / kWidth;
  for (const float value : in) variance += (value - mean) * (value - mean) / kWidth;
  check(
      in,
      [&](Bench& bench, Rows row) {
        bench.backend->layer_norm(row, bench.rows(weight, kWidth), bench.rows(bias, kWidth), 0.5F, row);
      },
      [&](int at) { return (in[at] - mean) / std::sqrt(variance + 0.5) * weight[at] + bias[at]; });
}

TEST_P(RowOps, RotateOnlyThePairsThatHaveAnAngle) {
  const std::vector<float> in = random_values(kWidth, 3);
  for (const int half : {4, 16, 21, 26}) {
    const std::vector<float> angles = random_values(2 * half, 4);
    for (const RopePairs pairs : {RopePairs::adjacent, RopePairs::halves}) {
      check(
          in, [&](Bench& bench, Rows row) { bench.backend->rope(row, 52, bench.rows(angles, 2 * half), pairs); },
          [&](int at) -> double {
            const int place = at % 52;
            if (place >= 2 * half) return in[at];
            const bool adjacent = pairs == RopePairs::adjacent;
            const int pair = adjacent ? place / 2 : place % half;
            const int distance = adjacent ? 1 : half;
            const bool second = adjacent ? place % 2 == 1 : place >= half;
            return in[at] * angles[pair] + (second ? in[at - distance] : -in[at + distance]) * angles[half + pair];
          });
    }
  }
}

TEST_P(RowOps, ActivateOverTheWholeRange) {
  std::vector<float> in = random_values(kWidth, 5, 12);
  in[0] = 1e4;
  in[1] = -1e4;
  in[2] = 0;
  const auto activate = [](Activation activation) {
    return [=](Bench& bench, Rows row) { bench.backend->activate(activation, row, {}, row); };
  };
  check(in, activate(Activation::sigmoid), [&](int at) { return 1 / (1 + std::exp(-double{in[at]})); });
  check(in, activate(Activation::silu), [&](int at) { return in[at] / (1 + std::exp(-double{in[at]})); });
  check(in, activate(Activation::gelu), [&](int at) { return in[at] / 2 * std::erfc(-in[at] / std::numbers::sqrt2); });
  check(in, activate(Activation::gelu_tanh), [&](int at) {
    const double x = in[at];
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  });
}

TEST_P(RowOps, ApplyAGateOfOneValueToTheWholeRow) {
  const std::vector<float> in = random_values(kWidth, 6);
  const std::vector<float> gate{std::log(3.0F)};
  check(
      in, [&](Bench& bench, Rows row) { bench.backend->activate(Activation::sigmoid, bench.rows(gate, 1), row, row); },
      [&](int at) { return 0.75 * in[at]; });
}

// More rows than a device's one dispatch may have workgroups, and groups as wide as real models' rows.
TEST_P(RowOps, NormaliseManyRowsAndWideOnes) {
  for (const auto& [count, width] : {std::pair(66'000, 2), std::pair(3, 576), std::pair(2, 5000)}) {
    const std::vector<float> in = random_values(static_cast<size_t>(count) * width, 7, 9);
    Bench bench({kind_});
    const Rows rows = bench.rows(in, width);
    bench.backend->rms_norm(rows, bench.rows(std::vector(width, 1.0F), width), width, 1, rows);
    const std::vector<float> out = bench.read(rows);
    for (size_t first = 0; first < in.size(); first += width) {
      const double squares = std::inner_product(&in[first], &in[first] + width, &in[first], 0.0);
      for (size_t at = first; at < first + width; ++at) {
        ASSERT_NEAR(out[at], in[at] / std::sqrt(squares / width + 1), 2e-6) << at;
      }
    }
  }
}

TEST_P(RowOps, CopyAddAndScale) {
  const std::vector<float> in = random_values(kWidth, 8);
  const std::vector<float> other = random_values(kWidth, 9);
  check(
      in,
      [&](Bench& bench, Rows row) {
        const Rows copied = bench.blank(1, kWidth);
        bench.backend->copy(row, copied);
        bench.backend->scale(copied, 3, copied);
        bench.backend->add(copied, bench.rows(other, kWidth), row);
      },
      [&](int at) { return 3.0 * in[at] + other[at]; });
}

TEST_P(RowOps, MoveBytesAtAnyOffset) {
  Bench bench({kind_});
  Buffer& pool = *bench.pool(8, 1000);
  const std::string_view text = "abcdefgh";
  bench.backend->upload(pool, 8 * 900, std::as_bytes(std::span(text)));
  bench.backend->copy_bytes(pool, 8 * 900 + 1, pool, 8 * 3 + 2, 5);
  bench.backend->zero_bytes(pool, 8 * 3 + 3, 2);
  std::string found(8, '?');
  bench.backend->download(pool, 8 * 3, std::as_writable_bytes(std::span(found)));
  bench.backend->finish();
  EXPECT_EQ(found, std::string("\0\0b\0\0ef\0", 8));
}

TEST(Tables, OneWithAWrongKernelFailsTheSelfCheck) {
  const cpu::KernelTable& scalar = cpu::choose_table("scalar");
  cpu::KernelTable table = cpu::choose_table("");
  EXPECT_TRUE(cpu::passes_self_check(table, scalar));
  table.weights[static_cast<int>(TensorType::q5_0)] = table.weights[static_cast<int>(TensorType::q4_0)];
  if (table.name == std::string("scalar")) table.rope = [](float*, const float*, int, RopePairs) {};
  EXPECT_FALSE(cpu::passes_self_check(table, scalar));
}

TEST(Tables, EveryOneThatTheProcessorHasIsUsable) {
  std::vector<std::string> expected{"scalar"};
#if defined(BENTHIC_EMULATE_AVX512)
  expected.emplace_back("avx512");
#elif defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) expected.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512vnni")) expected.emplace_back("avx512");
#else
  if (has_arm_dot_product()) expected.emplace_back("neon");
#endif
  EXPECT_EQ(usable_isas(), expected);
}

TEST(Tables, AnUnknownNameIsRefused) { EXPECT_THROW(cpu::choose_table("sse9"), Error); }

}  // namespace
}  // namespace benthic
