// Rounds keys, values and queries to the form that attention reads.

#include "compute/cpu/kernels/kv_layout.h"
#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

void store_f16(int head_size, const float* key, const float* value, int place, std::byte* head) {
  auto* keys = reinterpret_cast<uint16_t*>(head) + place / kLanes * kLanes * head_size + place % kLanes;
  auto* values = reinterpret_cast<uint16_t*>(head + key_bytes<KvType::f16>(head_size)) + place * kLanes;
  for (int channel = 0; channel < head_size; channel += kLanes) {
    uint16_t halves[kLanes];
    store_halves(halves, within_half_range(load(key + channel)));
    BENTHIC_UNROLL for (int at = 0; at < kLanes; ++at) keys[(channel + at) * kLanes] = halves[at];
    store_halves(values + channel * kPageTokens, within_half_range(load(value + channel)));
  }
}

constexpr int kMostMixed = 128;

// Calls use(block, values) for each 32 values of a Hadamard transform of the head. Keys have a few large channels,
// which would leave the rest of their block few levels. The transform spreads them out, and being a rotation it changes
// no product of a query with a key.
template <class Use>
BENTHIC_INLINE void for_mixed_blocks(const float* head, int head_size, const Use& use) {
  const int size = lesser(head_size & -head_size, kMostMixed);
  const Floats factor = splat(1 / __builtin_sqrtf(static_cast<float>(size)));
  alignas(64) float buffers[2][kMostMixed];
  for (int first = 0; first < head_size; first += size) {
    int from = 0;
    for (int at = 0; at < size; at += kLanes) store(buffers[0] + at, load(head + first + at) * factor);
    for (int stage = 1; stage < size; stage *= 2, from ^= 1) {
      for (int at = 0; at < size / 2; at += kLanes) {
        Floats even = load(buffers[from] + 2 * at);
        Floats odd = load(buffers[from] + 2 * at + kLanes);
        unzip(even, odd);
        store(buffers[from ^ 1] + at, even + odd);
        store(buffers[from ^ 1] + size / 2 + at, even - odd);
      }
    }
    for (int at = 0; at < size; at += 32) use((first + at) / 32, buffers[from] + at);
  }
}

// Rounds 32 values to signed bytes, against their scale as it is stored, and returns that scale.
BENTHIC_INLINE uint16_t round_block(const float* in, std::byte* low, std::byte* high) {
  uint16_t halves[kLanes];
  store_halves(halves, within_half_range(splat(largest_magnitude(in, 32) / 127)));
  float scales[kLanes];
  store(scales, load_halves(halves));
  store_signed_bytes(low, to_byte_codes(load(in), scales[0]));
  store_signed_bytes(high, to_byte_codes(load(in + kLanes), scales[0]));
  return halves[0];
}

void store_q8(int head_size, const float* key, const float* value, int place, std::byte* head) {
  KeyBlock* keys = reinterpret_cast<KeyBlock*>(head) + place / kLanes * (head_size / 32);
  std::byte* values = head + key_bytes<KvType::q8_0>(head_size);
  auto* value_scales = reinterpret_cast<uint16_t*>(values + head_size * kPageTokens);
  for_mixed_blocks(key, head_size, [&](int block, const float* mixed) {
    std::byte codes[32];
    keys[block].scales[place % kLanes] = round_block(mixed, codes, codes + kLanes);
    BENTHIC_UNROLL for (int quad = 0; quad < 8; ++quad) {
      keys[block].quads[quad][place % kLanes] = read<uint32_t>(codes + 4 * quad) ^ 0x80808080;
    }
  });
  for (int block = 0; block < head_size / 32; ++block) {
    std::byte* low = values + block * 32 * kPageTokens + place * kLanes;
    value_scales[block * kPageTokens + place] = round_block(value + block * 32, low, low + kLanes * kPageTokens);
  }
}

void store_kv(KvType type, int head_size, const float* key, const float* value, int place, std::byte* head) {
  (type == KvType::f16 ? store_f16 : store_q8)(head_size, key, value, place, head);
}

#ifdef BENTHIC_NO_BYTE_DOT
void split_query(const InputBlock<32>& in, SplitQueryBlock& out) {
  int8_t low[32];
  int8_t high[32];
  for (int at = 0; at < 32; ++at) {
    high[at] = static_cast<int8_t>((in.codes[at] + 8) >> 4);
    low[at] = static_cast<int8_t>(in.codes[at] - 16 * high[at]);
  }
  for (int quad = 0; quad < 8; ++quad) {
    out.low[quad] = native::splat(read<uint32_t>(low + 4 * quad));
    out.high[quad] = native::splat(read<uint32_t>(high + 4 * quad));
  }
  out.zero_correction = zero_correction<KeyBlock::kShape>(in, 0).parts[0];
  out.scale = native::splat(in.scale);
}
#endif

void prepare_query(KvType type, int head_size, const float* query, float scale, void* out) {
  const float to_bits = scale * kLog2E;
  if (type == KvType::f16) {
    for (int at = 0; at < head_size; at += kLanes)
      store(static_cast<float*>(out) + at, load(query + at) * splat(to_bits));
    return;
  }
  for_mixed_blocks(query, head_size, [&](int block, const float* mixed) {
    InputBlock<32> rounded;
    quantize_32(mixed, 32, &rounded);
    rounded.scale *= to_bits;
#ifdef BENTHIC_NO_BYTE_DOT
    split_query(rounded, static_cast<SplitQueryBlock*>(out)[block]);
#else
    static_cast<InputBlock<32>*>(out)[block] = rounded;
#endif
  });
}

}  // namespace

void add_kv_kernels(KernelTable& table) {
  table.store_kv = store_kv;
  table.prepare_query = prepare_query;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
