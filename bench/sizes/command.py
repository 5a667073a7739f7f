"""Measure the cost of a refusal just past each limit, and of jobs at ten times their usual size.

MODEL gives only a tokenizer and a template. The tests' scripted model stands in for its weights, so the figures are of
everything but the arithmetic. Each one comes from a fresh process.
"""

import argparse
import functools
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from serving.client import Client
from serving.command import Failure, new_parser, run
from serving.process import BENTHIC, Server, serve

from .jobs import JOBS, Job, Requests
from .meter import Cost, cost_during, cost_of_command
from .refusals import CONTEXT, FILE_LIMITS, FIXTURES, REQUEST_LIMITS, RequestLimit, compact, completion

GROWTH = 10
# The scripted model reads the whole prompt in each step, which would hide the rest.
STEPS = "-b 65536"
SCRIPT = {"rules": [], "context": 1 << 20}


@contextmanager
def _scripted(arguments: argparse.Namespace, flags: str) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile() as script:
        Path(script.name).write_bytes(compact(SCRIPT))
        command = f"{{program}} {{model}} --port {{port}} --script {shlex.quote(script.name)} {STEPS} {flags}"
        with serve(command, arguments.program.parent / "tests" / "scripted_server", arguments.model) as server:
            yield server


def _send_all(server: Server, requests: Requests) -> None:
    with closing(Client(server.url)) as client:
        for path, body in requests:
            client.fetch(path, body)


def _expect_refusal(server: Server, limit: RequestLimit, body: bytes) -> None:
    with closing(Client(server.url)) as client:
        client.send(limit.path, body)
        response = client.connection.getresponse()
        answer = response.read().decode()
    if response.status != limit.status or limit.words not in answer:
        raise Failure(f"{limit.name}: status {response.status}, {answer[:300]}")


def _print_refusal(name: str, cost: Cost) -> None:
    print(f"| {name} | {cost.milliseconds:,.0f} | {cost.mebibytes:,.0f} |", flush=True)


def _refuse_files(arguments: argparse.Namespace) -> None:
    print("| A command's refusal, start-up included | CPU ms | Peak MiB |\n|---|--:|--:|")
    for limit in FILE_LIMITS:
        if arguments.only not in limit.name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            limit.write(path := Path(folder, "file"))
            cost, errors = cost_of_command([arguments.program, *limit.arguments, path])
        if limit.words not in errors:
            raise Failure(f"{limit.name}: {errors}")
        _print_refusal(limit.name, cost)


def _refuse_requests(arguments: argparse.Namespace) -> None:
    print("\n| The server's refusal | CPU ms | Added MiB |\n|---|--:|--:|")
    for limit in REQUEST_LIMITS:
        if arguments.only not in limit.name:
            continue
        with _scripted(arguments, f"-c {CONTEXT}") as server:
            work = functools.partial(_expect_refusal, server, limit, limit.body(limit.most + 1))
            _print_refusal(limit.name, cost_during(server.process.pid, work))


def _cost_of_job(arguments: argparse.Namespace, job: Job, size: int) -> Cost:
    tiny = f"{BENTHIC} -t 1 {job.flags(size)}", arguments.program, str(FIXTURES / "llama")
    with serve(*tiny) if job.needs_disk else _scripted(arguments, job.flags(size)) as server:
        # The first grammar indexes the vocabulary.
        _send_all(server, [("/completion", completion(json_schema={}, n_predict=1))])
        return cost_during(server.process.pid, functools.partial(_send_all, server, job.requests(size)))


def _grow(arguments: argparse.Namespace) -> None:
    print(f"\n| Job | Size | CPU ms | At {GROWTH}x | Ratio | Added MiB | At {GROWTH}x |\n|---|" + "--:|" * 6)
    for job in JOBS:
        if arguments.only not in job.name:
            continue
        usual, large = (_cost_of_job(arguments, job, size) for size in (job.usual, GROWTH * job.usual))
        times = f"{usual.milliseconds:,.0f} | {large.milliseconds:,.0f} | {large.milliseconds / usual.milliseconds:.1f}"
        print(f"| {job.name} | {job.usual:,} | {times} | {usual.mebibytes:.1f} | {large.mebibytes:.1f} |", flush=True)


def _measure(arguments: argparse.Namespace) -> None:
    os.environ["BENTHIC_CACHE_DISK"] = "0"
    # The commands go first, while this process is small.
    _refuse_files(arguments)
    _refuse_requests(arguments)
    _grow(arguments)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose names hold this")
    run(parser, _measure)
