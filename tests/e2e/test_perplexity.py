"""benthic perplexity and benthic needle."""

import re
import shutil
import struct

import numpy as np
import pytest
from measuring import PINNED_HASHES, figure, logits_hash, pinned_run_hash, write_english
from tokenizers import Tokenizer


@pytest.fixture
def tiny(fixtures):
    return fixtures / "models" / "llama"


@pytest.fixture
def text(tmp_path):
    return write_english(tmp_path / "text.txt", 3000)


def read_logits_file(path):
    data = path.read_bytes()
    magic, context, vocabulary, chunks = struct.unpack_from("8s3i", data)
    assert magic == b"_logits_"
    tokens = np.frombuffer(data, np.int32, chunks * context, 20).reshape(chunks, context)
    row = np.dtype([("scale", "f4"), ("lowest", "f4"), ("codes", "u2", vocabulary + vocabulary % 2)])
    rows = np.frombuffer(data, row, offset=20 + tokens.nbytes).reshape(chunks, context - 1 - context // 2)
    return tokens, rows["scale"][..., None].astype(float) * rows["codes"][..., :vocabulary] + rows["lowest"][..., None]


@pytest.mark.parametrize("kv", ["f16", "q8_0"])
def test_decode_and_prefill_give_the_same_hash(benthic, smollm, text, kv):
    flags = ("perplexity", smollm, "-f", text, "-c", 33, "--chunks", 1, "-ctk", kv, "-ctv", kv)
    assert logits_hash(benthic(*flags, "-b", 1)) == logits_hash(benthic(*flags, "-b", 512))


def test_prefill_gives_the_pinned_hashes(benthic, smollm, tmp_path):
    model = tmp_path / "model.gguf"
    benthic("quantize", smollm, model, "Q8_0")
    assert {kv: pinned_run_hash(benthic, model, tmp_path, kv, batch=512) for kv in PINNED_HASHES} == PINNED_HASHES


def test_the_hash_is_the_same_across_pages_and_differs_between_kv_types(benthic, tiny, text):
    flags = ("perplexity", tiny, "-f", text, "-c", 601, "--chunks", 2, "-t", 1)
    hashes = [
        {logits_hash(benthic(*flags, "-ctk", kv, "-ctv", kv, "-b", batch)) for batch in (1, 512)}
        for kv in ("f16", "q8_0")
    ]
    assert [len(found) for found in hashes] == [1, 1]
    assert hashes[0] != hashes[1]


def test_the_figures_follow_from_the_saved_files(benthic, tiny, fixtures, text, tmp_path):
    other = fixtures / "models" / "qwen3"
    flags = ("-f", text, "-c", 64, "--chunks", 3, "-t", 1, "--save-all-logits")
    plain = benthic("perplexity", tiny, *flags, tmp_path / "base")
    benthic("perplexity", other, *flags, tmp_path / "other")
    tokens, base = read_logits_file(tmp_path / "base")
    _, changed = read_logits_file(tmp_path / "other")
    ids = Tokenizer.from_file(str(tiny / "tokenizer.json")).encode(text.read_text()).ids
    assert tokens.ravel().tolist() == ids[: 3 * 64]
    assert np.exp(base).sum(-1) == pytest.approx(1, abs=1e-3)

    losses = -np.take_along_axis(base, tokens[:, 33:, None], -1).ravel()
    value, error = map(float, re.search(r"\nFinal estimate: PPL = (\S+) \+/- (\S+)\n$", plain.stdout).groups())
    assert value == pytest.approx(np.exp(losses.mean()), rel=1e-3)
    assert error == pytest.approx(value * np.sqrt(losses.var() / (losses.size - 1)), rel=1e-3)

    compared = benthic("perplexity", other, "-t", 1, "--kl-divergence", "--kl-divergence-base", tmp_path / "base")
    divergences = (np.exp(base) * (base - changed) * (base > -16)).sum(-1)
    assert figure(compared, "Mean    KLD") == pytest.approx(divergences.mean(), rel=1e-2)
    assert figure(compared, "90.0%   KLD") == pytest.approx(np.percentile(divergences, 90), rel=1e-2)
    assert figure(compared, "Same top p") == pytest.approx(
        100 * (base.argmax(-1) == changed.argmax(-1)).mean(), abs=0.01
    )

    itself = benthic(
        "perplexity", tiny, "-f", text, "--chunks", 2, "--kl-divergence", "--kl-divergence-base", tmp_path / "base"
    )
    assert abs(figure(itself, "Mean    KLD")) < 1e-4
    assert "[2]" in itself.stdout and "[3]" not in itself.stdout


def test_a_text_too_short_is_refused_and_leaves_no_file(benthic, tiny, text, tmp_path):
    error = benthic.error("perplexity", tiny, "-f", text, "-c", 2000, "--save-all-logits", tmp_path / "out")
    assert "text.txt has" in error and "at least 4000" in error
    assert list(tmp_path.iterdir()) == [text]


def test_the_logits_never_replace_an_input(benthic, tiny, text, tmp_path):
    model = shutil.copytree(tiny, tmp_path / "model")
    (tmp_path / "link").symlink_to(text)
    for output in (text, tmp_path / "link", model / "model.safetensors", model / "tokenizer.json"):
        before = output.read_bytes()
        assert "is the input" in benthic.error("perplexity", model, "-f", text, "--save-all-logits", output)
        assert output.read_bytes() == before


def test_logits_from_another_vocabulary_are_refused(benthic, tiny, smollm, text, tmp_path):
    base = tmp_path / "base"
    compare = ("perplexity", smollm, "--kl-divergence", "--kl-divergence-base", base)
    benthic("perplexity", tiny, "-f", text, "--chunks", 1, "--save-all-logits", base)
    assert "it has 288 tokens, and this model 49152" in benthic.error(*compare)

    # A vocabulary of the same size, whose ids mean other things.
    ids = np.array(Tokenizer.from_file(str(smollm / "tokenizer.json")).encode(text.read_text()).ids[:256])
    tokens = np.random.default_rng(0).permutation(49152).astype(np.int32)[ids]
    with base.open("wb") as file:
        file.write(struct.pack("8s3i", b"_logits_", 256, 49152, 1) + tokens.tobytes())
        file.truncate(file.tell() + 127 * (8 + 2 * 49152))
    assert "another vocabulary" in benthic.error(*compare, "-f", text)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["perplexity"], "-f"),
        (["perplexity", "--kl-divergence"], "--kl-divergence-base"),
        (["perplexity", "--kl-divergence", "--kl-divergence-base", "text.txt"], "not a logits file"),
        (["perplexity", "-f", "text.txt", "-c", 2], "at least 3"),
        (["perplexity", "-f", "text.txt", "--chunks", 0], "nothing to score"),
        (["perplexity", "-f", "text.txt", "--save-all-logits", "."], "not a regular file"),
        (["needle", "-f", "text.txt", "-d", "500,9000"], "too few for depth 9000"),
        (["needle", "-d", 10], "no room for text"),
        (["needle", "-d", 1000000, "--max-memory", "200M"], "memory"),
        (["needle", "-d", 1000, "-c", 512], "do not fit in -c 512"),
        (["needle", "--places", 101], "between 0 and 100"),
    ],
)
def test_bad_input_is_refused(benthic, tiny, text, flags, cause):
    assert cause in benthic.error(*flags, "-m", tiny, cwd=text.parent)


def test_a_real_model_finds_the_needle(benthic, smollm):
    result = benthic("needle", smollm, "-d", 200, "--places", 50, "-n", 20)
    assert re.search(r"\|\s+200 \|\s+found \|", result.stdout)
    assert "ZX-4718-QQ" in result.stderr


def test_a_random_model_misses_every_needle(benthic, tiny):
    result = benthic("needle", tiny, "-d", "400,600", "--places", "0-100+50", "-t", 1)
    assert result.stdout.count("MISSED") == 6
    assert result.stdout.endswith("Found 0 of 6.\n")
