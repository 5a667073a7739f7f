#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/jinja/syntax.h"

namespace benthic::jinja {

// One rendering of a template. If it throws, `line` says where.
class Interpreter {
 public:
  Interpreter(Map variables, int& line);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  MarkedText render(const std::vector<Statement>& body);

 private:
  struct Scope {
    std::shared_ptr<Scope> outer;
    std::vector<std::pair<std::string_view, Value>> variables;  // the names live in the syntax tree
    Value body;                                                 // what Expression::Kind::body stands for

    void set(std::string_view name, Value value);
  };
  using ScopePointer = std::shared_ptr<Scope>;
  enum class Flow { onwards, leave_loop, next_turn };

  static ScopePointer scope_inside(const ScopePointer& outer);

  Flow run(const std::vector<Statement>& body, const ScopePointer& scope, MarkedText& out);
  Flow run(const Statement& statement, const ScopePointer& scope, MarkedText& out);
  Flow run_choice(const Statement& choice, const ScopePointer& scope, MarkedText& out);
  Flow run_loop(const Statement& loop, const ScopePointer& scope, MarkedText& out);
  Value value_of(const Statement& statement, const ScopePointer& scope);
  void assign(const Expression& target, const Value& value, Scope& scope);
  Value make_macro(const Statement& macro, const ScopePointer& scope);
  void bind(const Statement& macro, const Arguments& arguments, Scope& scope);

  Value evaluate(const Expression& expression, const Scope& scope);
  Value look_up_variable(std::string_view name, const Scope& scope) const;
  Value evaluate_defined(const Expression& expression, const Scope& scope);
  Value evaluate_container(const Expression& expression, const Scope& scope);
  Value evaluate_access(const Expression& access, const Scope& scope);
  Value evaluate_operators(const Expression& chain, const Scope& scope);
  Value evaluate_application(const Expression& application, const Scope& scope);
  Value evaluate_call(const Expression& call, const Scope& scope, const Value& caller = {});
  Arguments evaluate_arguments(const Expression& call, const Scope& scope);
  void will_change(const Value& container);

  Map variables_;
  int& line_;
  ScopePointer top_;
  // Only a container that was changed can be part of a cycle or of an endless chain, so these are emptied at the end.
  std::unordered_map<const void*, Value> changed_;
};

}  // namespace benthic::jinja
