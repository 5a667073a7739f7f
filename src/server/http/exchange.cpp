#include "server/http/exchange.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/percent_encoding.h"

namespace benthic {

std::optional<std::string_view> HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::optional<std::string> HttpRequest::query_value(std::string_view name) const {
  std::string_view rest = query;
  while (!rest.empty()) {
    std::string pair(rest.substr(0, rest.find('&')));
    rest.remove_prefix(std::min(rest.size(), pair.size() + 1));
    std::ranges::replace(pair, '+', ' ');
    const size_t equals = pair.find('=');
    if (percent_decoded(pair.substr(0, equals)) != name) continue;
    return equals == std::string::npos ? "" : percent_decoded(pair.substr(equals + 1));
  }
  return std::nullopt;
}

void Exchange::send_event(std::string_view name, std::string_view data) {
  write(name.empty() ? fmt::format("data: {}\n\n", data) : fmt::format("event: {}\ndata: {}\n\n", name, data));
}

}  // namespace benthic
