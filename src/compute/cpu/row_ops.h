#pragma once

// The ops that treat each row by itself. Backend describes them.

#include "compute/cpu/context.h"

namespace benthic::cpu {

void rms_norm(Context& context, const Rows& in, const Rows& weight, int group, float epsilon, const Rows& out);
void layer_norm(Context& context, const Rows& in, const Rows& weight, const Rows& bias, float epsilon, const Rows& out);
void rope(Context& context, const Rows& rows, int head_size, const Rows& angles, RopePairs pairs);
void copy(Context& context, const Rows& in, const Rows& out);
void add(Context& context, const Rows& left, const Rows& right, const Rows& out);
void scale(Context& context, const Rows& in, float factor, const Rows& out);
void activate(Context& context, Activation activation, const Rows& gate, const Rows& values, const Rows& out);

}  // namespace benthic::cpu
