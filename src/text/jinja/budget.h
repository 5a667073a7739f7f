#pragma once

#include <cstddef>
#include <cstdint>

namespace benthic::jinja {

// A template comes with a downloaded model, so it gets only so much time and memory.
struct Limits {
  uint64_t steps = 50'000'000;    // nodes evaluated and elements visited
  uint64_t bytes = 1ULL << 30;    // text and containers built or searched, in total
  uint64_t output = 64ULL << 20;  // bytes in the result, and in any one string
};

// While a Budget lives, the work that its thread does on values counts against it. With none, work is free.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  static void spend_steps(uint64_t steps = 1);
  static void spend_bytes(uint64_t bytes);
  static void check_length(uint64_t bytes);

 private:
  Limits limits_;
  uint64_t steps_ = 0;
  uint64_t bytes_ = 0;
  Budget* outer_;
};

// One level of recursion, which costs a step. Throws long before the stack runs out.
class Nesting {
 public:
  Nesting();
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting();
};

}  // namespace benthic::jinja
