#include "text/grammar/schema/strings.h"

#include <utility>

namespace benthic::grammar {
namespace {

constexpr size_t max_name_groups = 64;
constexpr std::string_view too_large = "together with the other keywords it needs too large an automaton";

// Moves the names that match from one list to the other. False if that takes too much.
bool split_by_pattern(Document& document, const Schema::PatternProperty& pattern, std::vector<NameGroup>& matched,
                      std::vector<NameGroup>& from) {
  std::vector<NameGroup> rest;
  for (const NameGroup& group : from) {
    const auto inside = document.attempt([&] { return group.names & *pattern.names; });
    const auto outside = document.attempt([&] { return group.names - pattern.names->unrolled(); });
    if (!inside || !outside) return false;
    if (!outside->empty()) rest.push_back({*outside, group.schemas});
    if (inside->empty()) continue;
    matched.push_back({*inside, group.schemas});
    matched.back().schemas.push_back(pattern.schema);
  }
  from = std::move(rest);
  return true;
}

// Adds one part's schemas to the groups. False if that takes too much.
bool add_part(Document& document, const Schema& part, std::vector<NameGroup>& groups) {
  std::vector<NameGroup> matched;  // by a pattern so far; `groups` holds the others
  for (const Schema::PatternProperty& pattern : part.pattern_properties) {
    std::vector<NameGroup> by_this;
    if (matched.size() + groups.size() > max_name_groups || !split_by_pattern(document, pattern, by_this, matched) ||
        !split_by_pattern(document, pattern, by_this, groups)) {
      return false;
    }
    matched.insert(matched.end(), by_this.begin(), by_this.end());
  }
  if (part.additional_properties != nullptr) {
    for (NameGroup& group : groups) group.schemas.push_back(part.additional_properties);
  }
  groups.insert(groups.end(), matched.begin(), matched.end());
  return true;
}

}  // namespace

Language string_language(Document& document, const Shape& shape, Language language) {
  const auto narrow = [&](const Schema& owner, std::string_view keyword, const std::function<Language()>& make) {
    if (auto narrowed = document.attempt(make)) {
      language = std::move(*narrowed);
    } else {
      document.relax(owner, keyword, too_large);
    }
  };
  for (const Schema* part : shape.parts) {
    if (part->pattern != nullptr) narrow(*part, "pattern", [&] { return language & *part->pattern; });
    if (part->format != nullptr) narrow(*part, "format", [&] { return language & *part->format; });
  }
  if (!shape.excluded_strings.empty()) {
    const Shape::Exclusion& exclusion = shape.exclusions[0];
    narrow(*exclusion.owner, exclusion.branch != nullptr ? "oneOf" : "not",
           [&] { return language - Automaton::one_of(shape.excluded_strings); });
  }
  for (const Schema* part : shape.parts) {
    if (part->length == Bounds()) continue;
    narrow(*part, part->length.min > 0 ? "minLength" : "maxLength",
           [&] { return language.with_length(part->length.min, part->length.max); });
  }
  return language;
}

std::vector<NameGroup> other_names(Document& document, const Shape& shape, std::span<const Language> allowed) {
  std::vector<std::string> listed(shape.excluded_names.begin(), shape.excluded_names.end());
  for (const std::string_view name : shape.names()) listed.emplace_back(name);
  std::vector<NameGroup> groups;
  for (const Language& language : allowed) {
    // If they are too hard to tell from the listed names, no others are written.
    const auto names =
        listed.empty() ? language : document.attempt([&] { return language - Automaton::one_of(listed); });
    if (names) groups.push_back({*names});
  }
  for (const Schema* part : shape.parts) {
    std::vector<NameGroup> finer = groups;
    if (add_part(document, *part, finer)) {
      groups = std::move(finer);
    } else {
      document.relax(*part, "patternProperties", too_large);
    }
  }
  return groups;
}

}  // namespace benthic::grammar
