"""Runs what the chosen rows need and the results lack, with the engines taking turns on each model and depth."""

import hashlib
import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

from .engines import EngineError, Runner, Samples, Setup
from .models import ModelFolder
from .results import Record, Results
from .rows import BASELINE, DECODE, OURS, PREFILL, BandwidthRow, OwnRow, PeerRow, Test
from .shortlist import eligible, shortlist, worth_probing

Item = TypeVar("Item")
Plan = dict[Setup, set[Test]]

PROBE_FROM = 8192  # tokens in all sequences; a shallower depth is about as quick to fill as to probe


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def own_purpose(row: OwnRow) -> str:
    return f"{row.suite} {row.test.kind}" + (" synthetic" if row.synthetic else "")


@dataclass
class Schedule:
    runner: Runner
    results: Results
    models: ModelFolder
    rounds: int  # at depth 0
    deep_rounds: int
    repetitions: int
    pairs: int
    margin: float
    without: list[str]  # patterns of peer setups

    @cached_property
    def builds(self) -> dict[str, str]:
        return {name: hashlib.sha256(path.read_bytes()).hexdigest()[:12] for name, path in self.runner.programs.items()}

    def run_peer_rows(self, rows: list[PeerRow]) -> None:
        for of_model in grouped(rows, lambda row: row.model):
            of_model.sort(key=lambda row: (row.test.parallel, row.test.depth))
            for stage in grouped(of_model, lambda row: (row.test.parallel, row.test.depth)):
                self._run_stage(stage)
            if of_model[0].flags_from:
                self.models.discard(of_model[0].model)

    def run_own_rows(self, rows: list[OwnRow]) -> None:
        setup = Setup(OURS)
        for group in grouped(rows, lambda row: (row.model, own_purpose(row))):
            model, purpose = group[0].model, own_purpose(group[0])
            synthetic = group[0].synthetic or (self.runner.synthetic_depth and group[0].suite != "flat")
            tests = sorted({test for row in group for test in (row.test, row.reference)})
            if all(self._has(setup, model, test, purpose, synthetic) for test in tests):
                continue
            repetitions = self.pairs if tests[0].kind == DECODE else max(self.pairs // 6, 1)
            placements = ["packed", *(row.placement for row in group)]
            try:
                path = self.models.path(model)
                found = self.runner.benthic(setup, path, tests, repetitions, synthetic=synthetic, placements=placements)
            except EngineError as error:
                self._record_failure(setup, model, tests, purpose, error)
                continue
            blank = self._record(setup, model, tests[0], purpose, synthetic)
            self.results.add(
                [replace(blank, test=key[0], placement=key[1], samples=found[key]["samples_ts"]) for key in found]
            )

    def run_bandwidth_rows(self, rows: list[BandwidthRow]) -> None:
        setup, synthetic = Setup(OURS), self.runner.synthetic_depth
        for group in grouped(rows, lambda row: row.model):
            model, purpose, tests = group[0].model, group[0].suite, [row.test for row in group]
            if all(self._has(setup, model, test, purpose, synthetic) for test in tests):
                continue
            try:
                path = self.models.path(model)
                found = self.runner.benthic(setup, path, tests, self.repetitions, synthetic=synthetic, bandwidth=True)
                if not all(row["bandwidth"] for row in found.values()):
                    raise EngineError("too little memory is free to measure the bandwidth")
            except EngineError as error:
                self._record_failure(setup, model, tests, purpose, error)
                continue
            for (test, _), row in found.items():
                fields = {name: row[name] for name in ("step_bytes", "bandwidth")}
                blank = self._record(setup, model, test, purpose, synthetic)
                self.results.add([replace(blank, samples=row["samples_ts"], **fields)])

    def _run_stage(self, rows: list[PeerRow]) -> None:
        """`rows` share a model, a depth and a number of sequences."""
        model, test = rows[0].model, rows[0].test
        fills = test.depth > 0 and (self.runner.skip_library is None or test.parallel > 1)
        if fills and test.depth * test.parallel >= PROBE_FROM:
            self._probe(rows)
        rounds = self.deep_rounds if test.depth > 0 or rows[0].flags_from else self.rounds
        for number in range(rounds):
            peers: Plan = {}
            ours: Plan = {}
            for row in rows:
                for setup in shortlist(self.results, row, eligible(row, self.builds, self.without), self.margin):
                    # Once the depth is filled, decode costs next to nothing.
                    peers.setdefault(setup, set()).update(
                        {row.test, replace(row.test, kind=DECODE) if fills else row.test}
                    )
                for engine in (name for name in (OURS, BASELINE) if name in self.builds):
                    ours.setdefault(Setup(engine, row.kv, row.kv), set()).add(row.test)
            # Our turn comes between the peers', and each round reverses the order, so that drift favours nobody.
            turns = list(peers.items())
            turns[len(turns) // 2 : len(turns) // 2] = ours.items()
            for setup, tests in turns[:: -1 if number % 2 else 1]:
                self._measure(setup, model, tests, f"round {number + 1}", self.repetitions)

    def _probe(self, rows: list[PeerRow]) -> None:
        """Gives every candidate that has never left depth 0 two shallow depths, for the shortlist to go by."""
        plans: dict[int, Plan] = {}
        for row in rows:
            setups = worth_probing(self.results, row, eligible(row, self.builds, self.without))
            for setup in setups if len(setups) > 1 else []:
                known = self.results.depths(row.model, setup, row.test)
                if any(known):
                    continue
                depths = [row.test.depth // 4] + ([] if known or row.test.parallel > 1 else [0])
                for depth in depths:
                    plans.setdefault(depth, {}).setdefault(setup, set()).add(replace(row.test, depth=depth))
        for plan in plans.values():
            for setup, tests in plan.items():
                slow = any(test.kind == PREFILL or test.parallel > 1 for test in tests)
                self._measure(setup, rows[0].model, tests, "round 1", min(self.repetitions, 2 if slow else 3))

    def _measure(self, setup: Setup, model: str, tests: set[Test], purpose: str, repetitions: int) -> None:
        synthetic = self.runner.is_synthetic(setup, min(tests))
        missing = sorted(test for test in tests if not self._has(setup, model, test, purpose, synthetic))
        if not missing:
            return
        path = self.models.path(model)
        try:
            found: Samples = self.runner.measure(setup, path, missing, repetitions)
            if not all(found.get(test) for test in missing):
                raise EngineError("it printed no timing")
        except (EngineError, ValueError, LookupError) as error:
            self._record_failure(setup, model, missing, purpose, error)
            return
        self.results.add(
            [replace(self._record(setup, model, test, purpose, synthetic), samples=found[test]) for test in missing]
        )
        for test in missing:
            print(f"  {test}: {' '.join(f'{sample:.1f}' for sample in found[test])}", file=sys.stderr, flush=True)

    def _has(self, setup: Setup, model: str, test: Test, purpose: str, synthetic: bool) -> bool:
        wanted = (self.builds[setup.engine], setup, model, test, purpose, synthetic)
        return any(
            each.samples and (each.build, each.setup, each.model, each.test, each.purpose, each.synthetic) == wanted
            for each in self.results.records
        )

    def _record(self, setup: Setup, model: str, test: Test, purpose: str, synthetic: bool) -> Record:
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
        machine = (self.results.processor, self.results.threads)
        return Record(*machine, self.builds[setup.engine], setup, model, test, purpose, now, [], synthetic=synthetic)

    def _record_failure(self, setup: Setup, model: str, tests: list[Test], purpose: str, error: Exception) -> None:
        print(f"  failed: {error}", file=sys.stderr, flush=True)
        self.results.add(
            [replace(self._record(setup, model, test, purpose, False), error=str(error)) for test in tests]
        )
