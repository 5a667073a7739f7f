"""Runs `benthic agent`, and reads its events."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parents[1]

Event = dict[str, Any]


@dataclass(frozen=True)
class Agent:
    program: Path
    model: str
    threads: int

    @staticmethod
    def declare(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--benthic", type=Path, default=BENCH.parent / "build/release/benthic", metavar="PATH")
        parser.add_argument("-t", "--threads", type=int, default=len(os.sched_getaffinity(0)))

    def lines(self, toolboxes: Sequence[str], *flags: object, typed: str = "") -> Generator[Event, None, None]:
        """Its lines of JSON as they come, greedy and with no disk cache. With no toolbox, it has the file tools."""
        command = [self.program, "agent", self.model, "--json", "--temp", 0, "-t", self.threads, "--cache-disk", 0]
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as errors:
            scratch = Path(name)
            if toolboxes:
                server = {"command": sys.executable, "args": ["-m", "agent_work.server", *toolboxes], "cwd": str(BENCH)}
                (scratch / "mcp.json").write_text(json.dumps({"mcpServers": {"bench": server}}))
                command += ["--mcp", scratch / "mcp.json", "--yes", "--no-files"]
            (scratch / "typed").write_text(typed)
            with (
                (scratch / "typed").open() as source,
                subprocess.Popen(
                    [str(part) for part in (*command, *flags)], stdin=source, stdout=subprocess.PIPE, stderr=errors
                ) as process,
            ):
                assert process.stdout
                try:
                    yield from map(json.loads, process.stdout)
                except GeneratorExit:
                    process.kill()
                    raise
            if process.returncode not in (0, 3):  # 3 is a limit, which the events report
                errors.seek(0)
                sys.exit(errors.read())


def of_type(events: Sequence[Event], kind: str) -> list[Event]:
    return [event for event in events if event["type"] == kind]
