"""JSON Schemas and documents for comparing grammars with the jsonschema package: written-out ones, and random ones."""

import json

STRINGS = ["", "a", "b", "ab", "abc", "aaaa", "x1", "A b", 'q"\\', "line\nbreak", "é", "日本", "😀", "a😀b", "\0", "/"]
NUMBERS = [0, 1, -1, 2, 3, 5, 6, 7, 9, 10, 11, 12, 99, 100, 101, -5, -10, -11, 0.5, -0.5, 1.25, 2.5, 9.99, 10.01, 0.001]
SCALARS = [None, True, False, *STRINGS, *NUMBERS]
NAMES = ["a", "b", "ab", "x1", 'q"', "é"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = [
    "^a",
    "b$",
    "a",
    "^[a-c]*$",
    "^(aa)*$",
    "^[^a]{1,3}$",
    '["\\\\]',
    "^(a|ab|x[0-9])$",
    "^(?!a)",
    "[é😀]",
    "^$",
]


def closed(properties, required=None, **more):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False, **more}


TREE = closed({"value": {"type": "integer"}, "children": {"type": "array", "items": {"$ref": "#"}}}, ["value"])
ABC = {name: {"type": "integer"} for name in "abc"}

# Each schema with documents of its own, valid and not. All of them are also tried on SCALARS.
WRITTEN = [
    (True, [[], {}, [1, [2, {"a": None}]], {"": {"b": [True]}}]),
    ({"type": ["string", "null"], "minLength": 2, "maxLength": 3}, ["😀😀", "😀😀😀😀", "\n\t"]),
    ({"type": "string", "maxLength": 0}, []),
    ({"type": "string", "pattern": "^(aa)*$", "minLength": 3, "maxLength": 4}, ["aa", "aaa", "a" * 6]),
    (
        {"type": "string", "pattern": "^[a-z]+@[a-z]+$", "minLength": 5, "maxLength": 20},
        ["ab@cd", "a@b", "a" * 19 + "@b"],
    ),
    ({"type": "string", "pattern": '^"[\\n\\t]\\\\$'}, ['"\n\\', '"n\\']),
    ({"type": "string", "pattern": "^(?=.*[0-9])(?!.*ab)[a-z0-9]{2,6}$"}, ["a1", "ab1", "ba1", "aa", "1234567"]),
    ({"type": "integer", "minimum": -10, "exclusiveMaximum": 100}, []),
    ({"type": "integer", "exclusiveMinimum": 0.5, "maximum": 11.5}, []),
    ({"type": "integer", "minimum": -(2**63), "maximum": 2**64 - 1}, [-(2**63), -(2**63) - 1, 2**64 - 1, 2**64]),
    ({"type": "integer", "exclusiveMinimum": 2**53, "maximum": 2**53 + 1}, [2**53, 2**53 + 1, 2**53 + 2]),
    ({"type": "integer", "minimum": 1e30}, [10**31, 10**29]),
    ({"type": "integer", "multipleOf": 3, "minimum": -11}, [-9, -12, 3000]),
    ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, [0.9999999999999999, 1.0, 0.0]),
    ({"type": "number", "exclusiveMinimum": 0}, [1e-07, 1e25, -1e-07]),
    ({"type": "number", "minimum": -0.5, "maximum": 9.99}, [9.991, -0.51, -0.49]),
    ({"type": "number", "minimum": 1e-30, "maximum": 1e-25}, []),
    ({"type": "number", "maximum": -1.25}, [-1.25, -1.24, -1000.5]),
    ({"type": "number", "minimum": -1.7976931348623157e308, "maximum": 1.7976931348623157e308}, [1e30]),
    ({"enum": [1, "a", None, [1, "b"], {"a": [], "b": {}}]}, [[1, "b"], [1], {"a": [], "b": {}}, {"a": []}]),
    ({"type": "string", "enum": ["a", "abc", 1, 'q"\\'], "minLength": 2}, []),
    ({"allOf": [{"enum": [1, 2, True]}, {"enum": [1.0, 3]}]}, []),
    ({"const": None}, []),
    ({"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 3}, [[True] * n for n in range(5)]),
    (
        {"type": "array", "prefixItems": [{"const": 1}, {"type": "null"}], "items": False},
        [[], [1], [1, None], [1, None, 1]],
    ),
    (
        {"type": "array", "prefixItems": [{"const": 1}], "items": {"const": 2}, "minItems": 3},
        [[1, 2], [1, 2, 2], [2] * 3],
    ),
    ({"type": "array", "items": False}, [[], [1]]),
    (closed(ABC, ["b"]), [{}, {"b": 1}, {"a": 1, "b": 2}, {"b": 1, "c": 1}, {"a": 1, "c": 1}, {"b": 1, "d": 1}]),
    (closed(ABC, [], minProperties=2, maxProperties=2), [{"a": 1}, {"a": 1, "c": 1}, dict.fromkeys("abc", 1)]),
    (closed({"a": False, "b": True}, []), [{"a": 1}, {"b": 1}, {}]),
    ({**closed(ABC, ["a"]), "additionalProperties": {"type": "null"}}, [{"a": 1, "ab": None}, {"a": 1, "b": None}]),
    ({"type": "object", "required": ["a"], "additionalProperties": {"type": "boolean"}}, [{"a": True}, {"a": 1}]),
    ({"type": "object", "propertyNames": {"enum": ["a", "b"]}}, [{"b": 1, "a": 2}, {"c": 1}]),
    (
        {"type": "object", "patternProperties": {"^a": {"type": "integer"}, "b$": {"minimum": 5}}},
        [{"ab": 5}, {"ab": 4}, {"a": "s"}, {"b": "s"}, {"c": 1}],
    ),
    (TREE, [{"value": 1, "children": [{"value": 2, "children": []}]}, {"value": 1, "children": [{}]}]),
    ({"anyOf": [{"$ref": "#/$defs/a%20b~1"}, {"type": "null"}], "$defs": {"a b/": {"type": "integer"}}}, []),
    ({"$ref": "#short", "minLength": 1, "$defs": {"s": {"$anchor": "short", "type": "string", "maxLength": 2}}}, []),
    (
        {"allOf": [{"properties": {"a": {"minimum": 2}}}, {"properties": ABC, "required": ["a"]}], "type": "object"},
        [{"a": 2}, {"a": 1}, {"a": 2, "c": 1}, {"c": 1}],
    ),
    (
        {
            "oneOf": [
                closed({"kind": {"const": kind}, "size": {"type": size}})
                for kind, size in [("a", "integer"), ("b", "string")]
            ]
        },
        [{"kind": kind, "size": size} for kind in "ab" for size in (1, "s")],
    ),
    (
        closed(ABC, [], oneOf=[{"required": ["a"]}, {"required": ["b"]}]),
        [{}, {"a": 1}, {"b": 1, "c": 1}, {"a": 1, "b": 1}],
    ),
    ({"oneOf": [{"type": "string"}, {"enum": ["a", 1]}, {"type": "null"}]}, []),
    ({"oneOf": [{"type": "integer", "maximum": 2}, {"type": "number", "exclusiveMinimum": 2}]}, []),
    ({"not": {"type": ["string", "array", "object"]}}, [[], {}]),
    ({"type": "string", "not": {"enum": ["a", "😀"]}}, []),
    ({"anyOf": [{"not": {}}, {"type": "boolean"}]}, []),
]


def random_bounds(random, low, high, values):
    return {name: random.choice(values) for name in (low, high) if random.random() < 0.4}


def random_object(random, child):
    names = random.sample(NAMES, random.randrange(4))
    schema = {"properties": {name: child() for name in sorted(names)}}
    schema["required"] = sorted(name for name in names if random.random() < 0.5)
    schema["additionalProperties"] = random.choice([lambda: False, lambda: True, child])()
    if random.random() < 0.2:
        schema["patternProperties"] = {pattern: child() for pattern in random.sample(PATTERNS, random.randint(1, 2))}
    if random.random() < 0.1:
        schema["propertyNames"] = random.choice([{"pattern": random.choice(PATTERNS)}, {"maxLength": 1}])
    if random.random() < 0.3:
        schema |= random_bounds(random, "minProperties", "maxProperties", range(4))
    return schema


def random_typed(random, child):
    kind = random.choice([*TYPES, "object", "array"])
    schema = {"type": kind if random.random() < 0.8 else list({kind: 0, random.choice(TYPES): 0})}
    if kind in ("integer", "number"):
        schema |= random_bounds(random, "minimum", "exclusiveMaximum", NUMBERS)
        if random.random() < 0.4:
            schema |= random_bounds(random, "exclusiveMinimum", "maximum", NUMBERS)
        if random.random() < 0.2:
            schema["multipleOf"] = random.choice([2, 3, 5])
    elif kind == "string":
        schema |= random_bounds(random, "minLength", "maxLength", range(6))
        if random.random() < 0.5:
            schema["pattern"] = random.choice(PATTERNS)
    elif kind == "array":
        schema |= {"items": child(), **random_bounds(random, "minItems", "maxItems", range(4))}
        if random.random() < 0.3:
            schema["prefixItems"] = [child() for _ in range(random.randint(1, 2))]
    elif kind == "object":
        schema |= random_object(random, child)
    return schema


def random_schema(random, depth=3, may_recurse=False):
    """Properties are in sorted order and never left to the default, so a valid document has a canonical form."""

    def child():
        return random_schema(random, depth - 1, True) if depth > 0 else random.choice([True, {"type": "integer"}])

    def sibling():
        return random_schema(random, depth - 1, may_recurse)

    roll = random.random()
    if roll < 0.08 and may_recurse:
        return {"$ref": "#"}
    if roll < 0.16:
        return {"enum": random.sample([*SCALARS, [], [1, "a"], {"a": 1}], random.randint(1, 5))}
    if roll < 0.40 and depth > 0:
        keyword = random.choice(["anyOf", "anyOf", "oneOf", "oneOf", "allOf", "not"])
        if keyword == "not":
            return {**random_typed(random, child), "not": sibling()}
        return {keyword: [sibling() for _ in range(random.randint(1, 2 if keyword == "allOf" else 3))]}
    return random_typed(random, child)


def random_value(random, depth=2):
    roll = random.random()
    if depth == 0 or roll < 0.5:
        return random.choice(SCALARS)
    if roll < 0.75:
        return [random_value(random, depth - 1) for _ in range(random.randrange(4))]
    return {name: random_value(random, depth - 1) for name in random.sample(NAMES, random.randrange(4))}


def likely_value(random, schema, root, depth=4):
    """A value that follows the schema's outline, and so is often valid or nearly so."""
    if not isinstance(schema, dict) or depth == 0 or random.random() < 0.05:
        return random_value(random)

    def follow(part):
        return likely_value(random, part, root, depth - 1)

    if "$ref" in schema:
        return follow(root)
    if "enum" in schema:
        return random.choice(schema["enum"])
    for keyword in ("anyOf", "oneOf", "allOf"):
        if keyword in schema:
            return follow(random.choice(schema[keyword]))
    kind = schema["type"] if isinstance(schema["type"], str) else random.choice(schema["type"])
    if kind == "array":
        parts = [*schema.get("prefixItems", []), *[schema.get("items")] * 4]
        return [follow(part) for part in parts[: random.randrange(5)]]
    if kind == "object":
        listed = schema.get("properties", {})
        names = [name for name in NAMES if random.random() < (0.8 if name in listed else 0.1)]
        random.shuffle(names)
        return {name: follow(listed.get(name, schema.get("additionalProperties"))) for name in names}
    return random.choice({"null": [None], "boolean": [True, False], "string": STRINGS}.get(kind, NUMBERS))


def spellings(value):
    """The layouts that printers of JSON use."""
    return [
        json.dumps(value, ensure_ascii=False, **layout) for layout in ({}, {"separators": (",", ":")}, {"indent": 2})
    ]
