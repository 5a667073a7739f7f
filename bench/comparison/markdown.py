"""Speeds and their ratios as Markdown."""

import statistics
from collections.abc import Sequence

MISSING = "not run"


def plain(text: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\|`*<[&" else letter for letter in " ".join(text.split()))


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *lines])


def speed(samples: Sequence[float]) -> str:
    return f"{statistics.median(samples):,.1f}" if samples else MISSING


def ratio(middle: float, ratios: Sequence[float]) -> str:
    if len(ratios) < 2:
        return f"{middle:.2f}"
    low, _, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def unpaired(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, str]:
    middle = statistics.median(ours) / statistics.median(theirs)
    return middle, ratio(middle, [our / their for our in ours for their in theirs])


def verdict(found: float | None, target: float | None) -> str:
    if target is None:
        return ""
    return f"{target:g}" + ("" if found is None else ", met" if found >= target else ", **missed**")
