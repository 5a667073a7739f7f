#include <algorithm>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/print.h"

namespace benthic::jinja {
namespace {

// The attribute `name` of the variable `loop`.
Value loop_attribute(const List& elements, size_t index, std::string_view name) {
  const size_t after = elements.size() - index - 1;
  if (name == "index0") return Value::count(index);
  if (name == "index") return Value::count(index + 1);
  if (name == "first") return index == 0;
  if (name == "last") return after == 0;
  if (name == "previtem" && index > 0) return elements[index - 1];
  if (name == "nextitem" && after > 0) return elements[index + 1];
  if (name == "length") return Value::count(elements.size());
  if (name == "revindex0") return Value::count(after);
  if (name == "revindex") return Value::count(after + 1);
  if (name == "depth0") return 0;
  if (name == "depth") return 1;
  if (name != "cycle") return {};
  return Value::function([index](const Arguments& arguments) {
    return arguments.required(index % std::max<size_t>(arguments.positional.size(), 1), "item");
  });
}

// Most turns read one attribute or none, so they are worked out on demand.
Value make_loop(const Value& elements, size_t index) {
  const auto attribute = [elements, index](const Arguments& name) {
    return loop_attribute(elements.list(), index, name.required(0, "name").string());
  };
  return Value::function(attribute, elements, Value::Flavour::object);
}

}  // namespace

Interpreter::Interpreter(Map variables, int& line)
    : variables_(std::move(variables)), line_(line), top_(scope_inside(nullptr)) {}

Interpreter::~Interpreter() {
  for (const auto& [address, container] : changed_) {
    if (container.is_list()) {
      container.mutable_list().clear();
    } else {
      container.mutable_map() = {};
    }
  }
}

MarkedText Interpreter::render(const std::vector<Statement>& body) {
  MarkedText out;
  run(body, top_, out);
  return out;
}

void Interpreter::Scope::set(std::string_view name, Value value) {
  Budget::spend_steps(variables.size() / 16);
  for (auto& variable : variables) {
    if (variable.first != name) continue;
    variable.second = std::move(value);
    return;
  }
  variables.emplace_back(name, std::move(value));
}

Interpreter::ScopePointer Interpreter::scope_inside(const ScopePointer& outer) {
  Budget::spend_steps();
  return std::make_shared<Scope>(Scope{.outer = outer});
}

Interpreter::Flow Interpreter::run(const std::vector<Statement>& body, const ScopePointer& scope, MarkedText& out) {
  for (const Statement& statement : body) {
    if (const Flow flow = run(statement, scope, out); flow != Flow::onwards) return flow;
  }
  return Flow::onwards;
}

Interpreter::Flow Interpreter::run(const Statement& statement, const ScopePointer& scope, MarkedText& out) {
  const Nesting nesting;
  line_ = statement.line;
  switch (statement.kind) {
    case Statement::Kind::output:
    case Statement::Kind::block:
      append_text(out, value_of(statement, scope));
      break;
    case Statement::Kind::assignment:
      assign(statement.target, value_of(statement, scope), *scope);
      break;
    case Statement::Kind::macro:
      scope->set(statement.target.name, make_macro(statement, scope));
      break;
    case Statement::Kind::call_block:
      append_text(out, evaluate_call(statement.value, *scope, make_macro(statement, scope)));
      break;
    case Statement::Kind::choice:
      return run_choice(statement, scope, out);
    case Statement::Kind::branch:
      return run(statement.body, scope, out);
    case Statement::Kind::loop:
      return run_loop(statement, scope, out);
    case Statement::Kind::leave_loop:
      return Flow::leave_loop;
    case Statement::Kind::next_turn:
      return Flow::next_turn;
  }
  return Flow::onwards;
}

Interpreter::Flow Interpreter::run_choice(const Statement& choice, const ScopePointer& scope, MarkedText& out) {
  for (const Statement& branch : choice.body) {
    line_ = branch.line;
    if (evaluate(branch.value, *scope).truth()) return run(branch, scope, out);
  }
  return run(choice.otherwise, scope, out);
}

Interpreter::Flow Interpreter::run_loop(const Statement& loop, const ScopePointer& scope, MarkedText& out) {
  List candidates = elements_of(evaluate(loop.value, *scope));
  if (loop.filter) {
    const ScopePointer inner = scope_inside(scope);
    std::erase_if(candidates, [&](const Value& candidate) {
      assign(loop.target, candidate, *inner);
      return !evaluate(*loop.filter, *inner).truth();
    });
  }
  if (candidates.empty()) return run(loop.otherwise, scope_inside(scope), out);

  const Value elements = std::move(candidates);
  for (size_t index = 0; index < elements.list().size(); ++index) {
    // What a turn assigns is forgotten before the next.
    const ScopePointer turn = scope_inside(scope);
    assign(loop.target, elements.list()[index], *turn);
    turn->set("loop", make_loop(elements, index));
    if (run(loop.body, turn, out) == Flow::leave_loop) break;
  }
  return Flow::onwards;
}

Value Interpreter::value_of(const Statement& statement, const ScopePointer& scope) {
  if (statement.body.empty()) return evaluate(statement.value, *scope);
  const ScopePointer inner = scope_inside(scope);
  for (const Parameter& parameter : statement.parameters) {
    inner->set(parameter.name, parameter.fallback ? evaluate(*parameter.fallback, *scope) : Value());
  }
  MarkedText text;
  run(statement.body, inner, text);
  return evaluate(statement.value, {.outer = inner, .body = std::move(text)});
}

void Interpreter::assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.kind == Expression::Kind::variable) return scope.set(target.name, value);
  if (target.kind == Expression::Kind::attribute) {
    const Value object = evaluate(target.operands[0], scope);
    if (object.type() != Value::Type::map || object.is_dictionary()) {
      fail(ErrorKind::invalid_argument, "cannot set '{}' on {}, only on a namespace", target.name, object.type_name());
    }
    will_change(object);
    return object.mutable_map().set(target.value, value);
  }
  const List parts = elements_of(value);
  if (parts.size() != target.operands.size()) {
    fail(ErrorKind::invalid_argument, "cannot unpack {} values into {} names", parts.size(), target.operands.size());
  }
  for (size_t index = 0; index < parts.size(); ++index) assign(target.operands[index], parts[index], scope);
}

// The macro holds its scope weakly, because the scope holds the macro.
Value Interpreter::make_macro(const Statement& macro, const ScopePointer& scope) {
  return Value::function([this, &macro, home = std::weak_ptr(scope)](const Arguments& arguments) {
    const ScopePointer inner = scope_inside(home.expired() ? top_ : home.lock());
    bind(macro, arguments, *inner);
    const int calling_line = line_;
    MarkedText text;
    run(macro.body, inner, text);
    line_ = calling_line;
    return Value(std::move(text));
  });
}

void Interpreter::bind(const Statement& macro, const Arguments& arguments, Scope& scope) {
  Map unused = arguments.named;
  for (size_t index = 0; index < macro.parameters.size(); ++index) {
    const Parameter& parameter = macro.parameters[index];
    const bool is_named = index >= arguments.positional.size() && unused.find_name(parameter.name) != nullptr;
    if (is_named) unused.erase(parameter.name);
    const bool falls_back = index >= arguments.positional.size() && !is_named && parameter.fallback;
    scope.set(parameter.name, falls_back ? evaluate(*parameter.fallback, scope) : arguments.get(index, parameter.name));
  }
  const size_t bound = std::min(macro.parameters.size(), arguments.positional.size());
  List extra(arguments.positional.begin() + bound, arguments.positional.end());
  if (macro.takes_extra_arguments) {
    if (const Value* caller = unused.find_name("caller")) scope.set("caller", *caller);
    unused.erase("caller");
    scope.set("varargs", {std::move(extra), Value::Flavour::tuple});
    scope.set("kwargs", std::move(unused));
  } else if (!extra.empty() || !unused.empty()) {
    fail(ErrorKind::invalid_argument, "the macro '{}' was given an argument that it does not take", macro.target.name);
  }
}

void Interpreter::will_change(const Value& container) {
  changed_.try_emplace(container.is_list() ? static_cast<const void*>(&container.list()) : &container.map(), container);
}

}  // namespace benthic::jinja
