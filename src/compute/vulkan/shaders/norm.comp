#version 460
// RMS norm and layer norm. A workgroup takes one group of a row.
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const bool kCentres = false;

struct Arguments {
  Rows values;
  Rows weight;
  Rows bias;
  Rows result;
  uint group;
  float epsilon;
};
#include "dispatch.glsl"
#include "sum.glsl"

void main() {
  const uint groups = op.values.width / op.group;
  const uint row = group_index() / groups;
  const uint first = group_index() % groups * op.group;
  const uint thread = gl_LocalInvocationID.x;

  precise float mean = 0;
  if (kCentres) {
    for (uint at = thread; at < op.group; at += gl_WorkGroupSize.x) mean += value_at(op.values, row, first + at);
    mean = workgroup_sum(mean) / float(op.group);
  }
  precise float squares = 0;
  for (uint at = thread; at < op.group; at += gl_WorkGroupSize.x) {
    precise float value = value_at(op.values, row, first + at) - mean;
    squares = fma(value, value, squares);
  }
  precise float factor = 1 / sqrt(workgroup_sum(squares) / float(op.group) + op.epsilon);

  const uint first_weight = op.weight.width == op.group ? 0 : first;
  for (uint at = thread; at < op.group; at += gl_WorkGroupSize.x) {
    precise float value = (value_at(op.values, row, first + at) - mean) * factor;
    value *= value_at(op.weight, 0, first_weight + at);
    if (kCentres) value += value_at(op.bias, 0, at);
    set_value(op.result, row, first + at, value);
  }
}
