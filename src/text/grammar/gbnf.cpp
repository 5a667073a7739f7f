#include "text/grammar/gbnf.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "text/grammar/scanner.h"
#include "text/tokenizer.h"
#include "text/utf8.h"

namespace benthic::grammar {
namespace {

constexpr size_t max_bytes = size_t{1} << 20;
constexpr int max_depth = 128;
constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

class Parser {
 public:
  Parser(Expressions& expressions, std::string_view source, const Tokenizer* tokenizer, std::string_view name)
      : expressions_(expressions), source_(source), input_(source), tokenizer_(tokenizer), name_(name) {}

  Node parse() {
    if (!is_valid_utf8(source_)) refuse_at(valid_utf8_prefix(source_), "this byte is not UTF-8");
    input_.take("\xEF\xBB\xBF");
    for (skip_space(); !input_.at_end(); skip_space()) definition();
    for (const auto& [name, rule] : rules_) {
      if (!rule.is_defined) refuse_at(rule.position, fmt::format("the rule '{}' is not defined", name));
    }
    const auto root = rules_.find("root");
    if (root == rules_.end()) fail(ErrorKind::invalid_argument, "{} has no rule 'root' to start from", name_);
    expressions_.settle();
    if (!expressions_.is_possible(root->second.node)) {
      refuse_at(root->second.position, "no text matches 'root'; look for a recursion with no way out");
    }
    return root->second.node;
  }

 private:
  struct Rule {
    Node node;
    size_t position;  // of its definition, or else of its first use
    bool is_defined = false;
  };

  [[noreturn]] void refuse_at(size_t position, std::string_view problem) const {
    const std::string_view before = source_.substr(0, position);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    const size_t column = count_utf8(line) + 1;
    fail(ErrorKind::invalid_argument, "{}, line {}, column {}: {}", name_, std::ranges::count(before, '\n') + 1, column,
         problem);
  }

  [[noreturn]] void refuse(std::string_view problem) const { refuse_at(input_.position(), problem); }

  void skip_space() {
    for (input_.take_while(" \t\r\n"); input_.take("#"); input_.take_while(" \t\r\n")) {
      while (!input_.at_end() && !input_.at_any("\r\n")) input_.take_character();
    }
  }

  void expect(std::string_view text) {
    skip_space();
    if (!input_.take(text)) refuse(fmt::format("expected '{}'", text));
  }

  Rule& rule_named_here() {
    const size_t start = input_.position();
    const std::string_view name = input_.take_while(name_characters);
    const auto found = rules_.find(name);
    return found != rules_.end() ? found->second
                                 : rules_.emplace(name, Rule{expressions_.declare(), start}).first->second;
  }

  void definition() {
    const size_t start = input_.position();
    if (input_.at_any(")")) refuse("this ')' closes nothing");
    if (!input_.at_any(name_characters)) refuse("expected the name of a rule");
    Rule& rule = rule_named_here();
    if (rule.is_defined) refuse_at(start, fmt::format("the rule '{}' is defined twice", input_.since(start)));
    rule.is_defined = true;
    rule.position = start;
    expect("::=");
    expressions_.define(rule.node, choice(0));
  }

  // A rule runs until the next one starts, so it may be broken into lines anywhere.
  bool at_definition() {
    const size_t start = input_.position();
    if (input_.take_while(name_characters).empty()) return false;
    skip_space();
    const bool found = input_.take("::=");
    input_.move_to(start);
    return found;
  }

  Node choice(int depth) {
    if (depth > max_depth) refuse(fmt::format("parentheses are nested more than {} deep", max_depth));
    std::vector<Node> alternatives;
    do {
      std::vector<Node> parts;
      for (skip_space(); !input_.at_end() && !input_.at_any("|)") && !at_definition(); skip_space()) {
        parts.push_back(repeated(atom(depth)));
      }
      alternatives.push_back(expressions_.sequence(std::move(parts)));
    } while (input_.take("|"));
    return expressions_.choice(std::move(alternatives));
  }

  Node repeated(Node node) {
    for (skip_space(); input_.at_any("*+?{"); skip_space()) {
      if (input_.take("*")) {
        node = expressions_.repeat(node, 0, unbounded);
      } else if (input_.take("+")) {
        node = expressions_.repeat(node, 1, unbounded);
      } else if (input_.take("?")) {
        node = expressions_.optional(node);
      } else {
        node = counted(node);
      }
    }
    return node;
  }

  Node counted(Node body) {
    const size_t start = input_.position();
    expect("{");
    const std::optional<uint32_t> min = count();
    if (!min && !input_.at_any(",")) refuse("expected a number");
    const uint32_t max = input_.take(",") ? count().value_or(unbounded) : *min;
    expect("}");
    if (min.value_or(0) > max) refuse_at(start, "the minimum is above the maximum");
    return expressions_.repeat(body, min.value_or(0), max);
  }

  std::optional<uint32_t> count() {
    skip_space();
    const size_t start = input_.position();
    const std::optional<uint32_t> number = input_.take_count();
    if (number == Scanner::largest_count) refuse_at(start, fmt::format("a number must be below {}", *number));
    skip_space();
    return number;
  }

  Node atom(int depth) {
    const size_t start = input_.position();
    if (input_.at_any(name_characters)) return rule_named_here().node;
    if (input_.take("\"")) return literal(start);
    if (input_.take("[")) return bracket(start);
    if (input_.take(".")) return expressions_.add(OneCharacter{CharacterSet::everything()});
    if (input_.at_any("<!")) {
      const bool negated = input_.take("!");
      return expressions_.add(OneToken{token(), negated});
    }
    if (input_.at_any("*+?{")) refuse("there is nothing here to repeat");
    if (!input_.take("(")) refuse("expected a string, a class, a token, a name or '('");
    const Node inside = choice(depth + 1);
    if (!input_.take(")")) refuse_at(start, "this '(' is never closed");
    return inside;
  }

  Node literal(size_t start) {
    std::string bytes;
    while (!input_.take("\"")) {
      if (input_.at_end()) refuse_at(start, "this string is never closed");
      const size_t position = input_.position();
      const char32_t next = character();
      if (!CharacterSet::everything().contains(next)) refuse_at(position, "a surrogate is not a character");
      append_utf8(bytes, next);
    }
    return expressions_.literal(bytes);
  }

  Node bracket(size_t start) {
    const bool negated = input_.take("^");
    std::vector<CharacterSet::Range> ranges;
    while (!input_.take("]")) {
      if (input_.at_end()) refuse_at(start, "this '[' is never closed");
      const size_t position = input_.position();
      const char32_t first = character();
      const bool is_range = input_.rest().size() > 1 && !input_.rest().starts_with("-]") && input_.take("-");
      ranges.push_back({first, is_range ? character() : first});
      if (first > ranges.back().last) refuse_at(position, "this range is out of order");
    }
    const CharacterSet members(std::move(ranges));
    return expressions_.add(OneCharacter{negated ? ~members : members});
  }

  char32_t character() {
    const size_t start = input_.position();
    if (!input_.take("\\")) return *input_.take_character();
    if (input_.take("n")) return '\n';
    if (input_.take("r")) return '\r';
    if (input_.take("t")) return '\t';
    if (input_.at_any("\\\"[]-^/'")) return *input_.take_character();
    const size_t digits = input_.take("x") ? 2 : input_.take("u") ? 4 : input_.take("U") ? 8 : 0;
    if (digits == 0) refuse_at(start, "this escape is unknown");
    const std::optional<char32_t> value = input_.take_hex(digits);
    if (!value) refuse(fmt::format("expected {} hexadecimal digits", digits));
    if (*value > CharacterSet::highest) refuse_at(start, "this escape is beyond Unicode");
    return *value;
  }

  Token token() {
    const size_t start = input_.position();
    if (input_.take("<[")) {
      const std::optional<uint32_t> id = count();
      if (!id) refuse("expected a token's id");
      expect("]>");
      if (tokenizer_ != nullptr && *id >= tokenizer_->size()) {
        refuse_at(start, fmt::format("the vocabulary has only {} tokens", tokenizer_->size()));
      }
      return static_cast<Token>(*id);
    }
    if (!input_.take("<")) refuse("expected a token after '!'");
    while (!input_.take(">")) {
      if (input_.at_end() || input_.at_any("\r\n")) refuse_at(start, "this '<' is never closed");
      input_.take_character();
    }
    if (tokenizer_ == nullptr) refuse_at(start, "without a vocabulary, a token needs its id, as in <[1000]>");
    const std::optional<Token> found = tokenizer_->find(input_.since(start));
    if (!found) refuse_at(start, fmt::format("{} is not one token of this vocabulary", input_.since(start)));
    return *found;
  }

  Expressions& expressions_;
  std::string_view source_;
  Scanner input_;
  const Tokenizer* tokenizer_;
  std::string_view name_;
  std::map<std::string_view, Rule> rules_;
};

}  // namespace

Node add_gbnf(Expressions& expressions, std::string_view source, const Tokenizer* tokenizer, std::string_view name) {
  if (source.size() > max_bytes) {
    fail(ErrorKind::invalid_argument, "{} has {} bytes; the limit is {}", name, source.size(), max_bytes);
  }
  return Parser(expressions, source, tokenizer, name).parse();
}

}  // namespace benthic::grammar
