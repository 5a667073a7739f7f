"""Our files and llama.cpp's, each in the other's hands. Run with -s to see the figures."""

import json
import re
import shutil
from pydoc_data.topics import topics

import pytest
from gguf_files import rms, tensors_of, values_of


@pytest.fixture(scope="module")
def sliver(benthic, hub_model, fixtures, tmp_path_factory):
    """Eight layers of SmolLM2-1.7B cut down to four heads, as a BF16 file: real weights in rows that K types fit."""
    safetensors = pytest.importorskip("safetensors.torch")
    source = hub_model("HuggingFaceTB/SmolLM2-1.7B-Instruct")
    folder = shutil.copytree(fixtures / "models" / "llama", tmp_path_factory.mktemp("sliver") / "model")
    config = json.loads((folder / "config.json").read_text())
    config.update(hidden_size=2048, intermediate_size=256, head_dim=64, num_attention_heads=4, num_key_value_heads=4)
    config.update(num_hidden_layers=8, tie_word_embeddings=True)
    (folder / "config.json").write_text(json.dumps(config))

    tensors = {}
    with safetensors.safe_open(source / "model.safetensors", "pt") as file:
        for name in file.keys():
            if ".layers." in name and int(name.split(".")[2]) >= 8:
                continue
            tensor = file.get_slice(name)
            if "embed" in name:
                tensors[name] = tensor[: config["vocab_size"]]
            elif "o_proj" in name or "down_proj" in name:
                tensors[name] = tensor[:, :256].contiguous()
            else:
                tensors[name] = tensor[:] if "norm" in name else tensor[:256]
    safetensors.save_file(tensors, folder / "model.safetensors")
    benthic("quantize", folder, folder / "bf16.gguf", "BF16")
    return folder / "bf16.gguf"


@pytest.mark.parametrize("recipe", "Q8_0 Q6_K Q5_K_M Q5_1 Q5_0 Q4_K_M Q4_1 Q4_0".split())
def test_each_tensor_has_llama_quantizes_type_and_no_more_error(benthic, llama_tool, sliver, tmp_path, recipe):
    llama_tool("llama-quantize")(sliver, tmp_path / "theirs.gguf", recipe, 1)
    benthic("quantize", sliver, tmp_path / "ours.gguf", recipe, "-t", 1)
    ours, theirs = tensors_of(tmp_path / "ours.gguf"), tensors_of(tmp_path / "theirs.gguf")
    ratios = {}
    for name, tensor in tensors_of(sliver).items():
        assert ours[name].tensor_type == theirs[name].tensor_type, name
        if "norm" not in name:
            exact = values_of(tensor)
            ratio = rms(values_of(ours[name]) - exact) / rms(values_of(theirs[name]) - exact)
            ratios.setdefault(ours[name].tensor_type.name, []).append(ratio)
    for name, found in ratios.items():
        print(f"{recipe}: {len(found)} {name} tensors have {min(found):.3f} to {max(found):.3f} of llama.cpp's error")
        assert max(found) <= 1


@pytest.mark.parametrize("options", [[], ["--no-tensor-first-split"]])
def test_llama_gguf_splits_parts_are_the_same_model(benthic, llama_tool, sliver, tmp_path, options):
    llama_tool("llama-gguf-split")("--split-max-tensors", 20, *options, sliver, tmp_path / "part")
    parts = sorted(tmp_path.glob("part-*.gguf"))
    assert len(parts) == 4 + len(options)
    llama_tool("llama-gguf-split")("--merge", parts[0], tmp_path / "merged.gguf")
    for model in (parts[0], tmp_path / "merged.gguf"):
        benthic("quantize", model, tmp_path / "copy.gguf", "BF16")
        assert (tmp_path / "copy.gguf").read_bytes() == sliver.read_bytes()

    assert "is the input" in benthic.error("quantize", parts[0], parts[2], "Q8_0")
    parts[2].unlink()
    assert f"{parts[2].name} is missing" in benthic.error("quantize", parts[0], tmp_path / "copy.gguf", "Q8_0")


def test_in_llama_cpp_our_files_diverge_no_more_than_its_own(benthic, llama_tool, smollm, tmp_path):
    perplexity = llama_tool("llama-perplexity")
    exact, logits, text = tmp_path / "f16.gguf", tmp_path / "logits", tmp_path / "text"
    text.write_text("".join(topics[name][:1200] for name in sorted(topics)[:20]))
    benthic("quantize", smollm, exact, "F16")
    perplexity("-t", 1, "-m", exact, "-f", text, "--chunks", 4, "--kl-divergence-base", logits)

    def divergence(model):
        result = perplexity("-t", 1, "-m", model, "--kl-divergence-base", logits, "--kl-divergence")
        return float(re.search(r"Mean\s+KLD:\s+([0-9.]+)", result.stdout + result.stderr)[1])

    for recipe in ("Q8_0", "Q4_K_M", "Q4_0"):
        benthic("quantize", smollm, tmp_path / "ours.gguf", recipe)
        llama_tool("llama-quantize")(exact, tmp_path / "theirs.gguf", recipe, 1)
        ours, theirs = divergence(tmp_path / "ours.gguf"), divergence(tmp_path / "theirs.gguf")
        print(f"{recipe}: mean KL divergence {ours} against llama.cpp's {theirs}")
        assert ours <= 1.1 * theirs
