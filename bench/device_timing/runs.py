"""The programs that bench/gpu runs, and how their answers are read."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comparison.engines import EngineError, json_lines, run_engine, test_of
from comparison.rows import Test

from .subjects import Subject

TESTS = Path(__file__).resolve().parents[2] / "tests"

Rows = dict[Test, dict[str, Any]]  # with llama-bench's fields


@dataclass(frozen=True)
class Device:
    index: int
    description: str

    @property
    def is_software(self) -> bool:
        return ": software, " in self.description


def find_device(benthic: Path, index: int | None) -> Device:
    """By default, the one that benthic would choose."""
    listing = subprocess.run([benthic, "--list-devices"], capture_output=True, text=True, check=True).stdout
    for number, description, chosen in re.findall(r"^vulkan:(\d+) +(.*?)( \(auto\))?$", listing, re.MULTILINE):
        if int(number) == index or (index is None and chosen):
            return Device(int(number), description)
    missing = "GPU; --device N takes a software device too" if index is None else f"device {index}"
    raise ValueError(f"there is no {missing}. benthic finds:\n{listing.rstrip()}")


def check_ops(program: Path, device: Device) -> int:
    """Returns how many tests passed. Speed means nothing if one fails, or if none ran."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [str(program), "--gtest_filter=*ulkan*", "--gtest_brief=1", f"--gtest_output=json:{report}"]
        environment = {**os.environ, "BENTHIC_TEST_DEVICE": str(device.index)}
        if subprocess.run(command, cwd=TESTS, env=environment, stdout=sys.stderr, check=False).returncode != 0:
            raise ValueError(f"the ops give wrong results on vulkan:{device.index}, so nothing is timed")
        suites = json.loads(report.read_text())["testsuites"]
    passed = sum(test["result"] == "COMPLETED" for suite in suites for test in suite["testsuite"])
    if passed == 0:
        raise ValueError(f"{program} ran no test on vulkan:{device.index}")
    return passed


def _passes(subject: Subject, depths: Sequence[int]) -> list[list[str]]:
    """Prefill at depth 0, and decode at each depth."""
    decode = ["-p", "0", "-n", str(subject.decode_tokens), "-d", ",".join(map(str, depths))]
    return [["-p", str(subject.prefill_tokens), "-n", "0"], decode]


def time_benthic(command: list[str], subject: Subject, model: Path) -> Rows:
    """The depths of one pass take turns in one process, so their samples pair up."""
    passes = _passes(subject, subject.computed_depths)
    if subject.synthetic_depths:
        passes.append([*_passes(subject, subject.synthetic_depths)[-1], "--synthetic-depth"])
    outputs = (run_engine([*command, "-m", str(model), "-o", "jsonl", *flags], model.parent) for flags in passes)
    return {test_of(row): row for output in outputs for row in json_lines(output.stdout)}


def time_llama(command: list[str], subject: Subject, model: Path, failures: list[str]) -> Rows:
    """Each test's better result, with flash attention or without. A depth that fails leaves the others standing."""
    prefill, sweep = _passes(subject, subject.computed_depths)
    deep = [_passes(subject, [depth])[-1] for depth in subject.synthetic_depths]
    best: Rows = {}
    for flags in ([*each, "-fa", flash] for each in (prefill, sweep, *deep) for flash in ("1", "0")):
        try:
            output = run_engine([*command, "-m", str(model), "-o", "jsonl", *flags], model.parent)
        except EngineError as error:
            failures.append(f"llama-bench {' '.join(flags)} on {subject.title}: {error}")
            continue
        for row in json_lines(output.stdout):
            if row["avg_ts"] > best.setdefault(test_of(row), row)["avg_ts"]:
                best[test_of(row)] = row
    return best
