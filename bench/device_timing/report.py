"""One subject's results as Markdown."""

import statistics
from dataclasses import dataclass

from comparison.markdown import plain, ratio, speed, table, unpaired, verdict
from comparison.rows import DECODE, Test

from .runs import Rows
from .subjects import PEER_TARGET, Slope, Subject


@dataclass(frozen=True)
class Section:
    subject: Subject
    ours: Rows
    theirs: Rows
    is_judged: bool  # the targets are for the full shapes on a real GPU
    given_bandwidth: float | None  # bytes a second

    def text(self) -> str:
        header = ["Test", "benthic", "Of bandwidth", *(["llama.cpp", "Ratio"] if self.theirs else [])]
        tests = sorted(self.ours, key=lambda test: (test.kind == DECODE, test.depth))
        speeds = table(header, [self._line(test) for test in tests])
        slopes = table(["Decode at depth", "Ratio"], [self._slope(slope) for slope in self.subject.slopes])
        return "\n\n".join(
            [f"### {self.subject.title}, {self.subject.shape.default_type}", self._setup(), speeds, slopes]
        )

    def _bandwidth(self) -> float:
        """0 for a model that is split. Each process measures it, and the best is the nearest to the truth."""
        measured = max(float(row["bandwidth"]) for row in self.ours.values())
        return self.given_bandwidth if self.given_bandwidth and measured else measured

    def _setup(self) -> str:
        text = f"On {plain(self.ours[Test(DECODE)]['backend_info'])}."
        if self._bandwidth():
            text += (
                f" Bandwidth, as {'given' if self.given_bandwidth else 'measured'}: {self._bandwidth() / 1e9:.1f} GB/s."
            )
        if self.theirs:
            peer = next(iter(self.theirs.values()))
            text += f" llama.cpp ran on {plain(peer['backends'])} ({plain(peer['gpu_info'] or 'no GPU')})."
        return text

    def _judged(self, text: str, value: float, target: float | None) -> str:
        return f"{text}; target {verdict(value, target)}" if self.is_judged and target else text

    def _line(self, test: Test) -> list[str]:
        row = self.ours[test]
        samples = row["samples_ts"]
        cells = [f"{test.kind}, {'synthetic ' * row['synthetic_depth']}depth {test.depth:,}", speed(samples), ""]
        if test.kind == DECODE and self._bandwidth():
            share = row["step_bytes"] * statistics.median(samples) / self._bandwidth()
            cells[2] = self._judged(f"{share:.2f}", share, None if test.depth else self.subject.bandwidth_target)
        if test in self.theirs:
            middle, text = unpaired(samples, self.theirs[test]["samples_ts"])
            return [*cells, speed(self.theirs[test]["samples_ts"]), self._judged(text, middle, PEER_TARGET)]
        return [*cells, "failed", ""] if self.theirs else cells

    def _slope(self, slope: Slope) -> list[str]:
        deep, shallow = (self.ours[Test(DECODE, depth)]["samples_ts"] for depth in (slope.depth, slope.reference))
        ratios = [top / bottom for top, bottom in zip(deep, shallow, strict=True)]
        middle = statistics.median(ratios)
        return [f"{slope.depth:,} to {slope.reference:,}", self._judged(ratio(middle, ratios), middle, slope.target)]
