"""Measure what the server adds to a cached request: the client's round trip, less the engine's own time.

That is reading HTTP and JSON, the chat template, tokenizing, the hand-over between threads, and the response. The
client's own work counts too; the row for /health shows how much that can be.
"""

import argparse
import json
import statistics
import time
from contextlib import closing

from .client import Client, Json, events
from .command import Failure, count, new_parser, run
from .process import BENTHIC, PLACEHOLDERS, serve
from .prose import Prose

WARM_UP_REQUESTS = 5


def _timed(client: Client, path: str, body: bytes | None = None) -> tuple[float, bytes]:
    start = time.perf_counter()
    answer = client.fetch(path, body)
    return 1000 * (time.perf_counter() - start), answer


def _cached_request(client: Client, body: Json) -> tuple[float, Json]:
    milliseconds, answer = _timed(client, "/v1/chat/completions", json.dumps(body).encode())
    parts = events(answer) if body["stream"] else [json.loads(answer)]
    return milliseconds, [part["timings"] for part in parts if "timings" in part][-1]


def _row(name: str, trips: list[float], added: list[float]) -> str:
    slow = sorted(added)[int(0.95 * len(added))]
    return f"| {name} | {statistics.median(trips):.2f} | {statistics.median(added):.2f} | {slow:.2f} |"


def _chat_row(client: Client, system: str, stream: bool, requests: int) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Go on."}]
    body = {"messages": messages, "max_tokens": 1, "temperature": 0, "stream": stream}
    samples = [_cached_request(client, body) for _ in range(WARM_UP_REQUESTS + requests)][WARM_UP_REQUESTS:]
    if any(timings["prompt_n"] != 0 for _, timings in samples):
        raise Failure("a repeated prompt was not wholly cached")
    added = [trip - timings["prompt_ms"] - timings["predicted_ms"] for trip, timings in samples]
    name = f"{samples[0][1]['cache_n']:,} cached tokens, {'streamed' if stream else 'whole'}"
    return _row(name, [trip for trip, _ in samples], added)


def _measure(arguments: argparse.Namespace) -> None:
    prose = Prose(arguments.program, arguments.model)
    systems = [prose.take(tokens) for tokens in arguments.tokens]
    with serve(arguments.command, arguments.program, arguments.model) as server, closing(Client(server.url)) as client:
        print("| Request | Round trip (ms) | Added, median (ms) | Added, 95th percentile (ms) |\n|---|--:|--:|--:|")
        trips = [_timed(client, "/health")[0] for _ in range(arguments.requests)]
        print(_row("`/health`", trips, trips))
        for system in systems:
            for stream in (False, True):
                print(_chat_row(client, system, stream, arguments.requests), flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--tokens", type=count, nargs="+", default=[20, 2000], help="of the system prompt (default: 20 2000)")
    add("--requests", type=count, default=300, help="for each row (default: 300)")
    add("--command", default=BENTHIC, help=f"starts the server; {PLACEHOLDERS} (default: {BENTHIC})")
    run(parser, _measure)
