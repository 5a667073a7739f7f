"""bench/random-model."""

import json
import math
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
from random_weights.blocks import TYPES, random_blocks
from random_weights.shapes import SHAPES
from random_weights.writer import size_of, type_of

GENERATOR = Path(__file__).parents[2] / "bench" / "random-model"


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_blocks_decode_to_centred_values_of_the_chosen_size(kind):
    data = random_blocks(kind, (1024, 512), 0.02, np.random.default_rng(1))
    rows = gguf.dequantize(data.reshape(512, -1), kind)
    assert rows.shape == (512, 1024)
    assert rows.std() == pytest.approx(0.02, rel=0.2)
    assert abs(rows.mean()) < 0.02 * 0.03
    assert len(np.unique(rows, axis=0)) == 512


def test_the_full_size_shapes_have_the_published_sizes():
    coder = SHAPES["qwen3-coder-30b"]()
    assert sum(math.prod(tensor.shape) for tensor in coder.tensors) == pytest.approx(30.5e9, rel=2e-3)
    size = sum(size_of(tensor, type_of(tensor, coder, "Q4_K_M")) for tensor in coder.tensors)
    assert size == pytest.approx(18.6e9, rel=5e-3)
    assert sum(math.prod(tensor.shape) for tensor in SHAPES["qwen06"]().tensors) == pytest.approx(0.596e9, rel=1e-3)
    assert sum(math.prod(tensor.shape) for tensor in SHAPES["dense-7b"]().tensors) == pytest.approx(7.25e9, rel=1e-3)


def test_bench_runs_the_slice_although_it_has_no_tokenizer(benthic, tmp_path):
    path = tmp_path / "slice.gguf"
    subprocess.run([sys.executable, GENERATOR, "flash-slice", path], check=True)
    assert path.stat().st_size == pytest.approx(140e6, rel=0.05)
    assert "tokenizer.ggml.tokens" not in gguf.GGUFReader(path).fields

    flags = "-p 0 -n 2 -r 1 -t 1 -d 4096,20480 --synthetic-depth --no-bandwidth -o json"
    shallow, deep = json.loads(benthic("bench", path, *flags.split()).stdout)
    assert deep["model_type"].startswith("qwen4exp")
    # Past the budget, only the index grows: one key of 128 values for four tokens, in f16.
    assert deep["step_bytes"] - shallow["step_bytes"] == 16384 // 4 * 128 * 2
