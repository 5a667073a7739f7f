#pragma once

#include <array>
#include <cstdint>
#include <limits>

// The search for the evenly spaced grid that lies closest to a group of weights. It works on four groups at once, one
// in each vector lane, so no sum crosses lanes and every processor finds the same grid.

namespace benthic::grid_search {

inline constexpr int kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));

inline Floats all(float value) { return Floats{value, value, value, value}; }
#ifdef __SSE2__
// The same as below, where g++ takes four instructions if one side is a constant.
inline Floats smaller(Floats left, Floats right) { return __builtin_ia32_minps(left, right); }
inline Floats larger(Floats left, Floats right) { return __builtin_ia32_maxps(left, right); }
#else
inline Floats smaller(Floats left, Floats right) { return left < right ? left : right; }
inline Floats larger(Floats left, Floats right) { return left > right ? left : right; }
#endif
inline Floats magnitude(Floats values) { return larger(values, -values); }
// Zero for zero, and for anything too small for a 16-bit scale to express.
inline Floats inverse(Floats values) { return magnitude(values) > 1e-12F ? 1.0F / values : all(0); }
inline Floats nearest_between(Floats values, float lowest, float highest) {
  constexpr float kNoFraction = 0x1.8p23F;  // floats this large are whole, so adding it rounds
  return (smaller(larger(values, all(lowest)), all(highest)) + kNoFraction) - kNoFraction;
}

// Code c stands for step * c + base.
struct Grid {
  Floats step{};
  Floats base{};
};

enum class Base { zero, negative, free };

template <int kValues, int kLowest, int kHighest, Base kBase>
class Search {
 public:
  Search() = default;
  // Four groups of kValues, one after the other.
  explicit Search(const float* groups) {
    Floats squares{};
    for (int index = 0; index < kValues; ++index) {
      const float* first = groups + index;
      values_[index] = Floats{first[0], first[kValues], first[2 * kValues], first[3 * kValues]};
      squares += values_[index] * values_[index];
      lowest_ = smaller(lowest_, values_[index]);
      highest_ = larger(highest_, values_[index]);
    }
    if (kBase == Base::negative) lowest_ = smaller(lowest_, all(0));

    const Floats emphasis = kEmphasis * kValues * inverse(squares);
    for (int index = 0; index < kValues; ++index) {
      weights_[index] = 1.0F + emphasis * values_[index] * values_[index];
      weight_sum_ += weights_[index];
      value_sum_ += weights_[index] * values_[index];
    }
  }

  // The grid that puts the value of the largest magnitude `slack` codes inside the lowest code, or, with a base, that
  // leaves `slack` codes unused, half at each end, and is then moved by `shift` codes. A negative slack clips.
  Grid grid_with_slack(float slack, float shift = 0) const {
    if (kBase == Base::zero) return {(highest_ > -lowest_ ? highest_ : lowest_) / (kLowest + slack)};
    const Floats step = (highest_ - lowest_) / (kHighest - slack);
    const Floats base = lowest_ + step * (shift - slack / 2);
    return {step, kBase == Base::negative ? smaller(base, all(0)) : base};
  }

  // Keeps the grid in the lanes where it beats the best so far.
  void consider(Grid grid) { keep_if_better(grid, sums_on(grid)); }
  // The same for the grid that best fits the codes that `start` gives.
  void consider_refitted(Grid start) {
    const Sums sums = sums_on(start);
    keep_if_better(refitted(start, sums), sums);
  }
  const Grid& best() const { return best_; }
  void forget_best() { best_error_ = all(kInfinity); }

  // The codes on the best grid, for the four groups one after the other.
  void write_codes(int8_t* codes) const {
    using Integers = int32_t __attribute__((vector_size(sizeof(Floats))));
    const Floats codes_per_unit = inverse(best_.step);
    for (int index = 0; index < kValues; ++index) {
      const Integers four = __builtin_convertvector(code_of(index, best_.base, codes_per_unit), Integers);
      for (int lane = 0; lane < kLanes; ++lane) codes[lane * kValues + index] = static_cast<int8_t>(four[lane]);
    }
  }

 private:
  // Plain least squares clips and shrinks the large values, which matter most to a model. So a value's error counts
  // 1 + kEmphasis * (its square / the group's mean square) times.
  static constexpr float kEmphasis = 0.3F;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  // Weighted sums over a group, from which the error of any grid with those codes follows.
  struct Sums {
    Floats code{};
    Floats code_squared{};
    Floats code_by_value{};
  };

  Floats code_of(int index, Floats base, Floats codes_per_unit) const {
    const Floats above_base = kBase == Base::zero ? values_[index] : values_[index] - base;
    return nearest_between(above_base * codes_per_unit, kLowest, kHighest);
  }

  Sums sums_on(Grid grid) const {
    const Floats codes_per_unit = inverse(grid.step);
    Sums sums;
    for (int index = 0; index < kValues; ++index) {
      const Floats code = code_of(index, grid.base, codes_per_unit);
      const Floats weighted = weights_[index] * code;
      if (kBase != Base::zero) sums.code += weighted;
      sums.code_squared += weighted * code;
      sums.code_by_value += weighted * values_[index];
    }
    return sums;
  }

  // Least squares. `start` stays where the codes are all alike, and so determine no grid.
  Grid refitted(Grid start, const Sums& sums) const {
    const Floats step_through_zero = sums.code_by_value * inverse(sums.code_squared);
    if (kBase == Base::zero) return {step_through_zero};

    const Floats spread = weight_sum_ * sums.code_squared - sums.code * sums.code;
    const auto is_determined = spread > 1e-4F * weight_sum_ * sums.code_squared;
    const Floats slope = (weight_sum_ * sums.code_by_value - sums.code * value_sum_) * inverse(spread);
    const Floats step = is_determined ? slope : start.step;
    const Floats base = (value_sum_ - step * sums.code) / weight_sum_;
    if (kBase == Base::free) return {step, base};
    return {base > 0 ? step_through_zero : step, smaller(base, all(0))};
  }

  void keep_if_better(Grid grid, const Sums& sums) {
    // The weighted squared error, less the values' own squares, which are the same for every grid.
    Floats error = grid.step * (grid.step * sums.code_squared - 2 * sums.code_by_value);
    if (kBase != Base::zero) error += grid.base * (grid.base * weight_sum_ + 2 * (grid.step * sums.code - value_sum_));
    const auto is_better = error < best_error_;
    best_error_ = is_better ? error : best_error_;
    best_.step = is_better ? grid.step : best_.step;
    best_.base = is_better ? grid.base : best_.base;
  }

  std::array<Floats, kValues> values_;
  std::array<Floats, kValues> weights_;
  Floats weight_sum_{};
  Floats value_sum_{};
  Floats lowest_ = all(kInfinity);
  Floats highest_ = all(-kInfinity);
  Grid best_;
  Floats best_error_ = all(kInfinity);
};

}  // namespace benthic::grid_search
