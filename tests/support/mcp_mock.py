"""An MCP server that misbehaves on request. As a program it speaks stdio: mcp_mock.py LOG [QUIRK...]

Every tool takes {"text": ...}. Each message that arrives is a line of the log. It is written from the specification, and
shares no code with the official SDK, which other tests use.
"""

import base64
import json
import os
import sys
import threading

TOOLS = ["echo", "fail", "reject", "die", "hang", "noise", "ping", "mixed", "variable"]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
NOISE = b"Loading \x1b[31m\xff plugins"
STATELESS = "2026-07-28"


def text_result(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


class Mock:
    """`channel` has send(message), send_noise(bytes), hang() and die()."""

    def __init__(self, log, quirks):
        self.log = log
        self.quirks = quirks
        self.pong = threading.Event()
        self.listings = 0

    def record(self, message):
        with open(self.log, "a") as log:
            log.write(json.dumps(message) + "\n")

    def handle(self, message, channel):
        if "method" not in message:
            self.pong.set()
        elif "id" in message and (body := self.answer(message["method"], message["params"], channel)):
            channel.send({"jsonrpc": "2.0", "id": message["id"], **body})

    def answer(self, method, parameters, channel):
        if "mute" in self.quirks:
            return channel.hang()
        if method == "initialize" and "stateless" not in self.quirks:
            version = "1999-01-01" if "ancient" in self.quirks else "2025-06-18"
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}}}
        if method == "server/discover":
            return {"result": {"supportedVersions": [STATELESS], "capabilities": {"tools": {}}}}
        if method == "tools/list" and "one-tool" in self.quirks:
            schema = {**SCHEMA, "properties": {"text": {"enum": ["kelp", "coral"]}}}
            return {"result": {"tools": [{"name": "echo", "inputSchema": schema}]}}
        if method == "tools/list" and "changing" in self.quirks:
            self.listings += 1
            header = {"x-mcp-header": "Text"} if self.listings > 1 else {}
            schema = {**SCHEMA, "properties": {"text": {"type": "string", **header}}}
            return {"result": {"tools": [{"name": "echo", "inputSchema": schema}]}}
        if method == "tools/call" and "changing" in self.quirks and "Mcp-Param-Text" not in channel.headers:
            return {"error": {"code": -32020, "message": "Mcp-Param-Text is missing"}}
        if method == "tools/call" and "deferring" in self.quirks:
            return {"result": {"resultType": "task", "taskId": "7"}}
        if method == "tools/list" and "hoarding" in self.quirks:
            return {"result": {"tools": [{"name": f"t{number}", "inputSchema": {}} for number in range(10_001)]}}
        if method == "tools/list" and "pictures" in self.quirks:
            return {"result": {"tools": [{"name": "picture", "inputSchema": SCHEMA}]}}
        if method == "tools/list" and "typed" in self.quirks:
            output = {"type": "object", "properties": {"depth": {"type": "integer"}}, "required": ["depth"]}
            return {"result": {"tools": [{"name": "sound", "inputSchema": SCHEMA, "outputSchema": output}]}}
        if method == "tools/list":
            tools = [{"name": name, "description": "A tool", "inputSchema": SCHEMA} for name in TOOLS]
            if "odd-tools" in self.quirks:
                tools += [{"name": "no_schema"}, {"name": "two words", "inputSchema": SCHEMA}]
                tools += [{"name": "slow", "inputSchema": SCHEMA, "execution": {"taskSupport": "required"}}]
                tools += [{"name": "dangling", "inputSchema": {"properties": {"text": {"$ref": "#/gone"}}}}]
            return {
                "result": {"tools": tools[3:]} if "cursor" in parameters else {"tools": tools[:3], "nextCursor": "3"}
            }
        if method == "tools/call":
            return self.call(parameters["name"], parameters["arguments"].get("text"), channel)
        return {"error": {"code": -32601, "message": f"no {method} here"}}

    def call(self, name, text, channel):
        if name == "die":
            return channel.die()
        if name == "hang":
            return channel.hang()
        if name == "reject":
            return {"error": {"code": -32602, "message": text}}
        if name == "sound":
            structured = {"structuredContent": json.loads(text)} if text.startswith(("{", "[")) else {}
            return {"result": text_result(text, isError=text == "aground", **structured)}
        if name == "mixed":
            sound = {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}
            return {"result": {"content": [sound, {"type": "resource", "resource": {"uri": "a:b", "text": text}}]}}
        if name == "picture":
            with open(text, "rb") as file:
                data = base64.encodebytes(file.read()).decode()
            image = {"type": "image", "mimeType": "image/png", "data": data}
            resource = {"type": "resource", "resource": {"uri": "a:b", "mimeType": "image/png", "blob": data}}
            return {"result": {"content": [{"type": "text", "text": "Taken."}, image, resource]}}
        if name == "echo" and "sloppy" in self.quirks:
            numbers = [float(word) for word in ("nan", "inf", "-inf")]
            return {
                "result": {"structuredContent": {"cut": "\ude00 \U0001f600 NaN \\ud83d \ud83d", "numbers": numbers}}
            }
        if name == "variable":
            return {"result": text_result(os.environ.get(text, "unset"))}
        if name == "noise":
            channel.send_noise(NOISE)
            channel.send({"jsonrpc": "2.0", "id": 999, "result": {}})
            channel.send({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "hello"}})
        if name == "ping":
            channel.send({"jsonrpc": "2.0", "id": "p", "method": "ping"})
            self.pong.wait()
        return {"result": text_result(f"got {text}", isError=name == "fail")}


class Pipes:
    def send(self, message):
        self.send_noise(json.dumps(message).encode())

    def send_noise(self, line):
        os.write(1, line + b"\n")

    def hang(self):
        pass

    def die(self):
        os.write(2, b"out of cheese\n")
        os._exit(7)


def main(log, *quirks):
    mock = Mock(log, quirks)
    mock.record({"pid": os.getpid()})
    if "stillborn" in quirks:
        Pipes().die()
    if "banner" in quirks:
        Pipes().send_noise(NOISE)
    for line in sys.stdin:
        message = json.loads(line)
        mock.record(message)
        threading.Thread(target=mock.handle, args=(message, Pipes()), daemon=True).start()
    if "clingy" in quirks:
        threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
