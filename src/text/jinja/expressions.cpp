#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/print.h"

namespace benthic::jinja {
namespace {

using Kind = Expression::Kind;

// Such as "messages[0].content", for an error.
std::string describe(const Expression& expression) {
  switch (expression.kind) {
    case Kind::variable:
      return expression.name;
    case Kind::literal:
      return to_repr(expression.value).bytes();
    case Kind::attribute:
      return describe(expression.operands[0]) + "." + expression.name;
    case Kind::item:
      return describe(expression.operands[0]) + "[" + describe(expression.operands[1]) + "]";
    default:
      return "(...)";
  }
}

const Value& defined(const Value& value, const Expression& source) {
  if (value.is_undefined()) fail(ErrorKind::invalid_argument, "{} is undefined", describe(source));
  return value;
}

}  // namespace

Value Interpreter::evaluate(const Expression& expression, const Scope& scope) {
  const Nesting nesting;
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case Kind::literal:
      return expression.value;
    case Kind::variable:
      return look_up_variable(expression.name, scope);
    case Kind::body:
      return scope.body.is_undefined() ? "" : scope.body;
    case Kind::list:
    case Kind::tuple:
    case Kind::dictionary:
      return evaluate_container(expression, scope);
    case Kind::attribute:
    case Kind::item:
    case Kind::slice:
      return evaluate_access(expression, scope);
    case Kind::call:
      return evaluate_call(expression, scope);
    case Kind::filter:
    case Kind::test:
      return evaluate_application(expression, scope);
    case Kind::keyword:
    case Kind::spread:
      return operand(0);
    case Kind::minus:
    case Kind::plus: {
      const Value number = operand(0);
      const int sign = expression.kind == Kind::minus ? -1 : 1;
      return apply(Operator::multiply, number.is_integral() ? number : number.real(), sign);
    }
    case Kind::negation:
      return !operand(0).truth();
    case Kind::conjunction:
    case Kind::disjunction: {
      Value left = operand(0);
      if (left.truth() == (expression.kind == Kind::disjunction)) return left;
      return operand(1);
    }
    case Kind::condition:
      return operand(operand(1).truth() ? 0 : 2);
    case Kind::chain:
    case Kind::comparison:
      return evaluate_operators(expression, scope);
  }
  return {};
}

Value Interpreter::look_up_variable(std::string_view name, const Scope& scope) const {
  size_t uncounted = 0;  // scopes and names
  for (const Scope* level = &scope; level != nullptr; level = level->outer.get()) {
    uncounted += 1 + level->variables.size();
    Budget::spend_steps(uncounted / 16);
    uncounted %= 16;
    for (const auto& variable : level->variables) {
      if (variable.first == name) return variable.second;
    }
  }
  const Value* value = variables_.find_name(name);
  return value != nullptr ? *value : Value();
}

Value Interpreter::evaluate_defined(const Expression& expression, const Scope& scope) {
  return defined(evaluate(expression, scope), expression);
}

Value Interpreter::evaluate_container(const Expression& expression, const Scope& scope) {
  List values;
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand, scope));
  if (expression.kind == Kind::list) return values;
  if (expression.kind == Kind::tuple) return {std::move(values), Value::Flavour::tuple};
  Map map;
  for (size_t index = 0; index < values.size(); index += 2) map.set(values[index], values[index + 1]);
  return map;
}

Value Interpreter::evaluate_access(const Expression& access, const Scope& scope) {
  const Value object = evaluate_defined(access.operands[0], scope);
  if (access.kind == Kind::attribute) return get_attribute(object, access.value);
  const Value key = evaluate(access.operands[1], scope);
  if (access.kind == Kind::item) return get_item(object, key);
  const Value stop = evaluate(access.operands[2], scope);
  return get_slice(object, key, stop, evaluate(access.operands[3], scope));
}

Value Interpreter::evaluate_operators(const Expression& chain, const Scope& scope) {
  Value left = evaluate(chain.operands[0], scope);
  for (size_t index = 0; index < chain.operators.size(); ++index) {
    const Operator operation = chain.operators[index];
    Value right = evaluate(chain.operands[index + 1], scope);
    if (operation == Operator::add) {
      defined(left, chain.operands[index]);
      defined(right, chain.operands[index + 1]);
    }
    Value result = apply(operation, left, right);
    if (chain.kind == Kind::comparison && !result.truth()) return false;
    left = std::move(chain.kind == Kind::comparison ? right : result);
  }
  return chain.kind == Kind::comparison ? true : left;
}

Value Interpreter::evaluate_application(const Expression& application, const Scope& scope) {
  const Value subject = evaluate(application.operands[0], scope);
  const Arguments arguments = evaluate_arguments(application, scope);
  if (application.kind == Kind::test) return apply_test(application.name, subject, arguments);
  return apply_filter(application.name, subject, arguments);
}

Value Interpreter::evaluate_call(const Expression& call, const Scope& scope, const Value& caller) {
  const Expression& callee = call.operands[0];
  const bool is_method = callee.kind == Kind::attribute;
  const Value object = evaluate_defined(is_method ? callee.operands[0] : callee, scope);
  Arguments arguments = evaluate_arguments(call, scope);
  if (!caller.is_undefined()) arguments.named.set("caller", caller);
  if (!is_method) return object.call(arguments);
  if (const Method method = find_method(object, callee.name)) return method(object, arguments);
  if (const Method mutator = find_mutator(object, callee.name)) {
    will_change(object);
    return mutator(object, arguments);
  }
  const Value function = get_attribute(object, callee.value);
  if (function.is_undefined()) {
    fail(ErrorKind::invalid_argument, "{} is {}, which has no method '{}'", describe(callee.operands[0]),
         object.type_name(), callee.name);
  }
  return function.call(arguments);
}

Arguments Interpreter::evaluate_arguments(const Expression& call, const Scope& scope) {
  Arguments arguments;
  for (size_t index = 1; index < call.operands.size(); ++index) {
    const Expression& argument = call.operands[index];
    Value value = evaluate(argument, scope);
    if (argument.kind == Kind::keyword) {
      arguments.named.set(argument.value, std::move(value));
    } else if (argument.kind != Kind::spread) {
      arguments.positional.push_back(std::move(value));
    } else if (argument.name == "**") {
      Budget::spend_steps(value.map().size());
      for (const auto& [name, entry] : value.map()) arguments.named.set(name, entry);
    } else {
      for (Value& element : elements_of(value)) arguments.positional.push_back(std::move(element));
    }
  }
  return arguments;
}

}  // namespace benthic::jinja
