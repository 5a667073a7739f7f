#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

// The tree that the parser builds and the interpreter walks.
namespace benthic::jinja {

struct Expression {
  enum class Kind {  // and its operands
    literal,
    variable,
    list,         // elements
    tuple,        // elements
    dictionary,   // key, value, key, value...
    attribute,    // object
    item,         // object, key
    slice,        // object, start, stop, step
    call,         // function, arguments
    filter,       // subject, arguments
    test,         // subject, arguments
    keyword,      // value of the argument `name`
    spread,       // list of arguments, or dictionary of them if `name` is "**"
    body,         // stands for the rendered body of the statement, as the subject of its filters
    minus,        // operand
    plus,         // operand
    negation,     // operand
    conjunction,  // left, right
    disjunction,  // left, right
    condition,    // value if true, condition, value if false
    chain,        // first, and one more for each of `operators`, from left to right
    comparison,   // the same, but each operator compares neighbours
  };

  Kind kind = Kind::literal;
  std::vector<Expression> operands;
  std::string name;
  Value value;  // of a literal; or the name of an attribute or keyword, ready for use as a key
  std::vector<Operator> operators;
  int height = 0;  // bounds the recursion of the destructor
};

struct Parameter {
  std::string name;
  std::optional<Expression> fallback;
};

struct Statement {
  enum class Kind {
    output,      // value
    choice,      // body holds branches, of which the first that is true runs
    branch,      // value is the condition
    loop,        // target, value, filter, body, otherwise
    assignment,  // target, value, and body if the value refers to it
    block,       // prints value, which refers to body; `with`, `filter` and `generation`
    macro,       // target, parameters, body
    call_block,  // value is the call; parameters and body make its `caller`
    leave_loop,
    next_turn,
  };

  Kind kind = Kind::output;
  int line = 0;
  Expression target;
  Expression value;
  std::optional<Expression> filter;
  std::vector<Parameter> parameters;
  bool takes_extra_arguments = false;  // the body mentions varargs, kwargs or caller
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

}  // namespace benthic::jinja
