"""SmolLM2-135M on a Vulkan device: against the CPU, at length, and beside another process."""

import os
import subprocess

import pytest
from measuring import figure, logits_hash, write_english

INDEX = os.environ.get("BENTHIC_TEST_DEVICE", "0")
DEVICE = ("--device", f"vulkan:{INDEX}")
# Debian 12's lavapipe needs over an hour for the longest of these.
HOURS = 4 * 3600


@pytest.fixture(autouse=True)
def validation(monkeypatch):
    """The layer writes to stdout, so each test checks all that it finds there."""
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("vulkan")


@pytest.fixture(scope="module")
def quantised(benthic, smollm, folder):
    def make(recipe):
        path = folder / f"{recipe}.gguf"
        if not path.exists():
            benthic("quantize", smollm, path, recipe)
        return path

    return make


@pytest.fixture(scope="module")
def float_logits(benthic, smollm, folder):
    """What the CPU predicts with the BF16 weights."""
    text, path = write_english(folder / "english.txt", 20_000), folder / "float.logits"
    benthic("perplexity", smollm, "-f", text, "-c", 256, "--chunks", 2, "--save-all-logits", path, "--device", "cpu")
    return path


def silently(benthic, *arguments):
    result = benthic(*arguments, timeout=HOURS)
    assert "Validation " not in result.stdout + result.stderr
    return result


def divergence(benthic, model, base, *flags):
    result = silently(benthic, "perplexity", model, "--kl-divergence-base", base, "--kl-divergence", *flags)
    return figure(result, "Mean    KLD")


def test_float_weights_agree_with_the_cpu(benthic, smollm, float_logits):
    found = divergence(benthic, smollm, float_logits, *DEVICE)
    print(f"KL from the CPU: {found}")
    assert found < 1e-4


@pytest.mark.parametrize(("recipe", "kv"), [("Q8_0", "f16"), ("Q4_K_M", "q8_0")])
def test_quantised_weights_are_as_close_to_the_float_model_as_on_the_cpu(benthic, quantised, float_logits, recipe, kv):
    cpu, device = (
        divergence(benthic, quantised(recipe), float_logits, "-ctk", kv, "-ctv", kv, *where)
        for where in (("--device", "cpu"), DEVICE)
    )
    print(f"{recipe}: KL {cpu} on the CPU, {device} on the device")
    assert device < 1.1 * cpu


def test_decode_and_prefill_give_the_same_hash(benthic, quantised, folder):
    flags = ("-f", write_english(folder / "long.txt", 40_000), "-c", 2049, "--chunks", 1, *DEVICE)
    hashes = [logits_hash(silently(benthic, "perplexity", quantised("Q8_0"), *flags, "-b", size)) for size in (512, 1)]
    print(hashes)
    assert hashes[0] == hashes[1]


def test_the_code_word_comes_back_from_4700_tokens(benthic, quantised):
    result = silently(benthic, "needle", quantised("Q8_0"), "-d", 4700, "--places", 50, *DEVICE)
    assert "ZX-4718-QQ" in result.stderr
    assert result.stdout.endswith("Found 1 of 1.\n")


@pytest.mark.parametrize("name", ["smollm", "qwen4exp"])
def test_thirty_sweeps_beside_another_process_give_one_hash(tool, quantised, fixtures, tmp_path, name):
    sweep = tool("sweep_depths")
    model = quantised("Q8_0") if name == "smollm" else fixtures / "models" / name
    depths = (1900, 2000, 2047, 2048, 2100, 3000, 4800)
    neighbour = [sweep, fixtures / "models" / "qwen3moe", INDEX, "1000000", "4800"]
    log = tmp_path / "neighbour.txt"
    with log.open("w") as output, subprocess.Popen(neighbour, stdout=output) as other:
        try:
            hashes = sweep(model, INDEX, 30, *depths, timeout=HOURS).stdout.splitlines()
            assert other.poll() is None
            assert log.read_text(), "the other process never reached the device"
        finally:
            other.kill()
    assert len(hashes) == 30
    assert len(set(hashes)) == 1
