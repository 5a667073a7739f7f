"""A small HTTP client. It ignores proxy settings and does little work of its own, since its time is measured too."""

import http.client
import json
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from .command import Failure

Json = dict[str, Any]


class Client:
    """One connection to the server at a base URL, which may end in /v1."""

    def __init__(self, url: str, timeout: float = 3600) -> None:
        parts = urlsplit(url)
        kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
        if parts.scheme not in kinds or not parts.netloc:
            raise Failure(f"'{url}' is not an address such as http://127.0.0.1:8080")
        self.connection = kinds[parts.scheme](parts.netloc, timeout=timeout)
        self.prefix = parts.path.rstrip("/").removesuffix("/v1")

    def close(self) -> None:
        self.connection.close()

    def send(self, path: str, body: bytes | None = None) -> None:
        method = "GET" if body is None else "POST"
        self.connection.request(method, self.prefix + path, body, {"Content-Type": "application/json"})

    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        self.send(path, body)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise Failure(f"{path} answered {response.status}: {answer[:500].decode(errors='replace')}")
        return answer


def call(url: str, path: str, body: Json | None = None, timeout: float = 3600) -> Any:
    """Each call has its own connection, because servers differ in when they close an idle one."""
    with closing(Client(url, timeout)) as client:
        answer = client.fetch(path, None if body is None else json.dumps(body).encode())
    try:
        return json.loads(answer)
    except ValueError:
        raise Failure(f"{path} did not answer with JSON: {answer[:200]!r}") from None


def events(stream: bytes) -> list[Json]:
    """The JSON of a whole stream of server-sent events."""
    return [json.loads(line.removeprefix(b"data:")) for line in stream.split(b"\n") if line.startswith(b"data: {")]
