"""llama-benchy against the server. Its text comes from loopback too."""

import functools
import http.server
import json
import subprocess
import sys
import threading
from pydoc_data.topics import topics

import pytest


@pytest.fixture
def book_url(tmp_path):
    (tmp_path / "book.txt").write_text("\n".join(topics.values()), encoding="ascii", errors="ignore")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as library:
        threading.Thread(target=library.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{library.server_port}/book.txt"
        library.shutdown()


def test_it_measures_prefill_and_decode_at_two_depths(serve, smollm, book_url, tmp_path, monkeypatch):
    server = serve(smollm, "--alias", "smollm")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    flags = f"--base-url {server.url}/v1 --book-url {book_url} --model smollm --pp 128 --tg 16 --depth 0 256 --runs 1"
    flags += " --exact-tg --exit-on-first-fail --format json --save-result result.json"
    command = [sys.executable, "-m", "llama_benchy", "--tokenizer", smollm, *flags.split()]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=600)

    rows = json.loads((tmp_path / "result.json").read_text())["benchmarks"]
    assert [row["context_size"] for row in rows] == [0, 256]
    assert all(row["pp_throughput"]["mean"] > 0 for row in rows)
    # The latest first; each depth has a warm-up and a run.
    requests = server.call("/status")["recent"][:4]
    assert [each["generated"] for each in requests] == [16] * 4
    assert [each["prompt_tokens"] for each in requests] == pytest.approx([384, 384, 128, 128], abs=32)
