#pragma once

// The ops that work value by value or row by row. Each is one dispatch.

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

void copy(Context& context, DeviceRows in, DeviceRows out, int count);
void activate(Context& context, Activation activation, DeviceRows gate, DeviceRows values, DeviceRows out, int count);
void add(Context& context, const Rows& left, const Rows& right, const Rows& out);
void scale(Context& context, const Rows& in, float factor, const Rows& out);

// With a bias, each group is centred first.
void normalise(Context& context, const Rows& in, const Rows& weight, const Rows& bias, int group, float epsilon,
               const Rows& out);
void rope(Context& context, const Rows& rows, int head_size, const Rows& angles, RopePairs pairs);

void mix_streams(Context& context, const Rows& streams, const Rows& gate, const Rows& out);
void inject_streams(Context& context, const Rows& update, const Rows& gate, const Rows& streams);
void match_streams(Context& context, const Rows& keys, const Rows& queries, const Rows& values, const Rows& out);

}  // namespace benthic::vulkan
