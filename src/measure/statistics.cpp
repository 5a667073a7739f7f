#include "measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace benthic {

double mean(std::span<const double> values) {
  if (values.empty()) return 0;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double covariance(std::span<const double> left, std::span<const double> right) {
  if (left.size() < 2) return 0;
  const double left_mean = mean(left);
  const double right_mean = mean(right);
  double sum = 0;
  for (size_t i = 0; i < left.size(); ++i) sum += (left[i] - left_mean) * (right[i] - right_mean);
  return sum / static_cast<double>(left.size() - 1);
}

double standard_deviation(std::span<const double> values) { return std::sqrt(covariance(values, values)); }

Estimate estimate_mean(std::span<const double> values) {
  if (values.empty()) return {};
  return {mean(values), standard_deviation(values) / std::sqrt(static_cast<double>(values.size()))};
}

double percentile(std::span<const double> sorted, double fraction) {
  if (sorted.empty()) return 0;
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - static_cast<double>(below));
}

}  // namespace benthic
