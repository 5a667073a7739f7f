#include "text/stop_strings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace benthic {

size_t StopMatcher::Search::after(size_t length, char byte) const {
  while (length > 0 && stop[length] != byte) length = border[length];
  return stop[length] == byte ? length + 1 : 0;
}

StopMatcher::StopMatcher(const std::vector<std::string>& stops) {
  for (const std::string& stop : stops) {
    if (stop.empty()) continue;
    if (!is_valid_utf8(stop)) {
      fail(ErrorKind::invalid_argument, "the stop string \"{}\" is not valid UTF-8", repair_utf8(stop));
    }
    Search search{stop, std::vector<size_t>(stop.size())};
    for (size_t length = 2; length < stop.size(); ++length) {
      search.border[length] = search.after(search.border[length - 1], stop[length - 1]);
    }
    searches_.push_back(std::move(search));
  }
  std::ranges::sort(searches_, std::greater(), [](const Search& search) { return search.stop.size(); });
}

std::string StopMatcher::push(std::string_view text) {
  if (matched_) return {};
  for (const char byte : text) {
    held_ += byte;
    for (Search& search : searches_) {
      search.progress = search.after(search.progress, byte);
      if (search.progress < search.stop.size()) continue;
      matched_ = search.stop;
      held_.resize(held_.size() - search.progress);
      return std::exchange(held_, {});
    }
  }
  size_t undecided = 0;
  for (const Search& search : searches_) undecided = std::max(undecided, search.progress);
  std::string shown = held_.substr(0, held_.size() - undecided);
  held_.erase(0, shown.size());
  return shown;
}

std::string StopMatcher::finish() {
  for (Search& search : searches_) search.progress = 0;
  return std::exchange(held_, {});
}

}  // namespace benthic
