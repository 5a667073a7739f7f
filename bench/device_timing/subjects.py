"""What is timed, and the ratios that it should reach on a real GPU."""

from dataclasses import dataclass, replace

from random_weights.shapes import SHAPES, Shape, qwen3_dense, qwen3_mixture

SWEEP = (1900, 2000, 2100, 3000, 4800)
PEER_TARGET = 1.0


@dataclass(frozen=True)
class Slope:
    """Decode at `depth` over decode at `reference`."""

    depth: int
    reference: int
    target: float


CLIFF = Slope(2100, 2000, 0.98)


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    shape: Shape
    bandwidth_target: float | None = None
    slopes: tuple[Slope, ...] = (CLIFF,)
    computed_depths: tuple[int, ...] = (0, *SWEEP)
    synthetic_depths: tuple[int, ...] = ()  # filled with random values
    prefill_tokens: int = 512
    decode_tokens: int = 32


def full_subjects() -> list[Subject]:
    return [
        Subject("dense-7b", "Dense 7B shape", SHAPES["dense-7b"](), bandwidth_target=0.7),
        Subject("qwen3-coder-30b", "Qwen3-Coder-30B-A3B shape", SHAPES["qwen3-coder-30b"]()),
        Subject(
            "flash-slice",
            "Flash-Next slice",
            SHAPES["flash-slice"](),
            slopes=(CLIFF, Slope(132000, 55000, 0.9)),
            synthetic_depths=(55000, 132000),
        ),
    ]


def small_subjects() -> list[Subject]:
    """The same steps with as little work as will do, to try the command itself."""
    dense, mixture, flash = (
        replace(
            each,
            computed_depths=(0,),
            synthetic_depths=SWEEP + each.synthetic_depths,
            prefill_tokens=4,
            decode_tokens=1,
        )
        for each in full_subjects()
    )
    small_dense = qwen3_dense(layers=1, hidden=256, heads=2, kv_heads=1, width=512, vocabulary=1024)
    small_mixture = qwen3_mixture(layers=1, vocabulary=1024, experts=8)
    return [
        replace(dense, name="small-dense", title="A small dense shape", shape=small_dense),
        replace(mixture, name="small-mixture", title="A small mixture", shape=small_mixture),
        flash,
    ]
