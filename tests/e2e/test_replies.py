"""Calls in the syntax of real templates, through the reply's constraint and its parser."""

import json
import os
import random

import jsonschema
import pytest
from reply_cases import assert_round_trips, replay
from schema_cases import random_schema
from servers import with_markers
from template_cases import TOOLS, trl_templates

MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|eot_id|>"]
MARKERS += ["[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"]


@pytest.fixture(scope="module")
def folder(smollm, tmp_path_factory):
    return with_markers(smollm, tmp_path_factory.mktemp("tokenizer"), MARKERS)


@pytest.mark.parametrize("family", ["qwen2_5", "qwen3", "qwen3_coder_next", "llama3", "mistral", "nemotron"])
def test_a_turn_that_a_template_renders_is_allowed_and_read_back(tool, folder, family):
    assert_round_trips(tool, folder, family, "<|im_end|>")


@pytest.mark.parametrize("name", ["smollm2", "qwen3", "qwen3_coder_next", "qwen3_8", "llama3_2", "mistral_medium_3_5"])
def test_every_call_of_a_random_model_is_valid_for_its_tool(tool, folder, name):
    source = dict(trl_templates(name))[name]
    generator = random.Random(name)
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in TOOLS}
    for number in range(int(os.environ.get("BENTHIC_RANDOM_TOOLS", 12))):
        inner = json.dumps(random_schema(generator, depth=2))
        # These keywords can be relaxed, and a reference would lead to another root.
        if not any(keyword in inner for keyword in ('"not"', '"oneOf"', '"$ref"', '"minProperties"')):
            schemas[f"tool_{number}"] = {"type": "object", "properties": {"x": json.loads(inner)}}
    tools = [
        {"type": "function", "function": {"name": called, "description": "Does it", "parameters": schema}}
        for called, schema in schemas.items()
    ]
    results = replay(tool, folder, [{"template": source, "tools": tools, "replies": list(range(2 * len(tools)))}])
    for result in results:
        assert result["problems"] in ([], [] if result["ended"] else ["the reply was cut short inside the call"]), (
            result
        )
        assert result["text"] == "", result
        assert result["calls"] or not result["ended"], result
        for called, arguments in result["calls"]:
            jsonschema.validate(json.loads(arguments), schemas[called])
    assert sum(len(result["calls"]) for result in results) >= len(results) / 2
