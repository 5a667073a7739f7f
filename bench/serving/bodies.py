"""Random request bodies for every protocol: good ones, and good ones with one value spoiled."""

import copy
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from .client import Json

WORDS = 'tide reef kelp trench sonar silt vent coral naïve 深海 🐙 <|im_end|> </think> \\ " {x} \n'.split(" ")
SYSTEMS = [f"You are assistant {number}. " + "Answer in a few plain words. " * 6 for number in range(4)]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 12}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "The weather in a city"}
JUNK: list[Any] = [
    None,
    True,
    -1,
    0,
    2**31,
    2**64,
    -1e308,
    0.5,
    "",
    "?",
    "\0",
    "\ud800",
    [],
    [[]],
    [None],
    [-1],
    {},
    {"type": "?"},
]


def _text(random: Random) -> str:
    return "Say " + " ".join(random.choices(WORDS, k=random.randint(1, 12)))


def _turns(random: Random) -> list[Json]:
    """Earlier turns come from a small stock, so that requests share prefixes of many lengths."""
    stock = Random(random.randrange(16))
    earlier = [{"role": role, "content": _text(stock)} for role in ("user", "assistant") * random.randrange(3)]
    return [*earlier, {"role": "user", "content": _text(random)}]


def _generation(random: Random, limit: str, extras: list[Json]) -> Json:
    options = {"model": "any", limit: random.randint(1, 16), "stream": random.random() < 0.5}
    return options | {"temperature": random.choice([0, 0.8])} | random.choice([{}, {}, *extras])


def _chat(random: Random) -> Json:
    extras: list[Json] = [
        {"n": 2},
        {"logprobs": True, "top_logprobs": 3},
        {"stop": ["."], "cache_salt": f"tenant {random.randrange(3)}"},
        {"tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}], "tool_choice": "required"},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}},
    ]
    messages = [{"role": "system", "content": random.choice(SYSTEMS)}, *_turns(random)]
    return {"messages": messages} | _generation(random, "max_tokens", extras)


def _completion(random: Random) -> Json:
    return {"prompt": _text(random)} | _generation(random, "max_tokens", [{"n": 2}, {"echo": True, "logprobs": 2}])


def _response(random: Random) -> Json:
    extras: list[Json] = [{"store": False}, {"tools": [{"type": "function", "parameters": SCHEMA, **TOOL}]}]
    body = {"instructions": random.choice(SYSTEMS), "input": _turns(random)}
    return body | _generation(random, "max_output_tokens", extras)


def _message(random: Random) -> Json:
    extras: list[Json] = [{"stop_sequences": ["."]}, {"tools": [TOOL | {"input_schema": SCHEMA}]}]
    return {"system": random.choice(SYSTEMS), "messages": _turns(random)} | _generation(random, "max_tokens", extras)


def _llama_completion(random: Random) -> Json:
    extras: list[Json] = [{"n_probs": 2}, {"grammar": 'root ::= "yes" | "no"'}, {"json_schema": SCHEMA}]
    return {"prompt": random.choice(SYSTEMS) + _text(random)} | _generation(random, "n_predict", extras)


GENERATING: dict[str, Callable[[Random], Json]] = {
    "/v1/chat/completions": _chat,
    "/v1/completions": _completion,
    "/v1/responses": _response,
    "/v1/messages": _message,
    "/completion": _llama_completion,
}
POSTED: dict[str, Callable[[Random], Json]] = GENERATING | {
    "/v1/embeddings": lambda random: {"model": "any", "input": [_text(random), _text(random)]},
    "/v1/messages/count_tokens": lambda random: {"model": "any", "messages": _turns(random)},
    "/tokenize": lambda random: {"content": _text(random)},
    "/detokenize": lambda random: {"tokens": [random.randrange(200) for _ in range(8)]},
    "/apply-template": lambda random: {"messages": _turns(random)},
}
FETCHED = ["/", "/health", "/metrics", "/props", "/status", "/v1/models"]


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def spoiled(body: Json, random: Random) -> Json:
    body = copy.deepcopy(body)
    parent, key = random.choice(list(_places(body)))
    if random.random() < 0.15:
        del parent[key]
    else:
        parent[key] = random.choice(JUNK)
    return body
