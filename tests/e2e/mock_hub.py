"""A Hugging Face hub on loopback, with the faults of a real network on request."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

PAGE_SIZE = 4


def is_large(name):
    return name.endswith((".gguf", ".safetensors"))


def file_hash(name, data):
    if is_large(name):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@dataclass
class Repository:
    files: dict
    token: str | None = None  # gated, if set
    listed: dict = field(default_factory=dict)  # by file name, what replaces fields of its entry
    served: dict = field(default_factory=dict)  # by file name, what is sent in place of its contents
    sha: str | None = None

    @property
    def commit(self):
        hashes = sorted((name, file_hash(name, data)) for name, data in self.files.items())
        return self.sha or hashlib.sha1(repr(hashes).encode()).hexdigest()

    def entry(self, name):
        data = self.files[name]
        entry = {"type": "file", "path": name, "size": len(data), "oid": file_hash("", data)}
        if is_large(name):
            entry["lfs"] = {"oid": file_hash(name, data), "size": len(data), "pointerSize": 134}
        return entry | self.listed.get(name, {})


@dataclass
class Request:
    file: str | None
    offset: int
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass  # a client that has the header it wanted hangs up

    def reply(self, status, body=b"", headers=None, cut_after=None):
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut_after])
        self.close_connection = cut_after is not None

    def do_GET(self):
        hub = self.server
        url = urlsplit(self.path)
        api = re.fullmatch(r"/api/models/([^/]+/[^/]+)/(revision|tree)/\w+", url.path)
        resolve = re.fullmatch(r"/([^/]+/[^/]+)/resolve/\w+/(.+)", url.path)
        name = unquote(resolve[2]) if resolve else None
        offset = int(re.match(r"bytes=(\d+)-", self.headers.get("Range", "bytes=0-"))[1])
        hub.requests.append(Request(name, offset, self.headers.get("Authorization")))
        if hub.canned:
            return self.reply(*hub.canned.pop(0))
        repository = hub.repositories.get((api or resolve or [None, None])[1])
        if repository is None:
            return self.reply(401, {"error": "Invalid username or password."}, {"X-Error-Code": "RepoNotFound"})
        if resolve:
            return self.send_file(resolve[1], repository, name, offset)
        if api[2] == "revision":
            return self.reply(200, {"id": api[1], "sha": repository.commit})
        start = int(parse_qs(url.query).get("cursor", [0])[0])
        entries = [{"type": "directory", "path": "onnx", "size": 0, "oid": "0" * 40}]
        entries += map(repository.entry, repository.files)
        more = {"Link": f'<{hub.link_url}{url.path}?recursive=true&cursor={start + PAGE_SIZE}>; rel="next"'}
        self.reply(200, entries[start : start + PAGE_SIZE], more if start + PAGE_SIZE < len(entries) else {})

    do_HEAD = do_GET

    def send_file(self, repository_name, repository, name, offset):
        hub = self.server
        if hub.checks_tokens and repository.token and self.headers.get("Authorization") != f"Bearer {repository.token}":
            return self.reply(401, {"error": "restricted"}, {"X-Error-Code": "GatedRepo"})
        if name not in repository.files:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repository.commit})
        if is_large(name) and hub.storage_url:
            return self.reply(302, headers={"Location": f"{hub.storage_url}/{repository_name}/resolve/x/{quote(name)}"})
        if is_large(name):
            hub.before_large_file()
        data = repository.served.get(name, repository.files[name])
        headers = {"ETag": f'"{file_hash(name, repository.files[name])}"', "X-Repo-Commit": repository.commit}
        offset = offset if hub.resumes else 0
        if offset:
            headers["Content-Range"] = f"bytes {offset}-{len(data) - 1}/{len(data)}"
        cut_after = hub.cuts.pop(0) if is_large(name) and hub.cuts else None
        self.reply(206 if offset else 200, data[offset:], headers, cut_after)


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = self.link_url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.requests = []
        self.canned = []  # (status, body) for the next requests
        self.cuts = []  # for the next large files, the bytes after which the connection breaks
        self.resumes = True
        self.checks_tokens = True
        self.storage_url = None  # where large files are redirected to
        self.before_large_file = lambda: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def add(self, name, files, **details):
        self.repositories[name] = Repository(dict(files), **details)
        return self.repositories[name]

    def offsets(self, name):
        """Where each request for a file started."""
        return [request.offset for request in self.requests if request.file == name]

    def fetched(self):
        return {request.file for request in self.requests if request.file}
