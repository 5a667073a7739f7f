"""What a stream yields. A round brings progress, then reasoning and text, then its message, its calls and their results."""

import dataclasses
import enum
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._messages import Message, ToolCall, message_from


@dataclass(frozen=True)
class Result:
    """Of a whole job, or of one reply in it."""

    finish: str
    """answered, tool_calls, stop_string, max_tokens, context_full, cancelled, round_limit, repeating or computed."""
    text: str
    message: Message
    """The last reply, ready to join the conversation."""
    tokens: list[int]
    """Those that the last reply sampled, or those of a restored state."""
    reused: int
    """Prompt tokens that came from the cache."""
    computed: int
    """Prompt tokens that went through the model."""
    generated: int
    rounds: int
    calls: int
    invalid_calls: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class _InRound:
    round: int


@dataclass(frozen=True)
class ProgressEvent(_InRound):
    """Of the prompt's `total` tokens, `done` have been reused or computed."""

    total: int
    reused: int
    done: int
    seconds: float


@dataclass(frozen=True)
class ReasoningEvent(_InRound):
    text: str


@dataclass(frozen=True)
class TextEvent(_InRound):
    text: str


@dataclass(frozen=True)
class MessageEvent(_InRound):
    message: Message
    result: Result


@dataclass(frozen=True)
class ToolCallEvent(_InRound):
    """An agent does not start the call until the next event is asked for."""

    call: ToolCall


@dataclass(frozen=True)
class InvalidCallEvent(_InRound):
    call: ToolCall
    problem: str


@dataclass(frozen=True)
class ToolResultEvent(_InRound):
    call_id: str
    name: str
    text: str
    is_error: bool
    seconds: float
    images: int = 0
    """How many the model sees. They are in the agent's messages."""


@dataclass(frozen=True)
class DoneEvent(_InRound):
    result: Result


Event: TypeAlias = (
    ProgressEvent
    | ReasoningEvent
    | TextEvent
    | MessageEvent
    | ToolCallEvent
    | InvalidCallEvent
    | ToolResultEvent
    | DoneEvent
)


class EventType(enum.IntEnum):
    """As in benthic.h."""

    PROGRESS = 1
    REASONING = 2
    TEXT = 3
    MESSAGE = 4
    TOOL_CALL = 5
    INVALID_CALL = 6
    TOOL_RESULT = 7
    DONE = 8
    RUN_TOOL = 9
    STOP_TOOL = 10


def result_from(raw: Mapping[str, Any]) -> Result:
    fields = {field.name: raw[field.name] for field in dataclasses.fields(Result)}
    fields["message"] = message_from(json.loads(raw["message"]))
    return Result(**fields)


def event_from(raw: Mapping[str, Any]) -> Event | None:
    """None for the events that are not a listener's."""
    number = raw["round"]
    match raw["type"]:
        case EventType.PROGRESS:
            return ProgressEvent(*raw["progress"], round=number)
        case EventType.REASONING:
            return ReasoningEvent(raw["text"], round=number)
        case EventType.TEXT:
            return TextEvent(raw["text"], round=number)
        case EventType.MESSAGE:
            result = result_from(raw["result"])
            return MessageEvent(result.message, result, round=number)
        case EventType.TOOL_CALL:
            return ToolCallEvent(ToolCall(*raw["call"]), round=number)
        case EventType.INVALID_CALL:
            return InvalidCallEvent(ToolCall(*raw["call"]), raw["text"], round=number)
        case EventType.TOOL_RESULT:
            call_id, name, _ = raw["call"]
            return ToolResultEvent(
                call_id, name, raw["text"], raw["is_error"], raw["seconds"], raw["images"], round=number
            )
        case EventType.DONE:
            return DoneEvent(result_from(raw["result"]), round=number)
    return None
