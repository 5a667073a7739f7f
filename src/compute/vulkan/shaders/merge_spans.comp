#version 460
// Folds the records that attend.comp left for one query head. For each tile of spans, the threads first run across the
// spans, to compute each one's factors once, and then across the channels, for one pass in span order.
#include "common.glsl"
#include "math.glsl"
#include "pages.glsl"

#include "fold.glsl"

layout(local_size_x_id = 2) in;  // the head's size, up to 256

struct Arguments {
  Rows result;
  Address records;  // [token][query head][span]
  Address carried;  // [token][query head], between rounds
  uint spans;
  uint round_flags;
};
#include "dispatch.glsl"

const uint kTileSpans = 128;
const uint kLoadsAtOnce = 8;
const uint kOwnChannels = (kHeadSize + 255) / 256;

shared float span_largest[kTileSpans];
shared vec4 span_terms[kTileSpans];  // its two factors, its total, and the largest score up to it

FixedFloats record_of(uint span) {
  return FixedFloats(op.records + Address(group_index() * op.spans + min(span, op.spans - 1)) * kRecordBytes);
}

uint own_channel(uint channel) { return channel * gl_WorkGroupSize.x + gl_LocalInvocationID.x; }

// Spans past the end are empty.
void prepare_tile(uint first, uint count, float largest_before) {
  for (uint span = gl_LocalInvocationID.x; span < count; span += gl_WorkGroupSize.x) {
    span_largest[span] = first + span < op.spans ? record_of(first + span).at[kLargestPlace] : kNoScore;
  }
  barrier();
  for (uint span = gl_LocalInvocationID.x; span < count; span += gl_WorkGroupSize.x) {
    float before = largest_before;
    for (uint earlier = 0; earlier < span; ++earlier) before = max(before, span_largest[earlier]);
    const vec2 factors = first + span < op.spans ? fold_factors(before, span_largest[span]) : vec2(1, 0);
    span_terms[span] = vec4(factors, record_of(first + span).at[kTotalPlace], max(before, span_largest[span]));
  }
  barrier();
}

void main() {
  Floats carried = Floats(op.carried + Address(group_index()) * kRecordBytes);
  const bool resumes = (op.round_flags & kResumes) != 0;
  float largest = resumes ? carried.at[kLargestPlace] : kNoScore;
  float total = resumes ? carried.at[kTotalPlace] : 0;
  float folded[kOwnChannels];
  [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
    folded[channel] = resumes ? carried.at[min(own_channel(channel), kHeadSize - 1)] : 0;
  }
  memoryBarrierBuffer();

  for (uint first = 0; first < op.spans; first += kTileSpans) {
    const uint count = min(divide_up(op.spans - first, kLoadsAtOnce) * kLoadsAtOnce, kTileSpans);
    prepare_tile(first, count, largest);
    for (uint done = 0; done < count; done += kLoadsAtOnce) {
      [[unroll]] for (uint next = 0; next < kLoadsAtOnce; ++next) {
        const vec4 terms = span_terms[done + next];
        FixedFloats record = record_of(first + done + next);
        [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
          folded[channel] = fold(folded[channel], record.at[min(own_channel(channel), kHeadSize - 1)], terms.xy);
        }
        total = fold(total, terms.z, terms.xy);
        largest = terms.w;
      }
    }
  }

  const uint heads = op.result.width / kHeadSize;
  const bool finishes = (op.round_flags & kFinishes) != 0;
  [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
    if (own_channel(channel) >= kHeadSize) continue;
    if (finishes) {
      const uint column = group_index() % heads * kHeadSize + own_channel(channel);
      set_value(op.result, group_index() / heads, column, finish(folded[channel], total));
    } else {
      carried.at[own_channel(channel)] = folded[channel];
    }
  }
  if (finishes || gl_LocalInvocationID.x != 0) return;
  carried.at[kLargestPlace] = largest;
  carried.at[kTotalPlace] = total;
}
