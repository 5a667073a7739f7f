#include "measure/perplexity.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>

#include "measure/needle.h"
#include "package/runtime.h"
#include "support/errors.h"
#include "support/fixtures.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::vector<float> logarithms(std::vector<float> probabilities) {
  for (float& value : probabilities) value = std::log(value);
  return probabilities;
}

template <class Value>
Value value_at(const std::string& bytes, size_t offset) {
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

TEST(Statistics, MatchValuesWorkedByHand) {
  const std::vector<double> values{2, 4, 4, 4, 5, 5, 7, 9};
  EXPECT_DOUBLE_EQ(mean(values), 5);
  EXPECT_DOUBLE_EQ(standard_deviation(values), std::sqrt(32.0 / 7));
  EXPECT_DOUBLE_EQ(estimate_mean(values).error, std::sqrt(4.0 / 7));
  EXPECT_DOUBLE_EQ(percentile(values, 0.5), 4.5);
  EXPECT_DOUBLE_EQ(percentile(values, 1), 9);
  EXPECT_EQ(standard_deviation(std::span(values).first(1)), 0);
}

TEST(Scores, HoldTheDivergenceFromTheBase) {
  Scores scores;
  scores.add(logarithms({0.25, 0.5, 0.25}), logarithms({0.5, 0.25, 0.25}), 1);
  EXPECT_NEAR(scores.divergences.at(0), 0.25 * std::log(2), 1e-7);
  EXPECT_NEAR(scores.losses.at(0), std::log(2), 1e-7);
  EXPECT_NEAR(scores.base_losses.at(0), std::log(4), 1e-7);
  EXPECT_EQ(scores.same_top.at(0), 0);

  const std::string report = divergence_report(scores);
  EXPECT_TRUE(contains(report, "Mean PPL(Q)/PPL(base)         :   0.500000")) << report;
  EXPECT_TRUE(contains(report, "Median  Δp: 25.000%")) << report;
  EXPECT_FALSE(contains(report, "nan")) << report;
}

TEST(Scores, LeaveOutWhatTheBaseThinksTooUnlikely) {
  Scores scores;
  scores.add(std::vector<float>{0, -1e9}, std::vector<float>{0, -16}, 0);
  EXPECT_EQ(scores.divergences.at(0), 0);
}

TEST(LogSoftmax, RefusesLogitsThatAreNotNumbers) {
  std::vector<float> row{1, std::numeric_limits<float>::quiet_NaN()};
  EXPECT_TRUE(contains(error_of([&] { log_softmax(row, row); }), "not numbers"));
}

class LogitsFile : public testing::Test {
 protected:
  // One chunk of three tokens, so one row.
  void write(const std::vector<float>& row) const {
    LogitsWriter writer(path, {3, {2, 0, 1}}, static_cast<int>(row.size()));
    writer.write(row);
    writer.commit();
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "logits";
};

TEST_F(LogitsFile, HasTheLayoutOfLlamaPerplexity) {
  EXPECT_EQ(logits_file_bytes(2049, 151936, 4), 1244725284U);
  write({-1, -13, -40});
  const std::string bytes = read_file(path);
  ASSERT_EQ(bytes.size(), 8 + 12 + 12 + 8 + 8U);
  EXPECT_EQ(bytes.substr(0, 8), "_logits_");
  EXPECT_EQ((value_at<std::array<int32_t, 6>>(bytes, 8)), (std::array{3, 3, 1, 2, 0, 1}));
  EXPECT_EQ((value_at<std::array<float, 2>>(bytes, 32)), (std::array{16.0F / 65535, -17.0F}));
  EXPECT_EQ((value_at<std::array<uint16_t, 4>>(bytes, 40)), (std::array<uint16_t, 4>{65535, 16384, 0, 0}));
}

TEST_F(LogitsFile, KeepsAnyRowToHalfAStep) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    std::vector<float> row(3 + seed);
    // The first row is flat.
    for (size_t i = 0; i < row.size(); ++i) row[i] = -static_cast<float>(mix_bits(seed * 64 + i) % 1000 * seed) / 1000;
    write(row);
    std::vector<float> back(row.size());
    LogitsReader(path).read(back);
    for (size_t i = 0; i < row.size(); ++i) EXPECT_NEAR(back[i], std::max(row[i], std::ranges::max(row) - 16), 1.3e-4);
  }
}

TEST_F(LogitsFile, IsRefusedWhenCutOrDamaged) {
  write({-1, -2, -3});
  const std::string whole = read_file(path);
  const auto error_with = [&](const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    std::vector<float> row(3);
    return error_of([&] { LogitsReader(path).read(row); });
  };
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(contains(error_with(whole.substr(0, size)), size < 20 ? "not a logits file" : "cut short")) << size;
  }
  // Each size, each token and each float in turn becomes the largest int, and then -1. Both are NaN as floats.
  for (size_t offset = 8; offset < 40; offset += 4) {
    for (const char* word : {"\xff\xff\xff\x7f", "\xff\xff\xff\xff"}) {
      EXPECT_TRUE(contains(error_with(std::string(whole).replace(offset, 4, word)), "write it again")) << offset;
    }
  }
}

TEST(Perplexity, ScoresTheSecondHalfOfAChunkAsTransformersDoes) {
  const ExpectedLogits expected = expected_logits("llama");
  const Chunks chunks{101, {expected.tokens.begin(), expected.tokens.begin() + 101}};
  Runtime runtime(open_checkpoint(model_fixture("llama")), {.threads = 1, .engine = {.context = 128}});
  const Scoring scoring = score_chunks(runtime.engine(), chunks, {});

  ASSERT_EQ(scoring.scores.losses.size(), 50U);
  for (size_t position = 50; position < 100; ++position) {
    const float* row = &expected.logits[position * expected.vocabulary_size];
    double total = 0;
    for (int token = 0; token < expected.vocabulary_size; ++token) total += std::exp(row[token]);
    EXPECT_NEAR(scoring.scores.losses[position - 50], std::log(total) - row[chunks.tokens[position + 1]], 0.03);
  }

  // BOS takes the first token's place, and no chunk sees the one before it.
  Chunks twice = chunks;
  twice.tokens.insert(twice.tokens.end(), chunks.tokens.begin(), chunks.tokens.end());
  twice.tokens[101] ^= 1;
  const std::vector<double> losses = score_chunks(runtime.engine(), twice, {.bos = chunks.tokens[0]}).scores.losses;
  EXPECT_EQ(std::vector(losses.begin() + 50, losses.end()), scoring.scores.losses);
  EXPECT_NE(score_chunks(runtime.engine(), chunks, {.bos = chunks.tokens[0] ^ 1}).logits_hash, scoring.logits_hash);
}

class Needle : public testing::Test {
 protected:
  Haystack haystack_of(std::string text) const {
    return {std::move(text), "hay.txt", "ZX-1", tokenizer,
            [this](const std::string& message) { return tokenizer.encode(message); }};
  }

  Tokenizer tokenizer = open_tokenizer(model_fixture("llama"));
};

TEST_F(Needle, LiesBetweenSentencesAtTheChosenPlace) {
  const Haystack haystack = haystack_of(filler_text(8000));
  for (const int percent : {0, 10, 50, 90, 100}) {
    const std::vector<Token> prompt = haystack.prompt(3000, percent);
    EXPECT_TRUE(prompt.size() <= 3000 && prompt.size() >= 2990) << prompt.size();
    const std::string text = tokenizer.decode(prompt);
    const size_t place = text.find("The secret code word is ZX-1. ");
    EXPECT_NEAR(100.0 * static_cast<double>(place) / static_cast<double>(text.find("What is")), percent, 3);
    if (percent % 100 != 0) {
      EXPECT_TRUE(text[place - 2] == '.' || text[place - 1] == '\n') << percent;
    }
  }
}

TEST_F(Needle, NeverCutsACharacter) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "海";
  for (int depth = 1500; depth < 1503; ++depth) {
    EXPECT_FALSE(contains(tokenizer.decode(haystack_of(text).prompt(depth, 50)), "\uFFFD"));
  }
}

TEST_F(Needle, RefusesWhatWouldMakeTheTrialMeaningless) {
  EXPECT_TRUE(contains(error_of([&] { haystack_of("Short.").prompt(500, 0); }), "too few for depth 500"));
  EXPECT_TRUE(contains(error_of([&] { haystack_of("Short.").prompt(10, 0); }), "no room for text"));
  EXPECT_TRUE(contains(error_of([&] { haystack_of("It is ZX-1."); }), "hay.txt already holds"));
}

TEST(NeedleGrid, HasARowForEachDepth) {
  const std::vector<NeedleTrial> trials{{100, 0, true}, {100, 50, true}, {200, 0, false}, {200, 50, true}};
  EXPECT_EQ(needle_grid(trials, 2),
            "|   depth |     0% |    50% |\n"
            "| ------: | -----: | -----: |\n"
            "|     100 |  found |  found |\n"
            "|     200 | MISSED |  found |\n"
            "\nFound 3 of 4.\n");
}

}  // namespace
}  // namespace benthic
