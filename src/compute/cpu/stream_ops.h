#pragma once

// The ops on a residual of several streams. Backend describes them.

#include "compute/cpu/context.h"

namespace benthic::cpu {

void mix_streams(Context& context, const Rows& streams, const Rows& gate, const Rows& out);
void inject_streams(Context& context, const Rows& update, const Rows& gate, const Rows& streams);
void match_streams(Context& context, const Rows& keys, const Rows& queries, const Rows& values, const Rows& out);

}  // namespace benthic::cpu
