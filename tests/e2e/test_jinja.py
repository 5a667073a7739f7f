"""The Jinja interpreter against Python's jinja2, set up as transformers sets it up."""

import random

import pytest
from template_cases import CONTEXTS, compare, reference_render, trl_templates

DATA = {
    "text": "  Héllo, wörld 🌊\n",
    "nothing": None,
    "numbers": [3, 1, 2],
    "people": [{"name": "bo", "age": 30}, {"name": "Al", "age": 7}, {"name": "cy", "age": 30, "pet": None}],
    "schema": {"z": 1, "a": {"items": [1.0, 1e-7, 1e16, -0.0]}, "é<": 'it\'s "q"\t\x01\x7f\u200b', "e": {}, "l": []},
    "huge": 2**64 + 5,
    "wide": {f"key{index}": index for index in range(40, 0, -1)},
}

EXPRESSIONS = r"""
schema
schema|tojson
schema|tojson(ensure_ascii=true)
text|tojson(true)
schema|tojson(indent=2, sort_keys=true)
schema|tojson(separators=(',', ':'))
schema|tojson(indent='\t')
{1: true, none: 2, 1.5: none}|tojson
[huge|tojson, huge is integer, huge > 1]
[wide.key17, wide['key1'], 'key41' in wide, (wide|list)[:3]]
[(1,), (), (1, 'a'), none, true, "it's", 'a\\b', '\u00a0\U0001F30A\x41\101\q']
[7 // 2, -7 // 2, 7 % -3, -7.5 % 2, 7.5 // 2, 1 / 4, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, true + 1, 1_000, 0x1f, 1e3, 1e15]
[1 < 2 < 3, 1 < 3 < 2, 1 == 1.0, [1, 2] < [1, 3], 'a' < 'B', (1,) == [1], {'a': 1, 'b': 2} == {'b': 2, 'a': 1}]
['' or 'x', 'a' and 0, not 1 == 2, 1 not in numbers, 'll' in text, 1 if false, 1 if false else 2 if false else 3]
'a' ~ 1 ~ none ~ missing ~ 2 * 3
['ab' * 2, 2 * [0], 'a' 'b', numbers + [4], -numbers[0]|abs]
[text[3], text[-2], text[2:7], text[::-1], numbers[::-1], numbers[-9:9:2], numbers[5], numbers.0, numbers[2:0:-1]]
[missing|length, missing|list, missing is iterable, missing is sequence, missing == missing, nothing.x is defined]
[schema.a.items is callable, schema.a['items']|length, schema['items'] is defined, schema.get('q'), schema.get('q', 1)]
[schema.keys()|list, schema.e.values()|list, people[0].items()|list, people[0]|items|list, people[0]|dictsort]
[text.strip(), text.lstrip(), text.rstrip('\n🌊 '), text|trim, '\u3000x\x1f'|trim, 'xxaxx'|trim('x')]
[text.split(), text.split(None, 1), text.split('l'), text.split('l', 1), text.rsplit('l', 1), text.rsplit(None, 1)]
['a\r\nb\n\nc\n'.splitlines(), 'a\nb'.splitlines(true), 'a=b=c'.partition('='), 'a=b=c'.rpartition('='), 'a'.partition('=')]
[text.startswith(('x', '  H')), text.endswith('\n'), text.startswith('H', 2), 'abc'.removeprefix('a'), 'abc'.removesuffix('x')]
[text.find('w'), text.rfind('l'), text.find('l', 6), text.find('q'), text.count('l'), text.index('o'), numbers.index(2)]
[text.replace('l', 'L', 2), 'éa'.replace('', '-'), 'aaa'.replace('a', ''), 12|replace(1, 3)]
[text|upper, text|lower, 'ßx'|upper, "o'neil-x yZ"|title, "o'neil-x yZ".title(), 'hELLO'|capitalize]
['12'.isdigit(), ''.isdigit(), 'é'.isalpha(), ' \n'.isspace(), 'A1'.isupper(), 'a' is lower, '-'.join(['a', 'b'])]
['{} {!r} {x:>5} {{}}'.format(1, 'a', x='b'), '{1}{0:.2f}{0:+08.1f}'.format(1.005, 'z'), '{:*^7}{:03d}'.format('é', 7)]
['%s=%d %5.1f%% %-3s| %04d %r %x' % ('a', 2.7, 2.25, 'b', -5, 'c', 255), '%(a)s' % {'a': 1}, '%s'|format([1])]
['a\n\nb\n'|indent, 'a\n\nb'|indent(2, true), 'a\n\nb'|indent('>', blank=true)]
['<' + ('"'|safe), ('<'|safe) + "'", '<' ~ ('"'|safe), '<&'|e|e]|join
[missing|default('d'), ''|default('d'), ''|default('d', true), nothing|default('d'), missing|d]
['12'|int, ' 1.9 '|int, 'x'|int(4), 'ff'|int(base=16), -2.7|int, '1e3'|float, 'x'|float, nothing|int, 3|float]
[2.5|round, 2.675|round(2), 1.21|round(1, 'ceil'), 1250|round(-2), 7|round]
[people|map(attribute='name')|map('upper')|join(', '), people|join('/', attribute='age'), people|map(attribute='pet', default=0)|list]
[people|selectattr('age', 'equalto', 30)|list|length, people|rejectattr('pet', 'defined')|list, numbers|select('odd')|list]
[numbers|reject('in', [1])|list, [0, 1]|select|list, nothing|select|list, 'yes' if []|select else 'no']
[people|sort(attribute='name'), people|sort(true, attribute='age'), ['b', 'A', 'a']|unique|list, numbers|reverse|list]
[numbers|min, people|max(attribute='age'), numbers|sum, numbers|first, text|last, []|first is defined, schema|first]
[1 is number, true is number, true is integer, 1.0 is float, 1 is true, text is sequence, schema is mapping, 6 is divisibleby 3]
[nothing is none, nothing is not none, nothing is sameas none, 1 is in numbers, 2 is gt 1, namespace() is mapping]
[range(3)|list, range(5, 0, -2)|list, dict(a=1), dict([('a', 1)], b=2), range(*[1, 3])|list, dict(**people[0])]
strftime_now('%d %b %Y, %A %-d %B%Z %%')
missing.attribute
missing + 'a'
'a' + 1
'a' + nothing
1 // 0
1 < 'a'
nothing|length
1 in 'a'
missing|tojson
text.nonsense()
text|nonsense
raise_exception('no')
range(100001)
1 +
[1, 2
'open
""".strip().splitlines()

STATEMENTS = [
    "{% for x in numbers %}{{ loop.index }}{{ loop.index0 }}{{ loop.revindex }}{{ loop.revindex0 }}{{ loop.first }}"
    "{{ loop.last }}{{ loop.length }}<{{ loop.previtem }}|{{ loop.nextitem }}>{{ loop.cycle('a', 'b') }}{% endfor %}",
    "{% for x in numbers if x > 1 %}{{ x }}{{ loop.last }}{% endfor %}{% for x in [] %}{% else %}none{% endfor %}",
    "{% for x in range(9) %}{% if x is odd %}{% continue %}{% elif x > 5 %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% for a, (b, c) in [(1, (2, 3))] %}{{ a + b + c }}{% endfor %}{% set x, y = 1, 2 %}{{ y }}{{ a }}",
    "{% set x = 1 %}{% for n in numbers %}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}",
    "{% for a in numbers %}{% set outer = loop %}{% for b in 'é🌊' %}{{ outer.index }}{{ b }}{% endfor %}{% endfor %}",
    "{% set ns = namespace(sum=0) %}{% for n in numbers %}{% set ns.sum = ns.sum + n %}{% endfor %}{{ ns['sum'] }}",
    "{% if true %}{% set x = 1 %}{% endif %}{{ x }}{% with x = 2, y = x %}{{ x }}{{ y }}{% endwith %}{{ x }}",
    "{% set x | trim | upper %} a{{ 1 }} {% endset %}[{{ x }}]{% set y %}{% endset %}{{ y is string }}",
    "{% filter upper | replace('A', '-') %}abc{% endfilter %}{% generation %}{% set g = 1 %}d{% endgeneration %}{{ g }}",
    "{% macro f(a, b=a ~ '!', c=none) %}{{ a }}{{ b }}{{ c }}{{ late }}{% endmacro %}{% set late = 5 %}"
    "{{ f(1) }}{{ f(1, c=2) }}{{ f()|length }}",
    "{% macro down(n) %}{{ n }}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}{{ down(40) }}",
    "{% macro f() %}{{ n }}{% endmacro %}{% for n in numbers %}{{ f() }}{% endfor %}",
    "{% macro f(a) %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ f(1, 2, z=3) }}",
    "{% macro box() %}[{{ caller(7) }}]{% endmacro %}{% call(n) box() %}{{ n }}{% endcall %}",
    "{{ {'a': {'b': 1}} }}{{ '}}' }}{# {{ #}{ {% raw %} {{ x }} {% if %}\n  {% endraw %}\n}",
    "a\r\nb\rc\n\n",
    "{% macro f() %}{% endmacro %}{{ f(1) }}",
    "{% set schema.z = 1 %}",
    "{% for a, b in numbers %}{% endfor %}",
    "{% for x in nothing %}{% endfor %}",
    "{% if true %}",
    "{% endif %}",
    "{% break %}",
    "{# open",
]


def check(tool, jobs):
    differences, rendered = compare(tool("render_template"), jobs, reference_render)
    assert not differences, "\n".join(differences[:10])
    return rendered


def test_expressions_give_the_same_text_or_fail_alike(tool):
    rendered = check(tool, [(source, "{{ " + source + " }}", [DATA]) for source in EXPRESSIONS])
    assert rendered == EXPRESSIONS.index("missing.attribute")


def test_statements_give_the_same_text_or_fail_alike(tool):
    rendered = check(tool, [(source, source, [DATA]) for source in STATEMENTS])
    assert rendered == STATEMENTS.index("{% macro f() %}{% endmacro %}{{ f(1) }}")


def test_white_space_around_random_tags(tool):
    generator = random.Random(1)

    def gap():
        return "".join(generator.choices([" ", "\t", "\n", "\r\n", "x", "\u3000"], k=generator.randrange(4)))

    def tag(opener, inside, closer):
        before = generator.choice(["", "", "-", "+"])
        after = generator.choice(["", "", "-"] + ([] if closer == "}}" or inside == "raw" else ["+"]))
        return f"{gap()}{opener}{before} {inside} {after}{closer}"

    def piece():
        return generator.choice(
            [
                tag("{{", "1", "}}"),
                tag("{#", "note", "#}"),
                tag("{%", "if true", "%}") + tag("{%", "endif", "%}"),
                tag("{%", "raw", "%}") + tag("{%", "endraw", "%}"),
            ]
        )

    sources = [piece() + piece() + piece() + gap() for _ in range(500)]
    assert check(tool, [(repr(source), source, [{}]) for source in sources]) == len(sources)


def test_random_json_prints_as_in_python(tool):
    generator = random.Random(2)

    def string():
        limits = generator.choices([0x80, 0x80, 0x250, 0x3000], k=generator.randrange(6))
        # Unassigned characters print differently from one version of Unicode to the next.
        return "".join(c for c in map(chr, map(generator.randrange, limits)) if c < "\u0250" or c.isprintable())

    def value(depth):
        real = generator.uniform(-1, 1) * 10 ** generator.randrange(-20, 25)
        scalars = [None, True, generator.randrange(-(2**66), 2**66) >> generator.randrange(66), real, string()]
        if depth == 0 or generator.random() < 0.4:
            return generator.choice(scalars)
        members = [value(depth - 1) for _ in range(generator.randrange(4))]
        return generator.choice([members, {string(): member for member in members}])

    source = "{{ v }} {{ v|tojson }} {{ v|tojson(ensure_ascii=true, indent=1, sort_keys=true) }}"
    assert check(tool, [("json", source, [{"v": value(3)} for _ in range(500)])]) == 500


@pytest.mark.parametrize("family", ["llama3", "mistral", "smollm", "qwen2", "qwen3", "gemma3"])
def test_real_templates_of_supported_families(tool, family):
    jobs = [(name, source, CONTEXTS) for name, source in trl_templates(family) if "training" not in name]
    assert check(tool, jobs) >= 3 * len(jobs) > 0
