#include "base/error.h"

#include <cstdio>
#include <cstdlib>

namespace benthic {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

void abort_on_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "benthic: internal error at %s:%d: %s does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace benthic
