// The causal convolution and the gated delta rule.

#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

void convolve(const float* const* rows, const float* kernel, size_t kernel_stride, int taps, int count, float* out) {
  for (int at = 0; at < count; at += kLanes) {
    Floats sum = splat(0);
    for (int tap = 0; tap < taps; ++tap) {
      sum = fused(load_some(rows[tap] + at, count - at), load_some(kernel + tap * kernel_stride + at, count - at), sum);
    }
    store_some(out + at, silu(sum), count - at);
  }
}

void unit_length(const float* in, int count, float factor, float* out) {
  Floats squares = splat(0);
  for (int at = 0; at < count; at += kLanes) squares = fused(load(in + at), load(in + at), squares);
  const Floats scale = splat(factor / __builtin_sqrtf(sum_of(squares) + 1e-6F));
  for (int at = 0; at < count; at += kLanes) store(out + at, load(in + at) * scale);
}

// max(x, 0) + log(1 + y) with y = exp(-|x|). The logarithm is 2 atanh(y / (2 + y)), whose argument is at most a third.
BENTHIC_INLINE Floats softplus(Floats values) {
  const Floats small = exponential(splat(0) - absolute(values));
  const Floats ratio = small / (splat(2) + small);
  Floats series = splat(2.0F / 13);
  BENTHIC_UNROLL for (int power = 11; power > 0; power -= 2) {
    series = fused(series, ratio * ratio, splat(2.0F / static_cast<float>(power)));
  }
  return fused(series, ratio, larger(values, splat(0)));
}

void decays(const float* alpha, const float* bias, const float* rate, int count, float* out) {
  for (int at = 0; at < count; at += kLanes) {
    const int left = count - at;
    const Floats step = softplus(load_some(alpha + at, left) + load_some(bias + at, left));
    store_some(out + at, exponential(load_some(rate + at, left) * step), left);
  }
}

constexpr int kStripVectors = kDeltaHeadUnit / kLanes;

// A value for each channel of a strip.
struct StripRow {
  Floats vectors[kStripVectors];
};

BENTHIC_INLINE StripRow zero_row() {
  StripRow row;
  BENTHIC_UNROLL for (Floats& vector : row.vectors) vector = splat(0);
  return row;
}

// strip^T key
BENTHIC_INLINE StripRow recall(const float* strip, const float* key, int head_size) {
  StripRow sums = zero_row();
  for (int channel = 0; channel < head_size; ++channel, strip += kDeltaHeadUnit) {
    BENTHIC_UNROLL for (int at = 0; at < kStripVectors; ++at) {
      sums.vectors[at] = fused(load(strip + at * kLanes), splat(key[channel]), sums.vectors[at]);
    }
  }
  return sums;
}

// One token's pass over a strip: to = decay * from + key correction^T. While the new values are in registers it also
// sums the token's output, and returns what recall() would for the next token's key. After the last token there is no
// such key, and the pass fetches the next strip instead.
template <bool kOutput, bool kLast>
BENTHIC_INLINE StripRow advance(const float* from, float* to, const float* key, int head_size, float decay,
                                const StripRow& correction, const float* next_strip, float* out) {
  const float* query = key + head_size;
  const float* next_key = query + head_size;
  StripRow outputs = zero_row();
  StripRow recalled = zero_row();
  _Pragma("GCC unroll 4") for (ptrdiff_t channel = 0; channel < head_size; ++channel) {
    BENTHIC_UNROLL for (int at = 0; at < kStripVectors; ++at) {
      const ptrdiff_t place = channel * kDeltaHeadUnit + at * kLanes;
      const Floats state = fused(splat(key[channel]), correction.vectors[at], load(from + place) * splat(decay));
      store(to + place, state);
      if constexpr (kOutput) outputs.vectors[at] = fused(state, splat(query[channel]), outputs.vectors[at]);
      if constexpr (kLast) {
        __builtin_prefetch(next_strip + place);
      } else {
        recalled.vectors[at] = fused(state, splat(next_key[channel]), recalled.vectors[at]);
      }
    }
  }
  if constexpr (kOutput) {
    BENTHIC_UNROLL for (int at = 0; at < kStripVectors; ++at) store(out + at * kLanes, outputs.vectors[at]);
  }
  return recalled;
}

template <bool kOutput>
void run_strip(const DeltaTask& task, int first_channel) {
  constexpr int kTokensAhead = 4;
  const int size = task.head_size;
  float* from = task.state + static_cast<size_t>(first_channel) * size;
  const float* next_strip = from + kDeltaHeadUnit * size;
  float* to = task.spare_strip != nullptr ? task.spare_strip : from;
  StripRow recalled = recall(from, task.keys, size);
  for (int token = 0; token < task.tokens; ++token, from = to) {
    const float decay = task.decays[token * task.rate_stride];
    const float* value = task.values + token * task.value_stride + first_channel;
    float* out = kOutput ? task.out + token * task.out_stride + first_channel : nullptr;
    StripRow correction;
    BENTHIC_UNROLL for (int at = 0; at < kStripVectors; ++at) {
      const Floats error = fused(splat(-decay), recalled.vectors[at], load(value + at * kLanes));
      correction.vectors[at] = error * splat(task.betas[token * task.rate_stride]);
      if (token + kTokensAhead >= task.tokens) continue;
      __builtin_prefetch(value + kTokensAhead * task.value_stride + at * kLanes);
      if constexpr (kOutput) __builtin_prefetch(out + kTokensAhead * task.out_stride + at * kLanes, 1);
    }
    const float* key = task.keys + static_cast<size_t>(token) * 2 * size;
    if (token + 1 < task.tokens) {
      recalled = advance<kOutput, false>(from, to, key, size, decay, correction, next_strip, out);
    } else {
      advance<kOutput, true>(from, to, key, size, decay, correction, next_strip, out);
    }
  }
}

void delta_rule(const DeltaTask& task) {
  for (int channel = task.first_channel; channel < task.end_channel; channel += kDeltaHeadUnit) {
    task.out != nullptr ? run_strip<true>(task, channel) : run_strip<false>(task, channel);
  }
}

}  // namespace

void add_recurrent_kernels(KernelTable& table) { table.recurrent = {convolve, unit_length, decays, delta_rule}; }

}  // namespace benthic::cpu::BENTHIC_TABLE
