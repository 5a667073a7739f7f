"""benthic quantize, judged by the gguf package."""

import resource
import shutil
import signal

import gguf
import numpy as np
import pytest
from gguf_files import rms, tensors_of, values_of


@pytest.fixture
def tiny(fixtures, tmp_path):
    return shutil.copytree(fixtures / "models" / "llama", tmp_path / "tiny")


def test_a_real_model_keeps_its_weights_vocabulary_and_template(benthic, smollm, tmp_path):
    result = benthic("quantize", smollm, tmp_path / "q.gguf", "q8_0")
    assert result.stdout == ""
    assert "8.51 bits a weight" in result.stderr

    reader = gguf.GGUFReader(tmp_path / "q.gguf")
    assert reader.fields["general.architecture"].contents() == "llama"
    assert reader.fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q8_0
    assert len(reader.fields["tokenizer.ggml.tokens"].data) == 49152
    assert "<|im_start|>" in reader.fields["tokenizer.chat_template"].contents()
    assert len(reader.tensors) == 30 * 9 + 2
    for tensor in reader.tensors:
        assert tensor.tensor_type.name == ("F32" if "norm" in tensor.name else "Q8_0")

    with gguf.utility.SafetensorsLocal(smollm / "model.safetensors") as source:
        stored = np.array(source["model.layers.29.mlp.down_proj.weight"].mmap_bytes()).reshape(576, -1)
    original = gguf.dequantize(stored, gguf.GGMLQuantizationType.BF16)
    ours = next(tensor for tensor in reader.tensors if tensor.name == "blk.29.ffn_down.weight")
    assert rms(values_of(ours) - original) < 0.006 * rms(original)


@pytest.mark.parametrize("recipe", "F32 F16 BF16 Q8_0 Q6_K Q5_K_M Q5_1 Q5_0 Q4_K_M Q4_1 Q4_0".split())
def test_each_recipe_gives_one_file_from_safetensors_or_gguf_on_any_threads(benthic, tiny, tmp_path, recipe):
    benthic("quantize", tiny, tmp_path / "f32.gguf", "F32")
    benthic("quantize", tiny, tmp_path / "a.gguf", recipe, "-t", 1)
    benthic("quantize", "-m", tmp_path / "f32.gguf", "-o", tmp_path / "b.gguf", "--type", recipe, "-t", 3)
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()

    label = gguf.LlamaFileType(gguf.GGUFReader(tmp_path / "a.gguf").fields["general.file_type"].contents())
    assert label.name in (f"MOSTLY_{recipe}", f"ALL_{recipe}")
    ours = tensors_of(tmp_path / "a.gguf")
    for name, exact in tensors_of(tmp_path / "f32.gguf").items():
        assert rms(values_of(ours[name]) - exact.data) <= 0.1 * rms(exact.data)


def test_refuses_to_overwrite_the_input_or_any_file_but_a_gguf(benthic, tiny, tmp_path):
    model = tiny / "m.gguf"
    benthic("quantize", tiny, model, "Q4_0")
    benthic("quantize", tiny, model, "F32")
    (tmp_path / "soft.gguf").symlink_to(model)
    (tmp_path / "hard.gguf").hardlink_to(model)
    before = {path: path.read_bytes() for path in tiny.iterdir()}

    for output in (model, tiny / ".." / "tiny" / "m.gguf", tmp_path / "soft.gguf", tmp_path / "hard.gguf"):
        assert "is the input" in benthic.error("quantize", model, output, "Q8_0")
    assert "is the input" in benthic.error("quantize", tiny, tiny, "Q8_0")
    for name in ("model.safetensors", "config.json"):
        assert "is not a GGUF file" in benthic.error("quantize", tiny, tiny / name, "Q8_0")
    assert before == {path: path.read_bytes() for path in tiny.iterdir()}


def test_checks_its_arguments_before_it_looks_for_the_model(benthic, tmp_path):
    absent = tmp_path / "absent"
    assert "choose one of F32" in benthic.error("quantize", absent, tmp_path / "q.gguf", "Q7_K")
    assert "no/q.gguf" in benthic.error("quantize", absent, tmp_path / "no" / "q.gguf", "Q8_0")
    assert "TYPE" in benthic.error("quantize", absent, tmp_path / "q.gguf")
    assert "absent" in benthic.error("quantize", absent, tmp_path / "q.gguf", "Q8_0")
    assert list(tmp_path.iterdir()) == []


def test_a_write_that_fails_midway_leaves_nothing(benthic, tiny, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    assert "cannot write" in benthic.error("quantize", tiny, tmp_path / "q.gguf", "F32", preexec_fn=limit_file_size)
    assert list(tmp_path.iterdir()) == [tiny]
