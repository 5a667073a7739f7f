#pragma once

#include <string_view>
#include <vector>

namespace benthic {

// Whole numbers and ranges, separated by commas: "1,8-10", "0-4096+1024" or "1-16*2". Throws if any number is outside
// [lowest, highest].
std::vector<int> parse_number_list(std::string_view text, int lowest, int highest);

// The parts between commas, empty ones included.
std::vector<std::string_view> split_at_commas(std::string_view text);

}  // namespace benthic
