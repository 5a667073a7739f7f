"""Messages, and their form in the library's JSON."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ._content import Content, Image, content_from, json_of


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """A JSON object; in an invalid call, as much as was written."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: Content
    """In a message from the library, a text; or a tuple, if it has images."""
    _: dataclasses.KW_ONLY
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """In a tool's message, the call that it answers."""
    name: str = ""
    """In a tool's message, the tool."""


Messages: TypeAlias = str | Iterable[Message | Mapping[str, Any]]
"""A text is one message from the user. A mapping is a message in OpenAI's form."""


def message_from(fields: Mapping[str, Any]) -> Message:
    return Message(
        fields["role"],
        content_from(fields["content"]),
        reasoning=fields.get("reasoning", ""),
        tool_calls=tuple(
            ToolCall(call["id"], call["name"], call["arguments"]) for call in fields.get("tool_calls", ())
        ),
        tool_call_id=fields.get("tool_call_id", ""),
        name=fields.get("name", ""),
    )


def fields_of(messages: Messages) -> list[dict[str, Any]]:
    if isinstance(messages, str):
        messages = [Message("user", messages)]
    if isinstance(messages, Mapping | Message):
        raise TypeError("messages must be a text or a list of messages, not one message")
    return [_fields(one) for one in messages]


def _fields(message: Message | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(message, Message):
        return dataclasses.asdict(message) | {"content": json_of(message.content)}
    if isinstance(message, str | Image):
        raise TypeError('a list of messages holds messages; put texts and images in one, as Message("user", [...])')
    return dict(message)
