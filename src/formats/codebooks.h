#pragma once

#include <array>
#include <bit>
#include <cstdint>

// The fixed tables of the IQ types and MXFP4. They are constants of the GGUF format, as the gguf package gives them.

namespace benthic {

// An entry holds eight or four int8 values, the first in the lowest byte.
extern const std::array<uint64_t, 2048> kIq1Grid;    // -1, 0, 1; for IQ1_S and IQ1_M
extern const std::array<uint64_t, 256> kIq2XxsGrid;  // 8, 25, 43
extern const std::array<uint64_t, 512> kIq2XsGrid;   // 8, 25, 43
extern const std::array<uint64_t, 1024> kIq2SGrid;   // 8, 25, 43
extern const std::array<uint32_t, 256> kIq3XxsGrid;  // 4, 12, ... 52, 62
extern const std::array<uint32_t, 512> kIq3SGrid;    // 1, 3, ... 15

// What the four-bit codes of IQ4_NL and IQ4_XS stand for.
inline constexpr std::array<int8_t, 16> kIq4Values{-127, -104, -83, -65, -49, -35, -22, -10,
                                                   1,    13,   25,  38,  53,  69,  89,  113};
// Twice the value of each four-bit float.
inline constexpr std::array<int8_t, 16> kMxfp4Values{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// IQ2_XXS, IQ2_XS and IQ3_XXS store seven signs of eight: the number of negative values is even.
inline constexpr std::array<uint8_t, 128> kEvenSigns = [] {
  std::array<uint8_t, 128> signs{};
  for (unsigned seven = 0; seven < signs.size(); ++seven) signs[seven] = seven | (std::popcount(seven) % 2) << 7;
  return signs;
}();

}  // namespace benthic
