#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>

#include "compute/strided_bench.h"
#include "support/sparse_reference.h"

namespace benthic {
namespace {

using reference::relative_error;

constexpr int kTokens = 45;

double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

// An op with recurrent state, whose inputs for a token are one row.
struct RecurrentOp {
  std::string name;
  int in_width;
  int out_width;
  size_t state_values;
  std::function<void(StridedBench&, Rows in, StateStore, Rows out)> run;
  std::function<std::vector<double>(const std::vector<float>& in)> expected;
};

RecurrentOp convolution(int channels, int taps, int dilation) {
  const std::vector<float> kernel = random_values(static_cast<size_t>(taps) * channels, 1);
  const auto run = [=](StridedBench& bench, Rows in, StateStore state, Rows out) {
    bench->convolve({in, bench.upload(kernel, channels), dilation, state, out});
  };
  const auto expected = [=](const std::vector<float>& in) {
    std::vector<double> out(in.size());
    for (int at = 0; at < std::ssize(in); ++at) {
      for (int tap = 0; tap < taps; ++tap) {
        const int source = at - (taps - 1 - tap) * dilation * channels;
        if (source >= 0) out[at] += double{in[source]} * kernel[tap * channels + at % channels];
      }
      out[at] *= sigmoid(out[at]);
    }
    return out;
  };
  return {"Convolution" + std::to_string(channels),     channels, channels,
          size_t{1} * (taps - 1) * dilation * channels, run,      expected};
}

std::vector<double> of_unit_length(const float* values, int size) {
  std::vector<double> scaled(values, values + size);
  const double length = std::sqrt(reference::dot(values, values, size) + 1e-6);
  for (double& value : scaled) value /= length;
  return scaled;
}

// One token of one head. The state is [key channel][value channel].
void apply_delta_rule(double* state, const std::vector<double>& query, const std::vector<double>& key,
                      const float* value, double decay, double beta, double* out) {
  const int size = static_cast<int>(key.size());
  for (int column = 0; column < size; ++column) {
    double recalled = 0;
    for (int row = 0; row < size; ++row) recalled += (state[row * size + column] *= decay) * key[row];
    for (int row = 0; row < size; ++row) {
      state[row * size + column] += key[row] * beta * (value[column] - recalled);
      out[column] += state[row * size + column] * query[row] / std::sqrt(size);
    }
  }
}

// A row holds the queries, the keys, the values, alpha and beta.
RecurrentOp delta_net(int key_heads, int heads, int size) {
  const int keys = key_heads * size;
  const int values = heads * size;
  const int width = 2 * keys + values + 2 * heads;
  std::vector<float> bias = random_values(heads, 2, 3);
  std::vector<float> rate = random_values(heads, 3, 0.1F);
  for (float& value : rate) value = -std::abs(value);
  // One head forgets everything at once and one nothing, at the two ends of softplus.
  bias[0] = 200;
  rate[0] = -3;
  bias[1] = -200;

  const auto run = [=](StridedBench& bench, Rows in, StateStore state, Rows out) {
    bench->delta_net({in.columns(0, keys), in.columns(keys, keys), in.columns(2 * keys, values),
                      in.columns(width - 2 * heads, heads), in.columns(width - heads, heads), bench.upload(bias, heads),
                      bench.upload(rate, heads), size, state, out});
  };
  const auto expected = [=](const std::vector<float>& in) {
    std::vector<double> out(in.size() / width * values);
    for (int head = 0; head < heads; ++head) {
      std::vector<double> state(static_cast<size_t>(size) * size);
      for (size_t token = 0; token < in.size() / width; ++token) {
        const float* row = &in[token * width];
        const float* query = row + head % key_heads * size;
        const double decay =
            std::exp(rate[head] * std::log1p(std::exp(double{row[width - 2 * heads + head]} + bias[head])));
        apply_delta_rule(state.data(), of_unit_length(query, size), of_unit_length(query + keys, size),
                         row + 2 * keys + head * size, decay, sigmoid(row[width - heads + head]),
                         &out[token * values + head * size]);
      }
    }
    return out;
  };
  return {"DeltaNet" + std::to_string(size), width, values, size_t{1} * values * size, run, expected};
}

std::vector<float> run_whole(const RecurrentOp& op, StridedBench& bench, const std::vector<float>& in) {
  const Rows out = bench.rows(kTokens, op.out_width);
  bench->begin_step(std::array{Run{.count = kTokens}});
  op.run(bench, bench.upload(in, op.in_width), bench.state(op.state_values, 1), out);
  return bench.download(out);
}

std::vector<float> inputs(const RecurrentOp& op, uint64_t seed) {
  return random_values(static_cast<size_t>(kTokens) * op.in_width, seed, 2);
}

class Recurrent : public OnEachBackend<RecurrentOp> {};

TEST_P(Recurrent, FollowsItsEquations) {
  StridedBench bench({kind_});
  const std::vector<float> in = inputs(case_, 4);
  EXPECT_LT(relative_error(run_whole(case_, bench, in), case_.expected(in)), 1e-5);
}

// More tokens than a device takes in one round, kept in part.
TEST_P(Recurrent, GivesTheSameBitsAfterALongTentativeRun) {
  constexpr int kDrafted = 300;
  constexpr int kKept = 270;
  StridedBench bench({kind_});
  const Rows in = bench.upload(random_values(size_t{kDrafted} * case_.in_width, 5, 2), case_.in_width);
  const auto run = [&](const benthic::Run& part, StateStore state) {
    const Rows out = bench.rows(part.count, case_.out_width);
    bench->begin_step(std::array{part});
    case_.run(bench, in.slice(part.start, part.count), state, out);
    return out;
  };
  const Rows whole = run({.count = kDrafted}, bench.state(case_.state_values, 1));
  const StateStore state = bench.state(case_.state_values, 1);
  const Rows drafted = run({.count = kDrafted, .tentative = true}, state);
  bench->commit(std::array{kKept});
  const Rows rest = run({.start = kKept, .count = kDrafted - kKept}, state);
  EXPECT_TRUE(same_bits(bench.download(drafted), bench.download(whole)));
  EXPECT_TRUE(same_bits(bench.download(rest), bench.download(whole.slice(kKept, rest.count))));
}

// Three sequences share steps of random sizes. Some runs are tentative, with wrong tokens after those that are kept.
TEST_P(Recurrent, GivesTheSameBitsForEveryTableThreadCountChunkingAndRollback) {
  constexpr int kSequences = 3;
  const RecurrentOp& op = case_;
  StridedBench plain({kind_, {.threads = 1}});
  std::vector<std::vector<float>> in(kSequences);
  std::vector<std::vector<float>> expected(kSequences);
  for (int sequence = 0; sequence < kSequences; ++sequence) {
    in[sequence] = inputs(op, 10 + sequence);
    expected[sequence] = run_whole(op, plain, in[sequence]);
  }

  uint64_t counter = 0;
  const auto draw = [&](int bound) { return static_cast<int>(mix_bits(++counter) % bound); };
  for (const BackendSetup& setup : every_setup(kind_)) {
    StridedBench bench(setup);
    const StateStore state = bench.state(op.state_values, kSequences);
    std::vector<std::vector<float>> found(kSequences);
    std::array<int, kSequences> done{};
    while (std::ranges::min(done) < kTokens) {
      std::vector<benthic::Run> runs;
      std::vector<int> kept;
      std::vector<float> rows;
      for (int sequence = kSequences - 1; sequence >= 0; --sequence) {
        const bool tentative = draw(2) == 0;
        const int right = std::min(draw(2) == 0 ? draw(3) : draw(13), kTokens - done[sequence]);
        const int wrong = tentative ? draw(4) : 0;
        if (right + wrong == 0) continue;
        runs.push_back({.start = done[sequence], .count = right + wrong, .slot = sequence, .tentative = tentative});
        kept.push_back(right);
        const auto first = in[sequence].begin() + done[sequence] * op.in_width;
        rows.insert(rows.end(), first, first + right * op.in_width);
        rows.resize(rows.size() + wrong * op.in_width, 1.5F);
        done[sequence] += right;
      }
      if (runs.empty()) continue;
      const Rows step_in = bench.upload(rows, op.in_width);
      const Rows step_out = bench.rows(step_in.count, op.out_width);
      bench->begin_step(runs);
      op.run(bench, step_in, state, step_out);
      // A model reuses its scratch rows before the commit.
      bench->scale(step_in, 0, step_in);
      bench->commit(kept);
      for (int index = 0, row = 0; index < std::ssize(runs); row += runs[index++].count) {
        const std::vector<float> part = bench.download(step_out.slice(row, kept[index]));
        found[runs[index].slot].insert(found[runs[index].slot].end(), part.begin(), part.end());
      }
    }
    for (int sequence = 0; sequence < kSequences; ++sequence) {
      EXPECT_TRUE(same_bits(found[sequence], expected[sequence])) << bench->description();
    }
  }
}

BENTHIC_ON_EACH_BACKEND(Recurrent, testing::Values(convolution(1101, 4, 1), convolution(37, 4, 3),
                                                   convolution(16, 1, 1), delta_net(6, 18, 32), delta_net(1, 3, 128)));

class Streams : public OnEachBackend<OnlyCase> {};
BENTHIC_ON_EACH_BACKEND(Streams, testing::Values(OnlyCase{}));

TEST_P(Streams, AreMixedInjectedAndMatchedByTheirEquationsOnEveryTable) {
  constexpr int kRows = 70;
  constexpr int kStreams = 3;
  constexpr int kWidth = 41;
  const std::vector<float> streams = random_values(size_t{kRows} * kStreams * kWidth, 1, 2);
  std::vector<float> others = random_values(streams.size(), 2, 4);
  std::fill_n(others.begin(), kWidth, 0.0F);               // a match of zero has no sign
  std::fill_n(others.begin() + kWidth, kWidth, 0x1p-30F);  // and a tiny one is raised to the floor
  const std::vector<float> update = random_values(size_t{kRows} * kWidth, 3);
  const std::vector<float> gates = random_values(size_t{kRows} * kStreams, 4, 6);

  std::vector<double> mixed(update.size());
  std::vector<double> injected(streams.size());
  std::vector<double> matched(streams.size());
  for (size_t at = 0; at < streams.size(); ++at) {
    const size_t stream = at / kWidth;
    const size_t narrow = stream / kStreams * kWidth + at % kWidth;
    mixed[narrow] += sigmoid(others[at]) * streams[at] / kStreams;
    injected[at] = streams[at] + 2 * sigmoid(double{gates[stream]} / kStreams) * update[narrow];
    const double match =
        reference::dot(&streams[stream * kWidth], &others[stream * kWidth], kWidth) / std::sqrt(kWidth);
    matched[at] = sigmoid(((match > 0) - (match < 0)) * std::sqrt(std::max(std::abs(match), 1e-6))) * update[narrow];
  }

  std::vector<std::vector<float>> first;
  for (const BackendSetup& setup : every_setup(kind_)) {
    StridedBench bench(setup);
    const Rows residual = bench.upload(streams, kStreams * kWidth);
    const Rows mix = bench.rows(kRows, kWidth);
    const Rows match = bench.rows(kRows, kStreams * kWidth);
    bench->mix_streams(residual, bench.upload(others, kStreams * kWidth), mix);
    bench->match_streams(residual, bench.upload(others, kStreams * kWidth), bench.upload(update, kWidth), match);
    bench->inject_streams(bench.upload(update, kWidth), bench.upload(gates, kStreams), residual);
    const std::vector<std::vector<float>> found{bench.download(mix), bench.download(residual), bench.download(match)};
    EXPECT_LT(relative_error(found[0], mixed), 2e-6);
    EXPECT_LT(relative_error(found[1], injected), 2e-6);
    EXPECT_LT(relative_error(found[2], matched), 2e-6);
    if (first.empty()) first = found;
    for (int op = 0; op < 3; ++op) EXPECT_TRUE(same_bits(found[op], first[op])) << bench->description();
  }
}

}  // namespace
}  // namespace benthic
