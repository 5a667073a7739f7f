#version 460
// A thread turns one pair of one head.
#include "common.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows values;
  Rows angles;
  uint count;
  uint head_size;
  uint adjacent;
};
#include "dispatch.glsl"

void main() {
  const uint pairs = op.angles.width / 2;
  const uint heads = op.values.width / op.head_size;
  const uint pair = thread_index() % pairs;
  const uint head = thread_index() / pairs % heads;
  const uint row = thread_index() / pairs / heads;
  if (row >= op.count) return;

  const uint first = head * op.head_size + (op.adjacent != 0 ? 2 * pair : pair);
  const uint second = first + (op.adjacent != 0 ? 1 : pairs);
  const vec2 point = vec2(value_at(op.values, row, first), value_at(op.values, row, second));
  const float cosine = value_at(op.angles, row, pair);
  const float sine = value_at(op.angles, row, pairs + pair);
  precise vec2 turned = point * cosine + vec2(-point.y, point.x) * sine;
  set_value(op.values, row, first, turned.x);
  set_value(op.values, row, second, turned.y);
}
