#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace benthic {

// Checks finished JSON against the schema of an object, by the keywords that a Grammar enforces. What it cannot judge,
// because the schema is faulty or takes too much work, passes. It is for one thread at a time.
class ObjectValidator {
 public:
  struct Kinds {
    bool string = true;
    bool other = true;
  };

  explicit ObjectValidator(std::string_view schema);
  ~ObjectValidator();

  // Empty if the object is valid. It must be well-formed JSON.
  std::string problem(std::string_view object);
  // The types of value that a property may have.
  Kinds kinds_of(std::string_view name);
  bool allows(std::string_view name, std::string_view value);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace benthic
