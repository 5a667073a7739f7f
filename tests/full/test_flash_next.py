"""Qwen3.8-Flash-Next's architecture at sizes and in files that the tiny checkpoints do not reach.

$BENTHIC_SPARSE_DEPTH sets the depth that is computed for the comparison with a naive reference.
"""

import dataclasses
import os
import struct
import subprocess
import sys

import gguf
import pytest
from measuring import figure
from model_fixtures import fixture, hybrid
from random_weights.shapes import HYBRID_POSITIONS, Shape, Tensor, Wide, flash_next_slice
from random_weights.writer import write_model
from test_families_in_llama_cpp import write_logits_file

TABLE = "per_layer_token_embd.weight"


def test_selection_and_attention_match_a_naive_reference_on_a_computed_depth(tool, tmp_path):
    depth = int(os.environ.get("BENTHIC_SPARSE_DEPTH", 132_000))
    write_model(flash_next_slice(), "Q8_0", tmp_path / "slice.gguf")
    output = tool("check_sparse_depth")(tmp_path / "slice.gguf", depth, timeout=None).stdout
    print(output)
    reports = [dict(field.split("=") for field in line.split()) for line in output.splitlines()]
    assert [int(report["token"]) for report in reports] == list(range(depth, depth + 4))
    for report in reports:
        assert int(report["chosen"]) == 512 < int(report["blocks"])
        assert float(report["selection_error"]) < 1e-4
        assert float(report["attention_error"]) < 1e-5


def write_ngram_model(path, rows_per_head):
    """One narrow layer, with the published table's 16 heads of 160 values in IQ4_NL. The table is a hole in the file."""
    heads, columns, streams, hidden = 16, 160, 2, 64
    shape = Shape("qwen4exp", layers=1, hidden=hidden, vocabulary=32768)
    shape.keys |= HYBRID_POSITIONS | {
        "attention.head_count": 1,
        "hyper_connection.count": streams,
        "hyper_connection.low_rank": 32,
        "embedding_length_per_layer_input": columns,
        "ple.layers": [0],
        "ple.ngram_size": 3,
        "ple.heads_per_ngram": heads // 2,
        "ple.conv_kernel": 4,
        "ple.eos_token_id": 0,
        "ple.layer_multipliers": Wide([23703573157769, 20109073645365, 8052911324071]),
        "ple.head_offsets": Wide(head * rows_per_head for head in range(heads)),
        "ple.head_vocab_sizes": Wide(rows_per_head - head for head in range(heads)),
    }
    shape.embeddings(tied=True)
    shape.delta_net("blk.0.", 1, 1, 32)
    shape.mixture("blk.0.", 2, 1, 32, shared=True)
    for name in ("output_hc", "blk.0.hc_attn", "blk.0.hc_ffn"):
        shape.norms(name, streams * hidden, "_norm")
        shape.matrix(f"{name}_down", streams * hidden, 32)
        shape.matrix(f"{name}_up", 32, streams * hidden)
        if name != "output_hc":
            shape.matrix(f"{name}_inject", streams * hidden, streams)
    shape.matrix("blk.0.ple_key", heads * columns, streams * hidden)
    shape.matrix("blk.0.ple_value", heads * columns, hidden)
    shape.matrix("blk.0.ple_conv1d", 4, streams * hidden, quantized=False)
    shape.norms("blk.0.", streams * hidden, "ple_norm_key", "ple_norm_query", "ple_norm_conv")
    shape.tensors.append(Tensor(TABLE, (columns, 1), 1))
    write_model(shape, "IQ4_NL", path)

    # The table comes last, so it can grow in place.
    entry = TABLE.encode() + struct.pack("<IQ", 2, columns)
    data = path.read_bytes()
    path.write_bytes(data.replace(entry + struct.pack("<Q", 1), entry + struct.pack("<Q", heads * rows_per_head)))
    os.truncate(path, len(data) + heads * rows_per_head * columns // 32 * 18)


def peak_resident_bytes(*command):
    """Measured from a small process, since a child's peak starts at the size of its parent."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", script, *command]))


def test_a_table_larger_than_memory_adds_under_100_mb_after_20000_varied_tokens(benthic, tmp_path):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    peaks = []
    for rows_per_head in (100, max(20_000_171, memory // 1200)):
        model = tmp_path / f"{rows_per_head}.gguf"
        write_ngram_model(model, rows_per_head)
        flags = ["-p", "20000", "-n", "0", "-r", "1", "--no-warmup", "--no-bandwidth"]
        peaks.append(peak_resident_bytes(benthic, "bench", "-m", model, *flags))
    size = model.stat().st_size
    print(f"a table of {size / 1e9:.1f} GB: {peaks[1] / 1e6:.1f} MB resident, against {peaks[0] / 1e6:.1f} MB without")
    assert size > memory
    assert peaks[1] - peaks[0] < 100e6


# The types of the published files, by a pattern of the tensor's name. The first match counts, and the rest is Q8_0.
MIXES = {
    "UD-Q4_K_XL": {
        r"blk\.2\.ffn_(gate|up)_exps": "Q5_K",
        r"ffn_(gate|up)_exps": "Q4_K",
        r"blk\.0\.ffn_down_exps": "Q8_0",
        r"ffn_down_exps": "Q5_1",
        r"per_layer_token_embd": "IQ4_NL",
    },
    "UD-IQ4_XS": {
        r"blk\.2\.ffn_(gate|up)_exps": "IQ4_XS",
        r"ffn_(gate|up)_exps": "IQ3_S",
        r"blk\.0\.ffn_down_exps": "Q8_0",
        r"ffn_down_exps": "IQ4_NL",
        r"per_layer_token_embd": "IQ4_NL",
        r"^output\.weight": "Q6_K",
    },
}


@pytest.fixture(scope="module")
def wide_checkpoint(tmp_path_factory):
    """Rows of 256 take the super-block types. Every expert is used, so that no rounding changes which ones are."""
    config = hybrid.QWEN4 | {"hidden_size": 256, "heads_per_ngram": 4, "num_experts_per_tok": 4, "indexer_budget": 160}
    tiny = next(entry for entry in hybrid.FIXTURES if entry.name == "qwen4exp")
    folder = tmp_path_factory.mktemp("wide") / "qwen4exp"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fixture, "LARGEST_BYTES", 20_000_000)
        fixture.write_fixture(dataclasses.replace(tiny, config=config), folder)
    return folder


@pytest.mark.parametrize("mix", MIXES)
def test_a_split_file_in_a_published_mix_agrees_with_llama_cpp(mix, wide_checkpoint, benthic, llama_tool, tmp_path):
    quantize, split, perplexity = map(llama_tool, ("llama-quantize", "llama-gguf-split", "llama-perplexity"))
    benthic("quantize", wide_checkpoint, tmp_path / "whole.gguf", "BF16")
    choices = [flag for pattern, kind in MIXES[mix].items() for flag in ("--tensor-type", f"{pattern}={kind}")]
    quantize(*choices, tmp_path / "whole.gguf", tmp_path / "mixed.gguf", "Q8_0", 1)
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(tmp_path / "mixed.gguf").tensors}
    assert set(types.values()) - {"F32", "F16"} == {"BF16", *MIXES[mix].values()}
    assert types[TABLE] == "IQ4_NL"
    split("--split-max-tensors", 40, "--no-tensor-first-split", tmp_path / "mixed.gguf", tmp_path / "part")
    first, *others = sorted(tmp_path.glob("part-*.gguf"))
    assert len(others) > 1 and not gguf.GGUFReader(first).tensors

    def divergence(program, base):
        flags = ["-m", first, "-c", length, "-t", 1, "--kl-divergence-base", base, "--kl-divergence"]
        return figure(program(*flags), "Mean    KLD")

    def ours(*arguments):
        return benthic("perplexity", *arguments)

    length = write_logits_file(wide_checkpoint, tmp_path / "transformers.logits")
    here, there = (divergence(program, tmp_path / "transformers.logits") for program in (ours, perplexity))
    (tmp_path / "text").write_text(" ".join(str(number**3) for number in range(250)))
    flags = ["-m", first, "-c", length, "-t", 1, "-f", tmp_path / "text"]
    perplexity(*flags, "--kl-divergence-base", tmp_path / "theirs.logits")
    between = divergence(ours, tmp_path / "theirs.logits")
    print(f"{mix}: mean KL from transformers {here:.5f} here and {there:.5f} in llama.cpp; between them {between:.5f}")
    # Each engine rounds activations in its own way, which must matter much less than the rounding of the weights.
    assert here == pytest.approx(there, rel=0.15)
    assert between < there / 4
