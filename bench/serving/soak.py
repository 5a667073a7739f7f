"""Load a server with good, malformed and abandoned requests from many clients, and watch its answers and memory.

It fails on a 5xx other than overload, on a good request that is refused or cut short, on work that outlives its
client, and on a server that dies or does not stop cleanly.
"""

import argparse
import http.client
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from .client import call
from .command import Failure, count, new_parser, run
from .process import BENTHIC, PLACEHOLDERS, Server, serve
from .visits import VISITS, Fault

# The caches are small, so that they fill early and any later growth is a leak.
COMMAND = f"{BENTHIC} -c 1024 --cache-ram 64M --cache-disk 256M"
REPORTS = 20
SAMPLES_PER_REPORT = 10
SETTLING_SECONDS = 30
SHOWN_FAULTS = 10


@dataclass
class Tally:
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def _visit_until(stop: threading.Event, url: str, random: Random) -> Tally:
    tally = Tally()
    while not stop.is_set():
        [visit] = random.choices(list(VISITS), list(VISITS.values()))
        name = visit.__name__.replace("_", " ")
        try:
            outcome = visit(url, random)
        except (Fault, OSError, http.client.HTTPException) as error:
            outcome = "fault"
            tally.faults.append(f"{name}: {error if isinstance(error, Fault) else repr(error)}")
        tally.outcomes[name, outcome] += 1
    return tally


def _resources(server: Server) -> tuple[float, int, int]:
    """Resident memory in MiB, threads and open files."""
    server.check_alive()
    folder = Path("/proc", str(server.process.pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), len(list((folder / "fd").iterdir()))


def _print_row(when: str, samples: list[tuple[float, int, int]]) -> None:
    memory, threads, files = (statistics.median(column) for column in zip(*samples, strict=True))
    print(f"| {when} | {memory:.1f} | {threads:.0f} | {files:.0f} |", flush=True)


def _watch(server: Server, seconds: int) -> list[float]:
    start = time.monotonic()
    samples = []
    total = REPORTS * SAMPLES_PER_REPORT
    for number in range(1, total + 1):
        time.sleep(max(0, start + seconds * number / total - time.monotonic()))
        samples.append(_resources(server))
        if number % SAMPLES_PER_REPORT == 0:
            _print_row(f"{seconds * number / total:g} s", samples[-SAMPLES_PER_REPORT:])
    return [memory for memory, _, _ in samples]


def _wait_until_idle(server: Server) -> None:
    deadline = time.monotonic() + SETTLING_SECONDS
    while any((engine := call(server.url, "/status")["engine"])[name] for name in ("running", "waiting")):
        if time.monotonic() > deadline:
            raise Failure(f"{SETTLING_SECONDS} s after the last client left, the server is still busy: {engine}")
        time.sleep(0.1)


def _report(memory: list[float], tallies: list[Tally]) -> None:
    third = len(memory) // 3
    middle, last = statistics.median(memory[third:-third]), statistics.median(memory[-third:])
    print(
        f"\nResident memory: {middle:.1f} MiB in the middle third, {last:.1f} in the last ({last / middle - 1:+.1%})."
    )
    print("\n| Visit | Outcome | Count |\n|---|---|--:|")
    for (name, outcome), number in sorted(sum((tally.outcomes for tally in tallies), Counter()).items()):
        print(f"| {name} | {outcome} | {number:,} |")
    if faults := [fault for tally in tallies for fault in tally.faults]:
        raise Failure("\n".join([f"{len(faults)} faults, among them:", *faults[:SHOWN_FAULTS]]))


def _soak(arguments: argparse.Namespace) -> None:
    stop = threading.Event()
    with (
        ThreadPoolExecutor(arguments.clients) as pool,
        serve(arguments.command, arguments.program, arguments.model) as server,
    ):
        print("| When | Resident (MiB) | Threads | Open files |\n|---|--:|--:|--:|")
        _print_row("before", [_resources(server)])
        seeds = [f"{arguments.seed} {client}" for client in range(arguments.clients)]
        try:
            clients = [pool.submit(_visit_until, stop, server.url, Random(seed)) for seed in seeds]
            memory = _watch(server, arguments.seconds)
        finally:
            stop.set()
        tallies = [client.result() for client in clients]
        server.check_alive()
        _wait_until_idle(server)
        _print_row("after", [_resources(server)])
        _report(memory, tallies)
        if (status := server.stop()) != 0:
            raise server.failure(f"after SIGTERM the server ended with status {status}")


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--seconds", type=count, default=600, help="(default: 600)")
    add("--clients", type=count, default=64, help="(default: 64)")
    add("--seed", type=int, default=0, help="of what the clients send")
    add("--command", default=COMMAND, help=f"starts the server; {PLACEHOLDERS} (default: {COMMAND})")
    run(parser, _soak)
