#pragma once

// AVX-512 through SIMDe, so that its table can be tested on a processor that has only AVX2.

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <cstdint>

// What SIMDe 0.7 lacks.
namespace benthic::emulated {

template <class Value>
using Sixteen [[gnu::vector_size(16 * sizeof(Value))]] = Value;

template <class To, class From, class Result, class Vector>
Result convert(const Vector& lanes) {
  return (Result) __builtin_convertvector((Sixteen<From>)lanes, Sixteen<To>);
}

inline simde__m512 from_halves(__m256i halves) {
  const __m256 floats[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                           _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
  return __builtin_bit_cast(simde__m512, floats);
}

inline __m256i to_halves(const simde__m512& values) {
  const auto* floats = reinterpret_cast<const float*>(&values);
  return _mm256_set_m128i(_mm256_cvtps_ph(_mm256_loadu_ps(floats + 8), 0), _mm256_cvtps_ph(_mm256_loadu_ps(floats), 0));
}

inline simde__m512i gather(const simde__m512i& indices, const uint32_t* table) {
  auto lanes = (Sixteen<uint32_t>)indices;
  for (int lane = 0; lane < 16; ++lane) lanes[lane] = table[lanes[lane]];
  return (simde__m512i)lanes;
}

}  // namespace benthic::emulated

#undef _mm512_cvtps_ph
#undef _mm512_i32gather_epi32
#undef _mm512_srai_epi32
#define _mm512_cvtepi32_epi16 benthic::emulated::convert<int16_t, int32_t, __m256i>
#define _mm512_cvtepi32_epi8 benthic::emulated::convert<int8_t, int32_t, __m128i>
#define _mm512_cvtepi32_ps benthic::emulated::convert<float, int32_t, simde__m512>
#define _mm512_cvtepi8_epi32 benthic::emulated::convert<int32_t, int8_t, simde__m512i>
#define _mm512_cvtepu16_epi32 benthic::emulated::convert<int32_t, uint16_t, simde__m512i>
#define _mm512_cvtph_ps benthic::emulated::from_halves
#define _mm512_cvtps_ph(values, rounding) benthic::emulated::to_halves(values)
#define _mm512_i32gather_epi32(indices, table, scale) benthic::emulated::gather(indices, table)
#define _mm512_srai_epi32(words, bits) ((benthic::emulated::Sixteen<int32_t>)(words) >> (bits))
