"""The server of mcp_mock.py over streamable HTTP, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mcp_mock import Mock


class Exchange(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def record(self, message):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.mock.record({**message, "verb": self.command, "headers": headers})

    def do_DELETE(self):
        self.record({})
        self.begin(200)

    def do_GET(self):
        self.record({})
        self.begin(200, Content_Type="text/event-stream")
        self.send_noise(self.server.withheld)

    def do_POST(self):
        server, quirks = self.server, self.server.mock.quirks
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/mcp":
            return self.begin(307, Location="/mcp")
        self.record(message)
        self.method = message.get("method")
        server.session += self.method == "initialize"
        if "locked" in quirks:
            return self.begin(401)
        if "broken" in quirks or (self.method == "tools/call" and "forgetful" in quirks and server.session == 1):
            return self.begin(500 if "broken" in quirks else 404)
        if self.method and "id" in message:
            media = "application/json" if "json" in quirks else "text/event-stream"
            self.begin(200, Content_Type=media, Mcp_Session_Id=f"session-{server.session}")
        else:
            self.begin(202)
        server.mock.handle(message, self)

    def send(self, message):
        data = json.dumps(message).encode()
        if "json" in self.server.mock.quirks:
            self.wfile.write(data)
        elif "resuming" in self.server.mock.quirks and self.method == "tools/call":
            self.server.withheld = data
            self.wfile.write(b"id: 41\nretry: 1\ndata:\n\n")
        else:
            self.send_noise(data)

    def send_noise(self, data):
        self.wfile.write(b": a comment\r\ndata: " + data + b"\r\n\r\n")

    def hang(self):
        self.rfile.read(1)  # until the client hangs up

    def die(self):
        pass


class HttpMock(ThreadingHTTPServer):
    def __init__(self, log, quirks):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.mock = Mock(log, quirks)
        self.session = 0
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
