#include "base/error.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace benthic::jinja {
namespace {

using Self = const Value&;
using Given = const Arguments&;
using Type = Value::Type;

struct NamedTest {
  std::string_view name;
  bool (*body)(Self, Given);
};

template <Type type>
bool has_type(Self self, Given) {
  return (self.flavour() == Value::Flavour::huge ? Type::integer : self.type()) == type;
}

template <Operator operation>
bool relates(Self self, Given given) {
  return apply(operation, self, given.required(0, "other")).truth();
}

bool is_iterable(Self self, Given) {
  return self.is_undefined() || self.is_string() || self.is_list() || self.is_dictionary();
}

bool leaves_remainder(Self self, const Value& divisor, int remainder) {
  return apply(Operator::remainder, self, divisor) == remainder;
}

bool satisfies_method(Self self, std::string_view name) {
  const Value text = to_text(self);
  return find_method(text, name)(text, {}).truth();
}

constexpr NamedTest kTests[] = {
    {"defined", [](Self self, Given) { return !self.is_undefined(); }},
    {"undefined", has_type<Type::undefined>},
    {"none", has_type<Type::none>},
    {"string", has_type<Type::string>},
    {"boolean", has_type<Type::boolean>},
    {"integer", has_type<Type::integer>},
    {"float", has_type<Type::real>},
    {"callable", has_type<Type::function>},
    {"number", [](Self self, Given) { return self.is_number(); }},
    {"mapping", [](Self self, Given) { return self.is_dictionary(); }},
    {"iterable", is_iterable},
    {"sequence",
     [](Self self, Given given) { return is_iterable(self, given) && self.flavour() != Value::Flavour::generator; }},
    {"true", [](Self self, Given) { return self.is_same_object(true); }},
    {"false", [](Self self, Given) { return self.is_same_object(false); }},
    {"sameas", [](Self self, Given given) { return self.is_same_object(given.required(0, "other")); }},
    {"odd", [](Self self, Given) { return leaves_remainder(self, 2, 1); }},
    {"even", [](Self self, Given) { return leaves_remainder(self, 2, 0); }},
    {"divisibleby", [](Self self, Given given) { return leaves_remainder(self, given.required(0, "num"), 0); }},
    {"lower", [](Self self, Given) { return satisfies_method(self, "islower"); }},
    {"upper", [](Self self, Given) { return satisfies_method(self, "isupper"); }},
    {"in", relates<Operator::in>},
    {"equalto", relates<Operator::equal>},
    {"eq", relates<Operator::equal>},
    {"==", relates<Operator::equal>},
    {"ne", relates<Operator::not_equal>},
    {"!=", relates<Operator::not_equal>},
    {"lessthan", relates<Operator::less>},
    {"lt", relates<Operator::less>},
    {"<", relates<Operator::less>},
    {"le", relates<Operator::less_equal>},
    {"<=", relates<Operator::less_equal>},
    {"greaterthan", relates<Operator::greater>},
    {"gt", relates<Operator::greater>},
    {">", relates<Operator::greater>},
    {"ge", relates<Operator::greater_equal>},
    {">=", relates<Operator::greater_equal>},
};

}  // namespace

bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  const auto test = look_up(kTests, name);
  if (test == nullptr) fail(ErrorKind::unsupported, "there is no test '{}'", name);
  return test(subject, arguments);
}

}  // namespace benthic::jinja
