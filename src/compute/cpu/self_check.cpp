// Catches a miscompiled table, or a processor or emulator that lacks what it claims. It takes about a millisecond.

#include <cstring>
#include <vector>

#include "base/numbers.h"
#include "base/region.h"
#include "compute/cpu/tables.h"

namespace benthic::cpu {
namespace {

constexpr int kColumns = 256;
constexpr int kTokens = 3;

struct Sample {
  std::vector<float> inputs = std::vector<float>(kTokens * kColumns);
  std::vector<std::byte> weights = std::vector<std::byte>(kPanelRows * kColumns * sizeof(float));
  Region scratch{matmul_scratch_bytes(kColumns)};

  Sample() {
    uint64_t counter = 0;
    for (float& input : inputs) input = static_cast<float>(mix_bits(++counter) % 2001) / 500 - 2;
    // With bit 6 of every byte clear, no float of any width is infinite or NaN.
    for (std::byte& byte : weights) byte = static_cast<std::byte>(mix_bits(++counter) & 0xbf);
  }
};

void run_matmul(const KernelTable& table, const Sample& sample, TensorType type, int tokens, std::vector<float>& log) {
  struct {
    InputBlock<32> blocks[kColumns / 32];
    CrossedInput<32> crossed[kColumns / 32];
  } small[kTokens];
  InputBlock<256> large[kTokens];
  float results[kTokens][kPanelRows];
  const void* inputs[kTokens];
  float* outputs[kTokens];
  for (int token = 0; token < tokens; ++token) {
    const float* input = &sample.inputs[token * kColumns];
    table.quantize_32(input, kColumns, small[token].blocks);
    if (table.cross_32 != nullptr) table.cross_32(small[token].blocks, kColumns / 32);
    table.quantize_256(input, kColumns, &large[token]);
    inputs[token] = input;
    if (type_info(type).block_values == 32) inputs[token] = &small[token];
    if (type_info(type).block_values == 256) inputs[token] = &large[token];
    outputs[token] = results[token];
  }
  table.weights[static_cast<int>(type)].matmul({type, sample.weights.data(), true, bytes_for(type, kColumns),
                                                kPanelRows, kColumns, tokens, inputs, outputs, 0,
                                                sample.scratch.data()});
  for (int token = 0; token < tokens; ++token) log.insert(log.end(), results[token], results[token] + kPanelRows);
}

void run_attention(const KernelTable& table, const Sample& sample, KvType type, std::vector<float>& log) {
  constexpr int kHeadSize = 32;
  constexpr int kKeys = 20;
  const float* inputs = sample.inputs.data();
  std::vector<std::byte> head(kv_head_bytes(type, kHeadSize));
  for (int key = 0; key < kKeys; ++key) {
    table.store_kv(type, kHeadSize, inputs + key * kHeadSize, inputs + key * kHeadSize + 7, key, head.data());
  }
  float query[query_floats(KvType::q8_0, kHeadSize)];
  table.prepare_query(type, kHeadSize, inputs + 3, 0.2F, query);
  float partial[kHeadSize + kPartialExtra] = {};
  partial[kHeadSize] = kNoScore;
  const QueryRow row{query, 0, kKeys, partial};
  const int32_t page = 0;
  table.attend({type, kHeadSize, head.data(), 0, &page, 0, 1, &row, 1, 0});
  log.resize(log.size() + kHeadSize);
  table.finish_attention(kHeadSize, partial, 1, 0, &log[log.size() - kHeadSize]);
}

std::vector<float> run_all(const KernelTable& table, const Sample& sample) {
  std::vector<float> log(kColumns);
  table.rms_norm(sample.inputs.data(), &sample.inputs[kColumns], kColumns, 1e-5F, log.data());
  table.activate(Activation::silu, log.data(), sample.inputs.data(), kColumns, log.data());
  table.rope(log.data(), sample.inputs.data(), kColumns, RopePairs::adjacent);
  using enum TensorType;
  for (const TensorType type : {f16, q8_0, q5_0, q4_k, iq3_s}) {
    for (const int tokens : {1, kTokens}) run_matmul(table, sample, type, tokens, log);
  }
  for (const KvType type : {KvType::f16, KvType::q8_0}) run_attention(table, sample, type, log);
  return log;
}

}  // namespace

bool passes_self_check(const KernelTable& table, const KernelTable& scalar) {
  const Sample sample;
  const std::vector<float> expected = run_all(scalar, sample);
  return std::memcmp(run_all(table, sample).data(), expected.data(), expected.size() * sizeof(float)) == 0;
}

}  // namespace benthic::cpu
