#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "benthic/benthic.h"

// What every function of the C interface does on the way in and on the way out.
namespace benthic {

class BusyError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Inside a catch block: keeps the exception's message for benthic_last_error(), and gives its status.
benthic_status report_current_exception() noexcept;

template <class Action>
benthic_status guarded(const Action& action) noexcept {
  try {
    action();
    return BENTHIC_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <class Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorKind::invalid_argument, "the argument '{}' is NULL", name);
  if constexpr (requires { pointer->home; }) pointer->home.require(name);
  return *pointer;
}

// Clears it, so that it is NULL or zero if the function fails.
template <class Value>
Value& output(Value* pointer, const char* name) {
  return required(pointer, name) = Value();
}

// `data` may be NULL if the size is 0.
template <class Item>
std::span<const Item> items_argument(const Item* data, size_t size, const char* name) {
  return size == 0 ? std::span<const Item>() : std::span(&required(data, name), size);
}
// `size` may be BENTHIC_TERMINATED.
std::string_view bytes_argument(const char* data, size_t size, const char* name);
// Also throws unless it is UTF-8.
std::string text_argument(const char* data, size_t size, const char* name);

// Copies, for benthic_free().
char* allocated(std::string_view text);
benthic_token* allocated(std::span<const benthic_token> tokens);

}  // namespace benthic
