"""Conversations for real chat templates, and the comparison of our renderings with a reference's."""

import datetime
import functools
import importlib.metadata
import json
from pathlib import Path

import jinja2
import jinja2.ext
import jinja2.sandbox
import pytest

NOW = datetime.datetime(2031, 3, 4, 12, 30)

WEATHER = {
    "type": "object",
    "properties": {
        "place": {"type": "string", "description": "A town, such as Besançon or <none>"},
        "unit": {"type": "string", "enum": ["C", "F"], "default": "C", "description": "It's optional"},
        "days": {"type": "array", "items": {"type": "integer", "minimum": 0}, "description": "From today"},
        "area": {
            "type": "object",
            "properties": {"radius": {"type": ["number", "null"], "maximum": 2.5}, "exact": {"type": "boolean"}},
            "required": ["radius"],
            "additionalProperties": False,
            "description": "Around the town",
        },
    },
    "required": ["place"],
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": 'The "forecast"\n', "parameters": WEATHER}},
    {
        "type": "function",
        "function": {"name": "time", "description": "Now", "parameters": {"type": "object", "properties": {}}},
    },
]


def say(role, content, **rest):
    return {"role": role, "content": content, **rest}


def call(identifier, name, arguments):
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


SYSTEM = say("system", "Be brief.\n")
QUESTION = say("user", "  Is it <b>raining</b> in 東京? 🌧\n")
ARGUMENTS = {"place": "Tōkyō\n", "days": [0, 1], "area": {"radius": 1.0, "exact": True, "shape": None}}
CALLS = [call("abcdefgh1", "weather", ARGUMENTS), call("abcdefgh2", "time", {})]
RESULTS = [
    say("tool", '{"rain": true}', tool_call_id="abcdefgh1", name="weather"),
    say("tool", "12:30", tool_call_id="abcdefgh2", name="time"),
]
THOUGHT = {"reasoning_content": "\nLook it up.\n", "thinking": "\nLook it up.\n"}
CONVERSATIONS = [
    [QUESTION],
    [SYSTEM, QUESTION, say("assistant", "Yes. "), say("user", "And now?")],
    [QUESTION, say("assistant", "<think>\nHmm.\n</think>\n\nYes."), QUESTION, say("assistant", "No.", **THOUGHT)],
    [SYSTEM, QUESTION, say("assistant", "", tool_calls=CALLS[:1]), RESULTS[0]],
    [QUESTION, say("assistant", "Wait.", tool_calls=CALLS, **THOUGHT), *RESULTS, say("assistant", "Yes."), QUESTION],
    [QUESTION, say("assistant", "", tool_calls=[call("abcdefgh1", "weather", json.dumps(ARGUMENTS))]), RESULTS[0]],
    [QUESTION, say("assistant", "Yes."), SYSTEM, QUESTION],
    [
        say("system", [{"type": "text", "text": "Look."}]),
        say("user", [{"type": "image"}, {"type": "text", "text": "?"}]),
    ],
]
SETTINGS = [
    {"add_generation_prompt": True},
    {"add_generation_prompt": False},
    {"add_generation_prompt": True, "enable_thinking": False},
    {"add_generation_prompt": True, "enable_thinking": True, "reasoning_effort": "low"},
]
CONTEXTS = [
    {"messages": messages, "tools": tools, "documents": None, "bos_token": "<s>", "eos_token": "</s>", **settings}
    for messages in CONVERSATIONS
    for tools in (None, TOOLS)
    for settings in SETTINGS
]


def trl_templates(prefix=""):
    """(name, source) of the chat templates that the trl package ships."""
    try:
        folder = Path(importlib.metadata.distribution("trl").locate_file("trl/chat_templates"))
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("the trl package is not installed")
    return [(path.stem, path.read_text(encoding="utf-8")) for path in sorted(folder.glob(f"{prefix}*.jinja"))]


class GenerationTag(jinja2.ext.Extension):
    tags = {"generation"}

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def refuse(message):
    raise jinja2.TemplateError(message)


def dump_json(value, ensure_ascii=False, **options):
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@functools.cache
def compile_template(source):
    extensions = [GenerationTag, jinja2.ext.loopcontrols]
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=extensions
    )
    environment.filters["tojson"] = dump_json
    return environment.from_string(source, {"raise_exception": refuse, "strftime_now": NOW.strftime})


def reference_render(source, context):
    return compile_template(source).render(context)


def compare(program, jobs, reference):
    """Renders each (name, source, contexts) both ways. Returns the differences, and how many the reference rendered."""
    request = [{"template": source, "contexts": contexts, "now": int(NOW.timestamp())} for _, source, contexts in jobs]
    results = iter(program(input=json.dumps(request)).stdout.splitlines())
    differences, rendered = [], 0
    for name, source, contexts in jobs:
        for index, context in enumerate(contexts):
            ours = json.loads(next(results))
            try:
                expected = {"text": reference(source, context)}
                rendered += 1
            except Exception as error:
                expected = {"error": repr(error)}
            if ours.get("text") != expected.get("text"):
                differences.append(f"{name}, context {index}:\n  ours     {ours}\n  expected {expected}")
    return differences, rendered
