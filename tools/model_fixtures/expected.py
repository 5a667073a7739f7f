"""A fixture's expected.bin: int32 count, int32 vocabulary size, the int32 tokens, then a float16 row for each token.

A row holds the logits of the next token as log-probabilities, which lose less to rounding. All is little-endian.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def write_expected(
    folder: Path, tokens: list[int], log_probabilities: NDArray[np.float32], name: str = "expected"
) -> None:
    header = np.array([*log_probabilities.shape, *tokens], dtype="<i4")
    (folder / f"{name}.bin").write_bytes(header.tobytes() + log_probabilities.astype("<f2").tobytes())


def read_expected(folder: Path, name: str = "expected") -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    data = (folder / f"{name}.bin").read_bytes()
    count, vocabulary = (int(size) for size in np.frombuffer(data, "<i4", 2))
    tokens = np.frombuffer(data, "<i4", count, offset=8)
    rows = np.frombuffer(data, "<f2", offset=8 + 4 * count).reshape(count, vocabulary).astype(np.float64)
    return tokens, rows - np.log(np.exp(rows).sum(axis=1, keepdims=True))
