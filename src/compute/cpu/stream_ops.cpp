#include "compute/cpu/stream_ops.h"

namespace benthic::cpu {

void mix_streams(Context& context, const Rows& streams, const Rows& gate, const Rows& out) {
  context.for_rows(out.count, streams.width, [&](int row) {
    context.kernels.streams.mix(row_of(streams, row), row_of(gate, row), streams.width / out.width, out.width,
                                row_of(out, row));
  });
}

void inject_streams(Context& context, const Rows& update, const Rows& gate, const Rows& streams) {
  context.for_rows(streams.count, streams.width, [&](int row) {
    context.kernels.streams.inject(row_of(update, row), row_of(gate, row), gate.width, update.width,
                                   row_of(streams, row));
  });
}

void match_streams(Context& context, const Rows& keys, const Rows& queries, const Rows& values, const Rows& out) {
  context.for_rows(out.count, out.width, [&](int row) {
    context.kernels.streams.match(row_of(keys, row), row_of(queries, row), row_of(values, row),
                                  out.width / values.width, values.width, row_of(out, row));
  });
}

}  // namespace benthic::cpu
