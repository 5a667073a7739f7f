#include "server/http/router.h"

#include <algorithm>
#include <optional>

namespace benthic {
namespace {

bool has_placeholder(const Route& route) { return route.pattern.find('{') != std::string::npos; }

// What the placeholder stands for, if the path has the pattern's form.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  const size_t open = pattern.find('{');
  if (open == std::string_view::npos) return pattern == path ? std::optional<std::string_view>("") : std::nullopt;
  const std::string_view after = pattern.substr(pattern.find('}') + 1);
  if (path.size() <= open + after.size()) return std::nullopt;
  if (!path.starts_with(pattern.substr(0, open)) || !path.ends_with(after)) return std::nullopt;
  return path.substr(open, path.size() - open - after.size());
}

}  // namespace

// The most particular patterns come first.
void Router::add(Route route) {
  const auto rank = [](const Route& one) { return std::pair(has_placeholder(one), -std::ssize(one.pattern)); };
  const auto place = std::ranges::upper_bound(routes_, rank(route), {}, rank);
  routes_.insert(place, std::move(route));
}

Router::Match Router::find(std::string_view method, std::string_view path) const {
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  Match found;
  for (const Route& route : routes_) {
    const std::optional<std::string_view> parameter = match(route.pattern, path);
    if (!parameter) continue;
    if (route.method == method) return {&route, std::string(*parameter)};
    found.others.push_back(&route);
  }
  return found;
}

}  // namespace benthic
