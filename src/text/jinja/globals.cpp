#include "base/error.h"
#include "base/local_time.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace benthic::jinja {
namespace {

// The limit of Jinja's sandbox.
constexpr size_t kMaxRange = 100'000;

Value range(const Arguments& arguments) {
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = arguments.required(has_start ? 1 : 0, "stop").integer();
  const int64_t step = arguments.get(2, "step", 1).integer();
  if (step == 0) fail(ErrorKind::invalid_argument, "the step of a range is zero");
  List numbers;
  for (int64_t number = has_start ? arguments.positional[0].integer() : 0; step > 0 ? number < stop : number > stop;) {
    if (numbers.size() == kMaxRange) fail(ErrorKind::invalid_argument, "a range has more than {} numbers", kMaxRange);
    numbers.emplace_back(number);
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return numbers;
}

Value raise_exception(const Arguments& arguments) {
  fail(ErrorKind::invalid_argument, "{}", to_text(arguments.get(0, "message")).bytes());
}

Value make_namespace(const Arguments& arguments) { return {dictionary_from(arguments).map(), Value::Flavour::object}; }

// transformers formats a time that has no zone, so Python writes nothing for one.
Value format_time(const MarkedText& pattern, std::time_t now) {
  MarkedText out;
  for (size_t offset = 0; offset < pattern.size();) {
    const size_t percent = std::min(pattern.bytes().find('%', offset), pattern.size());
    out.append(pattern, offset, percent);
    offset = std::min(pattern.bytes().find_first_not_of("-_0^#", percent + 1), pattern.size() - 1) + 1;
    const std::string directive = pattern.bytes().substr(percent, offset - percent);
    if (directive.empty() || directive == "%z" || directive == "%Z") continue;
    Budget::spend_steps(16);
    out.append(directive == "%f" ? "000000" : format_local_time(directive, now), pattern.is_marked(percent));
  }
  return out;
}

}  // namespace

Value dictionary_from(const Arguments& arguments) {
  Map map;
  const Value source = arguments.positional.empty() ? Value() : arguments.positional[0];
  for (const Value& pair : source.is_dictionary() ? items_of(source.map()) : elements_of(source)) {
    if (length_of(pair) != 2) fail(ErrorKind::invalid_argument, "a dictionary is made from pairs");
    map.set(get_item(pair, 0), get_item(pair, 1));
  }
  for (const auto& [name, value] : arguments.named) map.set(name, value);
  return map;
}

Map make_globals(std::time_t now) {
  const auto strftime_now = [now](const Arguments& arguments) {
    return format_time(arguments.required(0, "format").text(), now);
  };
  return {{"range", Value::function(range)},
          {"dict", Value::function(dictionary_from)},
          {"namespace", Value::function(make_namespace)},
          {"raise_exception", Value::function(raise_exception)},
          {"strftime_now", Value::function(strftime_now)}};
}

}  // namespace benthic::jinja
