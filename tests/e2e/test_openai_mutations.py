"""Every place in a rich request of each protocol takes every odd value in turn. None may be the server's fault."""

import copy
import json

import pytest
from openai_checks import RULES, WEATHER, template
from servers import read_response

ODD_VALUES = [None, True, -1, 0, 0.5, 1e30, 2**63, "", "\0{", [], [None], [[0]], {}, {"type": 1}]

SAMPLING = {
    **dict.fromkeys(["temperature", "top_k", "top_p", "min_p", "repeat_penalty", "repeat_last_n", "seed", "n_keep"], 1),
    **dict.fromkeys(["presence_penalty", "frequency_penalty", "reasoning_budget"], 1),
    "logit_bias": {"5": 1},
    "stop": ["x"],
    "speculative": {"n_max": 2, "n_min": 1, "p_min": 0.5},
    "cache_salt": "a",
    "cache_prompt": True,
    "ignore_eos": False,
}
SCHEMA = {"type": "object", "properties": {"a": {"type": "array", "items": {"enum": [1]}, "maxItems": 2}}}
CALL = {"name": "weather", "arguments": "{}"}
BODIES = {
    "/v1/chat/completions": {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "reasoning": "Hm", "tool_calls": [{"id": "a", "type": "function", "function": CALL}]},
            {"role": "tool", "tool_call_id": "a", "name": "weather", "content": "rain"},
        ],
        "tools": [{"type": "function", "function": {**WEATHER, "strict": True}}],
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
        "parallel_tool_calls": True,
        "reasoning_effort": "low",
        "chat_template_kwargs": {"enable_thinking": True, "other": 1},
        "continue_final_message": False,
        "n": 2,
        "max_tokens": 3,
        "top_logprobs": 1,
        "stream": True,
        "stream_options": {"include_usage": True},
    },
    "/v1/responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
            {"type": "function_call", "call_id": "a", **CALL},
            {"type": "custom_tool_call", "call_id": "b", "namespace": "n", "name": "patch", "input": "x"},
            {"type": "function_call_output", "call_id": "a", "output": "rain"},
        ],
        "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "patch", "format": {}}]}],
        "text": {"format": {"type": "json_schema", "schema": SCHEMA, "strict": True}},
        "reasoning": {"effort": "low", "summary": "auto"},
        "include": ["message.output_text.logprobs"],
        "previous_response_id": None,
        "metadata": {"a": "b"},
        "max_output_tokens": 3,
        "stream": True,
    },
    "/v1/completions": {
        **SAMPLING,
        "prompt": ["a", [5, "b"]],
        "grammar": 'root ::= "a"+',
        "echo": True,
        "logprobs": 1,
        "suffix": None,
        "max_tokens": 3,
    },
    "/v1/embeddings": {"input": ["a", [5]], "dimensions": 2, "encoding_format": "base64"},
}


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


def replaced(value, place, odd):
    if not place:
        return odd
    changed = copy.copy(value)
    changed[place[0]] = replaced(value[place[0]], place[1:], odd)
    return changed


@pytest.mark.parametrize("path", BODIES)
def test_an_odd_value_is_answered_or_refused_before_any_work(scripted, path):
    server = scripted(RULES, "-n", 3, "-c", 1024, template=template())
    assert server.post(path, BODIES[path]).status == 200
    connection, faults = server.connect(), []
    for place in places(BODIES[path]):
        for odd in ODD_VALUES:
            connection.request("POST", path, json.dumps(replaced(BODIES[path], place, odd)).encode())
            response = read_response(connection)
            failed_late = response.status == 200 and '"error":{' in response.text
            if response.status not in (200, 400) or failed_late:
                faults.append((place, odd, response.text[-200:]))
    connection.close()
    assert faults == []
