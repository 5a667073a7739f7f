#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

#include "models/blocks/ngram_hash.h"
#include "models/checkpoints.h"

namespace benthic {
namespace {

// The constants of the published Qwen3.8-Flash-Next.
constexpr Token kReset = 248044;
constexpr std::array<uint64_t, 3> kMultipliers{23703573157769, 20109073645365, 8052911324071};
constexpr std::array<uint64_t, 16> kPrimes{20000003, 20000023, 20000033, 20000047, 20000059, 20000063,
                                           20000069, 20000077, 20000081, 20000093, 20000107, 20000147,
                                           20000153, 20000159, 20000161, 20000171};

NgramHash published_hash() {
  std::vector<uint64_t> offsets(kPrimes.size());
  std::exclusive_scan(kPrimes.begin(), kPrimes.end(), offsets.begin(), uint64_t{0});
  Metadata settings;
  settings.set("ple.ngram_size", 3);
  settings.set("ple.heads_per_ngram", 8);
  settings.set("ple.eos_token_id", kReset);
  settings.set("ple.layer_multipliers", std::vector(kMultipliers.begin(), kMultipliers.end()));
  settings.set("ple.head_vocab_sizes", std::vector(kPrimes.begin(), kPrimes.end()));
  settings.set("ple.head_offsets", offsets);
  return NgramHash(settings);
}

// Walks the whole sequence, keeping the text since the last reset token.
std::vector<int64_t> naive_rows(std::span<const Token> tokens, int index, const Metadata* file = nullptr) {
  const auto constants = [&](const char* key, const auto& published) {
    return file != nullptr ? file->integers(key) : std::vector<int64_t>(published.begin(), published.end());
  };
  const std::vector<int64_t> multipliers = constants("ple.layer_multipliers", kMultipliers);
  const std::vector<int64_t> sizes = constants("ple.head_vocab_sizes", kPrimes);
  const int64_t reset = file != nullptr ? file->integer("ple.eos_token_id") : kReset;

  std::vector<int64_t> text{reset, reset};
  for (int at = 0; at < index; ++at) {
    text.push_back(tokens[at]);
    if (tokens[at] == reset) text = {reset, reset};
  }
  const int64_t pair = (tokens[index] * multipliers[0]) ^ (text.back() * multipliers[1]);
  const int64_t triple = pair ^ (text[text.size() - 2] * multipliers[2]);
  std::vector<int64_t> rows;
  int64_t offset = 0;
  for (const int64_t size : sizes) {
    rows.push_back(offset + (rows.size() < sizes.size() / 2 ? pair : triple) % size);
    offset += size;
  }
  return rows;
}

// Sequences that fork, rewind and are restored from earlier copies.
class Population {
 public:
  static constexpr int kMost = 256;

  Population(int vocabulary, Token reset) : vocabulary_(vocabulary), reset_(reset) {}

  int draw(size_t bound) { return static_cast<int>(mix_bits(++counter_) % bound); }
  size_t size() const { return sequences_.size(); }
  const std::vector<Token>& operator[](int sequence) const { return sequences_[sequence]; }

  // Disturbs a sequence, then lengthens it. Returns the index of its first new token.
  int advance(int sequence) {
    const int event = draw(6);
    if (event < 2 && size() < kMost) sequences_.push_back(std::vector(sequences_[sequence]));
    std::vector<Token>& tokens = sequences_[sequence];
    if (event == 2) tokens.resize(draw(tokens.size() + 1));
    if (event == 3) saved_.push_back(tokens);
    if (event == 4) tokens = saved_[draw(saved_.size())];
    const int start = static_cast<int>(tokens.size());
    for (int left = 1 + draw(5); left > 0; --left) tokens.push_back(draw(6) == 0 ? reset_ : draw(vocabulary_));
    return start;
  }

 private:
  int vocabulary_;
  Token reset_;
  uint64_t counter_ = 0;
  std::vector<std::vector<Token>> sequences_{1};
  std::vector<std::vector<Token>> saved_{1};
};

TEST(NgramHash, AgreesWithANaiveWalkOnThePublishedConstants) {
  const NgramHash hash = published_hash();
  EXPECT_EQ(hash.table_rows(), 320'001'446);
  Population population(248320, kReset);
  std::vector<int64_t> rows(hash.heads());
  for (int look_ups = 0; look_ups < 10'000;) {
    const int sequence = population.draw(population.size());
    for (int index = population.advance(sequence); index < std::ssize(population[sequence]); ++index, ++look_ups) {
      hash.find_rows(population[sequence], index, rows);
      ASSERT_EQ(rows, naive_rows(population[sequence], index)) << "look-up " << look_ups;
    }
  }
  EXPECT_EQ(population.size(), Population::kMost);
}

// A table that notes which rows are announced and read.
class WatchedTable final : public TensorSource {
 public:
  explicit WatchedTable(Tensor table) : table_(std::move(table)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    note(rows_read, offset, out.size());
    table_.source->read(offset, out);
  }
  void will_read(uint64_t offset, uint64_t bytes) const override { note(rows_announced, offset, bytes); }
  std::span<const std::byte> mapped() const override {
    ADD_FAILURE() << "the table was mapped";
    return {};
  }

  mutable std::vector<int64_t> rows_read;
  mutable std::vector<int64_t> rows_announced;

 private:
  void note(std::vector<int64_t>& rows, uint64_t offset, uint64_t bytes) const {
    for (uint64_t at = offset; at < offset + bytes; at += table_.row_bytes()) {
      rows.push_back(static_cast<int64_t>(at / table_.row_bytes()));
    }
  }

  Tensor table_;
};

TEST(NgramEmbedding, ReadsOnlyTheNaiveRowsInBatchesOfSequencesThatForkRewindAndAreRestored) {
  const Checkpoint source = import_fixture("qwen4exp");
  const Metadata settings = source.metadata.under("qwen4exp.");
  Tensor table = source.tensor("per_layer_token_embd.weight");
  const auto watched = std::make_shared<WatchedTable>(table);
  table.source = watched;
  const std::unique_ptr<Model> model = load_model(with_tensor(source, table.name, table), test_backend());
  EXPECT_TRUE(watched->rows_read.empty());

  constexpr int kLongest = 2 * kPageTokens;
  ModelRunner runner(*model, test_backend(), kLongest, Population::kMost);
  Population population(model->facts().vocabulary_size, static_cast<Token>(settings.integer("ple.eos_token_id")));
  for (int look_ups = 0; look_ups < 10'000;) {
    std::map<int, int> starts;
    for (int left = 1 + population.draw(24); left > 0; --left) {
      const int sequence = population.draw(population.size());
      if (!starts.contains(sequence)) starts[sequence] = population.advance(sequence);
    }
    std::vector<StepRun> runs;
    std::vector<int64_t> expected;
    for (const auto& [sequence, start] : starts) {
      const std::vector<Token>& tokens = population[sequence];
      ASSERT_LE(tokens.size(), kLongest);
      runs.push_back(runner.run(sequence, tokens, start, static_cast<int>(tokens.size()) - start, 0));
      for (int index = start; index < std::ssize(tokens); ++index, ++look_ups) {
        for (const int64_t row : naive_rows(tokens, index, &settings)) expected.push_back(row);
      }
    }
    runner.step(runs);
    ASSERT_EQ(std::exchange(watched->rows_announced, {}), expected);
    ASSERT_EQ(std::exchange(watched->rows_read, {}), expected);
  }
  EXPECT_EQ(population.size(), Population::kMost);
}

}  // namespace
}  // namespace benthic
