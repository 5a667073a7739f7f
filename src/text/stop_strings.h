#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace benthic {

// Ends a stream of text before the first stop string. The result does not depend on how the stream is cut: the stop
// that ends first wins, and the longest of those that end together. Valid UTF-8 in gives valid UTF-8 out.
class StopMatcher {
 public:
  // Empty strings are ignored.
  explicit StopMatcher(const std::vector<std::string>& stops = {});

  // The text that can be shown now. Only a tail that could still become a stop is held back.
  std::string push(std::string_view text);
  // The text that was held back, for when the stream ends without a stop.
  std::string finish();
  // The stop string that ended the stream. After that, push() and finish() give nothing.
  const std::optional<std::string>& matched() const { return matched_; }

 private:
  // One Knuth-Morris-Pratt search, so a byte costs the same however long the stop is.
  struct Search {
    std::string stop;
    std::vector<size_t> border;  // [n]: the longest proper prefix of the first n bytes that is also their suffix
    size_t progress = 0;

    size_t after(size_t length, char byte) const;
  };

  std::vector<Search> searches_;  // longest first
  std::string held_;
  std::optional<std::string> matched_;
};

}  // namespace benthic
