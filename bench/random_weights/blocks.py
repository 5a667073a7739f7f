"""Random values in any tensor type, made as stored blocks so that nothing has to be quantised.

Nearly any bytes are a valid block. Only the scales need care: they are set so that the values have mean zero and a
chosen standard deviation.
"""

import functools
import math

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

POOL_BLOCKS = 4096
FLOAT_TYPES = (Type.F32, Type.F16, Type.BF16)
FLOAT_RUN = 32  # the float types have no blocks, so they are drawn in runs of this many values

# Where a block keeps its half-precision scale, in bytes.
SCALE_OFFSET = {
    Type.Q4_0: 0,
    Type.Q4_1: 0,
    Type.Q5_0: 0,
    Type.Q5_1: 0,
    Type.Q8_0: 0,
    Type.Q2_K: 80,
    Type.Q3_K: 108,
    Type.Q4_K: 0,
    Type.Q5_K: 0,
    Type.Q6_K: 208,
    Type.IQ4_NL: 0,
    Type.IQ4_XS: 0,
    Type.IQ3_S: 0,
    Type.IQ3_XXS: 0,
    Type.IQ2_S: 0,
    Type.IQ2_XS: 0,
    Type.IQ2_XXS: 0,
    Type.IQ1_S: 0,
}
# These store unsigned integers, and the scale of a minimum right after the scale.
WITH_MINIMUM = (Type.Q4_1, Type.Q5_1, Type.Q2_K, Type.Q4_K, Type.Q5_K)
# These have a lopsided range, and scales of either sign in real files.
SIGNED_SCALE = (Type.Q4_0, Type.Q5_0, Type.Q3_K, Type.Q6_K, Type.IQ4_NL, Type.IQ4_XS)

TYPES = (*FLOAT_TYPES, *SCALE_OFFSET, Type.IQ1_M, Type.MXFP4)


def _half_bytes(values: NDArray[np.float64]) -> Bytes:
    return values.astype("<f2").view(np.uint8).reshape(-1, 2)


def _set_scales(blocks: Bytes, kind: Type, scales: NDArray[np.float64], minimum_ratio: float) -> None:
    if kind == Type.MXFP4:
        blocks[:, 0] = 127 + np.round(np.log2(scales))
    elif kind == Type.IQ1_M:
        # The scale is spread over the top four bits of the block's last four 16-bit words.
        bits = scales.astype("<f2").view("<u2")
        for word in range(4):
            top = 49 + 2 * word
            blocks[:, top] = (blocks[:, top] & 15) | ((bits >> 4 * word & 15) << 4)
    else:
        offset = SCALE_OFFSET[kind]
        blocks[:, offset : offset + 2] = _half_bytes(scales)
        if kind in WITH_MINIMUM:
            blocks[:, offset + 2 : offset + 4] = _half_bytes(scales * minimum_ratio)


@functools.cache
def _pool(kind: Type, deviation: float) -> Bytes:
    random = np.random.default_rng(int(kind))
    if kind in FLOAT_TYPES:
        half = random.normal(0, deviation, (POOL_BLOCKS // 2, FLOAT_RUN)).astype(np.float32)
        return gguf.quantize(np.concatenate([half, -half]), kind).view(np.uint8)

    blocks = random.integers(0, 256, (POOL_BLOCKS, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    if kind == Type.Q8_0:
        blocks[blocks == 128] = 0  # no quantiser writes -128, and some kernels rely on that
    scales = random.uniform(0.7, 1.4, POOL_BLOCKS)
    if kind in SIGNED_SCALE:
        scales[::2] *= -1

    def values_with(minimum_ratio: float) -> NDArray[np.float32]:
        _set_scales(blocks, kind, scales, minimum_ratio)
        return np.asarray(gguf.dequantize(blocks, kind), dtype=np.float32)

    minimum_ratio = 0.0
    if kind in WITH_MINIMUM:
        # The mean is linear in the ratio. A mean left over would give every token the same activations.
        without = float(values_with(0).mean())
        minimum_ratio = without / (without - float(values_with(1).mean()))
    _set_scales(blocks, kind, scales * deviation / float(values_with(minimum_ratio).std()), minimum_ratio)
    return blocks


def random_blocks(kind: Type, shape: tuple[int, ...], deviation: float, random: np.random.Generator) -> Bytes:
    """The bytes of a tensor. Each block is drawn from a small pool, which is fast, and leaves no two rows alike."""
    pool = _pool(kind, deviation)
    block_values = FLOAT_RUN if kind in FLOAT_TYPES else gguf.GGML_QUANT_SIZES[kind][0]
    choices = random.integers(0, POOL_BLOCKS, math.prod(shape) // block_values, dtype=np.uint16)
    return np.take(pool, choices, axis=0).reshape(-1)
