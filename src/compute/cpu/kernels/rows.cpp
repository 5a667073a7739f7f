// Kernels that work on one row.

#include "compute/cpu/kernels/crossed.h"
#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

// out[i] = function(inputs[i]...), sixteen at a time.
template <class Function, class... Pointers>
BENTHIC_INLINE void map(int count, float* out, const Function& function, Pointers... inputs) {
  int at = 0;
  for (; at + kLanes <= count; at += kLanes) store(out + at, function(load(inputs + at)...));
  if (at < count) store_some(out + at, function(load_some(inputs + at, count - at)...), count - at);
}

void quantize_256(const float* in, int count, InputBlock<256>* out) {
  for (int at = 0; at < count; at += 256, ++out) {
    const float scale = largest_magnitude(in + at, 256) / 127;
    out->scale = scale;
    for (int group = 0; group < 16; ++group) {
      store_signed_bytes(out->codes + group * kLanes, to_byte_codes(load(in + at + group * kLanes), scale));
    }
    // With a group in each lane, its sum is a dot product with ones.
    Words quads[4];
    transpose_words(reinterpret_cast<const std::byte*>(out->codes), 16, quads);
    DotSum<15> dot;
    dot.begin(splat_word(0));
    BENTHIC_UNROLL for (int quad = 0; quad < 4; ++quad) {
      dot.add(Codes<15>::prepare(splat_word(0x01010101)), quads[quad], quad);
    }
    store_shorts(out->sums_16, dot.total());
    store_words(out->minus_sums_16, splat_word(0) - dot.total());
    for (int group = 0; group < 8; ++group) {
      out->minus_sums_32[group] = out->minus_sums_16[2 * group] + out->minus_sums_16[2 * group + 1];
      out->sums_32[group] = static_cast<int16_t>(-out->minus_sums_32[group]);
    }
  }
}

void rms_norm(const float* in, const float* weight, int count, float epsilon, float* out) {
  Floats squares = splat(0);
  for (int at = 0; at < count; at += kLanes) {
    const Floats values = load_some(in + at, count - at);
    squares = fused(values, values, squares);
  }
  const Floats factor = splat(1 / __builtin_sqrtf(sum_of(squares) / static_cast<float>(count) + epsilon));
  map(count, out, [&](Floats value, Floats weights) { return value * factor * weights; }, in, weight);
}

void layer_norm(const float* in, const float* weight, const float* bias, int count, float epsilon, float* out) {
  Floats totals = splat(0);
  for (int at = 0; at < count; at += kLanes) totals = totals + load_some(in + at, count - at);
  const Floats mean = splat(sum_of(totals) / static_cast<float>(count));
  map(count, out, [&](Floats values) { return values - mean; }, in);
  rms_norm(out, weight, count, epsilon, out);
  map(count, out, [](Floats values, Floats biases) { return values + biases; }, out, bias);
}

void rope(float* head, const float* angles, int rotated, RopePairs pairs) {
  const int half = rotated / 2;
  for (int at = 0; at < half; at += kLanes) {
    const int count = lesser(half - at, kLanes);
    const Floats cosines = load_some(angles + at, count);
    const Floats sines = load_some(angles + half + at, count);
    Floats first;
    Floats second;
    const auto rotate = [&]() __attribute__((always_inline)) {
      const Floats turned = first * cosines - second * sines;
      second = second * cosines + first * sines;
      first = turned;
    };
    if (pairs == RopePairs::halves) {
      first = load_some(head + at, count);
      second = load_some(head + half + at, count);
      rotate();
      store_some(head + at, first, count);
      store_some(head + half + at, second, count);
    } else {
      const int upper = greater(2 * count - kLanes, 0);
      first = load_some(head + 2 * at, 2 * count);
      second = load_some(head + 2 * at + 2 * count - upper, upper);
      unzip(first, second);
      rotate();
      zip(first, second);
      store_some(head + 2 * at, first, 2 * count);
      store_some(head + 2 * at + 2 * count - upper, second, upper);
    }
  }
}

void add(const float* left, const float* right, int count, float* out) {
  map(count, out, [](Floats first, Floats second) { return first + second; }, left, right);
}

void scale(const float* in, float factor, int count, float* out) {
  map(count, out, [&](Floats values) { return values * splat(factor); }, in);
}

void add_scaled(const float* in, float factor, int count, float* sum) {
  map(count, sum, [&](Floats values, Floats sums) { return fused(values, splat(factor), sums); }, in, sum);
}

template <Floats (*kFunction)(Floats)>
void activate_with(const float* gate, const float* values, int count, float* out) {
  const auto plain = [](Floats gates) __attribute__((always_inline)) { return kFunction(gates); };
  const auto gated = [](Floats gates, Floats factors)
                         __attribute__((always_inline)) { return kFunction(gates) * factors; };
  values == nullptr ? map(count, out, plain, gate) : map(count, out, gated, gate, values);
}

void activate(Activation activation, const float* gate, const float* values, int count, float* out) {
  switch (activation) {
    case Activation::silu:
      return activate_with<silu>(gate, values, count, out);
    case Activation::gelu:
      return activate_with<gelu>(gate, values, count, out);
    case Activation::gelu_tanh:
      return activate_with<gelu_tanh>(gate, values, count, out);
    case Activation::sigmoid:
      return activate_with<sigmoid>(gate, values, count, out);
  }
}

void softmax(const float* in, int count, float* out) {
  float largest = in[0];
  for (int at = 1; at < count; ++at) largest = in[at] > largest ? in[at] : largest;
  const auto weigh = [&](Floats values) __attribute__((always_inline)) { return exponential(values - splat(largest)); };
  map(count, out, weigh, in);
  Floats totals = splat(0);
  for (int at = 0; at < count; at += kLanes) totals = totals + load_some(out + at, count - at);
  scale(out, 1 / sum_of(totals), count, out);
}

}  // namespace

void quantize_32(const float* in, int count, InputBlock<32>* out) {
  // All the scales come first, so that one block's division does not hold up the next block.
  for (int block = 0; block < count / 32; ++block) out[block].scale = largest_magnitude(in + block * 32, 32) / 127;
  for (int at = 0; at < count; at += 32, ++out) {
    const Words low = to_byte_codes(load(in + at), out->scale);
    const Words high = to_byte_codes(load(in + at + kLanes), out->scale);
    store_signed_bytes(out->codes, low);
    store_signed_bytes(out->codes + kLanes, high);
    out->minus_sums_32[0] = -sum_of(low + high);
  }
}

void add_row_kernels(KernelTable& table) {
  table.quantize_32 = quantize_32;
  table.quantize_256 = quantize_256;
#ifdef BENTHIC_NO_BYTE_DOT
  table.cross_32 = cross_inputs<32>;
  table.cross_256 = cross_inputs<256>;
#endif
  table.rms_norm = rms_norm;
  table.layer_norm = layer_norm;
  table.rope = rope;
  table.add = add;
  table.scale = scale;
  table.add_scaled = add_scaled;
  table.activate = activate;
  table.softmax = softmax;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
