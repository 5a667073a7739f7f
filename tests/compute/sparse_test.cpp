#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <set>

#include "compute/cpu/best_blocks.h"
#include "compute/strided_bench.h"
#include "support/errors.h"
#include "support/sparse_reference.h"

namespace benthic {
namespace {

constexpr int kBlock = 4;
constexpr int kRotated = 8;
constexpr float kEpsilon = 1e-3F;

struct Layer {
  std::string name;
  KvShape shape;
  int heads;
  int index_heads;
  int budget;  // in blocks
  int length;
};

// Rows that overlap in one array, which makes a long sequence cheap.
struct Overlapping {
  std::span<const float> row(int index) const { return std::span(values).subspan(size_t{1} * index * stride, width); }

  std::vector<float> values;
  int width;
  int stride;
};

Overlapping overlapping(int count, int width, int stride, uint64_t seed, float bound = 1) {
  return {random_values(size_t{1} * count * stride + width, seed, bound), width, stride};
}

// Values that neither KV type has to round: every 32 are whole numbers up to 127, times one power of two.
Overlapping without_rounding(Overlapping rows) {
  for (size_t at = 0; at < rows.values.size(); ++at) {
    const auto unit = static_cast<float>(1 << (mix_bits(at / 32) % 3)) / 256;
    rows.values[at] = unit * (at % 32 == 5 ? 127 : std::round(rows.values[at] * 127));
  }
  return rows;
}

struct Sequence {
  Sequence(const Layer& layer, uint64_t seed)
      : keys(without_rounding(overlapping(layer.length, layer.shape.heads * layer.shape.head_size,
                                          layer.shape.type == KvType::f16 ? 3 : 32, seed))),
        values(without_rounding(overlapping(layer.length, keys.width, keys.stride, seed + 1))),
        queries(overlapping(layer.length, layer.heads * layer.shape.head_size, 1, seed + 2)),
        raw_keys(overlapping(layer.length, layer.shape.index_size, 3, seed + 3)),
        index_queries(overlapping(layer.length, layer.index_heads * layer.shape.index_size, 1, seed + 4)),
        angles(overlapping(layer.length, kRotated, 1, seed + 5)) {}

  Overlapping keys;
  Overlapping values;
  Overlapping queries;
  Overlapping raw_keys;
  Overlapping index_queries;
  Overlapping angles;
};

struct Results {
  std::vector<std::vector<int32_t>> chosen;
  std::vector<std::vector<float>> attended;
};

std::vector<float> norm_weight(const Layer& layer) { return random_values(layer.shape.index_size, 99, 2); }

// One sparse layer, for a few sequences whose pages are scattered and start full of NaN.
class SparseBench {
 public:
  struct Part {
    int sequence;
    const Sequence* source;
    int start;
    int count;
    bool tentative = false;
  };

  SparseBench(const Layer& layer, const BackendSetup& setup, int sequences = 1)
      : layer_(layer), bench_(setup), pages_(sequences), results_(sequences) {
    const int pages_each = divide_up(layer.length, kPageTokens);
    const size_t page_bytes = bench_->page_bytes(layer.shape) + 128;
    store_ = {bench_.pool(page_bytes, static_cast<size_t>(pages_each) * sequences), page_bytes, 64, 0, layer.shape};
    history_ = bench_.state(size_t{kBlock - 1} * layer.shape.index_size, sequences);
    weight_ = bench_.upload(norm_weight(layer), layer.shape.index_size);
    const std::vector<std::byte> garbage(page_bytes, std::byte{0xff});
    for (int page = pages_each * sequences - 1; page >= 0; --page) {
      bench_->upload(*store_.pool, page * page_bytes, garbage);
      pages_[page % sequences].push_back(page);
    }
    for (Results& results : results_) {
      results.chosen.resize(layer.length);
      results.attended.resize(layer.length);
    }
  }

  Backend* operator->() const { return bench_.operator->(); }
  const Results& results(int sequence = 0) const { return results_[sequence]; }
  void fill_random(int pages) { bench_->fill_random(store_, std::span(pages_[0]).first(pages), 1); }

  void remember(const std::vector<Part>& parts) {
    std::vector<std::span<const int32_t>> tables(pages_.begin(), pages_.end());
    std::vector<Run> runs;
    for (const Part& part : parts) {
      runs.push_back(
          {part.start, part.count, std::span(tables).subspan(part.sequence, 1), part.sequence, part.tentative});
    }
    bench_->begin_step(runs);
    bench_->store_kv(gather(parts, &Sequence::keys), gather(parts, &Sequence::values), store_);
    bench_->store_index_keys(
        {gather(parts, &Sequence::raw_keys), weight_, kEpsilon, gather(parts, &Sequence::angles), history_, store_});
  }

  void step(const std::vector<Part>& parts) {
    remember(parts);
    const Rows queries = gather(parts, &Sequence::queries);
    const Rows selection = bench_.rows(queries.count, layer_.budget);
    const Rows out = bench_.rows(queries.count, queries.width);
    bench_->select_blocks(gather(parts, &Sequence::index_queries), store_, selection);
    bench_->attend({.queries = queries, .store = store_, .scale = kScale, .selection = selection, .out = out});
    int row = 0;
    for (const Part& part : parts) {
      for (int index = part.start; index < part.start + part.count; ++index, ++row) {
        const int count = std::min(layer_.budget, (index + 1) / kBlock);
        results_[part.sequence].chosen[index] = bench_.download<int32_t>(selection.slice(row, 1).columns(0, count));
        results_[part.sequence].attended[index] = bench_.download(out.slice(row, 1));
      }
    }
  }

  static constexpr float kScale = 0.6F;

 private:
  Rows gather(const std::vector<Part>& parts, Overlapping Sequence::* member) {
    const Overlapping& first = parts[0].source->*member;
    if (parts.size() == 1) {
      const size_t count = size_t{1} * (parts[0].count - 1) * first.stride + first.width;
      const Rows all = bench_.upload({first.row(parts[0].start).data(), count}, static_cast<int>(count));
      return {all.buffer, all.offset, parts[0].count, first.width, first.stride};
    }
    std::vector<float> values;
    for (const Part& part : parts) {
      for (int index = part.start; index < part.start + part.count; ++index) {
        const std::span<const float> row = (part.source->*member).row(index);
        values.insert(values.end(), row.begin(), row.end());
      }
    }
    return bench_.upload(values, first.width);
  }

  Layer layer_;
  StridedBench bench_;
  KvStore store_;
  StateStore history_;
  Rows weight_;
  std::vector<std::vector<int32_t>> pages_;
  std::vector<Results> results_;
};

void expect_naive_results(const Layer& layer, const Sequence& sequence, const Results& found, int first, int every) {
  const std::vector<float> weight = norm_weight(layer);
  std::vector<float> index_keys;
  for (int start = 0; start + kBlock <= layer.length; start += kBlock) {
    reference::append_index_key(sequence.raw_keys.row(start).data(), sequence.raw_keys.stride, kBlock, weight, kEpsilon,
                                sequence.angles.row(start + kBlock - 1), index_keys);
  }
  for (int index = first; index < layer.length; index += every) {
    const std::vector<double> scores = reference::block_scores(sequence.index_queries.row(index), index_keys,
                                                               layer.shape.index_size, (index + 1) / kBlock);
    ASSERT_LT(reference::selection_error(scores, found.chosen[index]), 1e-4) << "token " << index;
    std::vector<const float*> keys;
    std::vector<const float*> values;
    for (const int token : reference::seen_tokens(found.chosen[index], kBlock, index)) {
      keys.push_back(sequence.keys.row(token).data());
      values.push_back(sequence.values.row(token).data());
    }
    const std::vector<double> expected =
        reference::attention(sequence.queries.row(index), layer.shape, SparseBench::kScale, keys, values);
    ASSERT_LT(reference::relative_error(found.attended[index], expected), 1e-5) << "token " << index;
  }
}

class Sparse : public OnEachBackend<Layer> {};

TEST_P(Sparse, SelectsAndAttendsAsTheEquationsSay) {
  const Layer& layer = case_;
  const Sequence sequence(layer, 1);
  SparseBench bench(layer, {kind_});
  bench.step({{0, &sequence, 0, layer.length}});
  expect_naive_results(layer, sequence, bench.results(), 0, 3);
}

TEST_P(Sparse, GivesTheSameBitsForEveryTableThreadCountChunkingAndRollback) {
  const Layer& layer = case_;
  const std::array sequences{Sequence(layer, 10), Sequence(layer, 20)};
  const Sequence wrong(layer, 30);
  SparseBench whole(layer, {kind_, {.threads = 1}}, 2);
  whole.step({{0, &sequences[0], 0, layer.length}, {1, &sequences[1], 0, layer.length}});

  uint64_t counter = 0;
  const auto draw = [&](int bound) { return static_cast<int>(mix_bits(++counter) % bound); };
  for (const BackendSetup& setup : every_setup(kind_)) {
    SparseBench bench(layer, setup, 2);
    std::array<int, 2> done{};
    while (std::ranges::min(done) < layer.length) {
      std::vector<SparseBench::Part> parts;
      std::vector<int> kept;
      for (const int sequence : {1, 0}) {
        const int count = std::min(draw(3) == 0 ? draw(40) : draw(3), layer.length - done[sequence]);
        if (count == 0) continue;
        const int kind = draw(4);  // a rejected draft, a draft kept in part, or a plain run
        parts.push_back({sequence, kind == 0 ? &wrong : &sequences[sequence], done[sequence], count, kind < 2});
        kept.push_back(kind == 0 ? 0 : kind == 1 ? draw(count + 1) : count);
        done[sequence] += kept.back();
      }
      if (parts.empty()) continue;
      bench.step(parts);
      bench->commit(kept);
    }
    for (const int sequence : {0, 1}) {
      EXPECT_TRUE(bench.results(sequence).chosen == whole.results(sequence).chosen) << bench->description();
      EXPECT_TRUE(std::ranges::equal(bench.results(sequence).attended, whole.results(sequence).attended, same_bits))
          << bench->description();
    }
  }
}

TEST_P(Sparse, RandomPagesGiveFiniteResultsFromBlocksAllOverTheContext) {
  Layer layer = case_;
  constexpr int kPages = 40;
  layer.length = kPages * kPageTokens + 1;
  const Sequence sequence(layer, 1);
  SparseBench bench(layer, {kind_});
  bench.fill_random(kPages);
  bench.step({{0, &sequence, layer.length - 1, 1}});
  std::set<int> places;
  for (const int32_t block : bench.results().chosen.back()) places.insert(block % (kPageTokens / kBlock));
  EXPECT_GT(places.size(), 4U);
  for (const float value : bench.results().attended.back()) ASSERT_TRUE(std::isfinite(value) && value != 0);
}

// Seventeen heads take a tile of each size.
BENTHIC_ON_EACH_BACKEND(Sparse, testing::Values(Layer{"F16", {2, 32, KvType::f16, kBlock, 24}, 6, 4, 35, 290},
                                                Layer{"Q8", {2, 64, KvType::q8_0, kBlock, 16}, 2, 1, 33, 200},
                                                Layer{"ManyHeads", {1, 32, KvType::f16, kBlock, 8}, 17, 5, 9, 140}));

class SparseAtDepth : public OnEachBackend<OnlyCase> {};
BENTHIC_ON_EACH_BACKEND(SparseAtDepth, testing::Values(OnlyCase{}));

TEST_P(SparseAtDepth, FlashNextsLayerMatchesTheEquationsAt132000Tokens) {
  constexpr int kDepth = 132'000;
  const Layer layer{"", {2, 256, KvType::f16, kBlock, 128}, 24, 4, 512, kDepth + 2};
  const Sequence sequence(layer, 1);
  SparseBench bench(layer, {kind_});
  bench.remember({{0, &sequence, 0, kDepth}});
  bench.step({{0, &sequence, kDepth, 2}});
  expect_naive_results(layer, sequence, bench.results(), kDepth + 1, 1);
}

// Ties too: a sequence whose keys repeat has many blocks with the same score.
TEST_F(OnVulkan, SelectionEqualsTheCpusAmong65536Blocks) {
  constexpr int kDepth = 65'536 * kBlock;
  const Layer layer{"", {1, 32, KvType::f16, kBlock, 128}, 1, 4, 512, kDepth + 2};
  Sequence sequence(layer, 1);
  for (const bool repeats : {false, true}) {
    for (Overlapping* rows : {&sequence.raw_keys, &sequence.angles}) {
      const size_t period = size_t{1000} * kBlock * rows->stride;
      for (size_t at = period; repeats && at < rows->values.size(); ++at) rows->values[at] = rows->values[at - period];
    }
    std::vector<std::vector<std::vector<int32_t>>> chosen;
    for (const BackendKind kind : {BackendKind::cpu, BackendKind::vulkan}) {
      SparseBench bench(layer, {kind});
      bench.remember({{0, &sequence, 0, kDepth - 1}});
      bench.step({{0, &sequence, kDepth - 1, 3}});
      chosen.emplace_back(bench.results().chosen.end() - 3, bench.results().chosen.end());
    }
    EXPECT_EQ(chosen[1].front().size(), 512U);
    EXPECT_EQ(chosen[1], chosen[0]) << "repeats: " << repeats;
  }
}

TEST(SparseShapes, ThatTheKernelsLackAreRefusedByName) {
  StridedBench bench({});
  EXPECT_THAT(error_of([&] { bench->page_bytes({2, 64, KvType::f16, 8, 16}); }), testing::HasSubstr("blocks of 8"));
  EXPECT_THAT(error_of([&] { bench->page_bytes({2, 48, KvType::f16, kBlock, 16}); }), testing::HasSubstr("48"));
}

TEST(BestBlocks, AgreesWithAFullSortWhateverTheTiesAndPatterns) {
  cpu::BestBlocks best;
  for (uint64_t trial = 0; trial < 120; ++trial) {
    const size_t wanted = std::array{1, 7, 64, 512}[trial % 4];
    std::vector<float> scores = random_values(wanted + 1 + mix_bits(trial) % (12 * wanted), trial);
    const size_t period = 2 * wanted / 32 + 1;  // that of the sample, which then overestimates the floor
    for (size_t at = 0; at < scores.size(); ++at) {
      const float score = std::abs(scores[at]);
      scores[at] = std::array{score,
                              std::floor(score * 4),
                              0.0F,
                              static_cast<float>(at),
                              at % period == 0 ? 1 + score : score,
                              1 + score * 0x1p-18F}[trial / 4 % 6];
    }
    std::vector<int32_t> expected(scores.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::sort(expected.begin(), expected.end(), [&](int left, int right) {
      return scores[left] != scores[right] ? scores[left] > scores[right] : left < right;
    });
    expected.resize(wanted);
    std::sort(expected.begin(), expected.end());
    std::vector<int32_t> found(wanted);
    best.choose(scores, found);
    ASSERT_EQ(found, expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace benthic
