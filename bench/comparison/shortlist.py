"""Chooses the peer setups that are worth the minutes that a depth takes to fill."""

import statistics
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatch

from .engines import PEER_SETUPS, Setup
from .results import Results
from .rows import PeerRow, Test


def eligible(row: PeerRow, engines: Collection[str], without: Collection[str] = ()) -> list[Setup]:
    """The setups of the row's peers whose KV is at least as precise as ours, less those that a pattern leaves out."""
    peers = [setup for setup in PEER_SETUPS if setup.engine in row.peers and setup.engine in engines]
    return [
        setup
        for setup in peers
        if setup.keys in ("f16", row.kv)
        and not any(fnmatch(f"{row.test} {setup.engine} {setup.flags}", pattern) for pattern in without)
    ]


def _seconds(results: Results, model: str, setup: Setup, test: Test) -> float | None:
    samples = results.samples(model, setup, test)
    return 1 / statistics.median(samples) if samples else None


def worth_probing(results: Results, row: PeerRow, setups: list[Setup]) -> list[Setup]:
    """Repacking has nothing to do with depth, so a setup without it goes deeper only if it won at depth 0."""
    shallow = Test(row.test.kind)

    def lost_to_repacked(setup: Setup) -> bool:
        own = _seconds(results, row.model, setup, shallow)
        repacked = _seconds(results, row.model, replace(setup, repack=True), shallow)
        return own is not None and repacked is not None and own > repacked

    return [setup for setup in setups if row.test.depth == 0 or not lost_to_repacked(setup)]


def shortlist(results: Results, row: PeerRow, setups: list[Setup], margin: float) -> list[Setup]:
    """Drops the setups that clearly lose. One with no evidence against it stays.

    To lose, a setup must have been slower than the leader at the deepest depth that it ran, and its time a token,
    carried along a line to the row's depth, must be more than `margin` times the leader's.
    """
    if row.flags_from:
        known = {setup: time for setup in setups if (time := _seconds(results, row.flags_from, setup, row.test))}
        if known and len(known) == len(setups):
            return [min(known, key=known.__getitem__)]

    setups = worth_probing(results, row, setups)
    times: dict[Setup, dict[int, float]] = {}
    for setup in setups:
        tests = [replace(row.test, depth=depth) for depth in results.depths(row.model, setup, row.test)]
        points = {test.depth: time for test in tests if (time := _seconds(results, row.model, setup, test))}
        if points and (max(points) > 0 or row.test.depth == 0):
            times[setup] = points
    if not times:
        return setups

    def predict(setup: Setup) -> float:
        points = times[setup]
        near, far = min(points), max(points)
        if far == row.test.depth or any(len(other) < 2 for other in times.values()):
            return points[far]
        return points[far] + max(points[far] - points[near], 0) / (far - near) * (row.test.depth - far)

    leader = min(times, key=predict)

    def loses(setup: Setup) -> bool:
        if setup not in times:
            return False
        deepest = max(times[setup])
        slower = times[setup][deepest] > times[leader].get(deepest, float("inf"))
        return slower and predict(setup) > margin * predict(leader)

    return [setup for setup in setups if not loses(setup)]
