"""The server as an HTTP server: framing, guards and limits."""

import http.client
import json
import socket

import pytest
from servers import Response, read_response, wait_until

CHAT = "/v1/chat/completions"
RULES = [("", "Hello there.")]
QUESTION = {"messages": [{"role": "user", "content": "Hi"}]}
BODY = json.dumps(QUESTION).encode()


@pytest.fixture(scope="module")
def plain(start_scripted):
    with start_scripted(RULES) as server:
        yield server


@pytest.fixture(scope="module")
def guarded(start_scripted):
    flags = ["--api-key", "one,two", "--allow-host", "box.internal", "--allow-origin", "http://localhost:3000"]
    with start_scripted(RULES, *flags, "--max-body", "4K") as server:
        yield server


def head(*headers, line=f"POST {CHAT} HTTP/1.1"):
    return "\r\n".join([line, "Host: localhost", *headers, "", ""]).encode()


def receive(stream):
    response = http.client.HTTPResponse(stream)
    response.begin()
    return Response(response.status, response.headers, response.read())


def everything(stream):
    with stream.makefile("rb") as file:
        return file.read()


def text_of(response):
    assert response.status == 200, response.text
    return response.json()["choices"][0]["message"]["content"]


def test_one_connection_takes_whole_streamed_refused_and_head_requests(plain):
    connection = plain.send("POST", CHAT + "?beta=true", QUESTION)
    assert text_of(read_response(connection)) == "Hello there."
    first_socket = connection.sock
    connection.request("POST", CHAT, json.dumps({**QUESTION, "stream": True}))
    assert read_response(connection).events()[-1] == (None, "[DONE]")
    connection.request("POST", CHAT, b"{")
    assert read_response(connection).status == 400
    connection.request("HEAD", "/health")
    response = read_response(connection)
    assert (response.status, response.headers["content-length"], response.body) == (200, "15", b"")
    connection.request("GET", "/health")
    assert read_response(connection).json() == {"status": "ok"}
    assert connection.sock is first_socket
    connection.close()


def test_pipelined_requests_are_answered_in_order(plain):
    with plain.socket() as stream:
        last = head("Connection: close", line="GET /version HTTP/1.1")
        stream.sendall(head(f"Content-Length: {len(BODY)}") + BODY + b"\r\n" + last)
        answers = everything(stream)
    assert answers.count(b"HTTP/1.1 200 OK") == 2
    assert answers.index(b"Hello there.") < answers.index(b'"version"')


def test_a_chunked_body_of_megabytes_is_read(plain):
    body = json.dumps({**QUESTION, "unknown": "x" * 3_000_000}).encode()
    connection = plain.connect()
    connection.request("POST", CHAT, (body[start : start + 70_001] for start in range(0, len(body), 70_001)))
    assert text_of(read_response(connection)) == "Hello there."
    connection.close()


def test_a_client_that_expects_100_is_told_to_go_on(plain):
    with plain.socket() as stream:
        stream.sendall(head(f"Content-Length: {len(BODY)}", "Expect: 100-continue"))
        assert stream.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        stream.sendall(BODY)
        assert text_of(receive(stream)) == "Hello there."


def test_a_stream_over_http_1_0_is_not_chunked(plain):
    body = json.dumps({**QUESTION, "stream": True}).encode()
    with plain.socket() as stream:
        stream.sendall(head(f"Content-Length: {len(body)}", line=f"POST {CHAT} HTTP/1.0") + body)
        headers, events = everything(stream).split(b"\r\n\r\n", 1)
    assert b"chunked" not in headers
    assert events.startswith(b"data: {") and events.endswith(b"data: [DONE]\n\n")


def test_a_request_id_is_echoed_only_if_it_is_harmless(plain):
    assert plain.get("/health", {"X-Request-Id": "trace-1.a_b"}).headers["x-request-id"] == "trace-1.a_b"
    given = ["a b", "<b>", "\x7e\xe9", "a" * 129, ""]
    ids = {plain.get("/health", {"X-Request-Id": text}).headers["x-request-id"] for text in given}
    assert len(ids) == len(given) and all(text.startswith("req_") for text in ids)


def test_wrong_paths_methods_and_bytes_get_a_reason(plain):
    assert plain.get("/v1/nothing").json()["error"]["message"] == "this server has no route /v1/nothing"
    response = plain.get(CHAT)
    assert (response.status, response.headers["allow"]) == (405, "POST")
    assert plain.post(CHAT, BODY, {"Content-Encoding": "gzip"}).status == 415
    assert plain.get("/health", {"Cookie": "a" * 70_000}).status == 431
    assert "nested" in plain.post(CHAT, b'{"a":' + b"[" * 100_000).json()["error"]["message"]
    with plain.socket() as stream:
        stream.sendall(b"\x16\x03\x01 this is not HTTP\r\n\r\n")
        assert receive(stream).status == 400


def test_limits_within_a_request_are_named(plain):
    for fields, status, words in [
        ({"unknown": [0] * 4_000_000}, 413, "4000000"),
        ({"stop": ["a"] * 257}, 400, "256"),
        ({"stop": "a" * 4097}, 400, "4096"),
        ({"n": 129}, 400, "128"),
    ]:
        response = plain.post(CHAT, {**QUESTION, **fields})
        assert response.status == status and words in response.text


def test_a_path_cannot_forge_a_line_in_the_log(plain):
    assert plain.get("/a%0Abenthic:%20forged%1B").status == 404
    plain.wait_for_log(r"GET /a\?benthic:\?forged\? 404 ")


def test_ipv6_is_served(scripted):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = scripted(RULES, "--host", "::1")
    assert server.url.startswith("http://[::1]:")
    assert text_of(server.post(CHAT, QUESTION)) == "Hello there."
    assert "warning" not in server.log


KEY = {"Authorization": "Bearer one"}


def test_a_key_guards_all_but_health_version_and_the_page(guarded):
    assert [guarded.get(path).status for path in ("/health", "/version", "/")] == [200] * 3
    assert [guarded.get(path).status for path in ("/status", "/metrics", "/v1/models")] == [401] * 3
    assert guarded.post(CHAT, QUESTION).headers["www-authenticate"] == "Bearer"
    assert guarded.post(CHAT, QUESTION, {"Authorization": "Bearer three"}).status == 401
    assert text_of(guarded.post(CHAT, QUESTION, KEY)) == "Hello there."
    assert text_of(guarded.post(CHAT, QUESTION, {"x-api-key": "two"})) == "Hello there."


def test_keys_come_from_a_file_or_the_environment(scripted, tmp_path):
    def admits(server, key):
        return server.get("/status", {"x-api-key": key}).status == 200

    (tmp_path / "keys").write_bytes(b"# staff\r\nalpha\r\n\r\n beta \n")
    server = scripted(RULES, "--api-key-file", tmp_path / "keys", env={"BENTHIC_API_KEY": "gamma"})
    assert [key for key in ("alpha", "beta", "gamma", "# staff", "") if admits(server, key)] == ["alpha", "beta"]
    server = scripted(RULES, env={"BENTHIC_API_KEY": "gamma"})
    assert [key for key in ("alpha", "gamma") if admits(server, key)] == ["gamma"]


def test_a_site_cannot_drive_the_server(plain):
    before = plain.call("/status")["totals"]
    # A form needs no preflight, and a rebound name makes the site's requests look like its own.
    form = plain.post(CHAT, QUESTION, {"Origin": "https://site.example", "Content-Type": "text/plain"})
    rebound = plain.post(CHAT, QUESTION, {"Origin": "http://site.example", "Host": "site.example"})
    preflight = plain.request("OPTIONS", CHAT, headers={"Origin": "https://site.example"})
    for response in (form, rebound, preflight):
        assert response.status == 403
        assert "access-control-allow-origin" not in response.headers
    assert "--allow-origin https://site.example" in form.text
    assert "--allow-host site.example" in rebound.text
    assert plain.call("/status")["totals"] == before
    assert text_of(plain.post(CHAT, QUESTION, {"Origin": plain.url})) == "Hello there."


def test_listed_hosts_and_origins_are_admitted(guarded):
    origin = {"Origin": "http://localhost:3000", "Host": "box.internal:8080"}
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-stainless-os"}
    preflight = guarded.request("OPTIONS", CHAT, headers={**origin, **asked})
    assert preflight.status == 204
    assert preflight.headers["access-control-allow-headers"] == "authorization,x-stainless-os"
    # The page must be able to read a refusal too.
    for headers, status in ((origin, 401), ({**origin, **KEY}, 200)):
        response = guarded.post(CHAT, QUESTION, headers)
        assert (response.status, response.headers["access-control-allow-origin"]) == (status, "http://localhost:3000")


def test_a_large_body_is_refused_before_it_is_sent(guarded):
    with guarded.socket() as stream:
        stream.sendall(head("x-api-key: one", "Content-Length: 4097", "Expect: 100-continue"))
        assert everything(stream).startswith(b"HTTP/1.1 413 ")
    assert guarded.post(CHAT, BODY.ljust(4096), KEY).status == 200


def test_a_client_that_sends_a_large_body_anyway_still_hears_why(guarded):
    assert "--max-body" in guarded.post(CHAT, BODY.ljust(8_000_000), KEY).text
    connection = guarded.connect()
    connection.request("POST", CHAT, iter([BODY] + [b" " * 1000] * 100), KEY)
    assert read_response(connection).status == 413
    connection.close()


def test_unfinished_bodies_cannot_fill_the_memory(guarded):
    streams = [guarded.socket() for _ in range(16)]
    for stream in streams:
        stream.sendall(head("x-api-key: one", "Content-Length: 4096") + BODY.ljust(4095))
    # Whichever request crosses the limit is refused, and that may be one of the sixteen.
    wait_until(lambda: guarded.post(CHAT, BODY.ljust(4096), KEY).status == 503 or "too many large" in guarded.log)
    for stream in streams:
        stream.close()
    wait_until(lambda: guarded.post(CHAT, BODY.ljust(4096), KEY).status == 200)


def test_a_client_that_stalls_is_let_go(scripted):
    server = scripted(RULES, "--timeout", 0.5)
    with server.socket() as silent, server.socket() as in_head, server.socket() as in_body:
        in_head.sendall(b"POST /v1/cha")
        in_body.sendall(head("Content-Length: 100") + b"{")
        assert everything(silent) == b""
        assert receive(in_head).status == receive(in_body).status == 408


def test_connections_over_the_limit_get_503(scripted):
    server = scripted(RULES, "--max-connections", 2)
    with server.socket(), server.socket():
        response = server.post(CHAT, QUESTION)
        assert (response.status, response.headers["retry-after"]) == (503, "1")
        assert "--max-connections" in response.text
    wait_until(lambda: server.get("/health").status == 200)
