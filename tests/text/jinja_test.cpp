#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/errors.h"
#include "text/jinja/json.h"
#include "text/jinja/print.h"
#include "text/jinja/template.h"

// What a template renders is compared with Python in tests/e2e/test_jinja.py. These test what Python does not have.
namespace benthic::jinja {
namespace {

using testing::HasSubstr;

// The result, with each run of bytes that came from `m`, `j` or `d` between « and ».
std::string render(const std::string& source, const Limits& limits = {}) {
  const Value variables = parse_json(R"({"m": " a<é b ", "j": "{\"k\": [\"v\"]}", "d": {"k": "v\n", "n": 1}})");
  const MarkedText text = Template(source, "t").render(variables.marked_copy().map(), 0, limits);
  std::string shown = text.bytes();
  for (auto mark = text.marks().rbegin(); mark != text.marks().rend(); ++mark) {
    shown.insert(mark->end, "»").insert(mark->begin, "«");
  }
  return shown;
}

std::string failure(const std::string& source, const Limits& limits = {}) {
  return error_of([&] { render(source, limits); });
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int count = 0; count < times; ++count) result += text;
  return result;
}

TEST(JinjaMarks, FollowTextThroughEveryOperation) {
  const std::pair<const char*, const char*> cases[] = {
      {"'[' + m + ']' ~ m", "[« a<é b »]« a<é b »"},
      {"m|trim|upper", "«A<É B»"},
      {"('x' + m)|title", "X« A<É B »"},
      {"('xy' + m + 'z')[1:5]", "y« a<»"},
      {"(m + 'z')[::-1]", "z« b é<a »"},
      {"m[3] ~ m|list|last ~ m|first", "«é  »"},
      {"(m|trim ~ '.') * 2", "«a<é b».«a<é b»."},
      {"m.split()|join('+')", "«a<é»+«b»"},
      {"m.rsplit('<', 1)[1].splitlines()[0]", "«é b »"},
      {"m.partition('<')|join('|')", "« a»|«<»|«é b »"},
      {"m[1].join(['x', 'y'])", "x«a»y"},
      {"m.replace('<', '-')", "« a»-«é b »"},
      {"'x-y'|replace('-', m[2])", "x«<»y"},
      {"m.removeprefix(' a').removesuffix(' ')", "«<é b»"},
      {"m|e", "« a&lt;é b »"},
      {"d.k|indent(1, true)", " «v\n»"},
      {"d", "{'«k»': '«v\\n»', '«n»': 1}"},
      {"d|tojson", "{\"«k»\": \"«v\\n»\", \"«n»\": 1}"},
      {"m|tojson(ensure_ascii=true)", "\"« a<\\u00e9 b »\""},
      {"[1, 2]|tojson(separators=(m[2], ':'))", "[1«<»2]"},
      {"d|dictsort|map('first')|join(',')", "«k»,«n»"},
      {"j|from_json", "{'«k»': ['«v»']}"},
      {"'<%s>' % m[1] ~ '{:>2}'.format(m[1])", "<«a»> «a»"},
      {"(m[1] + '{}').format('x') ~ (m[1] + '%s') % 'y'", "«a»x«a»y"},
      {"strftime_now(m[1] + '%%')", "«a»%"},
  };
  for (const auto& [expression, expected] : cases) {
    EXPECT_EQ(render(std::string("{{ ") + expression + " }}"), expected) << expression;
  }
}

TEST(JinjaMarks, SurviveMacrosAndBlocks) {
  EXPECT_EQ(render("{% macro f(x) %}<{{ x }}>{% endmacro %}{% set y | upper %}i{{ f(m[1]) }}{% endset %}{{ y }}"),
            "I<«A»>");
}

TEST(Jinja, ListsAndDictionariesCanBeChanged) {
  EXPECT_EQ(render("{% set l = [] %}{% for n in range(3) %}{% set _ = l.append(n) %}{% endfor %}{{ l.pop(0) }}{{ l }}"),
            "0[1, 2]");
  EXPECT_EQ(render("{% set e = {'a': 1} %}{% set _ = e.update(b=2) %}{{ e.pop('a') }}{{ e.pop('a', 7) }}{{ e }}"),
            "17{'b': 2}");
}

TEST(JinjaErrors, NameTheLineAndTheCause) {
  EXPECT_EQ(failure("a\n{{ d.x.y }}"), "t, line 2: d.x is undefined");
  EXPECT_EQ(failure("{% if false %}\n{% elif 'a' + d['q'] %}{% endif %}"), "t, line 2: d['q'] is undefined");
  EXPECT_EQ(failure("\n\n{{ raise_exception('No ' ~ 1) }}"), "t, line 3: No 1");
  EXPECT_EQ(failure("{{ m|shout }}"), "t, line 1: there is no filter 'shout'");
  EXPECT_EQ(failure("{{ m.shout() }}"), "t, line 1: m is a string, which has no method 'shout'");
  EXPECT_EQ(failure("{% for x in m %}\n"), "t, line 1: the template ends before 'endfor'");
  EXPECT_EQ(failure("\n{% include 'other' %}"), "t, line 2: unexpected tag 'include'");
  EXPECT_EQ(failure("{{ (1 2) }}"), "t, line 1: expected ')', but found '2'");
  EXPECT_EQ(failure("{{ 2 ** 64 }}"), "t, line 1: an integer needs more than 64 bits");
}

TEST(JinjaLimits, StopEndlessWork) {
  const Limits small{.steps = 100'000};
  const std::string grow =
      "{% set ns = namespace(x=[1], y=[1]) %}{% for _ in range(60) %}"
      "{% set ns.x = [ns.x, ns.x] %}{% set ns.y = [ns.y, ns.y] %}{% endfor %}";
  for (const std::string& source : {
           std::string("{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}"),
           std::string("{{ 1 ** 1000000000000 }}"),
           grow + "{{ ns.x == ns.y }}",
           grow + "{{ ns.x|tojson }}",
           grow + "{{ ns.x }}",
       }) {
    EXPECT_THAT(failure(source, small), HasSubstr("stopped after 100000 steps")) << source;
  }
}

TEST(JinjaLimits, StopEndlessGrowth) {
  const Limits small{.bytes = 1 << 20, .output = 1 << 10};
  EXPECT_EQ(render("{{ 'a' * 1024 }}", small).size(), 1024);
  EXPECT_THAT(failure("{{ 'a' * 1024 }}b", small), HasSubstr("longer than 1.0 KiB"));
  EXPECT_THAT(failure("{{ 'a' * 1000000000000 }}", small), HasSubstr("longer than 1.0 KiB"));
  EXPECT_THAT(failure("{{ [1] * 1000000000000 }}", small), HasSubstr("working through 1.0 MiB"));
  EXPECT_THAT(failure("{% set l = [1] %}{% for _ in range(60) %}{% set _ = l.extend(l) %}{% endfor %}", small),
              HasSubstr("working through 1.0 MiB"));
}

TEST(JinjaLimits, CountTheWorkInsideOneOperation) {
  const auto often = [](const std::string& expression) {
    return "{% set s = '1' * 2000 %}{% set l = [[]] * 1000 %}{% for _ in range(1000) %}{% set x = " + expression +
           " %}{% endfor %}";
  };
  const Limits few_steps{.steps = 100'000};
  const Limits few_bytes{.bytes = 1 << 20};
  ASSERT_EQ(failure(often("s"), {.steps = few_steps.steps, .bytes = few_bytes.bytes}), "no error");
  for (const char* expression :
       {"s|float", "s|int", "1|tojson(indent=s)", "1|tojson(separators=(s, s))", "l|select|first",
        "[s.upper, s.lower, s.title, s.strip, s.split, s.find, s.count, s.join]"}) {
    EXPECT_THAT(failure(often(expression), few_bytes), HasSubstr("working through 1.0 MiB")) << expression;
  }
  for (const std::string& source : {
           often("s|upper"),
           often("'a' * 2000"),
           often("s.rsplit('2')"),
           std::string("{{ ([[]] * 1000)|map('map', 'abs', *range(1000))|list }}"),
           repeated("{% with a=1, b=1, c=1, d=1, e=1, f=1, g=1, h=1 %}", 100) + often("[m, m]") +
               repeated("{% endwith %}", 100),
       }) {
    EXPECT_THAT(failure(source, few_steps), HasSubstr("stopped after 100000 steps")) << source.substr(0, 120);
  }
}

TEST(JinjaLimits, KeepNamesAndErrorsShort) {
  EXPECT_EQ(failure("{{ " + std::string(256, 'a') + " }}"), "no error");
  EXPECT_EQ(failure("{{ " + std::string(257, 'a') + " }}"), "t, line 1: a name is longer than 256 bytes");
  EXPECT_EQ(failure("{{ raise_exception('a' * 100000) }}"), "t, line 1: " + std::string(2000, 'a') + "...");
}

TEST(JinjaLimits, StopBeforeTheStackRunsOut) {
  const std::string turns = "{% set ns = namespace(x=[]) %}{% for _ in range(50000) %}";
  for (const std::string& source : {
           std::string("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"),
           std::string("{% macro f(a=f()) %}{% endmacro %}{{ f() }}"),
           std::string("{% set l = [] %}{{ l.append(l) }}{{ l }}"),
           turns + "{% set ns.x = [ns.x] %}{% endfor %}",
           turns + "{% set ns.x = [ns.x.copy] %}{% endfor %}",
           turns + "{% for y in [ns.x] %}{% set ns.x = loop %}{% endfor %}{% endfor %}",
           "{{ " + repeated("(", 50000) + " }}",
           "{{ " + repeated("-", 50000) + "1 }}",
           "{{ " + repeated("not ", 50000) + "1 }}",
           "{{ 1" + repeated("|abs", 50000) + " }}",
           "{% set " + repeated("(", 50000) + " %}",
           repeated("{% if 1 %}", 50000),
       }) {
    EXPECT_THAT(failure(source), HasSubstr("levels deep")) << source.substr(0, 120);
  }
}

TEST(JinjaLimits, ALongChainOfChangedListsIsFreedWithoutRecursion) {
  EXPECT_EQ(render("{% set first = [] %}{% set ns = namespace(last=first) %}{% for _ in range(100000) %}"
                   "{% set next = [] %}{% set _ = ns.last.append(next) %}{% set ns.last = next %}{% endfor %}"
                   "{{ first|length }}"),
            "1");
}

TEST(JinjaLimits, DamagedTemplatesRenderOrThrowAnError) {
  const std::string whole =
      "{%- macro f(a, b='\\u00e9') -%}{{ '%5s' % a ~ '{0!r:>3}'.format(b) }}{% endmacro %}{# c #}{% raw %}{{{% endraw "
      "%}"
      "{% for k, v in d|items if v is not none %}{{ f(k, b=[v, 0x1f, 1.5e3][::-1]) }}{% else %}{{ m.0 }}{% endfor %}";
  ASSERT_EQ(failure(whole), "no error");
  size_t refused = 0;
  for (size_t cut = 0; cut < whole.size(); ++cut) {
    refused += failure(whole.substr(0, cut)) != "no error";
    refused += failure(whole.substr(0, cut) + whole.substr(cut + 1)) != "no error";
  }
  EXPECT_GT(refused, whole.size());
}

TEST(Json, KeepsTheOrderOfKeysAndTheLastOfADuplicate) {
  EXPECT_EQ(to_json(parse_json(R"({"z":1,"a":{"y":[],"b":2.0},"z":3})")).bytes(),
            R"({"z": 3, "a": {"y": [], "b": 2.0}})");
}

TEST(Json, RefusesWhatIsNotOneDocument) {
  EXPECT_EQ(error_of([] { parse_json("[1,]"); }), "invalid JSON at byte 4");
  EXPECT_EQ(error_of([] { parse_json("1 2"); }), "invalid JSON at byte 3");
  EXPECT_EQ(error_of([] { parse_json(std::string("1\0x", 3)); }), "invalid JSON at byte 2");
  EXPECT_THAT(error_of([] { parse_json(repeated("[", 100000)); }), HasSubstr("levels deep"));
}

}  // namespace
}  // namespace benthic::jinja
