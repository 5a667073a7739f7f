"""Starts a server on loopback, with an empty disk cache, and stops it."""

import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .client import Client
from .command import Failure

BENTHIC = "{program} serve {model} --port {port}"
PLACEHOLDERS = "{port}, {model} and {program} in it are filled in"
START_SECONDS = 600
STOP_SECONDS = 60


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def failure(self, what: str) -> Failure:
        lines = self.log.read_text(errors="replace").splitlines()[-10:]
        return Failure("\n".join([f"{what}; its last output:", *lines]))

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise self.failure(f"the server ended with status {self.process.returncode}")

    def wait_until_healthy(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check_alive()
            try:
                with closing(Client(self.url, timeout=5)) as client:
                    client.fetch("/health")
                return
            except (Failure, OSError):
                time.sleep(0.05)
        raise self.failure(f"the server was not healthy after {START_SECONDS} s")

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _words(command: str, values: dict[str, object]) -> list[str]:
    if "{port}" not in command:
        raise Failure(f"the command '{command}' needs {{port}}, to say where it listens")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Failure(f"the command '{command}' cannot be read: {error}") from None
    for name, value in values.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    return words


@contextmanager
def serve(command: str, program: Path, model: str) -> Iterator[Server]:
    port = free_port()
    words = _words(command, {"port": port, "program": program, "model": model})
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        environment = {**os.environ, "BENTHIC_CACHE": scratch}
        with log.open("wb") as output:
            process = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        server = Server(f"http://127.0.0.1:{port}", process, log)
        try:
            server.wait_until_healthy()
            yield server
        finally:
            server.stop()
