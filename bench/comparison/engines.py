"""How each engine is asked for timings, and how its answers are read."""

import itertools
import json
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


PEER_SETUPS = (
    Setup(IK),
    Setup(LLAMA),
    Setup(IK, flash_attention=False),
    Setup(LLAMA, flash_attention=False),
    Setup(IK, repack=False),
    Setup(IK, "q8_0", "q8_0"),
    Setup(LLAMA, "q8_0", "q8_0"),
    Setup(IK, "q8_0"),
    Setup(LLAMA, "q8_0", flash_attention=False),  # quantised values need flash attention
)


def _join(values: Iterable[object]) -> str:
    return ",".join(dict.fromkeys(map(str, values)))


def _test_of(row: dict[str, Any]) -> Test:
    return Test(PREFILL if row["n_prompt"] else DECODE, row.get("n_depth", 0), row.get("n_parallel", 1))


def _json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith('{"')]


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

    def measure(self, setup: Setup, model: Path, tests: Sequence[Test], repetitions: int) -> Samples:
        """Times tests that share one depth, in one process."""
        if setup.engine not in (LLAMA, IK):
            rows = self.benthic(setup, model, tests, repetitions, synthetic=self.synthetic_depth)
            return {test: samples for (test, _), samples in rows.items()}
        if tests[0].parallel > 1:
            return self._batched_bench(setup, model, tests[0], repetitions)
        if setup.engine == IK and tests[0].depth > 0:
            return self._sweep_bench(setup, model, tests)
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
    ) -> dict[tuple[Test, str], list[float]]:
        flags = [*self._test_flags(tests), "-d", _join(test.depth for test in tests), "-r", str(repetitions)]
        flags += ["--parallel", _join(test.parallel for test in tests), "--placement", _join(placements)]
        flags += ["--no-bandwidth", "-o", "jsonl", *(["--synthetic-depth"] if synthetic else [])]
        output = self._run([str(self.programs[setup.engine]), "bench"], model, [*flags, *setup.flags.split()])
        return {(_test_of(row), row["load_mode"]): row["samples_ts"] for row in _json_lines(output.stdout)}

    def _llama_bench(self, setup: Setup, model: Path, tests: Sequence[Test], repetitions: int) -> Samples:
        # ik_llama.cpp warms up on a single token, so its first repetition stands in for a proper warm-up.
        cold = int(setup.engine == IK)
        flags = [*self._test_flags(tests), "-r", str(repetitions + cold), "-o", "json", *setup.flags.split()]
        if tests[0].depth > 0:
            flags += ["-d", str(tests[0].depth), "--no-warmup"]  # filling the depth is the warm-up
        output = self._run([str(self.programs[setup.engine])], model, flags).stdout
        return {_test_of(row): row["samples_ts"][cold:] for row in json.loads(output[output.index("[\n") :])}

    def _sweep_bench(self, setup: Setup, model: Path, tests: Sequence[Test]) -> Samples:
        depth = tests[0].depth
        last = depth // PREFILL_TOKENS
        stride = max(stride for stride in range(1, max(last // 8, 1) + 1) if last % stride == 0)
        flags = ["-c", str((last + 1) * PREFILL_TOKENS), "-ub", str(PREFILL_TOKENS), "--sweep-stride", str(stride)]
        flags += ["-n", str(DECODE_TOKENS), "--no-warmup", "--output-format", "jsonl"]
        rows = _json_lines(self._run_tool("llama-sweep-bench", setup, model, flags))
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
        return ["-p", str(PREFILL_TOKENS * (PREFILL in kinds)), "-n", str(DECODE_TOKENS * (DECODE in kinds))]

    def _run_tool(self, tool: str, setup: Setup, model: Path, flags: list[str]) -> str:
        """The tools other than llama-bench spell the flags differently, and print to either stream."""
        flags = [*flags, "-fa", "on" if setup.flash_attention else "off", "-ctk", setup.keys, "-ctv", setup.values]
        if setup.engine == IK and setup.repack:
            flags.append("-rtr")
        output = self._run([str(self.programs[setup.engine].with_name(tool))], model, flags)
        return output.stdout + "\n" + output.stderr

    def _run(self, program: list[str], model: Path, flags: list[str]) -> subprocess.CompletedProcess[str]:
        command = [*program, "-m", str(model), "-t", str(self.threads), *flags]
        print(shlex.join(command), file=sys.stderr, flush=True)
        # Some of the peers' tools leave a log in the working folder.
        output = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False, cwd=model.parent
        )
        if output.returncode != 0:
            last_line = (output.stderr.strip().splitlines() or ["no message"])[-1]
            raise EngineError(f"exit status {output.returncode}: {last_line}")
        return output
