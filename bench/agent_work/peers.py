"""A peer's time to its first token, through its llama-server."""

import http.client
import json
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comparison.engines import EngineError, Setup
from comparison.rows import IK

WARM_UP_TOKENS = 32


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _request(port: int, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        text = json.dumps(body) if body else None
        connection.request("POST" if body else "GET", path, text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise ConnectionError(f"{path} gave HTTP status {response.status}")
        fields: dict[str, Any] = json.load(response)
        return fields
    finally:
        connection.close()


def _wait_for(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        try:
            _request(port, "/health")
            return
        except ConnectionError:
            time.sleep(0.05)
    raise ConnectionError(f"exit status {server.returncode}")


def _prompt_seconds(port: int, tokens: Sequence[int]) -> float:
    body = {"prompt": tokens, "n_predict": 1, "temperature": 0, "cache_prompt": False}
    timings = _request(port, "/completion", body)["timings"]
    if timings["prompt_n"] != len(tokens):
        raise EngineError(f"it computed {timings['prompt_n']} of {len(tokens)} tokens")
    return float(timings["prompt_ms"]) / 1000


@dataclass(frozen=True)
class Peers:
    servers: dict[str, Path]
    model: Path
    threads: int
    context: int

    def first_token_seconds(self, setup: Setup, tokens: Sequence[int]) -> float:
        """By the peer's own clock, after a warm-up. It is given tokens, so it has no template or grammar to work on."""
        port = _free_port()
        flags = ["-m", self.model, "-t", self.threads, "-tb", self.threads, "-c", self.context, "-np", 1]
        flags += ["-fa", "on" if setup.flash_attention else "off", "--host", "127.0.0.1", "--port", port]
        if setup.engine == IK and setup.repack:
            flags.append("-rtr")
        command = [str(part) for part in (self.servers[setup.engine], *flags)]
        print(shlex.join(command), file=sys.stderr, flush=True)
        # Some of the peers' tools leave a log in the working folder.
        with (
            tempfile.TemporaryDirectory() as scratch,
            tempfile.TemporaryFile("w+", errors="replace") as log,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=scratch) as server,
        ):
            try:
                _wait_for(server, port)
                _prompt_seconds(port, tokens[-WARM_UP_TOKENS:])
                return _prompt_seconds(port, tokens)
            except ConnectionError as error:
                log.seek(0)
                raise EngineError(f"{error}: {' '.join(log.read().splitlines()[-1:])}") from error
            finally:
                server.kill()
