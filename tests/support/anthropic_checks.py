"""Holds the Messages API's answers to the `anthropic` SDK's own types, and to the protocol's order of events."""

import json
import re

import anthropic
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from pydantic import BaseModel, TypeAdapter

EVENT = TypeAdapter(RawMessageStreamEvent)
LETTERS = {
    "message_start": "M",
    "thinking": "(r",
    "thinking_delta": "r",
    "signature_delta": "s",
    "text": "(t",
    "text_delta": "t",
    "tool_use": "(c",
    "input_json_delta": "c",
    "content_block_stop": ")",
    "message_delta": "D",
    "message_stop": "E",
}
# Only a last call may lack its stop event.
ORDER = re.compile(r"M(\((rr+s|tt+|cc+)\))*(\(c+)?DE")


def client_for(server, key="none"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0, _strict_response_validation=True)


def assert_known_fields(value):
    """The SDK's types keep a misspelt field as an extra one."""
    if isinstance(value, BaseModel):
        assert not value.model_extra, value
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            assert_known_fields(item)


def checked(adapter, data):
    assert_known_fields(adapter.validate_json(json.dumps(data), strict=True))
    return data


def checked_message(data):
    return checked(TypeAdapter(Message), data)


def checked_error(response, status=400):
    assert response.status == status, response.text
    return checked(TypeAdapter(ErrorResponse), response.json())["error"]


def assemble(events):
    """The message that a stream's (name, data) pairs add up to, with only the blocks that were stopped."""
    assert all(name == data["type"] for name, data in events)
    events = [checked(EVENT, data) for name, data in events if name != "ping"]
    kinds = [(event.get("content_block") or event.get("delta") or {}).get("type", event["type"]) for event in events]
    assert ORDER.fullmatch("".join(LETTERS[kind] for kind in kinds)), kinds

    content, block, arguments = [], None, ""
    for event in events[1:-2]:
        assert event["index"] == len(content)
        if event["type"] == "content_block_start":
            block, arguments = dict(event["content_block"]), ""
        elif event["type"] == "content_block_stop":
            content.append({**block, "input": json.loads(arguments)} if block["type"] == "tool_use" else block)
        else:
            arguments += event["delta"].get("partial_json", "")
            for key in event["delta"].keys() & {"text", "thinking", "signature"}:
                block[key] += event["delta"][key]
    return {**events[0]["message"], **events[-2]["delta"], "content": content, "usage": events[-2]["usage"]}


def prompt_size(usage):
    return usage["input_tokens"] + usage["cache_creation_input_tokens"] + usage["cache_read_input_tokens"]
