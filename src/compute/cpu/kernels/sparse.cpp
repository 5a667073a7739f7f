// Attention over chosen blocks, and the scores by which they are chosen.

#include "compute/cpu/kernels/sparse_layout.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

void round_group(const float* in, uint16_t* out) {
  for (int at = 0; at < kGroupChannels; at += kLanes) store_halves(out + at, within_half_range(load(in + at)));
}

// Returns the scale.
float round_group(const float* in, int8_t* out) {
  const float scale = largest_magnitude(in, kGroupChannels) / 127;
  for (int at = 0; at < kGroupChannels; at += kLanes) store_signed_bytes(out + at, to_byte_codes(load(in + at), scale));
  return scale;
}

template <class Group>
void store_groups(int head_size, const float* key, const float* value, int place, std::byte* block) {
  auto* group = reinterpret_cast<Group*>(block);
  for (int channel = 0; channel < head_size; channel += kGroupChannels, ++group) {
    typename Group::Number rounded[kGroupChannels];
    if constexpr (sizeof rounded[0] == 1) {
      group->key_scales[place] = round_group(key + channel, rounded);
      group->value_scales[place] = round_group(value + channel, group->values[place]);
    } else {
      round_group(key + channel, rounded);
      round_group(value + channel, group->values[place]);
    }
    for (int quad = 0; quad < kGroupQuads; ++quad) {
      std::memcpy(group->keys[quad][place], rounded + 4 * quad, sizeof group->keys[quad][place]);
    }
  }
}

void store_kv(KvType type, int head_size, const float* key, const float* value, int place, std::byte* block) {
  (type == KvType::f16 ? store_groups<HalfGroup> : store_groups<ByteGroup>)(head_size, key, value, place, block);
}

// Walks over the next span's blocks, which the processor cannot foresee, at the pace at which this span's are read.
struct BlockLookahead {
  // Each block is on another page of memory. Asking for all their ends at once overlaps the walks of the page tables.
  BENTHIC_INLINE void touch_from(const std::byte* const* first) const {
    for (; first != end; ++first) {
      __builtin_prefetch(*first);
      __builtin_prefetch(*first + block_bytes - 1);
    }
  }

  template <int kBytes>
  BENTHIC_INLINE void fetch() {
    if (block == end) return;
    BENTHIC_UNROLL for (int line = 0; line < kBytes; line += kCacheLine) __builtin_prefetch(*block + done + line);
    done += kBytes;
    if (done >= block_bytes) {
      ++block;
      done = 0;
    }
  }

  const std::byte* const* block;
  const std::byte* const* end;
  size_t block_bytes;
  size_t done = 0;
};

// Some query heads against one span.
template <class Group, int kRows>
struct Tile {
  BENTHIC_INLINE const Group& group(int block, int channel) const {
    return reinterpret_cast<const Group*>(blocks[block])[static_cast<unsigned>(channel) / kGroupChannels];
  }

  alignas(64) float weights[kRows][kPageTokens];  // scores, and then 2^(score - largest)
  const SparseTask& task;
  const std::byte* const* blocks;
  int keys;
  const float* queries;
  float* partials;
};

// Lane i is the sum of the lanes from 4 i to 4 i + 3 of the four vectors side by side.
BENTHIC_INLINE Floats sum_quads(Floats (&vectors)[4]) {
  unzip(vectors[0], vectors[1]);
  unzip(vectors[2], vectors[3]);
  Floats low = vectors[0] + vectors[1];
  Floats high = vectors[2] + vectors[3];
  unzip(low, high);
  return low + high;
}

// For each key of kTileVectors blocks, four sums: each over every fourth channel.
template <class Group, int kRows>
BENTHIC_INLINE void multiply_keys(const Tile<Group, kRows>& tile, int first_block, BlockLookahead& lookahead,
                                  Floats (&sums)[kRows][kTileVectors]) {
  constexpr int kQuadsPerFetch = 4;
  const float* queries = tile.queries;
  const ptrdiff_t query_stride = 4 * tile.task.heads;
  clear(sums);
  for (int channel = 0; channel < tile.task.head_size; channel += kGroupChannels) {
    const Group* groups[kTileVectors];
    Floats factors[kTileVectors];
    BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) {
      groups[at] = &tile.group(first_block + at, channel);
      factors[at] = groups[at]->key_factors();
    }
    _Pragma("GCC unroll 1") for (int quad = 0; quad < kGroupQuads; ++quad, queries += query_stride) {
      if (quad % kQuadsPerFetch == 0) lookahead.fetch<kTileVectors * 2 * kCacheLine>();
      Floats keys[kTileVectors];
      BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) keys[at] = groups[at]->key_quad(quad, factors[at]);
      accumulate(sums, keys, [&](int row) { return repeat_four(queries + 4 * row); });
    }
  }
}

template <class Group, int kRows>
void score_keys(Tile<Group, kRows>& tile, BlockLookahead& lookahead) {
  BlockLookahead ahead = lookahead;
  for (int key = 0; key < tile.keys; key += kLanes) {
    Floats quarters[kRows][4];
    _Pragma("GCC unroll 1") for (int block = 0; block < 4; block += kTileVectors) {
      Floats sums[kRows][kTileVectors];
      multiply_keys(tile, key / kBlockTokens + block, ahead, sums);
      BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
        BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) quarters[row][block + at] = sums[row][at];
      }
    }
    for (int row = 0; row < kRows; ++row) store(tile.weights[row] + key, sum_quads(quarters[row]));
  }
  lookahead = ahead;
}

// Turns one head's scores into weights, and notes the largest score and the weights' total.
void weigh_scores(float* scores, int keys, float* extra) {
  const int padded = (keys + kLanes - 1) / kLanes * kLanes;
  for (int key = keys; key < padded; ++key) scores[key] = -kInfinity;
  Floats most = splat(kNoScore);
  for (int key = 0; key < padded; key += kLanes) most = larger(load(scores + key), most);
  const float largest = largest_of(most);
  Floats total = splat(0);
  for (int key = 0; key < padded; key += kLanes) {
    const Floats weights = power_of_two(load(scores + key) - splat(largest));
    store(scores + key, weights);
    total = total + weights;
  }
  extra[0] = largest;
  extra[1] = sum_of(total);
}

template <class Group, int kRows>
void weigh_values(const Tile<Group, kRows>& tile, BlockLookahead& lookahead) {
  BlockLookahead ahead = lookahead;
  for (int channel = 0; channel < tile.task.head_size; channel += kTileVectors * kLanes) {
    Floats sums[kRows][kTileVectors];
    clear(sums);
    for (int first = 0; first < tile.keys; first += kBlockTokens) {
      ahead.fetch<kTileVectors * 2 * kCacheLine>();
      const Group& group = tile.group(first / kBlockTokens, channel);
      const ptrdiff_t tokens = lesser(tile.keys - first, kBlockTokens);
      const float* weights = tile.weights[0] + first;
      _Pragma("GCC unroll 1") for (ptrdiff_t token = 0; token < tokens; ++token) {
        Floats values[kTileVectors];
        BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) {
          values[at] = group.value_lanes(token, channel % kGroupChannels + at * kLanes);
        }
        accumulate(sums, values, [&](int row) { return splat(weights[row * kPageTokens + token]); });
      }
    }
    float* partial = tile.partials + channel;
    BENTHIC_UNROLL for (int row = 0; row < kRows; ++row, partial += tile.task.head_stride) {
      BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) store(partial + at * kLanes, sums[row][at]);
    }
  }
  lookahead = ahead;
}

template <class Group>
void attend_groups(const SparseTask& task) {
  const int blocks = (task.keys + kBlockTokens - 1) / kBlockTokens;
  for (int first = 0; first < blocks; first += kPageBlocks) {
    BlockLookahead lookahead{task.blocks + lesser(first + kPageBlocks, blocks),
                             task.blocks + lesser(first + 2 * kPageBlocks, blocks),
                             task.head_size / kGroupChannels * sizeof(Group)};
    lookahead.touch_from(first == 0 ? task.blocks : lookahead.block);
    float* partials = task.partials + first / kPageBlocks * (task.head_size + kPartialExtra);
    for_each_tile(task.heads, [&]<int kRows>(int head, Constant<kRows>) {
      Tile<Group, kRows> tile{.task = task,
                              .blocks = task.blocks + first,
                              .keys = lesser(task.keys - first * kBlockTokens, kPageTokens),
                              .queries = task.queries + 4 * head,
                              .partials = partials + head * task.head_stride};
      score_keys(tile, lookahead);
      for (int row = 0; row < kRows; ++row) {
        weigh_scores(tile.weights[row], tile.keys, tile.partials + row * task.head_stride + task.head_size);
      }
      weigh_values(tile, lookahead);
    });
  }
}

void attend(const SparseTask& task) {
  task.type == KvType::f16 ? attend_groups<HalfGroup>(task) : attend_groups<ByteGroup>(task);
}

// Adds the rectified products of some query heads with kTileVectors panels of index keys to their tokens' scores.
template <int kRows>
void score_panels(const IndexTask& task, int first_row, const uint16_t* keys, float* scores, Lookahead& lookahead) {
  const ptrdiff_t query_stride = task.tokens * task.heads;
  const ptrdiff_t panel_values = task.index_size * kLanes;
  const float* queries = task.queries + first_row;
  Lookahead ahead = lookahead;
  Floats sums[kRows][kTileVectors];
  clear(sums);
  for (const uint16_t* end = keys + panel_values; keys < end; keys += kLanes, queries += query_stride) {
    ahead.fetch(kTileVectors * kLanes * sizeof(uint16_t));
    Floats panels[kTileVectors];
    BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) panels[at] = load_halves(keys + at * panel_values);
    accumulate(sums, panels, [&](int row) { return splat(queries[row]); });
  }
  lookahead = ahead;

  int head = first_row % task.heads;
  scores += first_row / task.heads * task.score_stride;
  BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
    BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) {
      const Floats rectified = larger(sums[row][at], splat(0));
      store(scores + at * kLanes, head == 0 ? rectified : load(scores + at * kLanes) + rectified);
    }
    if (++head == task.heads) {
      head = 0;
      scores += task.score_stride;
    }
  }
}

void score_blocks(const IndexTask& task) {
  for (int page = task.first_page; page < task.end_page; ++page) {
    Lookahead lookahead;
    if (page + 1 < task.end_page) {
      lookahead.next = task.keys + task.pages[page + 1] * task.page_bytes;
      lookahead.end = lookahead.next + sizeof(uint16_t) * kPageBlocks * task.index_size;
    }
    const auto* keys = reinterpret_cast<const uint16_t*>(task.keys + task.pages[page] * task.page_bytes);
    for (int block = 0; block < kPageBlocks; block += kTileVectors * kLanes) {
      float* scores = task.scores + page * kPageBlocks + block;
      for_each_tile(task.tokens * task.heads, [&]<int kRows>(int row, Constant<kRows>) {
        score_panels<kRows>(task, row, keys + block * task.index_size, scores, lookahead);
      });
    }
  }
}

}  // namespace

void add_sparse_kernels(KernelTable& table) { table.sparse = {store_kv, attend, score_blocks}; }

}  // namespace benthic::cpu::BENTHIC_TABLE
