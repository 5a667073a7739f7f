"""bench/replay, bench/overhead and bench/soak, at small sizes. Their counts and verdicts are tested, not their times."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"
SMALL = ["-r1", "--conversations=2", "--rounds=3", "--system-tokens=300", "--result-tokens=20", "--reply-tokens=5"]

# A healthy, idle server that gives every POST one status, and a reply of one token.
STAND_IN = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    timeout = 1

    def answer(self, status):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({
            "data": [{"id": "model"}], "engine": {"running": 0, "waiting": 0},
            "choices": [{"message": {"content": "a"}}], "usage": {"prompt_tokens": 9, "completion_tokens": 1},
        }).encode())

    def do_GET(self):
        self.answer(200)

    def do_POST(self):
        self.rfile.read(max(0, min(int(self.headers.get("Content-Length", 0)), 100000)))
        self.answer(int(sys.argv[2]))

http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def bench(name, *arguments):
    command = [sys.executable, BENCH / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def rows(result):
    assert result.returncode == 0, result.stderr
    return [line.strip("| ").split(" | ") for line in result.stdout.splitlines() if line.startswith("| ")]


@pytest.fixture
def scripted_command(tool, tmp_path):
    script = tmp_path / "script.json"
    script.write_text(json.dumps({"rules": [{"when": "", "reply": "The tide comes in and the tide goes out."}]}))
    return f"'{tool('scripted_server').path}' {{model}} --script '{script}' --port {{port}} -c 1024"


@pytest.fixture
def stand_in(tmp_path):
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    return lambda status: f"'{sys.executable}' '{tmp_path}/stand_in.py' {{port}} {status}"


def test_replay_reports_the_tokens_that_the_server_counted(scripted, smollm):
    server = scripted([("", "The tide comes in and the tide goes out.")])
    _, row = rows(bench("replay", smollm, *SMALL, "--server", f"ours={server.url}/v1"))
    *requests, _warm_up = server.call("/status")["recent"]
    assert len(requests) == 6
    counted = [sum(each[name] for each in requests) for name in ("prompt_tokens", "reused", "computed", "generated")]
    assert [int(cell.replace(",", "")) for cell in row[4:]] == counted
    assert 300 + 20 < min(each["prompt_tokens"] for each in requests) < 400
    assert sum(each["reused"] > 300 + 20 for each in requests) >= 4


def test_replay_refuses_to_compare_replies_of_another_length(stand_in, smollm):
    result = bench("replay", smollm, *SMALL, "--conversations", 1, "--rounds", 1, "--server", f"terse={stand_in(200)}")
    assert result.returncode == 1
    assert "terse did not generate 5 tokens" in result.stderr


def test_overhead_times_only_cached_requests(scripted_command, smollm):
    flags = ["overhead", smollm, "--tokens", 20, "--requests", 3, "--command"]
    names = [row[0].split()[-1] for row in rows(bench(*flags, scripted_command))]
    assert names == ["Request", "`/health`", "whole", "streamed"]
    assert "was not wholly cached" in bench(*flags, f"{scripted_command} --cache-ram 0").stderr


def test_the_server_passes_a_short_soak(scripted_command, smollm):
    table = rows(bench("soak", smollm, "--seconds", 3, "--clients", 16, "--command", scripted_command))
    assert ["good", "2xx"] in [row[:2] for row in table]


def test_the_soak_fails_on_a_503_that_is_not_overload(stand_in):
    result = bench("soak", "none", "--seconds", 1, "--clients", 4, "--command", stand_in(503))
    assert result.returncode == 1
    assert "status 503" in result.stderr
