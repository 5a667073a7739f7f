#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/budget.h"
#include "text/jinja/value.h"

namespace benthic::jinja {

struct Statement;

// A parsed Jinja template, set up as transformers sets up chat templates. Any number of threads may render it.
// Errors are thrown as Error, and begin with the template's name and the line.
class Template {
 public:
  Template(std::string_view source, std::string name);

  // `now` is the time that strftime_now() formats. The template may change the lists and maps in `variables`, and
  // those that it changes are left empty: pass copies.
  MarkedText render(const Map& variables, std::time_t now, const Limits& limits = {}) const;

 private:
  std::string name_;
  std::shared_ptr<const std::vector<Statement>> body_;
};

}  // namespace benthic::jinja
