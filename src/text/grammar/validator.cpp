#include "text/grammar/validator.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/schema/values.h"
#include "text/ordered_json.h"

namespace benthic {

using grammar::Json;
using grammar::Shape;

class ObjectValidator::Implementation {
 public:
  explicit Implementation(std::string_view schema)
      : document_(schema, options_, relaxed_), shapes_(document_), objects_(shapes_.of({&document_.read("")})) {}

  std::string problem(const Json& object) {
    if (has_any(object, objects_)) return {};
    for (const Shape& shape : objects_) {
      for (const auto& entry : object.items()) {
        if (!has_any(entry.value(), shapes_.of(shape.property(entry.key())))) {
          return fmt::format("the schema does not allow this value for '{}'", entry.key());
        }
      }
      for (const std::string_view name : shape.required()) {
        if (!object.contains(name)) return fmt::format("the required '{}' is missing", name);
      }
    }
    return "the schema does not allow this combination of properties";
  }

  Kinds kinds_of(std::string_view name) {
    grammar::Types types = 0;
    for (const Shape& object : objects_) {
      for (const Shape& shape : shapes_.of(object.property(name))) types |= types_of(shape);
    }
    return {.string = (types & grammar::type::string) != 0, .other = (types & ~grammar::type::string) != 0};
  }

  bool allows(std::string_view name, const Json& value) {
    return std::ranges::any_of(objects_,
                               [&](const Shape& object) { return has_any(value, shapes_.of(object.property(name))); });
  }

 private:
  static grammar::Types types_of(const Shape& shape) {
    if (shape.values() == nullptr) return shape.types;
    grammar::Types listed = 0;
    for (const Json* value : *shape.values()) listed |= grammar::type_of(*value);
    return shape.types & listed;
  }

  bool has_any(const Json& value, const std::vector<Shape>& shapes) {
    return std::ranges::any_of(shapes, [&](const Shape& shape) { return is_valid(document_, value, shape); });
  }

  SchemaOptions options_;
  std::vector<std::string> relaxed_;
  grammar::Document document_;
  grammar::Shapes shapes_;
  std::vector<Shape> objects_;
};

namespace {

template <class Answer, class Question>
Answer answer_or(Answer lenient, const Question& question) {
  try {
    return question();
  } catch (const Error&) {
    return lenient;
  }
}

}  // namespace

ObjectValidator::ObjectValidator(std::string_view schema)
    : implementation_(
          answer_or(std::unique_ptr<Implementation>(), [&] { return std::make_unique<Implementation>(schema); })) {}

ObjectValidator::~ObjectValidator() = default;

std::string ObjectValidator::problem(std::string_view object) {
  if (!implementation_) return {};
  return answer_or(std::string(), [&] { return implementation_->problem(OrderedJsonParser::parse(object)); });
}

ObjectValidator::Kinds ObjectValidator::kinds_of(std::string_view name) {
  return implementation_ ? answer_or(Kinds(), [&] { return implementation_->kinds_of(name); }) : Kinds();
}

bool ObjectValidator::allows(std::string_view name, std::string_view value) {
  return !implementation_ ||
         answer_or(true, [&] { return implementation_->allows(name, OrderedJsonParser::parse(value)); });
}

}  // namespace benthic
