#include "text/jinja/expression_parser.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/budget.h"

namespace benthic::jinja {
namespace {

using Kind = Expression::Kind;
constexpr int kMaxHeight = 300;

void add_operand(Expression& parent, Expression operand) {
  if (operand.height == kMaxHeight) fail(ErrorKind::malformed, "nested more than {} levels deep", kMaxHeight);
  parent.height = std::max(parent.height, operand.height + 1);
  parent.operands.push_back(std::move(operand));
}

Expression node(Kind kind, Expression first, const std::string& name = {}) {
  Expression parent{.kind = kind, .name = name};
  if (!name.empty()) parent.value = name;
  add_operand(parent, std::move(first));
  return parent;
}

Expression node(Kind kind, Expression first, Expression second) {
  Expression parent = node(kind, std::move(first));
  add_operand(parent, std::move(second));
  return parent;
}

Expression literal(Value value) { return {.value = std::move(value)}; }

}  // namespace

const Lexeme& ExpressionParser::peek(size_t ahead) const { return lexemes_[std::min(ahead, lexemes_.size() - 1)]; }

const Lexeme& ExpressionParser::advance() {
  const Lexeme& lexeme = peek();
  if (lexemes_.size() > 1) lexemes_ = lexemes_.subspan(1);
  line_ = lexeme.line;
  return lexeme;
}

bool ExpressionParser::at(std::string_view spelling, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.spelling == spelling;
}

bool ExpressionParser::take(std::string_view spelling) {
  if (!at(spelling)) return false;
  advance();
  return true;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!take(spelling)) fail_expecting(fmt::format("'{}'", spelling));
}

const Lexeme& ExpressionParser::expect(Lexeme::Kind kind, std::string_view description) {
  if (peek().kind != kind) fail_expecting(description);
  return advance();
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  const char* quote = peek().spelling.find(' ') == std::string::npos ? "'" : "";
  fail(ErrorKind::malformed, "expected {0}, but found {1}{2}{1}", description, quote, peek().spelling);
}

Expression ExpressionParser::expression(bool with_condition) {
  // Each level passes through a dozen rules, so it counts several times.
  const Nesting nesting[8];
  Expression result = disjunction();
  while (with_condition && take("if")) {
    result = node(Kind::condition, std::move(result), disjunction());
    add_operand(result, take("else") ? expression() : literal({}));
  }
  return result;
}

Expression ExpressionParser::expressions(bool with_condition) {
  Expression first = expression(with_condition);
  if (!at(",")) return first;
  Expression tuple = node(Kind::tuple, std::move(first));
  while (take(",") && !at(")") && peek().kind != Lexeme::Kind::close) add_operand(tuple, expression(with_condition));
  return tuple;
}

Expression ExpressionParser::target() {
  const Nesting nesting;
  Expression first = single_target();
  if (!at(",")) return first;
  Expression tuple = node(Kind::tuple, std::move(first));
  while (take(",") && !at(")") && !at("in")) add_operand(tuple, single_target());
  return tuple;
}

Expression ExpressionParser::single_target() {
  if (take("(")) {
    Expression inner = target();
    expect(")");
    return inner;
  }
  Expression variable{.kind = Kind::variable, .name = expect(Lexeme::Kind::name, "a name").spelling};
  if (!take(".")) return variable;
  return node(Kind::attribute, std::move(variable), expect(Lexeme::Kind::name, "a name").spelling);
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (take("or")) result = node(Kind::disjunction, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (take("and")) result = node(Kind::conjunction, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  const Nesting nesting;
  return take("not") ? node(Kind::negation, negation()) : comparison();
}

Expression ExpressionParser::comparison() {
  return chain(Kind::comparison, &ExpressionParser::sum,
               {{"==", Operator::equal},
                {"!=", Operator::not_equal},
                {"<", Operator::less},
                {"<=", Operator::less_equal},
                {">", Operator::greater},
                {">=", Operator::greater_equal},
                {"in", Operator::in},
                {"not", Operator::not_in}});
}

Expression ExpressionParser::sum() {
  return chain(Kind::chain, &ExpressionParser::concatenation, {{"+", Operator::add}, {"-", Operator::subtract}});
}

Expression ExpressionParser::concatenation() {
  return chain(Kind::chain, &ExpressionParser::product, {{"~", Operator::concatenate}});
}

Expression ExpressionParser::product() {
  return chain(
      Kind::chain, &ExpressionParser::power,
      {{"*", Operator::multiply}, {"/", Operator::divide}, {"//", Operator::floor_divide}, {"%", Operator::remainder}});
}

Expression ExpressionParser::power() {
  return chain(Kind::chain, &ExpressionParser::filtered, {{"**", Operator::power}});
}

Expression ExpressionParser::chain(Kind kind, Rule operand, std::initializer_list<Spelling> spellings) {
  Expression result = node(kind, (this->*operand)());
  while (true) {
    const auto* next =
        std::find_if(spellings.begin(), spellings.end(), [&](const Spelling& one) { return at(one.text); });
    if (next == spellings.end()) break;
    advance();
    if (next->operation == Operator::not_in) expect("in");
    result.operators.push_back(next->operation);
    add_operand(result, (this->*operand)());
  }
  return std::move(result.operators.empty() ? result.operands.front() : result);
}

Expression ExpressionParser::filtered() {
  Expression result = signed_operand();
  while (at("|") || at("is")) {
    result = advance().spelling == "|" ? filter(std::move(result)) : test(std::move(result));
  }
  return result;
}

Expression ExpressionParser::signed_operand() {
  const Nesting nesting;
  if (!at("-") && !at("+")) return postfixes(primary());
  const Kind kind = advance().spelling == "-" ? Kind::minus : Kind::plus;
  return node(kind, signed_operand());
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = node(Kind::filter, std::move(subject), expect(Lexeme::Kind::name, "a filter").spelling);
  if (take("(")) read_arguments(result);
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = take("not");
  Expression result = node(Kind::test, std::move(subject), expect(Lexeme::Kind::name, "a test").spelling);
  const bool at_name = peek().kind == Lexeme::Kind::name && !at("else") && !at("or") && !at("and");
  if (take("(")) {
    read_arguments(result);
  } else if (at_name || peek().kind == Lexeme::Kind::literal || at("[") || at("{")) {
    add_operand(result, postfixes(primary()));
  }
  return negated ? node(Kind::negation, std::move(result)) : std::move(result);
}

Expression ExpressionParser::postfixes(Expression object) {
  while (true) {
    if (take("(")) {
      object = node(Kind::call, std::move(object));
      read_arguments(object);
    } else if (take("[")) {
      object = subscript(std::move(object));
    } else if (!take(".")) {
      return object;
    } else if (peek().value.is_integral()) {
      object = node(Kind::item, std::move(object), literal(advance().value));
    } else {
      object = node(Kind::attribute, std::move(object), expect(Lexeme::Kind::name, "an attribute").spelling);
    }
  }
}

Expression ExpressionParser::subscript(Expression object) {
  const auto bound = [&] { return at(":") || at("]") ? literal(nullptr) : expression(); };
  Expression result = node(Kind::item, std::move(object), at(":") ? literal(nullptr) : expression());
  if (take(":")) {
    result.kind = Kind::slice;
    add_operand(result, bound());
    add_operand(result, take(":") ? bound() : literal(nullptr));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::primary() {
  if (take("true") || take("True")) return literal(true);
  if (take("false") || take("False")) return literal(false);
  if (take("none") || take("None")) return literal(nullptr);
  if (peek().kind == Lexeme::Kind::name) return {.kind = Kind::variable, .name = advance().spelling};
  if (peek().value.is_number()) return literal(advance().value);
  if (take("(")) {
    Expression inner = at(")") ? Expression{.kind = Kind::tuple} : expressions();
    expect(")");
    return inner;
  }
  if (take("[")) {
    Expression list{.kind = Kind::list};
    while (continues_until("]", list.operands.empty())) add_operand(list, expression());
    return list;
  }
  if (take("{")) {
    Expression dictionary{.kind = Kind::dictionary};
    while (continues_until("}", dictionary.operands.empty())) {
      add_operand(dictionary, expression());
      expect(":");
      add_operand(dictionary, expression());
    }
    return dictionary;
  }
  MarkedText text = expect(Lexeme::Kind::literal, "an expression").value.text();
  while (peek().kind == Lexeme::Kind::literal && peek().value.is_string()) text.append(advance().value.text());
  return literal(std::move(text));
}

void ExpressionParser::read_arguments(Expression& call) {
  for (bool is_first = true; continues_until(")", is_first); is_first = false) {
    const bool is_named = peek().kind == Lexeme::Kind::name && at("=", 1);
    if (!is_named && !at("*") && !at("**")) {
      add_operand(call, expression());
      continue;
    }
    const std::string& name = advance().spelling;
    if (is_named) advance();
    add_operand(call, node(is_named ? Kind::keyword : Kind::spread, expression(), name));
  }
}

// Steps over the comma before the next member of a sequence, or over its end.
bool ExpressionParser::continues_until(std::string_view closer, bool is_first) {
  if (!is_first && !at(closer) && !take(",")) fail_expecting(fmt::format("',' or '{}'", closer));
  return !take(closer);
}

}  // namespace benthic::jinja
