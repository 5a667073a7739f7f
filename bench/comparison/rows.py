"""What is compared, and the ratio that each comparison should reach."""

from dataclasses import dataclass

from random_weights.blocks import TYPES

PREFILL = "prefill"
DECODE = "decode"
PREFILL_TOKENS = 512

LLAMA = "llama.cpp"
IK = "ik_llama.cpp"
OURS = "benthic"
BASELINE = "baseline"

SMOL_135 = "smol135-q8_0"
QWEN_Q8 = "qwen06-q8_0"
QWEN_Q4 = "qwen06-q4_k_m"
SLICE = "flash-slice"

SUITES = {
    "basic": "Real weights beside llama.cpp",
    "bandwidth": "Decode as a share of the memory's bandwidth",
    "depth": "Dense models beside the faster peer",
    "plot": "Decode beside each peer",
    "types": "Every other tensor type beside llama.cpp",
    "families": "Long-context families beside the faster peer",
    "parallel": "Eight sequences at once",
    "flat": "The Flash-Next slice as it gets deeper",
    "mapped": "Weights read from the mapped file",
    "cliff": "Decode on both sides of a depth",
}


@dataclass(frozen=True, order=True)
class Test:
    kind: str
    depth: int = 0
    parallel: int = 1

    def __str__(self) -> str:
        return f"{self.kind}@{self.depth}" + (f"x{self.parallel}" if self.parallel > 1 else "")


@dataclass(frozen=True)
class PeerRow:
    """benthic's speed over that of the fastest setup of any of `peers`."""

    suite: str
    model: str
    test: Test
    target: float | None
    peers: tuple[str, ...] = (LLAMA, IK)
    kv: str = "f16"
    flags_from: str = ""  # a model of the same shape, whose best peer flags are taken to be this one's

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.model}/{self.test}/{self.peers[0] if self.suite == 'plot' else self.kv}"


@dataclass(frozen=True)
class OwnRow:
    """benthic's speed in one test over its speed in another, from interleaved repetitions in one process."""

    suite: str
    model: str
    test: Test
    reference: Test
    target: float
    synthetic: bool = False
    placement: str = "packed"  # of `test`; the reference is always packed

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.model}/{self.test}/{self.reference}" + ("/synthetic" if self.synthetic else "")


@dataclass(frozen=True)
class BandwidthRow:
    """The bytes that benthic's decode must read in a second, over what the same process can read at best."""

    model: str
    test: Test
    target: float
    suite: str = "bandwidth"

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.model}/{self.test}"


def bandwidth_rows() -> list[BandwidthRow]:
    models = (SMOL_135, QWEN_Q8, QWEN_Q4)
    return [BandwidthRow(model, Test(DECODE, depth), 0.8) for model in models for depth in (0, 2048, 8192, 32768)]


def peer_rows() -> list[PeerRow]:
    rows = [
        PeerRow("basic", model, Test(kind, depth), 1.0, (LLAMA,))
        for model in ("smol360-q8_0", "smol1700-q4_k_m")
        for depth in (0, 2048)
        for kind in (DECODE, PREFILL)
    ]

    for model in (SMOL_135, QWEN_Q8, QWEN_Q4, "smol1700-q4_k_m"):
        four_bits = model.endswith("q4_k_m")
        rows.append(PeerRow("depth", model, Test(DECODE), 1.25 if four_bits else 1.1))
        rows.append(PeerRow("depth", model, Test(PREFILL), 1.4 if four_bits else 1.3))
        if model == "smol1700-q4_k_m":
            continue
        rows.append(PeerRow("depth", model, Test(PREFILL, 8192), 1.2))
        rows.append(PeerRow("depth", model, Test(PREFILL, 8192), 1.4, kv="q8_0"))
        wide, narrow = (1.8, 2.8) if model == SMOL_135 else (1.45, 2.2)
        for depth in (8192, 32768):
            rows.append(PeerRow("depth", model, Test(DECODE, depth), wide))
            rows.append(PeerRow("depth", model, Test(DECODE, depth), narrow, kv="q8_0"))

    for depth in (0, 2048, 4096, 8192, 16384, 32768):
        rows += [PeerRow("plot", SMOL_135, Test(DECODE, depth), None, (peer,)) for peer in (IK, LLAMA)]

    rows.append(PeerRow("parallel", SMOL_135, Test(DECODE, 2048, 8), 2.5))

    for model in ("qwen3moe-period", "qwen35moe-period", "gemma3-period"):
        for depth in (0, 2100, 4800):
            rows += [PeerRow("families", model, Test(kind, depth), 1.2) for kind in (DECODE, PREFILL)]
        rows.append(PeerRow("families", model, Test(DECODE, 16384), 1.5))
    for test, target in ((Test(DECODE, 4096), 1.3), (Test(DECODE, 32768), 1.6), (Test(PREFILL, 32768), 4.0)):
        rows.append(PeerRow("families", SLICE, test, target, (LLAMA,)))

    for name in (kind.name.lower() for kind in TYPES if kind.name != "Q8_0"):
        for kind in (DECODE, PREFILL):
            rows.append(PeerRow("types", f"qwen06-{name}", Test(kind), 1.0, (LLAMA,), flags_from=QWEN_Q8))
    return rows


def own_rows() -> list[OwnRow]:
    rows = [OwnRow("parallel", SMOL_135, Test(DECODE, 2048, 8), Test(DECODE, 2048), 2.1)]
    for kind, depth, reference, target in (
        (DECODE, 132000, 4096, 0.85),
        (DECODE, 132000, 55000, 0.9),
        (DECODE, 262144, 4096, 0.75),
        (PREFILL, 32768, 4096, 0.75),
        (PREFILL, 132000, 4096, 0.55),
    ):
        rows.append(OwnRow("flat", SLICE, Test(kind, depth), Test(kind, reference), target, synthetic=True))
    rows.append(OwnRow("flat", SLICE, Test(DECODE, 132000), Test(DECODE, 4096), 0.85))

    for model in (QWEN_Q4, "qwen3moe-period"):
        rows.append(OwnRow("mapped", model, Test(DECODE), Test(DECODE), 0.8, placement="mapped"))

    for middle in sorted([2050, *(2**power for power in range(6, 16))]):
        rows.append(OwnRow("cliff", SMOL_135, Test(DECODE, middle + 50), Test(DECODE, middle - 50), 0.97))
    return rows
