"""Grammars with texts that match them, and large sets of tools."""

import inspect
import itertools
import json
import textwrap
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pydoc_data.topics import topics
from random import Random
from typing import Any

import mcp_types
from pydantic import BaseModel

Schema = dict[str, Any]

TOOL_BYTES = 100_000
WORDS = [word for word in topics["specialnames"].split() if word.isalpha() and word.isascii()]
CODE = inspect.getsource(textwrap.TextWrapper)[:6000]

ARITHMETIC = r"""
root   ::= (name " = " sum "\n")+
sum    ::= sum " " [+-] " " term | term
term   ::= term " " [*/] " " factor | factor
factor ::= name | [0-9]+ | "(" sum ")"
name   ::= [a-zA-Z_] [a-zA-Z0-9_]*
"""


@dataclass(frozen=True)
class Case:
    kind: str  # gbnf, schema, arguments (a call's, as JSON) or tags (a call's, as XML)
    source: str
    text: str


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def string(**keywords: Any) -> Schema:
    return {"type": "string", **keywords}


def _phrase(random: Random, words: int) -> str:
    start = random.randrange(len(WORDS) - words)
    return " ".join(WORDS[start : start + words])


def _rows(schema: Schema, rows: list[Any], indent: int | None = None) -> Case:
    return Case("schema", json.dumps({"type": "array", "items": schema}), json.dumps(rows, indent=indent))


def _orders(random: Random) -> Case:
    states = ["open", "paid", "shipped", "returned"]
    schema = record(
        id={"type": "integer", "minimum": 1, "maximum": 99999},
        state={"enum": states},
        total={"type": "number", "minimum": 0},
        gift={"type": "boolean"},
        note=string(),
    )
    rows = [
        {
            "id": random.randint(1, 99999),
            "state": random.choice(states),
            "total": round(random.uniform(1, 500), 2),
            "gift": random.random() < 0.5,
            "note": _phrase(random, 4),
        }
        for _ in range(30)
    ]
    return _rows(schema, rows, indent=2)


def _contacts(random: Random) -> Case:
    schema = record(
        id=string(format="uuid"),
        seen=string(format="date-time"),
        mail=string(format="email"),
        handle=string(pattern="^[a-z][a-z0-9_]{2,31}$"),
        page=string(format="uri"),
    )
    rows = []
    for _ in range(15):
        name = f"{random.choice(WORDS).lower()}_{random.randrange(100)}"
        seen = f"2026-{random.randint(1, 12):02}-{random.randint(1, 28):02}T{random.randrange(24):02}:30:00Z"
        identity = str(uuid.UUID(int=random.getrandbits(128)))
        values = [identity, seen, f"{name}@example.org", name, f"https://example.org/people/{name}?tab=notes"]
        rows.append(dict(zip(schema["properties"], values, strict=True)))
    return _rows(schema, rows)


def _expression(random: Random, depth: int) -> str:
    if depth == 0:
        return random.choice([random.choice(WORDS), str(random.randrange(1000))])
    text = f" {random.choice('+-*/')} ".join(_expression(random, random.randrange(depth)) for _ in range(2))
    return f"({text})" if random.random() < 0.5 else text


def mask_cases() -> dict[str, Case]:
    random = Random(1)
    write_file = json.dumps(record(path=string(), content=string()))
    tagged = f"<parameter=path>\nwrap.py\n</parameter>\n<parameter=content>\n{CODE}\n</parameter>\n"
    headlines = [_phrase(random, random.randint(5, 12))[:80] for _ in range(100)]
    sums = "".join(f"{random.choice(WORDS)} = {_expression(random, 4)}\n" for _ in range(80))
    return {
        "A JSON call that writes a file": Case(
            "arguments", write_file, json.dumps({"path": "wrap.py", "content": CODE})
        ),
        "The same call in XML": Case("tags", write_file, tagged),
        "Records of numbers, enums and text": _orders(random),
        "Formats and patterns": _contacts(random),
        "Strings of 10 to 80 characters": _rows(string(minLength=10, maxLength=80), headlines),
        "Any JSON": Case("schema", "true", json.dumps(next(protocol_schemas()), indent=2)),
        "Left-recursive GBNF": Case("gbnf", ARITHMETIC, sums),
    }


def protocol_schemas() -> Iterator[Schema]:
    """What pydantic writes for the messages of MCP: nested, with references, unions and descriptions."""
    for name, model in sorted(vars(mcp_types).items()):
        if name.endswith("Params") and inspect.isclass(model) and issubclass(model, BaseModel):
            yield model.model_json_schema()
    for name, model in sorted(vars(mcp_types).items()):
        if name.endswith("Result") and inspect.isclass(model) and issubclass(model, BaseModel):
            yield model.model_json_schema()


def _parameter(random: Random, depth: int) -> Schema:
    choices: list[Schema] = [
        string(),
        string(maxLength=random.randint(10, 5000)),
        string(format=random.choice(["date", "date-time", "uri", "email", "uuid"])),
        string(pattern=f"^{random.choice(WORDS)}-[a-z0-9]{{{random.randint(2, 24)}}}$"),
        {"type": "integer", "minimum": 0, "maximum": random.randint(1, 10**6)},
        {"type": "number"},
        {"type": "boolean"},
        {"enum": sorted(set(random.sample(WORDS, 5)))},
    ]
    if depth > 0:
        choices.append({"type": "array", "items": _parameter(random, depth - 1)})
        choices.append({"anyOf": [_parameter(random, depth - 1), {"type": "null"}]})
        choices.append(record(**{word: _parameter(random, depth - 1) for word in random.sample(WORDS, 3)}))
    return random.choice(choices)


def dense_schemas() -> Iterator[Schema]:
    """Seeded tools with no descriptions, so that every byte is work."""
    random = Random(2)
    for _ in itertools.count():
        yield record(**{word: _parameter(random, 2) for word in random.sample(WORDS, random.randint(2, 8))})


def tool_cases(schemas: Iterator[Schema]) -> list[Case]:
    """As many tools as fill TOOL_BYTES, each with the first token of a call."""
    cases: list[Case] = []
    while sum(len(case.source) for case in cases) < TOOL_BYTES:
        cases.append(Case("arguments", json.dumps(next(schemas), separators=(",", ":")), "{"))
    return cases
