// Functions of one value.

const float kLog2E = 1.44269504088896341;

// Exactly 1 at zero. Below -87 it is zero, so that no product of it with a 16-bit float is subnormal.
float power_of_two(float exponent) { return exponent == 0 ? 1 : exponent < -87 ? 0 : exp2(exponent); }

float exponential(float value) {
  precise float exponent = value * kLog2E;
  return power_of_two(min(exponent, 87));
}

// numerator * sigmoid(value)
float times_sigmoid(float numerator, float value) {
  precise float result = numerator / (1 + exponential(-value));
  return result;
}
float sigmoid(float value) { return times_sigmoid(1, value); }
float silu(float value) { return times_sigmoid(value, value); }

// x P(X < x) for a standard normal X. The tail is within 1e-7, by formula 26.2.17 of Abramowitz and Stegun.
float gelu(float value) {
  precise float inverse = 1 / fma(abs(value), 0.2316419, 1);
  precise float series = fma(1.330274429, inverse, -1.821255978);
  series = fma(series, inverse, 1.781477937);
  series = fma(series, inverse, -0.356563782);
  series = fma(series, inverse, 0.319381530);
  precise float exponent = value * value * -0.5;
  precise float tail = 0.398942280 * exponential(exponent) * (series * inverse);
  precise float result = value * (value < 0 ? tail : 1 - tail);
  return result;
}

// x (1 + tanh(u)) / 2 is x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
float gelu_tanh(float value) {
  precise float twice = value * fma(value * value, 0.0713548163, 1.59576912);
  return times_sigmoid(value, twice);
}

// max(x, 0) + log(1 + y) with y = exp(-|x|). The logarithm is 2 atanh(y / (2 + y)), whose argument is at most a third.
float softplus(float value) {
  const float small = exponential(-abs(value));
  precise float ratio = small / (2 + small);
  precise float series = 2.0 / 13;
  [[unroll]] for (int power = 11; power > 0; power -= 2) series = fma(series, ratio * ratio, 2.0 / power);
  precise float result = fma(series, ratio, max(value, 0));
  return result;
}
