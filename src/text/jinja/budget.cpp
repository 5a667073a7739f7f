#include "text/jinja/budget.h"

#include "base/error.h"
#include "base/log.h"

namespace benthic::jinja {
namespace {

constexpr int kMaxNesting = 600;

thread_local Budget* current = nullptr;
thread_local int nesting = 0;

}  // namespace

Budget::Budget(const Limits& limits) : limits_(limits), outer_(std::exchange(current, this)) {}

Budget::~Budget() { current = outer_; }

void Budget::spend_steps(uint64_t steps) {
  if (current == nullptr) return;
  if (steps > current->limits_.steps - current->steps_) {
    fail(ErrorKind::invalid_argument, "stopped after {} steps", current->limits_.steps);
  }
  current->steps_ += steps;
}

void Budget::spend_bytes(uint64_t bytes) {
  if (current == nullptr) return;
  if (bytes > current->limits_.bytes - current->bytes_) {
    fail(ErrorKind::invalid_argument, "stopped after working through {}", format_bytes(current->limits_.bytes));
  }
  current->bytes_ += bytes;
}

void Budget::check_length(uint64_t bytes) {
  if (current != nullptr && bytes > current->limits_.output) {
    fail(ErrorKind::invalid_argument, "the text is longer than {}", format_bytes(current->limits_.output));
  }
}

Nesting::Nesting() {
  if (nesting == kMaxNesting) fail(ErrorKind::invalid_argument, "nested more than {} levels deep", kMaxNesting);
  Budget::spend_steps();
  ++nesting;
}

Nesting::~Nesting() { --nesting; }

}  // namespace benthic::jinja
