#include "text/jinja/template.h"

#include "base/error.h"
#include "formats/value.h"
#include "text/jinja/builtins.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/parser.h"

namespace benthic::jinja {
namespace {

constexpr size_t kMaxSourceBytes = 1 << 20;
constexpr size_t kMaxMessageBytes = 2000;

// A template chooses the text of an error, which a client is then sent.
std::string shortened(const Error& error) {
  const std::string_view message = error.what();
  return message.size() <= kMaxMessageBytes ? std::string(message) : excerpt(message, kMaxMessageBytes);
}

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  if (source.size() > kMaxSourceBytes) fail(ErrorKind::malformed, "{} is larger than 1 MiB", name_);
  int line = 1;
  try {
    body_ = std::make_shared<std::vector<Statement>>(parse(source, line));
  } catch (const Error& error) {
    const ErrorKind kind = error.kind() == ErrorKind::unsupported ? error.kind() : ErrorKind::malformed;
    fail(kind, "{}, line {}: {}", name_, line, shortened(error));
  }
}

MarkedText Template::render(const Map& variables, std::time_t now, const Limits& limits) const {
  Map all = make_globals(now);
  for (const auto& [name, value] : variables) all.set(name, value);
  int line = 1;
  try {
    const Budget budget(limits);
    return Interpreter(std::move(all), line).render(*body_);
  } catch (const Error& error) {
    fail(error.kind(), "{}, line {}: {}", name_, line, shortened(error));
  }
}

}  // namespace benthic::jinja
