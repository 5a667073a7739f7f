"""Holds what the server sends to the types of OpenAI's own SDK, and spells scripted replies for Qwen3's template."""

import functools
import json
import uuid

import openai
from pydantic import BaseModel, TypeAdapter
from template_cases import reference_render, trl_templates

# All that the server adds to the protocols. Any other unknown field is a slip.
EXTENSIONS = {"timings", "prompt_progress", "reasoning", "reasoning_content", "token_ids", "store", "status"}

adapter = functools.cache(TypeAdapter)


def unknown_fields(value):
    if isinstance(value, BaseModel):
        known = [getattr(value, name) for name in type(value).model_fields]
        return set(value.model_extra or {}) | unknown_fields(known)
    return set().union(*map(unknown_fields, value)) if isinstance(value, list) else set()


def strict(kind, data, extensions=EXTENSIONS):
    """The data as the SDK's type, with nothing coerced, missing or unknown."""
    value = adapter(kind).validate_json(json.dumps(data), strict=True)
    assert unknown_fields(value) <= extensions, data
    return value


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


def refusal(server, path, body, status=400):
    response = server.post(path, body)
    assert response.status == status, response.text
    return strict(openai.types.ErrorObject, response.json()["error"])


def new_salt():
    return uuid.uuid4().hex


def template(name="qwen3"):
    return dict(trl_templates(name))[name]


def assert_renders_as(server, path, body, source, **variables):
    """The request's prompt is what Jinja makes of the variables: once it has run, that text is wholly cached."""
    salt = new_salt()
    usage = server.call(path, {**body, "cache_salt": salt})["usage"]
    text = reference_render(source, {"add_generation_prompt": True, **variables})
    again = server.call("/v1/completions", {"prompt": text, "max_tokens": 0, "cache_salt": salt})["usage"]
    assert again["prompt_tokens"] == usage.get("prompt_tokens", usage.get("input_tokens")), text
    assert again["prompt_tokens_details"]["cached_tokens"] >= again["prompt_tokens"] - 1, text


def thought(text):
    return f"<think>\n{text}\n</think>\n\n"


def call(name, /, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


# Its keys are not in alphabetical order, so sorting them would show.
WEATHER = {
    "name": "weather",
    "description": "Tells the weather.",
    "parameters": {
        "type": "object",
        "properties": {"town": {"type": "string"}, "days": {"type": "integer"}},
        "required": ["town", "days"],
        "additionalProperties": False,
    },
}
CLOCK = {"name": "clock", "description": "Tells the time.", "parameters": {"type": "object", "properties": {}}}

TWO_CALLS = [("weather", {"town": "Tromsø", "days": 2}), ("weather", {"town": 'Le "Havre"', "days": 7})]
RULES = [
    ("<tool_response>", thought("Now I know.") + "Rain in both."),
    ("Compare", thought("Two towns.") + "Looking.\n" + "\n".join(call(name, **values) for name, values in TWO_CALLS)),
    ("Time?", call("clock")),
    ("Ponder", thought("Salt, mostly.") + "It is salty 🌊."),
    ("As JSON", thought("Not JSON yet.") + '{"town": "Oslo", "days": 3}'),
    ("Count", "one two three four five"),
    ("", "Hello."),
]
