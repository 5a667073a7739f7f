#version 460
// Attention of one run, dense or sparse, at any depth. A workgroup takes a tile of query heads that share a KV head.
// With kFolds it walks the round's spans and folds them; without, it takes one span and leaves its records to
// merge_spans.comp. Threads run across the span's keys for the scores, and then across channels for the values.
#include "common.glsl"
#include "math.glsl"
#include "numbers.glsl"
#include "pages.glsl"

#include "fold.glsl"

layout(constant_id = 2) const uint kRows = 1;  // in a tile, up to 16
layout(constant_id = 3) const bool kSparse = false;
layout(constant_id = 4) const bool kFolds = false;
layout(local_size_x = 128) in;

struct Arguments {
  Rows queries;  // aligned to 16 bytes
  Rows result;
  Rows selection;
  Pages pages;
  Address records;  // [token][query head], and without kFolds [span]
  uint start;
  uint count;
  uint window;
  uint all_keys;
  uint first_span;
  uint spans;
  uint round_flags;
  float scale;  // to scores in base 2
};
#include "dispatch.glsl"

// Narrow heads leave threads over, which share the rows.
const uint kLanes = kHeadSize <= 64 ? 64 : 128;
const uint kOwnRows = (kRows * kLanes + 127) / 128;
const uint kOwnChannels = (kHeadSize + kLanes - 1) / kLanes;

// First the scores, as [row / 4][key][row % 4], and then the weights, as [row][key]. Either way a thread writes whole
// vectors.
shared vec4 tile[16 * kPageBlocks];
shared float part_largest[16][8];  // a row's keys are in eight parts
shared float part_totals[16][8];
shared Address chosen_blocks[kPageBlocks];

uint thread;
uint kv_head;
uint group;      // query heads for each KV head
uint first_row;  // rows count through the group's heads of each token in turn
uint end_row;

// A place past the tile's end gives its last row.
uint token_of(uint place) { return min(first_row + place, end_row - 1) / group; }
uint head_of(uint place) { return kv_head * group + min(first_row + place, end_row - 1) % group; }

// A sparse layer's keys count through the chosen blocks, and then the unfinished one.
uint chosen_count(uint token) { return min(op.selection.width, (op.start + token + 1) / kBlockTokens); }

uint first_key(uint token) {
  const uint seen = op.start + token + 1;
  return op.window == 0 ? 0 : seen - min(seen, op.window);
}

uint end_key(uint token) {
  const uint seen = op.start + token + 1;
  if (kSparse) return chosen_count(token) * kBlockTokens + seen % kBlockTokens;
  return op.all_keys == 0 ? seen : op.all_keys;
}

void find_chosen_blocks(uint span) {
  if (thread < kPageBlocks) {
    const uint token = token_of(0);
    const uint rank = span * kPageBlocks + thread;
    uint block = (op.start + token) / kBlockTokens;
    if (rank < chosen_count(token)) block = FixedWords(row_of(op.selection, token)).at[rank];
    chosen_blocks[thread] = block_of(op.pages, kv_head, block);
  }
  barrier();
}

Address block_at(Address first_block, uint block) {
  return kSparse ? chosen_blocks[block] : first_block + block * kBlockBytes;
}

void score_keys(uint span, Address first_block) {
  const Address block = block_at(first_block, thread / kBlockTokens);
  const uint token = thread % kBlockTokens;
  precise float sums[kRows];
  uint queries[kRows];  // in bytes, from the tile's first token
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    sums[row] = 0;
    queries[row] = 4 * ((token_of(row) - token_of(0)) * op.queries.stride + head_of(row) * kHeadSize);
  }

  [[dont_unroll]] for (uint first = 0; first < kHeadSize / 8; first += 2) {
    float scale = 1;
    if (kInBytes) {
      const uint pair = FixedWords(block + kKeyScalesOffset).at[first / 4 * 2 + token / 2];
      scale = unpackHalf2x16(pair >> (token % 2 * 16)).x;
    }
    [[unroll]] for (uint next = 0; next < 2; ++next) {
      precise vec4 low;
      precise vec4 high;
      if (kInBytes) {
        const uvec2 words = FixedWordPairs(block + 8 * (first * kBlockTokens + token)).at[next * kBlockTokens];
        low = from_bytes(words.x) * scale;
        high = from_bytes(words.y) * scale;
      } else {
        const uvec4 words = FixedWordQuads(block + 16 * (first * kBlockTokens + token)).at[next * kBlockTokens];
        low = from_halves(words.xy);
        high = from_halves(words.zw);
      }
      [[unroll]] for (uint row = 0; row < kRows; ++row) {
        FixedFloatQuads query = FixedFloatQuads(row_of(op.queries, token_of(0)) + (queries[row] + 32 * first));
        const vec4 query_low = query.at[2 * next];
        const vec4 query_high = query.at[2 * next + 1];
        [[unroll]] for (uint at = 0; at < 4; ++at) {
          sums[row] = fma(high[at], query_high[at], fma(low[at], query_low[at], sums[row]));
        }
      }
    }
  }

  const uint key = span * kPageTokens + thread;
  vec4 scores = vec4(0);
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    precise float score = sums[row] * op.scale;
    scores[row % 4] = key >= first_key(token_of(row)) && key < end_key(token_of(row)) ? score : kNoScore;
    if (row % 4 == 3 || row == kRows - 1) tile[row / 4 * kPageTokens + thread] = scores;
  }
  barrier();
}

float largest_in(uint row) {
  float largest = kNoScore;
  [[unroll]] for (uint part = 0; part < 8; ++part) largest = max(largest, part_largest[row][part]);
  return largest;
}

float total_in(uint row) {
  precise float total = 0;
  [[unroll]] for (uint part = 0; part < 8; ++part) total += part_totals[row][part];
  return total;
}

void weigh_scores() {
  const uint row = thread / 8;
  const uint part = thread % 8;
  float scores[16];
  if (row < kRows) {
    float largest = kNoScore;
    [[unroll]] for (uint at = 0; at < 16; ++at) {
      scores[at] = tile[row / 4 * kPageTokens + (at / 4 * 8 + part) * 4 + at % 4][row % 4];
      largest = max(largest, scores[at]);
    }
    part_largest[row][part] = largest;
  }
  barrier();
  if (row < kRows) {
    const float largest = largest_in(row);
    precise float total = 0;
    vec4 weights;
    [[unroll]] for (uint at = 0; at < 16; ++at) {
      precise float below = scores[at] - largest;
      weights[at % 4] = scores[at] == kNoScore ? 0 : power_of_two(below);
      total += weights[at % 4];
      if (at % 4 == 3) tile[row * kPageBlocks + at / 4 * 8 + part] = weights;
    }
    part_totals[row][part] = total;
  }
  barrier();
}

// A thread's rows and channels. Those past the end are computed again from the last, and never written.
uint own_row(uint row) { return (kLanes == 128 ? 0 : thread / kLanes * kOwnRows) + row; }
uint own_channel(uint channel) { return channel * kLanes + thread % kLanes; }

vec4 load_values(Address block, uint channel) {
  if (!kInBytes) return from_halves(FixedWordPairs(block + kValuesOffset).at[channel]);
  const vec4 scales = from_halves(FixedWordPairs(block + kValueScalesOffset).at[channel / 32]);
  precise vec4 values = from_bytes(FixedWords(block + kValuesOffset).at[channel]) * scales;
  return values;
}

// A thread's share of a span's weighted values.
float parts[kOwnRows][kOwnChannels];

// Past the tile's last key a page holds anything, even NaN. Before it, values are finite and a weight of zero removes
// them.
void weigh_values(uint span, Address first_block) {
  const uint end = end_key(token_of(kRows - 1));
  const uint keys = min(end - min(end, span * kPageTokens), kPageTokens);
  [[unroll]] for (uint at = 0; at < kOwnRows * kOwnChannels; ++at) parts[at / kOwnChannels][at % kOwnChannels] = 0;
  for (uint first = 0; first * kBlockTokens < keys; first += 4) {
    [[unroll]] for (uint next = 0; next < 4; ++next) {
      const uint key = (first + next) * kBlockTokens;
      const Address block = block_at(first_block, first + next);
      const bvec4 is_stored = lessThan(key + uvec4(0, 1, 2, 3), uvec4(keys));
      vec4 values[kOwnChannels];
      [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
        values[channel] = mix(vec4(0), load_values(block, min(own_channel(channel), kHeadSize - 1)), is_stored);
      }
      [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
        const vec4 weights = tile[min(own_row(row), kRows - 1) * kPageBlocks + first + next];
        [[unroll]] for (uint token = 0; token < kBlockTokens; ++token) {
          [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
            precise float sum = fma(values[channel][token], weights[token], parts[row][channel]);
            parts[row][channel] = sum;
          }
        }
      }
    }
  }
}

void compute_span(uint span) {
  const Address first_block = kSparse ? 0 : block_of(op.pages, kv_head, span * kPageBlocks);
  if (kSparse) find_chosen_blocks(span);
  score_keys(span, first_block);
  weigh_scores();
  weigh_values(span, first_block);
}

bool is_real(uint row) { return own_row(row) < kRows && first_row + own_row(row) < end_row; }

Floats record_of(uint row, uint span) {
  const uint place = min(own_row(row), kRows - 1);
  const uint index = token_of(place) * group * op.pages.heads + head_of(place);
  return Floats(op.records + Address(index * (kFolds ? 1 : op.spans) + span) * kRecordBytes);
}

void write_record(Floats record, float values[kOwnChannels], float largest, float total) {
  [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
    if (own_channel(channel) < kHeadSize) record.at[own_channel(channel)] = values[channel];
  }
  if (own_channel(0) != 0) return;
  record.at[kLargestPlace] = largest;
  record.at[kTotalPlace] = total;
}

void take_span(uint span) {
  compute_span(op.first_span + span);
  [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
    if (is_real(row)) write_record(record_of(row, span), parts[row], largest_in(own_row(row)), total_in(own_row(row)));
  }
}

void fold_spans() {
  float folded[kOwnRows][kOwnChannels];
  float largest[kOwnRows];
  float totals[kOwnRows];
  const bool resumes = (op.round_flags & kResumes) != 0;
  [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
    Floats record = record_of(row, 0);
    largest[row] = resumes ? record.at[kLargestPlace] : kNoScore;
    totals[row] = resumes ? record.at[kTotalPlace] : 0;
    [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
      folded[row][channel] = resumes ? record.at[min(own_channel(channel), kHeadSize - 1)] : 0;
    }
  }
  // Every thread reads the records before any writes them.
  memoryBarrierBuffer();
  barrier();

  const uint end = min(op.first_span + op.spans, divide_up(end_key(token_of(kRows - 1)), kPageTokens));
  for (uint span = max(op.first_span, first_key(token_of(0)) / kPageTokens); span < end; ++span) {
    compute_span(span);
    [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
      const uint place = min(own_row(row), kRows - 1);
      const float span_largest = largest_in(place);
      const vec2 factors = fold_factors(largest[row], span_largest);
      largest[row] = max(largest[row], span_largest);
      totals[row] = fold(totals[row], total_in(place), factors);
      [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
        folded[row][channel] = fold(folded[row][channel], parts[row][channel], factors);
      }
    }
    barrier();
  }

  const bool finishes = (op.round_flags & kFinishes) != 0;
  [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
    if (is_real(row) && !finishes) write_record(record_of(row, 0), folded[row], largest[row], totals[row]);
    [[unroll]] for (uint channel = 0; channel < kOwnChannels; ++channel) {
      if (is_real(row) && finishes && own_channel(channel) < kHeadSize) {
        const uint column = head_of(own_row(row)) * kHeadSize + own_channel(channel);
        set_value(op.result, token_of(own_row(row)), column, finish(folded[row][channel], totals[row]));
      }
    }
  }
}

void main() {
  thread = gl_LocalInvocationID.x;
  group = op.queries.width / kHeadSize / op.pages.heads;
  // Tokens of a sparse layer read different keys, so they share no tile.
  const uint token_tiles = divide_up(group, kRows);
  const uint tiles = kSparse ? op.count * token_tiles : divide_up(op.count * group, kRows);
  const uint index = group_index() % tiles;
  first_row = kSparse ? index / token_tiles * group + index % token_tiles * kRows : index * kRows;
  end_row = (kSparse ? index / token_tiles + 1 : op.count) * group;
  kv_head = group_index() / tiles % op.pages.heads;
  if (kFolds) {
    fold_spans();
  } else {
    take_span(group_index() / tiles / op.pages.heads);
  }
}
