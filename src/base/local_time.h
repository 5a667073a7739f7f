#pragma once

#include <ctime>
#include <string>

namespace benthic {

// strftime, in the local time zone and always in English. Results of over 255 bytes come back empty.
std::string format_local_time(const std::string& pattern, std::time_t time);

}  // namespace benthic
