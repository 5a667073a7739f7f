#include "text/jinja/parser.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/expression_parser.h"

namespace benthic::jinja {
namespace {

using Kind = Statement::Kind;
using Body = std::vector<Statement>;

class StatementParser {
 public:
  StatementParser(std::span<const Lexeme> lexemes, int& line) : in_(lexemes, line) {}

  // Stops before the name of the tag that is one of `enders`; with none, at the end of the template.
  Body statements(std::initializer_list<std::string_view> enders) {
    const Nesting nesting[4];
    Body body;
    while (in_.peek().kind != Lexeme::Kind::end) {
      const Lexeme& opener = in_.advance();
      const auto is_next = [&](std::string_view name) { return in_.at(name); };
      if (opener.kind == Lexeme::Kind::open_statement && std::any_of(enders.begin(), enders.end(), is_next))
        return body;
      Statement& statement = body.emplace_back();
      statement.line = opener.line;
      if (opener.kind == Lexeme::Kind::text) {
        statement.value.value = opener.value;
        continue;
      }
      if (opener.kind == Lexeme::Kind::open_output) {
        statement.value = in_.expressions();
      } else {
        read_tag(statement);
      }
      close_tag();
    }
    if (enders.size() > 0) fail(ErrorKind::malformed, "the template ends before '{}'", *std::rbegin(enders));
    return body;
  }

 private:
  void close_tag() { in_.expect(Lexeme::Kind::close, "the end of the tag"); }

  Body body_before(std::initializer_list<std::string_view> enders) {
    in_.take(":");
    close_tag();
    return statements(enders);
  }

  // A body that is rendered apart, so `break` cannot reach a loop around it.
  Body separate_body(std::string_view ender) {
    const int loops = std::exchange(open_loops_, 0);
    Body body = body_before({ender});
    open_loops_ = loops;
    in_.expect(ender);
    return body;
  }

  void read_tag(Statement& statement) {
    const std::string& name = in_.expect(Lexeme::Kind::name, "the name of a tag").spelling;
    if (name == "if") return read_choice(statement);
    if (name == "for") return read_loop(statement);
    if (name == "set") return read_assignment(statement);
    if (name == "macro") return read_macro(statement);
    if (name == "call") return read_call_block(statement);
    if (name == "with" || name == "filter" || name == "generation") return read_block(statement, name);
    if (name != "break" && name != "continue") fail(ErrorKind::malformed, "unexpected tag '{}'", name);
    if (open_loops_ == 0) fail(ErrorKind::malformed, "'{}' is outside a loop", name);
    statement.kind = name == "break" ? Kind::leave_loop : Kind::next_turn;
  }

  void read_choice(Statement& statement) {
    statement.kind = Kind::choice;
    do {
      Statement branch{.kind = Kind::branch, .line = in_.peek().line, .value = in_.expressions(false)};
      branch.body = body_before({"elif", "else", "endif"});
      statement.body.push_back(std::move(branch));
    } while (in_.take("elif"));
    if (in_.take("else")) statement.otherwise = body_before({"endif"});
    in_.expect("endif");
  }

  void read_loop(Statement& statement) {
    statement.kind = Kind::loop;
    statement.target = in_.target();
    in_.expect("in");
    statement.value = in_.expressions(false);
    if (in_.take("if")) statement.filter = in_.expression();
    if (in_.at("recursive")) fail(ErrorKind::unsupported, "recursive loops are not supported; use a macro");
    ++open_loops_;
    statement.body = body_before({"else", "endfor"});
    --open_loops_;
    if (in_.take("else")) statement.otherwise = body_before({"endfor"});
    in_.expect("endfor");
  }

  void read_assignment(Statement& statement) {
    statement.kind = Kind::assignment;
    statement.target = in_.target();
    if (in_.take("=")) {
      statement.value = in_.expressions();
      return;
    }
    statement.value.kind = Expression::Kind::body;
    while (in_.take("|")) statement.value = in_.filter(std::move(statement.value));
    statement.body = separate_body("endset");
  }

  void read_block(Statement& statement, const std::string& name) {
    statement.kind = Kind::block;
    statement.value.kind = Expression::Kind::body;
    if (name == "filter") {
      do {
        statement.value = in_.filter(std::move(statement.value));
      } while (in_.take("|"));
    }
    if (name == "with" && in_.peek().kind != Lexeme::Kind::close) {
      do {
        statement.parameters.push_back(read_parameter());
      } while (in_.take(","));
    }
    statement.body = separate_body("end" + name);
  }

  void read_macro(Statement& statement) {
    statement.kind = Kind::macro;
    statement.target = {.kind = Expression::Kind::variable, .name = in_.expect(Lexeme::Kind::name, "a name").spelling};
    read_parameters(statement);
    read_callable_body(statement, "endmacro");
  }

  void read_call_block(Statement& statement) {
    statement.kind = Kind::call_block;
    statement.target.name = "caller";
    if (in_.at("(")) read_parameters(statement);
    statement.value = in_.expression();
    if (statement.value.kind != Expression::Kind::call) fail(ErrorKind::malformed, "'call' needs a call to a macro");
    read_callable_body(statement, "endcall");
  }

  void read_callable_body(Statement& statement, std::string_view ender) {
    const Lexeme* first = &in_.peek();
    statement.body = separate_body(ender);
    statement.takes_extra_arguments = std::any_of(first, &in_.peek(), [](const Lexeme& lexeme) {
      return lexeme.spelling == "varargs" || lexeme.spelling == "kwargs" || lexeme.spelling == "caller";
    });
  }

  void read_parameters(Statement& statement) {
    in_.expect("(");
    while (!in_.take(")")) {
      if (!statement.parameters.empty()) in_.expect(",");
      statement.parameters.push_back(read_parameter());
    }
  }

  Parameter read_parameter() {
    Parameter parameter{.name = in_.expect(Lexeme::Kind::name, "a name").spelling};
    if (in_.take("=")) parameter.fallback = in_.expression();
    return parameter;
  }

  ExpressionParser in_;
  int open_loops_ = 0;
};

}  // namespace

std::vector<Statement> parse(std::string_view source, int& line) {
  const std::vector<Lexeme> lexemes = lex(source, line);
  return StatementParser(lexemes, line).statements({});
}

}  // namespace benthic::jinja
