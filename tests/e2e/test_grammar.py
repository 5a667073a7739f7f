"""Grammars from JSON Schema agree with the jsonschema package, in both directions."""

import datetime
import ipaddress
import json
import os
import re
import uuid
from random import Random

import pytest
import schema_cases as cases
from jsonschema import Draft202012Validator

RANDOM_SCHEMAS = int(os.environ.get("BENTHIC_RANDOM_SCHEMAS", "300"))


@pytest.fixture(scope="module")
def probe(tool):
    def run(tasks, any_order=False, walks=20):
        tasks = [
            {"schema": json.dumps(schema), "documents": texts, "any_order": any_order, "walks": walks}
            for schema, texts in tasks
        ]
        lines = tool("grammar_probe")(input=json.dumps(tasks)).stdout.split("\n")[:-1]
        assert len(lines) == len(tasks)
        return [json.loads(line) for line in lines]

    return run


def texts_of(values):
    return list(dict.fromkeys(text for value in values for text in cases.spellings(value)))


def compare(schema, texts, result, must_accept_valid=True):
    """Returns how many of the texts are valid."""
    is_valid = Draft202012Validator(schema).is_valid
    valid = [is_valid(json.loads(text)) for text in texts]
    if "error" in result:
        assert "cannot be satisfied" in result["error"], schema
        assert not any(valid), schema
        return 0
    for text in result["generated"]:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # no lone surrogate, and no infinity
        assert result["relaxed"] or is_valid(value), (schema, text)
    for text, expected, accepted in zip(texts, valid, result["accepted"], strict=True):
        assert accepted or not expected or not must_accept_valid, (schema, text)
        assert expected or not accepted or result["relaxed"], (schema, text)
    return sum(valid)


@pytest.mark.parametrize("any_order", [False, True])
def test_written_schemas_agree(probe, any_order):
    tasks = [(schema, texts_of([*cases.SCALARS, *values])) for schema, values in cases.WRITTEN]
    for (schema, texts), result in zip(tasks, probe(tasks, any_order, walks=40), strict=True):
        assert result.get("relaxed") == [], (schema, result)
        assert result["generated"], schema
        compare(schema, texts, result)


@pytest.mark.parametrize("any_order", [False, True])
def test_random_schemas_agree(probe, any_order):
    tasks = []
    for seed in range(RANDOM_SCHEMAS):
        random = Random(2 * seed + any_order)
        schema = cases.random_schema(random)
        values = [cases.likely_value(random, schema, schema) for _ in range(30)]
        tasks.append((schema, list(dict.fromkeys(random.choice(cases.spellings(value)) for value in values))))
    results = probe(tasks, any_order, walks=10)
    valid = 0
    for (schema, texts), result in zip(tasks, results, strict=True):
        # In a fixed order, a valid object may rightly be refused.
        valid += compare(schema, texts, result, any_order or '"properties"' not in json.dumps(schema))
    exact = [result for result in results if result.get("relaxed") == []]
    assert len(exact) > 0.7 * len(tasks)
    assert sum(len(result["generated"]) for result in exact) > 6 * len(tasks)
    assert len(tasks) * 2 < valid < sum(len(texts) for _, texts in tasks) - len(tasks) * 2


def test_escaped_and_raw_characters_are_the_same(probe):
    schemas = [{"type": "string", "pattern": pattern, "maxLength": 3} for pattern in ["", *cases.PATTERNS]]
    texts = [json.dumps(text) for text in cases.STRINGS] + ['"\\uD83D\\uDE00"', '"\\u00E9"', '"\\/"']
    for schema, result in zip(schemas, probe([(schema, texts) for schema in schemas]), strict=True):
        assert compare(schema, texts, result) > 0


def random_pattern(random, depth=3):
    roll = random.random()
    if depth == 0 or roll < 0.2:
        return random.choice(
            ["a", "b", ".", "[ab]", "[^a]", "[a-c]", "\\d", "\\w", "\\W", "\\.", "[\\d.-]", "\\x61", "^", "$"]
        )
    parts = [random_pattern(random, depth - 1) for _ in range(random.randint(1, 3))]
    if roll < 0.6:
        return "".join(parts)
    return f"(?:{'|'.join(parts)})" + random.choice(["", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])


def test_random_patterns_agree_with_python(probe):
    random = Random(3)
    words = sorted({"".join(random.choices("aabbc1.-", k=random.randrange(6))) for _ in range(150)})
    patterns = [random.choice(["{}", "^{}$", "^{}", "^(?!ab){}$"]).format(random_pattern(random)) for _ in range(200)]
    texts = [json.dumps(word) for word in words]
    results = probe([({"type": "string", "pattern": pattern}, texts) for pattern in patterns], walks=0)
    for pattern, result in zip(patterns, results, strict=True):
        assert not result.get("relaxed"), pattern
        expected = [re.search(pattern, word) is not None for word in words]
        assert result.get("accepted", [False] * len(words)) == expected, pattern


# A parser from Python's library where it has one, then valid and invalid examples by the format's RFC.
FORMATS = {
    "date": (datetime.date.fromisoformat, ["2024-02-29", "2000-02-29", "0001-12-31"], ["1900-02-29", "2023-04-31"]),
    "time": (datetime.time.fromisoformat, ["23:59:59.5+05:30", "00:00:00Z"], ["24:00:00Z", "12:00:00"]),
    "date-time": (datetime.datetime.fromisoformat, ["1985-04-12T23:20:50.52Z"], ["1985-04-12", "1985-13-12T23:20:50Z"]),
    "duration": (None, ["P3Y6M4DT12H30M5S", "PT5M", "P2W"], ["P", "PT", "P1S", "P1W2D"]),
    "uuid": (uuid.UUID, ["f81d4fae-7dec-11d0-a765-00a0c91e6bf6"], ["f81d4fae7dec11d0a76500a0c91e6bf6"]),
    "ipv4": (ipaddress.IPv4Address, ["192.0.2.255"], ["256.0.0.1", "01.2.3.4", "1.2.3"]),
    "ipv6": (ipaddress.IPv6Address, ["::", "2001:db8::1", "1:2:3:4:5:6:7:8"], [":::", "1::2::3", "1:2:3:4:5:6:7"]),
    "hostname": (None, ["example.com", "a", "a" * 63], ["-a", "a..b", "a" * 64, "a_b"]),
    "email": (None, ["first.last+tag@example.co.uk"], ["a", "a..b@example.com", "a@example..com"]),
    "uri": (None, ["https://u@example.com:80/a%20b?c=d#e", "urn:isbn:1", "file:///a"], ["/a", "a:b c", "a:%2g"]),
    "uri-reference": (None, ["../a?b", "", "//example.com", "a:b"], ["a b", ":a"]),
    "json-pointer": (None, ["", "/a~0b/~1"], ["a", "/~2"]),
}


def test_formats_follow_their_standards(probe):
    tasks = [
        ({"type": "string", "format": name}, [json.dumps(text) for text in [*valid, *invalid]])
        for name, (_, valid, invalid) in FORMATS.items()
    ]
    for (name, (parse, valid, invalid)), result in zip(FORMATS.items(), probe(tasks, walks=100), strict=True):
        assert result["relaxed"] == [], name
        assert result["accepted"] == [True] * len(valid) + [False] * len(invalid), name
        assert len(result["generated"]) > 50, name
        for text in result["generated"] if parse else []:
            parse(json.loads(text))


def test_the_work_on_patterns_is_bounded_even_where_it_leaves_few_states(probe):
    looks = "^" + "".join(f"(?=.*{letter})" for letter in "abcdefghi") + "(?=.*a)" * 2000
    many = [{"pattern": f"(){{30000}}|{number}"} for number in range(200)]
    usual = r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*\W)(?!.*password).{8,64}$"
    tasks = [({"pattern": looks}, []), ({"anyOf": many}, []), ({"pattern": usual}, ['"Passw0rd!"', '"Password!"'])]
    relaxed, refused, enforced = probe(tasks, walks=0)
    assert "#/pattern cannot be enforced: it is too large" in relaxed["relaxed"][0]
    assert "too complex" in refused["error"]
    assert (enforced["relaxed"], enforced["accepted"]) == ([], [True, False])
