"""The plot of speed against depth, from the rows of the suite `plot`."""

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from .engines import Setup
from .models import title
from .results import Results
from .rows import IK, LLAMA, OURS, PeerRow
from .shortlist import eligible

# Of Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
STYLES = {OURS: ("#0072b2", "o"), IK: ("#d55e00", "s"), LLAMA: ("#009e73", "^")}


def best_speeds(results: Results, rows: list[PeerRow]) -> dict[str, dict[int, float]]:
    """For each engine and depth, the median speed of the fastest setup."""
    speeds: dict[str, dict[int, float]] = {}
    for row in rows:
        for setup in (Setup(OURS), *eligible(row, row.peers)):
            if samples := results.samples(row.model, setup, row.test):
                line = speeds.setdefault(setup.engine, {})
                line[row.test.depth] = max(line.get(row.test.depth, 0), statistics.median(samples))
    return speeds


def draw(results: Results, rows: list[PeerRow], path: Path) -> None:
    speeds = best_speeds(results, rows)
    if not speeds:
        raise ValueError("there is nothing to plot; run the suite 'plot'")
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for engine, line in speeds.items():
        colour, marker = STYLES[engine]
        depths, values = zip(*sorted(line.items()), strict=True)
        axes.plot(depths, values, color=colour, marker=marker, markersize=4, label=engine, clip_on=False)
    synthetic = any(each.synthetic for row in rows for each in results.of(row.model, Setup(OURS), row.test))
    machine = f"{results.processor}, {results.threads} threads"
    axes.set_title(f"Decode of {title(rows[0].model)}, f16 KV; {machine}", loc="left", fontsize=10, parse_math=False)
    axes.set(xlabel="tokens in the context" + " (synthetic)" * synthetic, ylabel="tokens a second")
    deepest = max(row.test.depth for row in rows)
    axes.set(xlim=(0, max(deepest, 4)), ylim=(0, None), xticks=[deepest * quarter // 4 for quarter in range(5)])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    axes.legend(frameon=False)
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "benthic"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
