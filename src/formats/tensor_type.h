#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace benthic {

// The values are GGUF's type ids.
enum class TensorType : uint8_t {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q2_k = 10,
  q3_k = 11,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  iq2_xxs = 16,
  iq2_xs = 17,
  iq3_xxs = 18,
  iq1_s = 19,
  iq4_nl = 20,
  iq3_s = 21,
  iq2_s = 22,
  iq4_xs = 23,
  iq1_m = 29,
  bf16 = 30,
  mxfp4 = 39,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  int block_values;  // 1 for the float types
  int block_bytes;
};

inline constexpr std::array<TypeInfo, 23> kTensorTypes{{
    {TensorType::f32, "F32", 1, 4},
    {TensorType::f16, "F16", 1, 2},
    {TensorType::bf16, "BF16", 1, 2},
    {TensorType::q4_0, "Q4_0", 32, 18},
    {TensorType::q4_1, "Q4_1", 32, 20},
    {TensorType::q5_0, "Q5_0", 32, 22},
    {TensorType::q5_1, "Q5_1", 32, 24},
    {TensorType::q8_0, "Q8_0", 32, 34},
    {TensorType::iq4_nl, "IQ4_NL", 32, 18},
    {TensorType::mxfp4, "MXFP4", 32, 17},
    {TensorType::q2_k, "Q2_K", 256, 84},
    {TensorType::q3_k, "Q3_K", 256, 110},
    {TensorType::q4_k, "Q4_K", 256, 144},
    {TensorType::q5_k, "Q5_K", 256, 176},
    {TensorType::q6_k, "Q6_K", 256, 210},
    {TensorType::iq4_xs, "IQ4_XS", 256, 136},
    {TensorType::iq3_s, "IQ3_S", 256, 110},
    {TensorType::iq3_xxs, "IQ3_XXS", 256, 98},
    {TensorType::iq2_s, "IQ2_S", 256, 82},
    {TensorType::iq2_xs, "IQ2_XS", 256, 74},
    {TensorType::iq2_xxs, "IQ2_XXS", 256, 66},
    {TensorType::iq1_m, "IQ1_M", 256, 56},
    {TensorType::iq1_s, "IQ1_S", 256, 50},
}};

constexpr const TypeInfo& type_info(TensorType type) {
  for (const TypeInfo& info : kTensorTypes) {
    if (info.type == type) return info;
  }
  __builtin_unreachable();
}

constexpr bool is_quantized(TensorType type) { return type_info(type).block_values > 1; }

// `values` is a whole number of blocks.
constexpr uint64_t bytes_for(TensorType type, uint64_t values) {
  return values / type_info(type).block_values * type_info(type).block_bytes;
}

}  // namespace benthic
