"""The limits of docs/limits.md that one request or one file can reach, each with an input of any size."""

import json
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
CONTEXT = 4096
CHAT = "/v1/chat/completions"
FIXTURES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "models"


def compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def completion(**fields: Any) -> bytes:
    return compact({"prompt": "a", "n_predict": 0, **fields})


def _with_junk(junk: bytes) -> bytes:
    """A body of 7 keys and values, itself included, and whatever `junk` has beyond one."""
    return b'{"prompt":"a","n_predict":0,"junk":' + junk + b"}"


def _padded(text: str, size: int) -> str:
    return text + " " * (size - len(text))


def _nested(depth: int, opening: str, inside: str, closing: str) -> str:
    return opening * depth + inside + closing * depth


@dataclass(frozen=True)
class RequestLimit:
    """`body(most)` is answered by a server with the context CONTEXT, and `body(most + 1)` is refused."""

    name: str
    most: int
    body: Callable[[int], bytes]
    words: str  # in the refusal
    path: str = "/completion"
    status: int = 400


REQUEST_LIMITS = [
    RequestLimit("Bytes of a body", 32 * MIB, lambda size: completion().ljust(size), "--max-body", status=413),
    RequestLimit(
        "Levels of JSON", 128, lambda depth: _with_junk(_nested(depth - 1, "[", "", "]").encode()), "128 levels"
    ),
    RequestLimit(
        "JSON keys and values",
        4_000_000,
        lambda count: _with_junk(b"[0" + b",0" * (count - 8) + b"]"),
        "4000000 JSON keys and values",
        status=413,
    ),
    RequestLimit("Tokens of a prompt", CONTEXT - 1, lambda count: completion(prompt=[5] * count, n_predict=1), "-c"),
    RequestLimit("Replies", 128, lambda count: completion(n=count), "from 1 to 128"),
    RequestLimit("Prompts", 128, lambda count: completion(prompt=["a"] * count), "128 completions"),
    RequestLimit("Alternatives for a token", 100, lambda count: completion(n_probs=count), "from 0 to 100"),
    RequestLimit("Stop strings", 256, lambda count: completion(stop=["b"] * count), "256 strings"),
    RequestLimit("Bytes of a stop string", 4096, lambda size: completion(stop="b" * size), "4096 bytes"),
    RequestLimit("Bytes of a biased text", 4096, lambda size: completion(logit_bias={"b" * size: 1}), "4096 bytes"),
    RequestLimit("Bytes of a salt", 1024, lambda size: completion(cache_salt="s" * size), "1024 bytes"),
    RequestLimit("Response fields", 256, lambda count: completion(response_fields=["stop"] * count), "256 paths"),
    RequestLimit(
        "Inputs to embed", 2048, lambda count: compact({"input": ["a"] * count}), "at most 2048", "/v1/embeddings"
    ),
    RequestLimit(
        "Tokens with their pieces",
        MIB,
        lambda count: compact({"content": "a" + " a" * (count - 1), "with_pieces": True}),
        "at most 1048576",
        "/tokenize",
    ),
    RequestLimit("Bytes of a schema", 4 * MIB, lambda size: completion(json_schema=_padded("{}", size)), "4194304"),
    RequestLimit(
        "Levels of a schema",
        128,
        lambda depth: completion(json_schema='{"default":' + _nested(depth - 1, "[", "", "]") + "}"),
        "more than 128 deep",
    ),
    RequestLimit(
        "Keys of a schema's object",
        4096,
        lambda count: completion(json_schema={"default": {f"k{index}": 0 for index in range(count)}}),
        "more than 4096 keys",
    ),
    RequestLimit("Bytes of GBNF", MIB, lambda size: completion(grammar=_padded('root ::= "a"', size)), "1048576"),
    RequestLimit(
        "Levels of GBNF", 128, lambda depth: completion(grammar="root ::= " + _nested(depth, "(", '"a"', ")")), "128"
    ),
]


def _sparse(path: Path, start: bytes, size: int) -> None:
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def _start_of_png(width: int, height: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")


@dataclass(frozen=True)
class FileLimit:
    """`write` makes a file that is just past the limit. Its path follows `arguments`."""

    name: str
    write: Callable[[Path], object]
    arguments: tuple[str | Path, ...]
    words: str  # in the refusal


_RUN = ("run", FIXTURES / "llama", "Hi", "-t", "1", "-c", "128")
_SHOW = ("run", FIXTURES / "qwen3vl", "Hi", "-t", "1", "--image")
_TEMPLATE = (*_RUN, "--chat-template-file")
_ENDLESS = "{% set many = range(100000) %}{% for a in many %}{% for b in many %}{{ '' }}{% endfor %}{% endfor %}"

FILE_LIMITS = [
    FileLimit("Bytes of a file", lambda path: _sparse(path, b"a", 1024 * MIB + 1), (*_RUN, "-f"), "over 1.0 GiB"),
    FileLimit("Tokens of a prompt", lambda path: path.write_text("1" * 128), (*_RUN, "-f"), "the context holds 128"),
    FileLimit("Bytes of a template", lambda path: path.write_text("a" * (MIB + 1)), _TEMPLATE, "than 1 MiB"),
    FileLimit("Steps of a template", lambda path: path.write_text(_ENDLESS), _TEMPLATE, "steps"),
    FileLimit("Output of a template", lambda path: path.write_text("{{ 'a' * 67108865 }}"), _TEMPLATE, "64.0 MiB"),
    FileLimit("Bytes of an image", lambda path: _sparse(path, _start_of_png(8, 8), 64 * MIB + 1), _SHOW, "is 64.0 MiB"),
    FileLimit("Pixels of an image", lambda path: path.write_bytes(_start_of_png(8193, 8192)), _SHOW, "67108864"),
    FileLimit(
        "Keys of a GGUF file",
        lambda path: _sparse(path, struct.pack("<4sIQQ", b"GGUF", 3, 0, MIB + 1), 64 * MIB),
        ("inspect", "--metadata"),
        "claims 1048577",
    ),
]
