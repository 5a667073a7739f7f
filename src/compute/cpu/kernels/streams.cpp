// Kernels for a residual of several streams side by side.

#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

void mix(const float* streams, const float* gates, int count, int width, float* out) {
  const Floats share = splat(1 / static_cast<float>(count));
  for (int at = 0; at < width; at += kLanes) {
    Floats sum = splat(0);
    for (int place = at; place < count * width; place += width) {
      sum = sum + times_sigmoid(load_some(streams + place, width - at), load_some(gates + place, width - at));
    }
    store_some(out + at, sum * share, width - at);
  }
}

void inject(const float* update, const float* gates, int count, int width, float* streams) {
  for (int stream = 0; stream < count; ++stream, streams += width) {
    const Floats weight = times_sigmoid(splat(2), splat(gates[stream] / static_cast<float>(count)));
    for (int at = 0; at < width; at += kLanes) {
      const int left = width - at;
      store_some(streams + at, fused(load_some(update + at, left), weight, load_some(streams + at, left)), left);
    }
  }
}

void match(const float* keys, const float* queries, const float* values, int count, int width, float* out) {
  for (int stream = 0; stream < count; ++stream, keys += width, queries += width, out += width) {
    Floats products = splat(0);
    for (int at = 0; at < width; at += kLanes) {
      products = fused(load_some(keys + at, width - at), load_some(queries + at, width - at), products);
    }
    const float score = sum_of(products) / __builtin_sqrtf(static_cast<float>(width));
    const float size = __builtin_fabsf(score);
    const float root = score == 0 ? 0 : __builtin_copysignf(__builtin_sqrtf(size > 1e-6F ? size : 1e-6F), score);
    const Floats gate = sigmoid(splat(root));
    for (int at = 0; at < width; at += kLanes)
      store_some(out + at, load_some(values + at, width - at) * gate, width - at);
  }
}

}  // namespace

void add_stream_kernels(KernelTable& table) { table.streams = {mix, inject, match}; }

}  // namespace benthic::cpu::BENTHIC_TABLE
