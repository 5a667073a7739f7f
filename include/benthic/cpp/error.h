#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "benthic/benthic.h"

// The inline namespace lets a program hold code that was compiled with several releases of these headers.
namespace benthic::inline v1 {

class Error : public std::runtime_error {
 public:
  Error(benthic_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  benthic_status status() const { return status_; }

 private:
  benthic_status status_;
};

namespace detail {

inline void check(benthic_status status) {
  if (status != BENTHIC_OK) throw Error(status, benthic_last_error());
}

// For arguments that C would silently cut short.
inline const char* terminated(const std::string& text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw Error(BENTHIC_INVALID_ARGUMENT,
              std::string("a name or an option has a zero byte after '") + text.c_str() + "'");
}

struct Free {
  void operator()(benthic_model* model) const { benthic_model_free(model); }
  void operator()(benthic_prompt* prompt) const { benthic_prompt_free(prompt); }
  void operator()(benthic_conversation* conversation) const { benthic_conversation_free(conversation); }
  void operator()(benthic_agent* agent) const { benthic_agent_free(agent); }
  void operator()(benthic_job* job) const { benthic_job_free(job); }
  void operator()(benthic_token* tokens) const { benthic_free(tokens); }
  void operator()(char* text) const { benthic_free(text); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Free>;

// Calls a function whose last argument receives a handle.
template <class Handle, class Function, class... Arguments>
Owned<Handle> make(Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return Owned<Handle>(handle);
}

// Calls one whose last two receive an array and its size.
template <class Container, class Function, class... Arguments>
Container collect(Function function, Arguments... arguments) {
  typename Container::value_type* items = nullptr;
  size_t count = 0;
  check(function(arguments..., &items, &count));
  const Owned<typename Container::value_type> owner(items);
  return Container(items, items + count);
}

}  // namespace detail
}  // namespace benthic::inline v1
