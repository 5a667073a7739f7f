"""How each engine is asked for timings, and how its answers are read."""

import itertools
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .rows import DECODE, IK, LLAMA, PREFILL, PREFILL_TOKENS, Test

Samples = dict[Test, list[float]]  # tokens a second

DECODE_TOKENS = 32
DEEP_DECODE_TOKENS = 16
DEEP_FROM = 8192


class EngineError(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    """An engine with one choice of flags."""

    engine: str
    keys: str = "f16"
    values: str = "f16"
    flash_attention: bool = True
    repack: bool = True

    @property
    def flags(self) -> str:
        flags = [f"-fa {int(self.flash_attention)}"] if self.engine in (LLAMA, IK) else []
        if self.engine == IK:
            flags.append(f"-rtr {int(self.repack)}")
        if self.keys != "f16":
            flags.append(f"-ctk {self.keys} -ctv {self.values}")
        return " ".join(flags)


@dataclass(frozen=True)
class Skipping:
    """Which of a peer's graphs skip_graphs.cpp leaves out: in each of `periods`, `run` run, `skip` do not, `rest` do."""

    run: int
    skip: int
    rest: int
    periods: int = 1

    @property
    def period(self) -> int:
        return self.run + self.skip + self.rest


PEER_SETUPS = (
    Setup(IK),
    Setup(LLAMA),
    Setup(IK, flash_attention=False),
    Setup(LLAMA, flash_attention=False),
    Setup(IK, repack=False),
    Setup(IK, "q8_0", "q8_0"),
    Setup(LLAMA, "q8_0", "q8_0"),
    Setup(IK, "q8_0"),
    Setup(IK, "q8_0", flash_attention=False),
    Setup(LLAMA, "q8_0", flash_attention=False),  # quantised values need flash attention
)


def _join(values: Iterable[object]) -> str:
    return ",".join(dict.fromkeys(map(str, values)))


def test_of(row: dict[str, Any]) -> Test:
    return Test(PREFILL if row["n_prompt"] else DECODE, row.get("n_depth", 0), row.get("n_parallel", 1))


def _decode_tokens(tests: Sequence[Test]) -> int:
    return DECODE_TOKENS if min(test.depth for test in tests) < DEEP_FROM else DEEP_DECODE_TOKENS


def _json_array(text: str) -> list[dict[str, Any]]:
    return list(json.loads(text[text.index("[\n") :]))


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith('{"')]


def run_engine(
    command: list[str], folder: Path, environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Some of the peers' tools leave a log in the working folder."""
    print(shlex.join(command), file=sys.stderr, flush=True)
    output = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, cwd=folder, env=environment
    )
    if output.returncode != 0:
        last_line = (output.stderr.strip().splitlines() or ["no message"])[-1]
        raise EngineError(f"exit status {output.returncode}: {last_line}")
    return output


def sweep_samples(rows: Sequence[tuple[int, float]], depth: int) -> list[float]:
    """Three samples at `depth` from a sweep's (depth, speed) rows, which hold only one for each depth.

    A token's time is close to linear in depth, so the last three rows are moved to `depth` along the median slope
    of the sweep's deeper half.
    """
    times = [(row_depth, 1 / speed) for row_depth, speed in rows]
    deep = times[min(len(times) // 2, max(len(times) - 3, 0)) :]
    slopes = [(far[1] - near[1]) / (far[0] - near[0]) for near, far in itertools.combinations(deep, 2)]
    slope = max(statistics.median(slopes), 0) if slopes else 0
    return [1 / (time + slope * (depth - row_depth)) for row_depth, time in times[-3:]]


@dataclass(frozen=True)
class Runner:
    programs: dict[str, Path]  # for a peer, its llama-bench; its other tools lie beside that
    threads: int
    synthetic_depth: bool = False
    skip_library: Path | None = None  # with it, the peers do not compute their depths

    def is_synthetic(self, setup: Setup, test: Test) -> bool:
        skips = self.skip_library is not None and test.parallel == 1
        return test.depth > 0 and (skips if setup.engine in (LLAMA, IK) else self.synthetic_depth)

    def measure(self, setup: Setup, model: Path, tests: Sequence[Test], repetitions: int) -> Samples:
        """Times tests that share one depth, in one process."""
        if setup.engine not in (LLAMA, IK):
            rows = self.benthic(setup, model, tests, repetitions, synthetic=self.synthetic_depth)
            return {test: row["samples_ts"] for (test, _), row in rows.items()}
        if tests[0].parallel > 1:
            return self._batched_bench(setup, model, tests[0], repetitions)
        if setup.engine == IK and tests[0].depth > 0:
            if self.skip_library is None:
                return self._sweep_bench(setup, model, tests)
            return {test: self._ik_unfilled(setup, model, test, repetitions) for test in tests}
        return self._llama_bench(setup, model, tests, repetitions)

    def benthic(
        self,
        setup: Setup,
        model: Path,
        tests: Sequence[Test],
        repetitions: int,
        *,
        synthetic: bool,
        placements: Sequence[str] = ("packed",),
        bandwidth: bool = False,
    ) -> dict[tuple[Test, str], dict[str, Any]]:
        flags = [*self._test_flags(tests), "-d", _join(test.depth for test in tests), "-r", str(repetitions)]
        flags += ["--parallel", _join(test.parallel for test in tests), "--placement", _join(placements)]
        flags += [
            "-dev",
            "cpu",
            "-o",
            "jsonl",
            *["--synthetic-depth"] * synthetic,
            *["--no-bandwidth"] * (not bandwidth),
        ]
        output = self._run([str(self.programs[setup.engine]), "bench"], model, [*flags, *setup.flags.split()])
        return {(test_of(row), row["load_mode"]): row for row in json_lines(output.stdout)}

    def _llama_bench(self, setup: Setup, model: Path, tests: Sequence[Test], repetitions: int) -> Samples:
        # ik_llama.cpp warms up on a single token, so its first repetition stands in for a proper warm-up.
        cold = int(setup.engine == IK)
        flags = [*self._test_flags(tests), "-o", "json", *setup.flags.split()]
        skipping = None
        if tests[0].depth > 0:
            flags += ["-d", str(tests[0].depth), "--no-warmup"]  # filling the depth is the warm-up
        if self.is_synthetic(setup, tests[0]):
            # A prefill warms up on the fill's first step, and a decode on one more repetition.
            warm = int(any(test.kind == PREFILL for test in tests))
            cold = 1 - warm
            graphs = sum(1 if test.kind == PREFILL else _decode_tokens(tests) for test in tests)
            skipping = Skipping(warm, math.ceil(tests[0].depth / PREFILL_TOKENS) - warm, graphs * (repetitions + cold))
        output = self._run([str(self.programs[setup.engine])], model, [*flags, "-r", str(repetitions + cold)], skipping)
        return {test_of(row): row["samples_ts"][cold:] for row in _json_array(output.stdout)}

    def _ik_unfilled(self, setup: Setup, model: Path, test: Test, repetitions: int) -> list[float]:
        steps = math.ceil(test.depth / PREFILL_TOKENS)
        if test.kind == DECODE:
            tokens = _decode_tokens([test])
            flags = ["-p", "0", "-n", "0", "-gp", f"{test.depth},{tokens}", "-w", "0", "-r", str(repetitions + 1)]
            flags += ["-o", "json", *setup.flags.split()]
            output = self._run([str(self.programs[IK])], model, flags, Skipping(0, steps, tokens, repetitions + 1))
            return list(_json_array(output.stdout)[0]["samples_ts"][1:])
        # A sweep of two rows: one at depth 0, which warms up, and one at the multiple of 512 at or below the depth.
        last = test.depth // PREFILL_TOKENS
        flags = ["-c", str((last + 1) * PREFILL_TOKENS), "-ub", str(PREFILL_TOKENS), "--sweep-stride", str(last)]
        flags += ["-n", "1", "--no-warmup", "--output-format", "jsonl"]
        skipping = Skipping(2, last - 1, 2)
        outputs = (self._run_tool("llama-sweep-bench", setup, model, flags, skipping) for _ in range(repetitions))
        return [json_lines(output)[-1]["speed_pp"] for output in outputs]

    def _sweep_bench(self, setup: Setup, model: Path, tests: Sequence[Test]) -> Samples:
        depth = tests[0].depth
        last = depth // PREFILL_TOKENS
        stride = max(stride for stride in range(1, max(last // 8, 1) + 1) if last % stride == 0)
        flags = ["-c", str((last + 1) * PREFILL_TOKENS), "-ub", str(PREFILL_TOKENS), "--sweep-stride", str(stride)]
        flags += ["-n", str(_decode_tokens(tests)), "--no-warmup", "--output-format", "jsonl"]
        rows = json_lines(self._run_tool("llama-sweep-bench", setup, model, flags))
        if not rows or rows[-1]["n_kv"] != last * PREFILL_TOKENS:
            raise EngineError(f"llama-sweep-bench did not end at depth {last * PREFILL_TOKENS}")
        field = {PREFILL: "speed_pp", DECODE: "speed_tg"}
        return {test: sweep_samples([(row["n_kv"], row[field[test.kind]]) for row in rows], depth) for test in tests}

    def _batched_bench(self, setup: Setup, model: Path, test: Test, repetitions: int) -> Samples:
        flags = ["-c", str(test.parallel * (test.depth + 256)), "-npp", str(test.depth), "-npl", str(test.parallel)]
        if setup.engine == LLAMA:
            # -pps computes one prompt and gives each sequence a copy of its own, so repetitions are cheap.
            flags += ["-pps", "-ntg", ",".join([str(DECODE_TOKENS)] * repetitions)]
        else:
            flags += ["-ntg", str(DECODE_TOKENS)]  # here -pps would share the keys, which is another test
        output = self._run_tool("llama-batched-bench", setup, model, flags)
        table = [[cell.strip() for cell in line.split("|")] for line in output.splitlines() if line.startswith("|")]
        return {test: [float(row[table[0].index("S_TG t/s")]) for row in table[2:]]}

    @staticmethod
    def _test_flags(tests: Sequence[Test]) -> list[str]:
        kinds = {test.kind for test in tests}
        return ["-p", str(PREFILL_TOKENS * (PREFILL in kinds)), "-n", str(_decode_tokens(tests) * (DECODE in kinds))]

    def _run_tool(
        self, tool: str, setup: Setup, model: Path, flags: list[str], skipping: Skipping | None = None
    ) -> str:
        """The tools other than llama-bench spell the flags differently, and print to either stream."""
        flags = [*flags, "-fa", "on" if setup.flash_attention else "off", "-ctk", setup.keys, "-ctv", setup.values]
        if setup.engine == IK and setup.repack:
            flags.append("-rtr")
        output = self._run([str(self.programs[setup.engine].with_name(tool))], model, flags, skipping)
        return output.stdout + "\n" + output.stderr

    def _run(
        self, program: list[str], model: Path, flags: list[str], skipping: Skipping | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [*program, "-m", str(model), "-t", str(self.threads), *flags]
        environment = dict(os.environ)
        if skipping:
            environment["LD_PRELOAD"] = f"{self.skip_library} {environment.get('LD_PRELOAD', '')}"
            environment["SKIP_GRAPHS"] = f"{skipping.run} {skipping.skip} {skipping.period}"
        output = run_engine(command, model.parent, environment)
        if skipping:
            expected = f"skipped {skipping.skip * skipping.periods} of {skipping.period * skipping.periods} graphs"
            if expected not in output.stderr.splitlines():
                raise EngineError(f"it should have {expected}; build it with shared libraries, or omit --skip-fill")
        return output
