#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace benthic {

enum class ErrorKind {
  invalid_argument,  // a flag or a request is wrong
  not_found,
  malformed,    // a file is damaged
  unsupported,  // a file is sound, but uses something that benthic lacks
  context_overflow,
  out_of_memory,
  io,
  network,
  cancelled,
};

// Bad input. The message is one line that names the file or field, the value and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void abort_on_invariant(const char* condition, const char* file, int line);

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

}  // namespace benthic

// For invariants only: no input may be able to break one.
#define BENTHIC_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::benthic::abort_on_invariant(#condition, __FILE__, __LINE__))
