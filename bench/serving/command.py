"""What the command lines of these benchmarks share."""

import argparse
import http.client
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "release" / "benthic"


class Failure(Exception):
    """A reason to give no figure."""


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("--program", type=Path, default=PROGRAM, metavar="PATH", help="benthic")
    return parser


def run(parser: argparse.ArgumentParser, work: Callable[[argparse.Namespace], None]) -> None:
    # As an exception, the signal also stops the servers that were started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        work(parser.parse_args())
    except (Failure, OSError, http.client.HTTPException, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(f"{parser.prog}: interrupted")
