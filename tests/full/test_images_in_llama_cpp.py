"""A model and projector that benthic writes give the same greedy text in llama.cpp."""

import json
from pathlib import Path

import pytest
from llama_output import await_output
from PIL import Image

MODELS = Path(__file__).parent.parent / "fixtures" / "models"
SEEING = sorted(path.parent.name for path in MODELS.glob("*/expected-one.bin"))
# Random models write bytes that are no text, so both engines are held to letters and digits.
GRAMMAR = "root ::= [a-zA-Z0-9]{40}"
WHOLE_REPLY = r"(?m)^([a-zA-Z0-9]+)\n\n"
TOKENS = 12


@pytest.mark.parametrize("name", SEEING)
def test_greedy_replies_agree(name, benthic, llama_tool, fixtures, tmp_path):
    theirs = llama_tool("llama-mtmd-cli")
    model = tmp_path / "model.gguf"
    benthic("quantize", fixtures / "models" / name, model, "F32")
    (tmp_path / "grammar").write_text(GRAMMAR)
    replies = set()
    for source in ("wide.png", "tall.jpg"):
        # Their JPEG decoders differ.
        Image.open(fixtures / "images" / source).save(tmp_path / "image.png")
        flags = [
            "-m",
            model,
            "--image",
            tmp_path / "image.png",
            "-p",
            "What is it?",
            "--temp",
            0,
            "-n",
            TOKENS,
            "-t",
            1,
        ]
        flags += ["--image-min-tokens", 12, "--image-max-tokens", 80, "--grammar-file", tmp_path / "grammar", "-c", 512]
        ours = json.loads(benthic("run", *flags, "--json").stdout)["text"]
        exact = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "--jinja", "--no-warmup"]
        flags += ["--mmproj", tmp_path / "mmproj-model.gguf", *exact]
        assert await_output(theirs, flags, WHOLE_REPLY) == ours
        replies.add(ours)
    assert len(replies) == 2
