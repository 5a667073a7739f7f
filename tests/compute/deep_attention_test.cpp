// Dense attention in real models' shapes, at depths where other engines change kernels or stop.

#include <array>
#include <cmath>
#include <numeric>

#include "compute/bench.h"

namespace benthic {
namespace {

struct Heads {
  std::string name;
  int queries;
  KvShape shape;
};

// A few pages stand for all, in an order with no short period. A few keys take most of each page's weight, so that
// even one span in 2,048 that is dropped or repeated shows. The last page comes only once, at the very end.
class DeepAttention : public OnEachBackend<Heads> {
 protected:
  static constexpr int kCommonPages = 5;
  static constexpr int kPages = kCommonPages + 1;

  void store_pages(Bench& bench) {
    const size_t page_bytes = bench.backend->page_bytes(case_.shape);
    store_ = {bench.pool(page_bytes, kPages), page_bytes, 0, 0, case_.shape};
    std::array<int32_t, kPages> pages{};
    std::iota(pages.begin(), pages.end(), 0);
    const std::span<const int32_t> tables[] = {pages};
    bench.backend->begin_step(std::array{benthic::Run{0, kPages * kPageTokens, tables}});
    bench.backend->store_kv(bench.rows(keys_, kv_width_), bench.rows(values_, kv_width_), store_);
  }

  static std::vector<int32_t> table_for(int keys) {
    std::vector<int32_t> pages;
    while (std::ssize(pages) + 1 < divide_up(keys, kPageTokens)) pages.push_back(mix_bits(pages.size()) % kCommonPages);
    pages.push_back(kCommonPages);
    return pages;
  }

  // The results of the last `count` tokens of `keys`, which all ask the same.
  std::vector<float> attend(Bench& bench, int keys, int count) const {
    const std::vector<int32_t> pages = table_for(keys);
    const std::span<const int32_t> tables[] = {pages};
    const Rows out = bench.blank(count, width_);
    bench.backend->begin_step(std::array{benthic::Run{keys - count, count, tables}});
    bench.backend->attend({bench.rows(query_, width_).repeated(count), store_, scale_, 0, 0, {}, out});
    return bench.read(out);
  }

  std::vector<double> reference(int keys, int head) const {
    const int size = case_.shape.head_size;
    std::vector<int> times_seen(kPages * kPageTokens);
    const std::vector<int32_t> pages = table_for(keys);
    for (int key = 0; key < keys; ++key) ++times_seen[pages[key / kPageTokens] * kPageTokens + key % kPageTokens];
    std::vector<double> out(size);
    double total = 0;
    for (int key = 0; key < std::ssize(times_seen); ++key) {
      const int at = key * kv_width_ + head / (case_.queries / case_.shape.heads) * size;
      const float* query = &query_[head * size];
      const double weight =
          times_seen[key] * std::exp(scale_ * std::inner_product(query, query + size, &keys_[at], 0.0));
      total += weight;
      for (int channel = 0; channel < size; ++channel) out[channel] += weight * values_[at + channel];
    }
    for (double& value : out) value /= total;
    return out;
  }

  // Multiples of 1/64, which f16 holds exactly.
  static std::vector<float> exact_values(size_t count, uint64_t seed) {
    std::vector<float> values = random_values(count, seed, 127);
    for (float& value : values) value = std::round(value) / 64;
    return values;
  }

  const int width_ = case_.queries * case_.shape.head_size;
  const int kv_width_ = case_.shape.heads * case_.shape.head_size;
  const float scale_ = 1 / std::sqrt(static_cast<float>(case_.shape.head_size));
  const std::vector<float> query_ = random_values(width_, 1, 5);
  const std::vector<float> keys_ = exact_values(kPages * kPageTokens * kv_width_, 2);
  const std::vector<float> values_ = exact_values(kPages * kPageTokens * kv_width_, 3);
  KvStore store_;
};

TEST_P(DeepAttention, EqualsTheTextbookFormulaAtEveryDepth) {
  Bench bench({kind_});
  store_pages(bench);
  const int size = case_.shape.head_size;
  for (const int keys : {1, 2047, 2048, 2049, 32'769, 131'072, 262'144}) {
    const std::vector<float> out = attend(bench, keys, 1);
    for (int head = 0; head < case_.queries; ++head) {
      const std::vector<double> expected = reference(keys, head);
      for (int at = 0; at < size; ++at) {
        ASSERT_NEAR(out[head * size + at], expected[at], 5e-5) << keys << " keys, head " << head;
      }
    }
  }
}

BENTHIC_ON_EACH_BACKEND(DeepAttention, testing::Values(Heads{"32Of128", 32, {4, 128}}, Heads{"64Of128", 64, {4, 128}},
                                                       Heads{"24Of256", 24, {2, 256}}));

// So many tiles that a device folds as it goes, and so many spans that it takes several rounds.
class DeepPrompt : public DeepAttention {};

TEST_P(DeepPrompt, GivesTheBitsOfDecode) {
  constexpr int kKeys = 34 * kPageTokens + 5;
  constexpr int kCount = 9;
  Bench bench({kind_});
  store_pages(bench);
  const std::vector<float> all = attend(bench, kKeys, kCount);
  EXPECT_TRUE(same_bits(std::span(all).last(width_), attend(bench, kKeys, 1)));
  EXPECT_TRUE(same_bits(std::span(all).subspan((kCount - 3) * width_, width_), attend(bench, kKeys - 2, 1)));
}

BENTHIC_ON_EACH_BACKEND(DeepPrompt, testing::Values(Heads{"F16", 256, {256, 128}}));

}  // namespace
}  // namespace benthic
