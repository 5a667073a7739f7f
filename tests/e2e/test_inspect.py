"""inspect, and through it the flags for loading a model."""

import json
import math
import re
import shutil

import pytest
from safetensors import safe_open


@pytest.fixture
def tiny(fixtures):
    return fixtures / "models" / "llama"


@pytest.fixture
def facts(benthic):
    def run(*arguments):
        return {line[:18].strip(): line[18:] for line in benthic("inspect", *arguments).stdout.splitlines()}

    return run


def shapes(folder):
    with safe_open(folder / "model.safetensors", "numpy") as weights:
        return {name: weights.get_slice(name).get_shape() for name in weights.keys()}


def test_the_summary_of_a_real_model(facts, smollm):
    found = facts(smollm, "-c", "8000")
    assert found["Architecture"] == "llama, 30 layers of width 576"
    assert int(found["Parameters"]) == sum(map(math.prod, shapes(smollm).values()))
    assert found["Trained context"] == "8192"
    assert "<|im_end|> (2)" in found["Stop tokens"]
    # 30 layers keep keys and values of 3 heads of 64, at two bytes each. A spare page or two may come on top.
    size = re.fullmatch(r"8064 tokens, ([\d.]+) MiB with f16 keys and values", found["Context"])
    assert 8064 - 3 <= float(size[1]) * 2**20 / (30 * 2 * 3 * 64 * 2) <= 8064 + 256


def test_the_plan_follows_the_memory(facts, smollm):
    assert facts(smollm, "--max-memory", "1G")["Weights"].endswith("packed")
    small = facts(smollm, "--max-memory", "300M")
    assert "mapped" in small["Weights"]
    assert 0 < int(small["Context"].split()[0]) < 8192
    assert facts(smollm, "--max-memory", "300M", "-ctk", "q8_0", "-ctv", "q8_0")["Context"].startswith("8192 tokens")


def test_the_context_that_a_refusal_offers_is_the_largest_that_fits(facts, smollm):
    def memory(context):
        return facts(smollm, "--max-memory", "1G", "-c", context)["Memory"]

    offer = int(re.search(r"^too little: .* use -c (\d+) or less", memory(1_000_000))[1])
    assert "at most" in memory(offer)
    assert memory(offer + 1).startswith("too little")


def test_yarn_flags_stretch_the_trained_context(facts, tiny):
    assert facts(tiny)["Trained context"] == "4096"
    assert facts("-m", tiny, "--rope-scaling", "yarn", "--rope-scale", "4")["Trained context"] == "16384"
    assert facts(tiny, "--rope-scaling", "yarn", "--rope-freq-scale", "0.5")["Trained context"] == "8192"


def test_tensors_and_metadata_are_listed_for_any_family(benthic, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / "config.json").write_text(json.dumps({"model_type": "mamba", "note": "a\x1b[2J\nb"}))
    rows = [line.split() for line in benthic("inspect", folder, "--tensors").stdout.splitlines()]
    assert {row[0]: [int(size) for size in row[2:-2:2]][::-1] for row in rows} == shapes(tiny)
    metadata = benthic("inspect", folder, "--metadata").stdout
    assert re.search(r"^model_type +string +.?mamba", metadata, re.MULTILINE)
    assert len(metadata.splitlines()) == 2 and "\x1b" not in metadata
    assert "mamba" in benthic("inspect", folder, check=False).stderr


def test_the_families_are_listed_and_in_the_manual(benthic, fixtures):
    names = {line.split()[0] for line in benthic("inspect", "--architectures").stdout.splitlines()[1:]}
    assert names >= {"llama", "qwen2", "qwen3", "qwen3moe", "gemma3"}
    manual = (fixtures.parents[1] / "docs" / "models.md").read_text(encoding="utf-8")
    assert names <= set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`[^|]+)\|", manual, re.MULTILINE))))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-c", "-5"], "-c '-5': it must be at least 0"),
        (["-ctk", "q4_0"], "stored as f16 or q8_0"),
        (["-ctk", "q8_0", "-ctv", "f16"], "give -ctk and -ctv the same"),
        (["--max-memory", "lots"], "expected a size such as"),
        (["--placement", "gpu"], "expected one of auto, packed, mapped"),
        (["--rope-scale", "0"], "it must be above 0"),
    ],
)
def test_a_bad_flag_is_named(benthic, tiny, flags, cause):
    assert cause in benthic.error("inspect", tiny, *flags)
