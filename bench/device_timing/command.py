"""The command line of bench/gpu."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from comparison.command import BUILD, count
from comparison.engines import EngineError
from comparison.markdown import plain
from comparison.rows import DECODE, Test
from random_weights.writer import write_model

from .report import Section
from .runs import Device, check_ops, find_device, time_benthic, time_llama
from .subjects import Subject, full_subjects, small_subjects

SOFTWARE = "**These are not GPU figures.** The device is software that runs on the processor."
SMALL = "**These are small shapes**, which only show that the command works."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Check the ops on a GPU, time benthic there, and print Markdown.")
    add = parser.add_argument
    add("shapes", nargs="*", help=f"of {', '.join(each.name for each in full_subjects())}; default: all")
    add("--device", type=int, metavar="N", help="vulkan:N of `benthic --list-devices`; default: the best GPU")
    add("--llama", type=Path, metavar="PATH", help="llama.cpp's llama-bench, or its folder")
    add("--llama-flags", default="", metavar="TEXT", help="more for it, such as --llama-flags='-dev Vulkan1'")
    add("--bandwidth", type=count, metavar="GB/s", help="the device's, in place of the measured one")
    add("--small", action="store_true", help="small shapes and few tokens, to try the command")
    add("--no-check", action="store_true", help="do not check the ops")
    add("--benthic", type=Path, default=BUILD / "release/benthic", metavar="PATH", help="with tests/ beside it")
    add("--models", type=Path, default=BUILD / "models", metavar="FOLDER", help="missing files are made here")
    add("-r", "--repetitions", type=count, default=10, help="of each test (default: 10)")
    return parser


def _program(path: Path) -> Path:
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise ValueError(f"there is no program at {path}; build it, or give another path")
    return path.absolute()


def _chosen(arguments: argparse.Namespace) -> list[Subject]:
    names = [subject.name for subject in full_subjects()]
    for name in arguments.shapes:
        if name not in names:
            raise ValueError(f"there is no shape '{name}'; they are {', '.join(names)}")
    subjects = small_subjects() if arguments.small else full_subjects()
    return [subject for name, subject in zip(names, subjects, strict=True) if name in (arguments.shapes or names)]


def _model(subject: Subject, folder: Path) -> Path:
    path = folder.absolute() / f"{subject.name}.gguf"
    if not path.exists():
        print(f"making {path}", file=sys.stderr, flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        write_model(subject.shape, subject.shape.default_type, path)
    return path


def _measure(subject: Subject, device: Device, arguments: argparse.Namespace, failures: list[str]) -> Section:
    model = _model(subject, arguments.models)
    repeat = ["-r", str(arguments.repetitions)]
    ours = time_benthic([str(arguments.benthic), "bench", "-dev", f"vulkan:{device.index}", *repeat], subject, model)
    theirs = {}
    if arguments.llama:
        placed = ours[Test(DECODE)]
        flags = ["-ngl", str(placed["n_gpu_layers"]), "-ncmoe", str(placed["n_cpu_moe"]), *repeat]
        theirs = time_llama(
            [str(arguments.llama), *flags, *shlex.split(arguments.llama_flags)], subject, model, failures
        )
    is_judged = not (arguments.small or device.is_software)
    return Section(subject, ours, theirs, is_judged, arguments.bandwidth and arguments.bandwidth * 1e9)


def _run(arguments: argparse.Namespace) -> None:
    subjects = _chosen(arguments)
    arguments.benthic = _program(arguments.benthic)
    if arguments.llama:
        arguments.llama = _program(arguments.llama / "llama-bench" if arguments.llama.is_dir() else arguments.llama)
    device = find_device(arguments.benthic, arguments.device)
    checked = "The ops were not checked."
    if not arguments.no_check:
        passed = check_ops(_program(arguments.benthic.parent / "tests/compute_tests"), device)
        checked = f"The ops pass their {passed} tests."

    preface = [f"vulkan:{device.index}, {plain(device.description)}. {checked}"]
    preface += [SOFTWARE] * device.is_software + [SMALL] * arguments.small
    preface.append(
        "Speeds are medians, in tokens a second, on random weights. Brackets hold the middle half of the ratios."
    )
    print("\n".join(preface), flush=True)
    failures: list[str] = []
    for subject in subjects:
        try:
            print("\n" + _measure(subject, device, arguments, failures).text(), flush=True)
        except (EngineError, OSError) as error:
            failures.append(f"{subject.title}: {error}")
    if failures:
        print("\nRuns that failed:\n\n" + "\n".join(f"- {plain(failure)}" for failure in failures))
        sys.exit(1)


def main() -> None:
    try:
        _run(_parser().parse_args())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu: {error}")
    except KeyboardInterrupt:
        sys.exit("gpu: interrupted")
