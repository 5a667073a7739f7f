#include "text/grammar/regex_syntax.h"

#include <utf8proc.h>

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "text/grammar/automaton.h"
#include "text/grammar/scanner.h"
#include "text/utf8.h"

namespace benthic::grammar {
namespace {

using Kind = Regex::Kind;
using Ranges = std::vector<CharacterSet::Range>;

constexpr int max_depth = 64;
constexpr size_t max_bytes = 16384;

// By their short names, such as "Lu" and "L".
const std::map<std::string, Ranges, std::less<>>& general_categories() {
  static const auto categories = [] {
    std::map<std::string, Ranges, std::less<>> found;
    const auto category = [](char32_t character) { return utf8proc_category(static_cast<int32_t>(character)); };
    for (char32_t first = 0, last = 0; first <= CharacterSet::highest; first = ++last) {
      while (last < CharacterSet::highest && category(last + 1) == category(first)) ++last;
      const std::string name = utf8proc_category_string(static_cast<int32_t>(first));
      found[name].push_back({first, last});
      found[name.substr(0, 1)].push_back({first, last});
    }
    return found;
  }();
  return categories;
}

CharacterSet word_characters() { return CharacterSet(Ranges{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}); }

CharacterSet line_ends() { return CharacterSet::of("\n\r") | CharacterSet(0x2028, 0x2029); }

CharacterSet spaces() {
  CharacterSet found = line_ends() | CharacterSet::of(" \t\v\f") | CharacterSet(0x2000, 0x200A);
  for (const char32_t space : {0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF}) found = found | CharacterSet(space);
  return found;
}

Regex leaf(CharacterSet characters) { return {.kind = Kind::characters, .characters = std::move(characters)}; }

Regex around(Kind kind, Regex part) {
  Regex regex{.kind = kind};
  regex.parts.push_back(std::move(part));
  return regex;
}

Regex unwrapped(Regex list) { return list.parts.size() == 1 ? std::move(list.parts[0]) : std::move(list); }

class Parser {
 public:
  explicit Parser(std::string_view pattern) : input_(pattern) {}

  Regex parse() {
    Regex regex = choice(0);
    if (!input_.at_end()) refuse("a ')' that closes nothing");
    return regex;
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail(ErrorKind::unsupported, "it has {}, near byte {}", what, input_.position());
  }

  Regex choice(int depth) {
    if (depth > max_depth) refuse(fmt::format("groups more than {} deep", max_depth));
    Regex regex{.kind = Kind::choice};
    do {
      Regex sequence;
      while (!input_.at_end() && !input_.at_any("|)")) sequence.parts.push_back(repeated(atom(depth)));
      regex.parts.push_back(unwrapped(std::move(sequence)));
    } while (input_.take("|"));
    return unwrapped(std::move(regex));
  }

  Regex repeated(Regex body) {
    const auto bounds = quantifier();
    if (!bounds) return body;
    if (bounds->first > bounds->second) refuse("a repetition whose bounds are out of order");
    input_.take("?");  // a lazy repetition matches the same texts
    Regex regex = around(Kind::repeat, std::move(body));
    regex.min = bounds->first;
    regex.max = bounds->second;
    return regex;
  }

  std::optional<std::pair<uint32_t, uint32_t>> quantifier() {
    if (input_.take("*")) return {{0, unbounded}};
    if (input_.take("+")) return {{1, unbounded}};
    if (input_.take("?")) return {{0, 1}};
    const size_t start = input_.position();
    if (!input_.take("{")) return std::nullopt;
    if (const auto min = input_.take_count()) {
      const uint32_t max = input_.take(",") ? input_.take_count().value_or(unbounded) : *min;
      if (input_.take("}")) return {{*min, max}};
    } else if (input_.take(",") && input_.take_count() && input_.take("}")) {
      refuse("a repetition with no lower bound, on which dialects differ");
    }
    input_.move_to(start);
    return std::nullopt;
  }

  Regex atom(int depth) {
    if (quantifier()) refuse("a repetition of nothing");
    if (input_.take("^") || input_.take("\\A")) return {.kind = Kind::start};
    if (input_.take("$") || input_.take("\\Z") || input_.take("\\z")) return {.kind = Kind::end};
    if (input_.take(".")) return leaf(~line_ends());
    if (input_.take("[")) return leaf(bracket());
    if (input_.take("(")) return group(depth);
    if (auto named = named_class()) return leaf(std::move(*named));
    return leaf(CharacterSet(character()));
  }

  Regex group(int depth) {
    std::optional<Kind> look;
    if (input_.take("?=")) {
      look = Kind::followed_by;
    } else if (input_.take("?!")) {
      look = Kind::not_followed_by;
    } else if (input_.take("?<") || input_.take("?P<")) {
      if (input_.at_any("=!")) refuse("a look-behind");
      while (!input_.at_end() && !input_.take(">")) input_.take_character();
    } else if (!input_.take("?:") && input_.at_any("?")) {
      refuse("flags, or a kind of group that is not supported");
    }
    Regex inside = choice(depth + 1);
    if (!input_.take(")")) refuse("a '(' that is never closed");
    return look ? around(*look, std::move(inside)) : std::move(inside);
  }

  CharacterSet bracket() {
    const bool negated = input_.take("^");
    CharacterSet named;
    Ranges ranges;
    while (!input_.take("]")) {
      if (input_.at_end()) refuse("a '[' that is never closed");
      if (input_.rest().starts_with("[:")) refuse("a POSIX class");
      if (const auto more = named_class()) {
        named = named | *more;
        continue;
      }
      const char32_t first = input_.take("\\b") ? U'\b' : character();
      const char32_t last = starts_range() ? character() : first;
      if (first > last) refuse("a range that is out of order");
      ranges.push_back({first, last});
    }
    const CharacterSet members = named | CharacterSet(std::move(ranges));
    return negated ? ~members : members;
  }

  // A '-' stands for itself before the closing bracket, and before a class such as \w.
  bool starts_range() {
    const size_t start = input_.position();
    if (input_.take("-") && !input_.at_end() && !input_.at_any("]") && !named_class()) return true;
    input_.move_to(start);
    return false;
  }

  std::optional<CharacterSet> named_class() {
    if (input_.take("\\d")) return CharacterSet('0', '9');
    if (input_.take("\\D")) return ~CharacterSet('0', '9');
    if (input_.take("\\w")) return word_characters();
    if (input_.take("\\W")) return ~word_characters();
    if (input_.take("\\s")) return spaces();
    if (input_.take("\\S")) return ~spaces();
    if (input_.take("\\p{")) return category();
    if (input_.take("\\P{")) return ~category();
    return std::nullopt;
  }

  CharacterSet category() {
    const std::string_view name = input_.rest().substr(0, input_.rest().find('}'));
    const auto found = general_categories().find(name);
    if (found == general_categories().end() || !input_.take(name) || !input_.take("}")) {
      refuse("a Unicode property other than a general category's short name");
    }
    return CharacterSet(found->second);
  }

  char32_t character() {
    if (!input_.take("\\")) return *input_.take_character();
    if (input_.at_any("123456789k")) refuse("a back-reference");
    if (input_.at_any("bB")) refuse("a word boundary");
    if (input_.take("x")) return hex(2);
    if (input_.take("u")) return code_point();
    const auto escaped = input_.take_character();
    if (!escaped) refuse("a '\\' at its end");
    if (const size_t at = std::u32string_view(U"tnvfr").find(*escaped); at != std::u32string_view::npos) {
      return static_cast<char32_t>('\t' + at);
    }
    if (*escaped == '0' && !input_.at_any("0123456789")) return 0;
    if (*escaped != '_' && word_characters().contains(*escaped)) refuse("an unknown escape");
    return *escaped;
  }

  char32_t code_point() {
    if (input_.take("{")) {
      const char32_t value = hex(input_.rest().find('}'));
      if (value > CharacterSet::highest || !input_.take("}")) refuse("an escape that is beyond Unicode");
      return value;
    }
    const char32_t high = hex(4);
    const size_t after = input_.position();
    if (high >= 0xD800 && high < 0xDC00 && input_.take("\\u")) {
      const char32_t low = input_.take_hex(4).value_or(0);
      if (low >= 0xDC00 && low < 0xE000) return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    }
    input_.move_to(after);
    return high;
  }

  char32_t hex(size_t digits) {
    const auto value = input_.take_hex(digits);
    if (!value) refuse("an escape that lacks its hexadecimal digits");
    return *value;
  }

  Scanner input_;
};

}  // namespace

Regex parse_regex(std::string_view pattern) {
  if (pattern.size() > max_bytes) fail(ErrorKind::unsupported, "it is longer than {} bytes", max_bytes);
  if (!is_valid_utf8(pattern)) fail(ErrorKind::unsupported, "it is not UTF-8");
  return Parser(pattern).parse();
}

}  // namespace benthic::grammar
