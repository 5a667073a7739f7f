"""What one client of the soak does. Each visit returns a word for what happened, or raises Fault."""

import http.client
import json
import socket
import struct
import time
from collections.abc import Callable
from contextlib import closing, suppress
from random import Random
from urllib.parse import urlsplit

from .bodies import FETCHED, GENERATING, POSTED, spoiled
from .client import Client, events

ANSWER_SECONDS = 300
# A spoiled request may be a valid one for a very long reply.
SPOILED_SECONDS = 5
LAST_EVENTS = {
    "/v1/chat/completions": [b"data: [DONE]"],
    "/v1/completions": [b"data: [DONE]"],
    "/v1/responses": [b"response.completed", b"response.incomplete"],
    "/v1/messages": [b"message_stop"],
    "/completion": [b'"stop":true'],
}
BROKEN_JSON = [b"", b"{", b"[]", b"null", b'{"a":1}}', b'{"a":"\xff"}', b"[" * 5000, b'{"a":' * 5000]
BROKEN_HTTP = [
    b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
    b"GET\r\n\r\n",
    b"GET /health HTTP/1.1\r\nHost: localhost\r\nno colon\r\n\r\n",
    b"GET /%zz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    b"GET /health HTTP/1.1\r\nHost: localhost\r\nLong: " + b"a" * 100_000 + b"\r\n\r\n",
    b"PUT /completion HTTP/1.1\r\nHost: localhost\r\n\r\n",
    b"POST /completion HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
    b"POST /completion HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n",
    b"POST /completion HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
]


class Fault(Exception):
    """An answer that the server must never give."""


def _outcome(status: int, answer: bytes, allowed: set[str], request: object) -> str:
    outcome = "overload" if status == 503 and b"overloaded" in answer else f"{status // 100}xx"
    if outcome != "overload" and outcome not in allowed:
        raise Fault(f"status {status}, {answer[:300]!r}, for {request!r:.1500}")
    return outcome


def _exchange(url: str, path: str, body: bytes | None, seconds: float = ANSWER_SECONDS) -> tuple[int, bytes]:
    deadline = time.monotonic() + seconds
    with closing(Client(url, seconds)) as client:
        client.send(path, body)
        with client.connection.getresponse() as response:
            answer = bytearray()
            while piece := response.read1():
                answer += piece
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{path} had not finished after {seconds} s")
            return response.status, bytes(answer)


def _is_whole(path: str, answer: bytes, is_stream: bool) -> bool:
    """An error that comes after status 200 shows only in the body."""
    try:
        parts = events(answer) if is_stream else [json.loads(answer)]
    except ValueError:
        return False
    last = answer.rstrip().rpartition(b"\n\n")[2]
    has_ended = not is_stream or any(mark in last for mark in LAST_EVENTS[path])
    return has_ended and not any(part.get("error") for part in parts)


def good(url: str, random: Random) -> str:
    path = random.choice([*POSTED, *GENERATING])
    body = POSTED[path](random)
    status, answer = _exchange(url, path, json.dumps(body).encode())
    if status == 200 and not _is_whole(path, answer, body.get("stream", False)):
        raise Fault(f"a reply that ends with {answer[-300:]!r}, for {(path, body)!r}")
    return _outcome(status, answer, {"2xx"}, (path, body))


def look(url: str, random: Random) -> str:
    path = random.choice(FETCHED)
    return _outcome(*_exchange(url, path, None), {"2xx"}, path)


def spoiled_value(url: str, random: Random) -> str:
    path = random.choice([*POSTED, *GENERATING])
    body = spoiled(POSTED[path](random), random)
    try:
        status, answer = _exchange(url, path, json.dumps(body).encode(), SPOILED_SECONDS)
    except TimeoutError:
        return "left"
    if status == 200 and not _is_whole(path, answer, not answer.lstrip().startswith((b"{", b"["))):
        raise Fault(f"a reply that ends with {answer[-300:]!r}, for {(path, body)!r}")
    return _outcome(status, answer, {"2xx", "4xx"}, (path, body))


def broken_json(url: str, random: Random) -> str:
    path, body = random.choice(list(POSTED)), random.choice(BROKEN_JSON)
    return _outcome(*_exchange(url, path, body), {"4xx"}, (path, body))


def _connect(url: str) -> socket.socket:
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port or 80), ANSWER_SECONDS)


def broken_http(url: str, random: Random) -> str:
    request = random.choice(BROKEN_HTTP)
    with _connect(url) as connection, http.client.HTTPResponse(connection) as response:
        # The refusal may come before the last byte is sent.
        with suppress(ConnectionError):
            connection.sendall(request)
        response.begin()
        return _outcome(response.status, response.read(), {"4xx"}, request)


def disconnect(url: str, random: Random) -> str:
    """Leaves in the middle of the request, or while it waits, is read or is answered; politely or with a reset."""
    path = random.choice(list(GENERATING))
    limits = dict.fromkeys(["max_tokens", "max_output_tokens", "n_predict"], 500)
    body = json.dumps(GENERATING[path](random) | limits | {"ignore_eos": True}).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    request = f"{head}\r\n\r\n".encode() + body
    with _connect(url) as connection:
        if random.random() < 0.5:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.sendall(request[: random.randrange(len(request))] if random.random() < 0.2 else request)
        time.sleep(random.choice([0, 0.01, 0.1, 1]) * random.random())
    return "left"


# With their weights.
VISITS: dict[Callable[[str, Random], str], int] = {
    good: 45,
    look: 5,
    spoiled_value: 20,
    broken_json: 5,
    broken_http: 5,
    disconnect: 20,
}
