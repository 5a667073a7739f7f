#include "compute/cpu/row_ops.h"

#include <cstring>

namespace benthic::cpu {

void rms_norm(Context& context, const Rows& in, const Rows& weight, int group, float epsilon, const Rows& out) {
  context.for_rows(in.count, in.width, [&](int row) {
    for (int at = 0; at < in.width; at += group) {
      const float* weights = row_of(weight, 0) + (weight.width == group ? 0 : at);
      context.kernels.rms_norm(row_of(in, row) + at, weights, group, epsilon, row_of(out, row) + at);
    }
  });
}

void layer_norm(Context& context, const Rows& in, const Rows& weight, const Rows& bias, float epsilon,
                const Rows& out) {
  context.for_rows(in.count, in.width, [&](int row) {
    context.kernels.layer_norm(row_of(in, row), row_of(weight, 0), row_of(bias, 0), in.width, epsilon,
                               row_of(out, row));
  });
}

void rope(Context& context, const Rows& rows, int head_size, const Rows& angles, RopePairs pairs) {
  context.for_rows(rows.count, rows.width, [&](int row) {
    for (int at = 0; at < rows.width; at += head_size) {
      context.kernels.rope(row_of(rows, row) + at, row_of(angles, row), angles.width, pairs);
    }
  });
}

void copy(Context& context, const Rows& in, const Rows& out) {
  context.for_rows(out.count, out.width,
                   [&](int row) { std::memmove(row_of(out, row), row_of(in, row), out.width * sizeof(float)); });
}

void add(Context& context, const Rows& left, const Rows& right, const Rows& out) {
  context.for_rows(out.count, out.width, [&](int row) {
    context.kernels.add(row_of(left, row), row_of(right, row), out.width, row_of(out, row));
  });
}

void scale(Context& context, const Rows& in, float factor, const Rows& out) {
  context.for_rows(out.count, out.width,
                   [&](int row) { context.kernels.scale(row_of(in, row), factor, out.width, row_of(out, row)); });
}

void activate(Context& context, Activation activation, const Rows& gate, const Rows& values, const Rows& out) {
  const KernelTable& kernels = context.kernels;
  if (gate.width == out.width) {
    // One token's row is long enough to share, since an exponential costs as much as several additions.
    constexpr int kSlice = 2048;
    const int slices = divide_up(out.width, kSlice);
    context.for_rows(out.count * slices, 4 * std::min(out.width, kSlice), [&](int entry) {
      const int row = entry / slices;
      const int first = entry % slices * kSlice;
      kernels.activate(activation, row_of(gate, row) + first, values ? row_of(values, row) + first : nullptr,
                       std::min(out.width - first, kSlice), row_of(out, row) + first);
    });
    return;
  }
  context.for_rows(out.count, out.width, [&](int row) {
    float factor = 0;
    kernels.activate(activation, row_of(gate, row), nullptr, 1, &factor);
    kernels.scale(row_of(values, row), factor, out.width, row_of(out, row));
  });
}

}  // namespace benthic::cpu
