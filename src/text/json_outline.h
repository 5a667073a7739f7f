#pragma once

#include <cstddef>
#include <string_view>

namespace benthic {

// How large a JSON text is, found in one quick pass that builds nothing, so that limits can come before parsing.
// The figures mean little if the text is not JSON.
struct JsonOutline {
  explicit JsonOutline(std::string_view text);

  size_t depth = 0;
  size_t keys_and_values = 1;
  size_t most_keys = 0;  // in one object
};

// The cause in a message of nlohmann's parser, without the input that it goes on to quote.
std::string_view json_error_cause(std::string_view message);

}  // namespace benthic
