#include <cmath>
#include <numeric>

#include "compute/bench.h"
#include "support/errors.h"

namespace benthic {
namespace {

struct Case {
  std::string name;
  int heads;
  int kv_heads;
  int head_size;
  int window;
  KvType type;
  bool looks_ahead = false;
};

constexpr int kTokens = 420;

class DenseAttention : public OnEachBackend<Case> {
 protected:
  // Stores the tokens before `first` at once, then attends from there on, `chunk` tokens a step.
  std::vector<float> attend(const BackendSetup& setup, int first, int chunk) {
    Bench bench(setup);
    const KvShape shape{case_.kv_heads, case_.head_size, case_.type};
    const size_t page_bytes = bench.backend->page_bytes(shape) + 64;
    const std::vector<int32_t> pages{3, 0, 4, 1};
    const KvStore store{bench.pool(page_bytes, 5), page_bytes, 64, 0, shape};
    // Whatever a page held before must not matter, even NaN.
    for (const int32_t page : pages)
      bench.backend->upload(*store.pool, page * page_bytes, std::vector(page_bytes, std::byte{0xff}));
    const Rows queries = bench.rows(queries_, width_);
    const Rows keys = bench.rows(keys_, kv_width_);
    const Rows values = bench.rows(values_, kv_width_);
    const Rows out = bench.blank(kTokens, width_);
    const std::span<const int32_t> tables[] = {pages};
    if (case_.looks_ahead) {
      const benthic::Run whole[] = {{0, kTokens, tables}};
      bench.backend->begin_step(whole);
      bench.backend->store_kv(keys, values, store);
    }
    for (int start = 0, count = 0; start < kTokens; start += count) {
      count = start < first ? first : std::min(chunk, kTokens - start);
      const benthic::Run runs[] = {{start, count, tables}};
      bench.backend->begin_step(runs);
      bench.backend->store_kv(keys.slice(start, count), values.slice(start, count), store);
      if (start < first) continue;
      bench.backend->attend(
          {queries.slice(start, count), store, scale_, case_.window, all_keys_, {}, out.slice(start, count)});
    }
    return bench.read(out.slice(first, kTokens - first));
  }

  std::vector<double> reference(int token, int head) const {
    const int size = case_.head_size;
    const float* query = &queries_[token * width_ + head * size];
    std::vector<double> out(size);
    double total = 0;
    for (int key = case_.window == 0 ? 0 : std::max(0, token - case_.window + 1); key < std::max(token + 1, all_keys_);
         ++key) {
      const int at = key * kv_width_ + head / (case_.heads / case_.kv_heads) * size;
      const double weight = std::exp(scale_ * std::inner_product(query, query + size, &keys_[at], 0.0));
      total += weight;
      for (int channel = 0; channel < size; ++channel) out[channel] += weight * values_[at + channel];
    }
    for (double& value : out) value /= total;
    return out;
  }

  const int all_keys_ = case_.looks_ahead ? kTokens : 0;
  const int width_ = case_.heads * case_.head_size;
  const int kv_width_ = case_.kv_heads * case_.head_size;
  const float scale_ = 1 / std::sqrt(static_cast<float>(case_.head_size));
  const std::vector<float> queries_ = random_values(kTokens * width_, 1, 3);
  const std::vector<float> keys_ = random_values(kTokens * kv_width_, 2, 3);
  const std::vector<float> values_ = random_values(kTokens * kv_width_, 3);
};

TEST_P(DenseAttention, EqualsTheTextbookFormula) {
  const std::vector<float> out = attend({kind_}, 0, kTokens);
  for (const int token : {0, 1, 127, 128, 129, 255, 256, 300, kTokens - 1}) {
    for (int head = 0; head < case_.heads; ++head) {
      const std::vector<double> expected = reference(token, head);
      for (int at = 0; at < case_.head_size; ++at) {
        ASSERT_NEAR(out[token * width_ + head * case_.head_size + at], expected[at],
                    case_.type == KvType::f16 ? 2e-3 : 3e-2)
            << "token " << token << ", head " << head;
      }
    }
  }
}

TEST_P(DenseAttention, GivesTheSameBitsForEveryTableChunkAndThreadCount) {
  constexpr int kFirst = 370;
  const std::vector<float> expected = attend(plain_setup(kind_), kFirst, kTokens);
  for (BackendSetup setup : every_setup(kind_)) {
    for (const auto& [threads, chunk] : {std::pair(1, 1), std::pair(5, 1), std::pair(2, 3), std::pair(5, kTokens)}) {
      setup.cpu.threads = threads;
      EXPECT_TRUE(same_bits(attend(setup, kFirst, chunk), expected)) << setup.cpu.isa << " " << threads << " " << chunk;
    }
  }
}

BENTHIC_ON_EACH_BACKEND(DenseAttention,
                        testing::Values(Case{"F16", 6, 2, 64, 0, KvType::f16}, Case{"Q8", 6, 2, 64, 0, KvType::q8_0},
                                        Case{"OneHead", 1, 1, 80, 0, KvType::f16},
                                        Case{"Window", 7, 1, 32, 250, KvType::f16},
                                        Case{"ShortWindow", 8, 1, 96, 5, KvType::q8_0},
                                        Case{"Q8Window", 2, 2, 128, 260, KvType::q8_0},
                                        Case{"AllKeys", 2, 2, 80, 0, KvType::f16, true}));

// On 8 threads the spans of these 21 pieces are kept apart, and their results fill three rounds.
TEST(DeepPrefill, GivesTheSameBitsOnManyThreads) {
  constexpr int kDepth = 112 * kPageTokens;
  constexpr int kRows = 125;
  constexpr KvShape kShape{1, 64, KvType::f16};
  constexpr int kWidth = 8 * kShape.head_size;
  // Three pages stand for all, in an order with no short period.
  std::vector<int32_t> pages{0, 1, 2};
  while (std::ssize(pages) * kPageTokens < kDepth + kRows) pages.push_back(mix_bits(pages.size()) % 3);
  const std::span<const int32_t> tables[] = {pages};
  const auto attend = [&](int threads) {
    Bench bench({.cpu = {threads}});
    const size_t page_bytes = bench.backend->page_bytes(kShape);
    const KvStore store{bench.allocate(3 * page_bytes), page_bytes, 0, 0, kShape};
    const auto random_rows = [&](int count, int width, int seed) {
      return bench.rows(random_values(count * width, seed, 2), width);
    };
    const benthic::Run filling[] = {{0, 3 * kPageTokens, tables}};
    bench.backend->begin_step(filling);
    bench.backend->store_kv(random_rows(3 * kPageTokens, kShape.head_size, 1),
                            random_rows(3 * kPageTokens, kShape.head_size, 2), store);
    const benthic::Run deep[] = {{kDepth, kRows, tables}};
    const Rows out = bench.blank(kRows, kWidth);
    bench.backend->begin_step(deep);
    bench.backend->attend({random_rows(kRows, kWidth, 3), store, 0.125F, 0, 0, {}, out});
    return bench.read(out);
  };
  EXPECT_TRUE(same_bits(attend(8), attend(1)));
}

// The transform of a single channel is the same size everywhere, so every code of these keys and queries is 127 or
// -127.
TEST(EightBitKeys, DoNotSaturateOnTheLargestCodes) {
  constexpr KvShape kShape{1, 32, KvType::q8_0};
  constexpr int kRows = 8;
  std::vector<float> spikes(kRows * 32);
  for (int row = 0; row < kRows; ++row) spikes[row * 32 + row / 2] = row % 2 == 0 ? 1 : -1;
  const std::vector<int32_t> pages{0};
  const std::span<const int32_t> tables[] = {pages};
  const benthic::Run runs[] = {{0, kRows, tables}};
  const auto attend = [&](const std::string& isa) {
    Bench bench(make_cpu_backend({1, isa}));
    const size_t page_bytes = bench.backend->page_bytes(kShape);
    const KvStore store{bench.allocate(page_bytes), page_bytes, 0, 0, kShape};
    const Rows rows = bench.rows(spikes, 32);
    const Rows out = bench.blank(kRows, 32);
    bench.backend->begin_step(runs);
    bench.backend->store_kv(rows, rows, store);
    bench.backend->attend({rows, store, 1, 0, 0, {}, out});
    return bench.read(out);
  };
  const std::vector<float> expected = attend("scalar");
  // The second token scores -1 against a value of 1, and 1 against a value of -1.
  EXPECT_NEAR(expected[32], -std::tanh(1), 2e-3);
  for (const std::string& isa : usable_isas()) EXPECT_TRUE(same_bits(attend(isa), expected)) << isa;
}

TEST(PageBytes, RefusesHeadsThatDoNotFillBlocks) {
  EXPECT_THROW(Bench().backend->page_bytes({1, 80, KvType::q8_0}), Error);
  EXPECT_THROW(Bench().backend->page_bytes({1, 24, KvType::f16}), Error);
}

}  // namespace
}  // namespace benthic
