#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "chat/call_list.h"

namespace benthic {

// Reads one call, from its first byte, into a CallList. It takes more than the constraint lets a model write: any
// spacing, fields in any order, and arguments in a JSON string.
class CallReader {
 public:
  enum class Status { unfinished, finished, malformed };

  static std::unique_ptr<CallReader> make(const CallSyntax& syntax, CallList& calls);
  virtual ~CallReader() = default;

  // Removes what it has read from `text`, which ends with a whole character. What is left comes again, with more.
  virtual Status read(std::string_view& text) = 0;
};

std::unique_ptr<CallReader> make_tagged_call_reader(const CallSyntax& syntax, CallList& calls);

// No name of a tool or of a parameter is longer, so a search for the end of one stops here.
constexpr size_t kLongestName = 1024;

}  // namespace benthic
