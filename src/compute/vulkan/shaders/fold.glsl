// How attention joins its spans of keys. A span is computed from zero against its own largest score, and spans are
// folded from the left. The kernel that folds as it goes and the one that merges afterwards both use these functions,
// so they give the same bits.

// Of a key that is not seen, and of a span that has no other.
const float kNoScore = -3e38;

// A record is one query head's weighted values, its largest score and its weights' total, for one span or several.
const uint kLargestPlace = kHeadSize;
const uint kTotalPlace = kHeadSize + 1;
const uint kRecordBytes = 4 * (kHeadSize + 4);

// No shader runs for longer than a fixed number of spans. A deeper context takes several rounds, which hand on a record.
const uint kResumes = 1, kFinishes = 2;

// The factors for what has been folded and for the next span.
vec2 fold_factors(float largest_before, float span_largest) {
  precise vec2 below = vec2(largest_before, span_largest) - max(largest_before, span_largest);
  return vec2(power_of_two(below.x), power_of_two(below.y));
}

float fold(float folded, float span, vec2 factors) {
  precise float result = fma(folded, factors.x, factors.y * span);
  return result;
}

float finish(float folded, float total) {
  precise float result = folded / total;
  return result;
}
