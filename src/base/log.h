#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace benthic {

using NoticeSink = std::function<void(std::string_view line)>;

// Replaces where notices go, and returns the sink that was there. An empty sink means stderr.
NoticeSink set_notice_sink(NoticeSink sink);
void write_notice(std::string_view line);

// Tells the user of a choice made for them, or of trouble that does not stop the work.
template <class... Arguments>
void notice(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_notice(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

// Such as "512 B" or "1.4 GiB".
std::string format_bytes(uint64_t bytes);

}  // namespace benthic
