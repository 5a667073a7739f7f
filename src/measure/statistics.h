#pragma once

#include <span>

namespace benthic {

struct Estimate {
  double value = 0;
  double error = 0;  // one standard error
};

// Each gives 0 if there are too few values.

double mean(std::span<const double> values);
// Of a sample: divides by one less than the count.
double covariance(std::span<const double> left, std::span<const double> right);
double standard_deviation(std::span<const double> values);
Estimate estimate_mean(std::span<const double> values);
// Interpolates between the two nearest values. `fraction` is from 0 to 1.
double percentile(std::span<const double> sorted, double fraction);

}  // namespace benthic
