"""Every tiny checkpoint gives transformers' logits across the border with llama.cpp, in both directions.

The converter is a script in llama.cpp's source tree, which $BENTHIC_LLAMA_SOURCE names.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from model_fixtures.expected import read_expected

FIXTURES = sorted(path for path in (Path(__file__).parent.parent / "fixtures" / "models").iterdir() if path.is_dir())
each_fixture = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)

# llama.cpp has no sliding window for this architecture, so they agree only as far as the window reaches.
LENGTHS = {"mistral": 72}
NOT_IN_LLAMA_CPP = {"qwen3moe-fused": "llama.cpp always renormalises this family's expert weights"}
NOT_FROM_THE_CONVERTER = {
    "qwen3moe-fused": "the converter drops norm_topk_prob",
    "gemma3-wrapped": "the converter drops the pattern of windows",
}

# The converter knows a splitter by the hash of a real vocabulary's output, so it has to be told ours.
CONVERT = """
import runpy, sys
sys.path[:0] = [sys.argv[1], sys.argv[1] + "/gguf-py"]
from conversion.base import TextModel
TextModel.get_vocab_base_pre = lambda self, tokenizer: "gpt-2"
sys.argv = [sys.argv[1] + "/convert_hf_to_gguf.py", *sys.argv[2:]]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def write_logits_file(folder, path):
    """Writes transformers' logits as llama-perplexity would, as one chunk. Returns its length."""
    tokens, rows = read_expected(folder)
    length = LENGTHS.get(folder.name, len(tokens))
    with path.open("wb") as file:
        file.write(b"_logits_" + np.array([length, rows.shape[1], 1, *tokens[:length]], "<i4").tobytes())
        for row in rows[length // 2 : length - 1]:
            lowest = max(row.min(), row.max() - 16)
            step = (row.max() - lowest) / 65535
            file.write(np.array([step, lowest], "<f4").tobytes())
            file.write(np.rint(np.maximum(row - lowest, 0) / step).astype("<u2").tobytes())
    return length


def assert_close(perplexity, folder, model, *flags):
    logits = model.with_suffix(".logits")
    length = write_logits_file(folder, logits)
    result = perplexity("-m", model, "-c", length, "-t", 1, "--kl-divergence-base", logits, "--kl-divergence", *flags)
    divergence = float(re.search(r"Mean\s+KLD:\s+(\S+)", result.stdout + result.stderr)[1])
    print(f"{folder.name}: mean KL divergence {divergence:.6f}")
    is_dense = re.fullmatch(r"(llama3?|mistral|qwen[23])(-.*)?", folder.name)
    assert abs(divergence) < (1e-5 if is_dense else 1e-4)


@each_fixture
def test_our_file_gives_the_expected_logits_in_llama_cpp(folder, benthic, llama_tool, tmp_path):
    if folder.name in NOT_IN_LLAMA_CPP:
        pytest.skip(NOT_IN_LLAMA_CPP[folder.name])
    perplexity = llama_tool("llama-perplexity")
    benthic("quantize", folder, tmp_path / "ours.gguf", "F32")
    assert_close(perplexity, folder, tmp_path / "ours.gguf", "-fa", "off", "-ctk", "f32", "-ctv", "f32")


@each_fixture
def test_the_converters_file_gives_the_expected_logits_here(folder, benthic, tmp_path):
    if folder.name in NOT_FROM_THE_CONVERTER:
        pytest.skip(NOT_FROM_THE_CONVERTER[folder.name])
    source = os.environ.get("BENTHIC_LLAMA_SOURCE")
    if not source:
        pytest.skip("$BENTHIC_LLAMA_SOURCE does not name llama.cpp's source tree")
    model = tmp_path / "theirs.gguf"
    subprocess.run([sys.executable, "-c", CONVERT, source, folder, "--outtype", "f32", "--outfile", model], check=True)
    assert_close(lambda *arguments: benthic("perplexity", *arguments), folder, model)
