"""The command line of bench/compare."""

import argparse
import os
import platform
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from .engines import Runner
from .models import ModelFolder
from .results import Results
from .rows import BASELINE, IK, LLAMA, OURS, SUITES, bandwidth_rows, own_rows, peer_rows
from .schedule import Schedule
from .tables import Report

BUILD = Path(__file__).resolve().parents[2] / "build"


def count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Time benthic beside its peers, and print the ratios as Markdown.")
    add = parser.add_argument
    add("rows", nargs="*", help=f"suites ({', '.join(SUITES)}) or patterns such as 'depth/smol135*'; default: all")
    add("--skip", action="append", default=[], metavar="PATTERN", help="leave these rows out")
    add("--list", action="store_true", help="print the names of the chosen rows")
    add("--print", action="store_true", help="print the tables from the results so far, and run nothing")
    add("--benthic", type=Path, default=BUILD / "release/benthic", metavar="PATH")
    add("--baseline", type=Path, metavar="PATH", help="another build of benthic")
    add("--llama", type=Path, metavar="PATH", help="llama.cpp's llama-bench, or its folder")
    add("--ik", type=Path, metavar="PATH", help="ik_llama.cpp's llama-bench, or its folder")
    add("--models", type=Path, default=BUILD / "models", metavar="FOLDER", help="missing files are made here")
    add("--results", type=Path, default=BUILD / "compare.jsonl", metavar="FILE", help="read, then appended to")
    add("-t", "--threads", type=count, default=len(os.sched_getaffinity(0)))
    add("-r", "--repetitions", type=count, default=3, help="in each process (default: 3)")
    add("--rounds", type=count, default=2, help="turns of each engine at depth 0 (default: 2)")
    add("--deep-rounds", type=count, default=1, help="the same at other depths, and for the types (default: 1)")
    add("--pairs", type=count, default=30, help="repetitions of benthic against itself (default: 30)")
    add("--margin", type=float, default=1.2, help="drop peer flags slower than the best by this factor (default: 1.2)")
    add("--synthetic-depth", action="store_true", help="fill benthic's depths with random values; labels the rows")
    add("--skip-fill", action="store_true", help="do not compute the peers' depths, which leaves their KV zero")
    add("--without", action="append", default=[], metavar="PATTERN", help="such as 'prefill@* llama.cpp -fa 0*'")
    add("--plot", type=Path, metavar="FILE.svg", help="draw the suite 'plot'; needs matplotlib")
    return parser


def _processor_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def _programs(arguments: argparse.Namespace) -> dict[str, Path]:
    given = {OURS: arguments.benthic, BASELINE: arguments.baseline, LLAMA: arguments.llama, IK: arguments.ik}
    tools = {LLAMA: ["llama-batched-bench"], IK: ["llama-batched-bench", "llama-sweep-bench"]}
    programs = {}
    for engine, path in given.items():
        if path is None:
            continue
        program = (path / ("llama-bench" if engine in tools else "benthic") if path.is_dir() else path).absolute()
        for needed in (program, *map(program.with_name, tools.get(engine, []))):
            if not (needed.is_file() and os.access(needed, os.X_OK)):
                raise ValueError(f"there is no program at {needed}; build it, or give another path for {engine}")
        programs[engine] = program
    return programs


def _skip_library(benthic: Path) -> Path:
    library = benthic.parent / "bench/libskip_graphs.so"
    if not library.is_file():
        raise ValueError(f"--skip-fill needs {library}; build the target skip_graphs")
    if {" ", ":"} & set(str(library)):
        raise ValueError(f"LD_PRELOAD cannot name {library}; build in a folder without spaces or colons")
    return library


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*") for pattern in patterns)


def _compare(arguments: argparse.Namespace) -> None:
    names = [row.name for row in peer_rows()] + [row.name for row in own_rows()]
    names += [row.name for row in bandwidth_rows()]
    for pattern in arguments.rows + arguments.skip:
        if not any(_matches(name, [pattern]) for name in names):
            raise ValueError(f"no row matches '{pattern}'; --list prints their names")
    chosen = [name for name in names if _matches(name, arguments.rows or ["*"]) and not _matches(name, arguments.skip)]
    if arguments.list:
        print("\n".join(chosen))
        return

    beside = [row for row in peer_rows() if row.name in chosen]
    alone = [row for row in own_rows() if row.name in chosen]
    shares = [row for row in bandwidth_rows() if row.name in chosen]
    if arguments.plot:
        from .plot import draw  # only this flag needs matplotlib

        if not arguments.plot.parent.is_dir():
            raise ValueError(f"there is no folder {arguments.plot.parent} for the plot")
    results = Results(arguments.results, _processor_name(), arguments.threads)
    if not arguments.print:
        programs = _programs(arguments)
        library = _skip_library(programs[OURS]) if arguments.skip_fill else None
        arguments.results.parent.mkdir(parents=True, exist_ok=True)
        results.add([])  # a file that cannot be written is refused now, not after the first depth
        schedule = Schedule(
            Runner(programs, arguments.threads, arguments.synthetic_depth, library),
            results,
            ModelFolder(arguments.models.absolute(), programs[OURS]),
            rounds=arguments.rounds,
            deep_rounds=arguments.deep_rounds,
            repetitions=arguments.repetitions,
            pairs=arguments.pairs,
            margin=arguments.margin,
            without=arguments.without,
        )
        schedule.run_bandwidth_rows(shares)
        schedule.run_peer_rows(beside)
        schedule.run_own_rows(alone)
    report = Report(results)
    print(report.text(beside, alone, shares))
    if arguments.plot:
        draw(results, [row for row in peer_rows() if row.suite == "plot"], arguments.plot)
    if report.failures:
        sys.exit(1)


def main() -> None:
    try:
        _compare(_parser().parse_args())
    except (OSError, ValueError, ModuleNotFoundError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit("compare: interrupted; the same command goes on from here")
