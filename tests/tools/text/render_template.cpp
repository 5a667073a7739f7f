// Reads a JSON list of {"template", "contexts", "now"} from stdin. For each context, an object of variables, writes a
// line of JSON: {"text"} or {"error"}.

#include <cstdio>

#include "base/error.h"
#include "base/file.h"
#include "text/jinja/json.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/template.h"

using namespace benthic;
using namespace benthic::jinja;

int main() {
  const Value jobs = parse_json(read_file("/dev/stdin"));
  for (const Value& job : jobs.list()) {
    std::optional<Template> parsed;
    for (const Value& context : elements_of(get_item(job, "contexts"))) {
      Map result;
      try {
        if (!parsed) parsed.emplace(get_item(job, "template").string(), "template");
        result.set("text", parsed->render(context.marked_copy().map(), get_item(job, "now").integer()));
      } catch (const Error& error) {
        result.set("error", error.what());
      }
      std::puts(to_json(result, {.ensure_ascii = true}).bytes().c_str());
    }
  }
}
