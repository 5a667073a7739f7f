#pragma once

#include <span>
#include <string>
#include <string_view>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace benthic::jinja {

// A cursor over lexemes, and Jinja's grammar of expressions. If it throws, `line` says where.
class ExpressionParser {
 public:
  ExpressionParser(std::span<const Lexeme> lexemes, int& line) : lexemes_(lexemes), line_(line) {}

  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& advance();
  // These match a name or a symbol.
  bool at(std::string_view spelling, size_t ahead = 0) const;
  bool take(std::string_view spelling);
  void expect(std::string_view spelling);
  const Lexeme& expect(Lexeme::Kind kind, std::string_view description);

  Expression expression(bool with_condition = true);
  // One expression, or a tuple without parentheses.
  Expression expressions(bool with_condition = true);
  // What can be assigned to: a name, an attribute of a namespace, or a tuple of targets.
  Expression target();
  // `name(arguments)`, after a bar.
  Expression filter(Expression subject);

 private:
  using Rule = Expression (ExpressionParser::*)();
  struct Spelling {
    std::string_view text;
    Operator operation;
  };

  [[noreturn]] void fail_expecting(std::string_view description) const;
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression chain(Expression::Kind kind, Rule operand, std::initializer_list<Spelling> spellings);
  Expression filtered();
  Expression signed_operand();
  Expression test(Expression subject);
  Expression postfixes(Expression object);
  Expression subscript(Expression object);
  Expression primary();
  Expression single_target();
  void read_arguments(Expression& call);
  bool continues_until(std::string_view closer, bool is_first);

  std::span<const Lexeme> lexemes_;  // never empty: the end stays
  int& line_;
};

}  // namespace benthic::jinja
