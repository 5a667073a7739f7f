"""Starts servers on a free loopback port, and talks to them."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

# Only a test that is failing waits this long.
PATIENCE = 300


def wait_until(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)

    def events(self):
        """Server-sent events as (name or None, data). Data that is JSON is parsed, and comments are left out."""
        events = []
        for block in self.text.split("\n\n"):
            fields = dict(line.split(": ", 1) for line in block.split("\n") if line and not line.startswith(":"))
            if "data" in fields:
                data = fields["data"]
                events.append((fields.get("event"), data if data == "[DONE]" else json.loads(data)))
        return events


class Server:
    """A running server. `url` has no path, and `lines` is its log so far."""

    def __init__(self, command, env=None, wait=True):
        merged = {**os.environ, "BENTHIC_API_KEY": None, "LLAMA_API_KEY": None, **(env or {})}
        self.process = subprocess.Popen(
            [str(part) for part in command],
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.lines = []
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        try:
            self.url = self.wait_for_log(r"listening at (\S+)")[1]
            self.host, self.port = urlsplit(self.url).hostname, urlsplit(self.url).port
            if wait:
                self.wait_for_log("ready: ")
        except BaseException:
            self.process.kill()
            raise

    def _read_log(self):
        with self.process.stderr as log:
            for line in log:
                self.lines.append(line)

    @property
    def log(self):
        return "".join(self.lines)

    def wait_for_log(self, pattern):
        """The first match in the log."""

        def find():
            running = self._reader.is_alive()
            match = re.search(pattern, self.log)
            assert match or running, f"the server ended:\n{self.log}"
            return match

        return wait_until(find, f"{pattern} in the log")

    def connect(self):
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)

    def socket(self):
        return socket.create_connection((self.host, self.port), timeout=PATIENCE)

    def send(self, method, path, body=None, headers=None):
        """Returns the connection without waiting for a response. A body that is not bytes goes as JSON."""
        connection = self.connect()
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
        return connection

    def request(self, method, path, body=None, headers=None):
        connection = self.send(method, path, body, headers)
        try:
            return read_response(connection)
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def call(self, path, body=None, headers=None):
        """The JSON of a GET, or with a body of a POST, that must succeed."""
        response = self.get(path, headers) if body is None else self.post(path, body, headers)
        assert response.status == 200, response.text
        return response.json()

    def metrics(self):
        """Each sample of /metrics, under its name with its labels."""
        lines = [line.rsplit(" ", 1) for line in self.get("/metrics").text.splitlines() if not line.startswith("#")]
        return {name: float(value) for name, value in lines}

    def wait(self):
        """The exit status."""
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._reader.join()

    def stop(self):
        """Fails if the server had crashed or does not end cleanly, unless the test has ended it already."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGTERM)
            assert self.wait() == 0, self.log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def read_response(connection):
    response = connection.getresponse()
    return Response(response.status, response.headers, response.read())


def with_markers(source, target, markers):
    """Copies a folder's tokenizer, adding tokens. Those of the form <|...|> are control tokens."""
    tokenizer = json.loads((source / "tokenizer.json").read_text(encoding="utf-8"))
    first = max(*tokenizer["model"]["vocab"].values(), *(token["id"] for token in tokenizer["added_tokens"])) + 1
    for number, marker in enumerate(markers, first):
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        tokenizer["added_tokens"].append({"id": number, "content": marker, "special": marker.startswith("<|"), **plain})
    (target / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    (target / "tokenizer_config.json").write_bytes((source / "tokenizer_config.json").read_bytes())
    return target
