"""Every tiny checkpoint gives transformers' logits across the border with llama.cpp, in both directions.

The converter is a script in llama.cpp's source tree, which $BENTHIC_LLAMA_SOURCE names.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llama_output import await_output
from model_fixtures.expected import read_expected

FIXTURES = sorted(path for path in (Path(__file__).parent.parent / "fixtures" / "models").iterdir() if path.is_dir())
each_fixture = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)

# llama.cpp has no sliding window for this architecture, so they agree only as far as the window reaches.
LENGTHS = {"mistral": 72}
NOT_IN_LLAMA_CPP = {
    "qwen3moe-fused": "llama.cpp always renormalises this family's expert weights",
    "qwen3vl": "llama.cpp does not turn the pairs beyond an image axis's section, and transformers turns them with time",
}
NOT_FROM_THE_CONVERTER = {
    "mistral": "the converter drops the sliding window",
    "qwen3moe-fused": "the converter drops norm_topk_prob",
    "gemma3-wrapped": "the converter drops the pattern of windows",
}

# The converter knows a splitter by the hash of a real vocabulary's output, so it has to be told ours. It knows sparse layers
# only by their older name, and would describe the others as dense.
CONVERT = """
import itertools, json, os, runpy, sys
source, out, *folders = sys.argv[1:]
sys.path[:0] = [source, source + "/gguf-py"]
import gguf
from conversion import get_model_class
from conversion.base import ModelBase, TextModel
TextModel.get_vocab_base_pre = lambda self, tokenizer: "gpt-2"
load = ModelBase.load_hparams
ModelBase.load_hparams = staticmethod(
    lambda *arguments, **options: json.loads(
        json.dumps(load(*arguments, **options)).replace("indexed_attention", "full_attention")
    )
)
for folder, form in itertools.product(folders, ["plain", "fused"]):
    with open(f"{folder}/config.json") as config:
        converter = get_model_class(json.load(config)["architectures"][0])
    model = f"{out}/{os.path.basename(folder)}.{form}.gguf"
    sys.argv = [source + "/convert_hf_to_gguf.py", folder, "--outtype", "f32", "--outfile", model]
    if converter.supports_mtp_export:
        sys.argv.append("--no-mtp")
    if form == "fused":
        sys.argv.append("--fuse-qkv")
    if form == "fused" and gguf.MODEL_TENSOR.FFN_GATE_UP_EXP in gguf.MODEL_TENSORS[converter.model_arch]:
        sys.argv.append("--fuse-gate-up-exps")
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        print(f"cannot convert {folder}: {error!r}")
"""


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A folder with the converter's files for each fixture. One process makes them all, since torch is slow to start."""
    source = os.environ.get("BENTHIC_LLAMA_SOURCE")
    if not source:
        pytest.skip("$BENTHIC_LLAMA_SOURCE does not name llama.cpp's source tree")
    out = tmp_path_factory.mktemp("converted")
    subprocess.run([sys.executable, "-B", "-c", CONVERT, source, out, *FIXTURES], check=True)
    return out


def write_logits_file(folder, path):
    """Writes transformers' logits as llama-perplexity would, as one chunk, repeated if it is short. Returns its length."""
    tokens, rows = read_expected(folder)
    length = LENGTHS.get(folder.name, len(tokens))
    # llama-perplexity reports nothing for fewer than 100 rows.
    chunks = math.ceil(100 / (length - 1 - length // 2))
    with path.open("wb") as file:
        file.write(
            b"_logits_" + np.array([length, rows.shape[1], chunks, *list(tokens[:length]) * chunks], "<i4").tobytes()
        )
        for row in list(rows[length // 2 : length - 1]) * chunks:
            lowest = max(row.min(), row.max() - 16)
            step = (row.max() - lowest) / 65535
            file.write(np.array([step, lowest], "<f4").tobytes())
            file.write(np.rint(np.maximum(row - lowest, 0) / step).astype("<u2").tobytes())
    return length


def assert_close(folder, divergence):
    print(f"{folder.name}: mean KL divergence {divergence:.1e}")
    is_dense = re.fullmatch(r"(llama3?|mistral|qwen[23])(-.*)?", folder.name)
    assert abs(divergence) < (1e-5 if is_dense else 1e-4)


@each_fixture
def test_our_file_gives_the_expected_logits_in_llama_cpp(folder, benthic, llama_tool, tmp_path):
    if folder.name in NOT_IN_LLAMA_CPP:
        pytest.skip(NOT_IN_LLAMA_CPP[folder.name])
    perplexity = llama_tool("llama-perplexity")
    benthic("quantize", folder, tmp_path / "ours.gguf", "F32")
    length = write_logits_file(folder, tmp_path / "logits")
    flags = f"-c {length} -b {length} -t 1 -fa off -ctk f32 -ctv f32 --kl-divergence".split()
    flags += ["-m", tmp_path / "ours.gguf", "--kl-divergence-base", tmp_path / "logits"]
    assert_close(folder, float(await_output(perplexity, flags, r"Mean\s+KLD:\s+(\S+)\s")))


@each_fixture
@pytest.mark.parametrize("form", ["plain", "fused"])
def test_the_converters_file_gives_the_expected_logits_here(folder, form, tool, converted):
    if folder.name in NOT_FROM_THE_CONVERTER:
        pytest.skip(NOT_FROM_THE_CONVERTER[folder.name])
    result = tool("fixture_divergence")(converted / f"{folder.name}.{form}.gguf", folder.name, cwd=folder.parents[2])
    assert_close(folder, float(result.stdout))
