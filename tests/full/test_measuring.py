"""perplexity beside llama-perplexity, and the long runs of perplexity and needle."""

import functools

import pytest
from measuring import PINNED_HASHES, figure, pinned_run_hash, write_english

CHUNKS = ("-c", 256, "--chunks", 4)
KV_TYPES = ["f16", "q8_0"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("measuring")


@pytest.fixture(scope="module")
def text(folder):
    return write_english(folder / "text.txt", 30000)


@pytest.fixture(scope="module")
def gguf(benthic, smollm, folder):
    @functools.cache
    def make(recipe):
        benthic("quantize", smollm, folder / f"{recipe}.gguf", recipe)
        return folder / f"{recipe}.gguf"

    return make


@pytest.fixture(scope="module")
def their_base(llama_tool, gguf, text, folder):
    """llama-perplexity's logits file of the unquantised model, and its output."""
    path = folder / "theirs.logits"
    return path, llama_tool("llama-perplexity")("-m", gguf("F32"), "-f", text, *CHUNKS, "--save-all-logits", path)


def against(base):
    return ("--kl-divergence", "--kl-divergence-base", base)


def test_we_read_their_logits_file(benthic, gguf, their_base):
    result = benthic("perplexity", gguf("F32"), *against(their_base[0]))
    assert abs(figure(result, "Mean    KLD")) < 1e-4
    assert figure(result, "Final estimate: PPL") == pytest.approx(
        figure(their_base[1], "Final estimate: PPL"), rel=1e-3
    )


def test_they_read_our_logits_file(benthic, llama_tool, gguf, text, their_base, folder):
    ours = folder / "ours.logits"
    benthic("perplexity", gguf("F32"), "-f", text, *CHUNKS, "--save-all-logits", ours)
    start = 20 + 4 * 4 * 256  # the header and the tokens
    assert ours.read_bytes()[:start] == their_base[0].read_bytes()[:start]
    assert ours.stat().st_size == their_base[0].stat().st_size
    result = llama_tool("llama-perplexity")("-m", gguf("F32"), *CHUNKS, *against(ours))
    assert abs(figure(result, "Mean    KLD")) < 1e-4


@pytest.mark.parametrize("kv", KV_TYPES)
@pytest.mark.parametrize("recipe", ["Q8_0", "Q4_K_M"])
def test_we_stray_no_further_from_the_unquantised_model_than_they_do(benthic, llama_tool, gguf, their_base, recipe, kv):
    flags = ("-m", gguf(recipe), "-c", 256, "-ctk", kv, "-ctv", kv, *against(their_base[0]))
    ours = figure(benthic("perplexity", *flags), "Mean    KLD")
    theirs = figure(llama_tool("llama-perplexity")(*flags), "Mean    KLD")
    print(f"{recipe}, {kv} KV: KL divergence {ours} here and {theirs} in llama.cpp")
    assert 0 < ours <= 1.1 * theirs


@pytest.mark.parametrize("kv", KV_TYPES)
def test_decode_gives_the_hash_that_is_pinned_for_prefill(benthic, gguf, folder, kv):
    assert pinned_run_hash(benthic, gguf("Q8_0"), folder, kv, batch=1) == PINNED_HASHES[kv]


@pytest.fixture(scope="module")
def smollm_360(benthic, hub_model, folder):
    benthic("quantize", hub_model("HuggingFaceTB/SmolLM2-360M-Instruct"), folder / "360.gguf", "Q8_0")
    return folder / "360.gguf"


@pytest.mark.parametrize("kv", KV_TYPES)
def test_the_code_word_comes_back_from_the_middle_of_4700_tokens(benthic, smollm_360, kv):
    result = benthic("needle", smollm_360, "-d", 4700, "--places", 50, "-ctk", kv, "-ctv", kv)
    assert "ZX-4718-QQ" in result.stderr
    assert result.stdout.endswith("Found 1 of 1.\n")
