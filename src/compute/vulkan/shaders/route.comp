#version 460
// A workgroup chooses one token's experts, the best first and the lowest index first among equals. Each choice is an
// entry: it gets a weight, and a batch of its own.
#include "common.glsl"
#include "math.glsl"

layout(local_size_x = 64) in;

struct Arguments {
  Rows logits;
  Address batches;
  Address weights;
  uint used;
  uint renormalises;
};
#include "dispatch.glsl"
#include "sum.glsl"

shared uint best_key;
shared uint best_expert;

// Integers in the order of the logits.
uint key_of(uint expert) {
  const uint word = FixedWords(row_of(op.logits, group_index())).at[expert];
  return word > 0x80000000u ? ~word : word | 0x80000000u;
}

float odds_of(uint expert, float largest) {
  precise float below = value_at(op.logits, group_index(), expert) - largest;
  return exponential(below);
}

// The (key, expert) that follows `previous` in the ranking.
uvec2 next_choice(uvec2 previous) {
  uvec2 best = uvec2(0, ~0u);
  for (uint expert = gl_LocalInvocationID.x; expert < op.logits.width; expert += gl_WorkGroupSize.x) {
    const uint key = key_of(expert);
    const bool is_left = key < previous.x || (key == previous.x && int(expert) > int(previous.y));
    if (is_left && (key > best.x || best.y == ~0u)) best = uvec2(key, expert);
  }
  barrier();
  if (gl_LocalInvocationID.x == 0) {
    best_key = 0;
    best_expert = ~0u;
  }
  barrier();
  atomicMax(best_key, best.x);
  barrier();
  if (best.x == best_key) atomicMin(best_expert, best.y);
  barrier();
  return uvec2(best_key, best_expert);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint first = group_index() * op.used;
  uvec2 choice = uvec2(~0u);
  float largest = 0;
  precise float total = 0;
  for (uint rank = 0; rank < op.used; ++rank) {
    choice = next_choice(choice);
    if (rank == 0) largest = value_at(op.logits, group_index(), choice.y);
    const float odds = odds_of(choice.y, largest);
    total += odds;
    if (rank % gl_WorkGroupSize.x != thread) continue;
    WordQuads(op.batches).at[first + rank] = uvec4(choice.y, first + rank, 1, 0);
    Floats(op.weights).at[first + rank] = odds;
  }

  if (op.renormalises == 0) {
    total = 0;
    for (uint expert = thread; expert < op.logits.width; expert += gl_WorkGroupSize.x) total += odds_of(expert, largest);
    total = workgroup_sum(total);
  }
  for (uint rank = thread; rank < op.used; rank += gl_WorkGroupSize.x) {
    precise float weight = Floats(op.weights).at[first + rank] / total;
    Floats(op.weights).at[first + rank] = weight;
  }
}
