"""Jobs for a server that can be made any size. Each is a series of requests that must all succeed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pydoc_data.topics import topics
from typing import Any

from .refusals import CHAT, compact, completion

Requests = Iterable[tuple[str, bytes]]

PROSE = " ".join(topics.values())
# What a page of 128 tokens takes of the cache: the scripted model's in memory, and the tiny checkpoint's on disk.
PAGE_KIB = 4
FILE_KIB = 40


@dataclass(frozen=True)
class Job:
    name: str
    usual: int
    requests: Callable[[int], Requests]
    flags: Callable[[int], str] = lambda _: ""
    needs_disk: bool = False  # which the scripted server lacks


def _prose(size: int) -> str:
    return (PROSE * (size // len(PROSE) + 1))[:size]


def _user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}


def _chat(messages: list[dict[str, Any]], **fields: Any) -> Requests:
    return [(CHAT, compact({"messages": messages, "max_tokens": 4, **fields}))]


def _rounds(count: int) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for index in range(count):
        call = {"id": f"call{index}", "function": {"name": "read", "arguments": f'{{"line": {index}}}'}}
        yield call, {"role": "tool", "tool_call_id": f"call{index}", "content": PROSE[index : index + 200]}


def _messages(count: int) -> Requests:
    messages = [_user("Read it.")]
    for call, result in _rounds(count // 2):
        messages += [{"role": "assistant", "tool_calls": [call]}, result]
    return _chat(messages)


def _calls(count: int) -> Requests:
    calls, results = zip(*_rounds(count), strict=True)
    return _chat([_user("Read it."), {"role": "assistant", "tool_calls": calls}, *reversed(results)])


def _schema(properties: int) -> dict[str, Any]:
    names = [f"field_{index:05}" for index in range(properties)]
    return {"type": "object", "properties": dict.fromkeys(names, {"type": "string"}), "required": names}


def _tools(count: int) -> Requests:
    def tool(index: int, **fields: Any) -> dict[str, Any]:
        return {"type": "function", "function": {"name": f"tool_{index:05}", **fields}}

    names = [tool(index) for index in range(count)]
    tools = [tool(index, parameters=_schema(3)) for index in range(count)]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": names}}
    return _chat([_user("Call one.")], tools=tools, tool_choice=choice)


def _count(text: str) -> Requests:
    return [("/v1/messages/count_tokens", compact({"messages": [_user(text)]}))]


def _pages(entries: int) -> Requests:
    """Fills a cache of that many entries, and then replaces them all."""
    return (("/completion", completion(prompt=[*divmod(number, 256)] * 64)) for number in range(2 * entries))


JOBS = [
    Job("Bytes of a prompt", 100_000, lambda size: _chat([_user(_prose(size))])),
    Job("Bytes of one word", 100_000, lambda size: _chat([_user("a" * size)])),
    Job("Bytes to count", 3_000_000, lambda size: _count(_prose(size))),
    Job("Bytes of one word to count", 1_000_000, lambda size: _count("a" * size), lambda _: "-c 32768"),
    Job("Messages", 400, _messages),
    Job("Calls in one message", 400, _calls),
    Job("Tools", 400, _tools),
    Job("Properties of a schema", 400, lambda count: [("/completion", completion(json_schema=_schema(count)))]),
    Job(
        "Keys of an object",
        100_000,
        lambda count: [("/completion", completion(junk={f"k{index}": 0 for index in range(count)}))],
    ),
    Job("Inputs to embed", 200, lambda count: [("/v1/embeddings", compact({"input": [*map(str, range(count))]}))]),
    Job(
        "Stored responses",
        100,
        lambda count: (("/v1/responses", compact({"input": PROSE[at : at + 2000]})) for at in range(count)),
    ),
    Job("Cache entries in memory", 300, _pages, lambda entries: f"--cache-ram {entries * PAGE_KIB}K"),
    Job("Cache entries on disk", 100, _pages, lambda count: f"--cache-ram 1M --cache-disk {count * FILE_KIB}K", True),
]
