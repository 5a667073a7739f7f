"""Images at the command line, and the projector's file."""

import json
import shutil

import gguf
import pytest
from model_fixtures.expected import read_expected


@pytest.fixture
def model(fixtures):
    return fixtures / "models" / "qwen3vl"


@pytest.fixture
def wide(fixtures):
    return fixtures / "images" / "wide.png"


@pytest.fixture
def ask(benthic):
    def run(*arguments, **options):
        result = benthic("run", *arguments, "--json", "--temp", 0, "-n", 3, **options)
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_run_gives_the_prompt_and_first_token_of_transformers(ask, model, wide):
    tokens, rows = read_expected(model, "expected-one")
    (reply,) = ask(model, "--image", wide, "What is it?")
    assert (reply["prompt_ids"], reply["ids"][0]) == (list(tokens), rows[-1].argmax())
    assert reply["images_encoded"] == 1


def test_a_second_run_encodes_only_the_new_image(ask, model, wide):
    flags = [model, "--cache-disk", "100M", "--image", wide]
    replies = [*ask(*flags, "What?"), *ask(*flags, "Where?"), *ask(*flags, "--image", wide.with_name("tall.jpg"))]
    assert [reply["images_encoded"] for reply in replies] == [1, 0, 1]


def test_the_chat_attaches_an_image_to_the_next_message(ask, model, wide, tmp_path):
    spaced = shutil.copy(wide, tmp_path / "ma plongée.png")
    first, second = ask(model, "-i", input=f"/image '{spaced}'\nWhat is it?\nAnd now?\n")
    assert first["prompt_ids"] == list(read_expected(model, "expected-one")[0])
    assert (first["images_encoded"], second["images_encoded"]) == (1, 0)
    assert second["reused"] >= len(first["prompt_ids"])


def test_an_image_is_shrunk_to_the_limit_on_tokens(ask, model, wide):
    pad = json.loads((model / "config.json").read_text())["image_token_id"]
    # 61 x 27 pixels, in squares of 8.
    assert ask(model, "--image", wide, "?")[0]["prompt_ids"].count(pad) == 8 * 3
    assert ask(model, "--image", wide, "--image-max-tokens", 10, "?")[0]["prompt_ids"].count(pad) == 4 * 2


def test_quantize_writes_a_projector_that_is_found_again(benthic, ask, model, wide, tmp_path):
    benthic("quantize", model, tmp_path / "a.gguf", "Q4_0")
    reader = gguf.GGUFReader(tmp_path / "mmproj-a.gguf")
    assert reader.fields[gguf.Keys.Clip.PROJECTOR_TYPE].contents() == gguf.VisionProjectorType.QWEN3VL
    assert reader.fields[gguf.Keys.ClipVision.IS_DEEPSTACK_LAYERS].contents() == [True, False, True]
    types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
    assert [types[f"{name}.weight"] for name in ("mm.0", "v.blk.0.ffn_up", "v.position_embd")] == ["Q8_0", "F16", "F32"]
    (found,) = ask(tmp_path / "a.gguf", "--image", wide, "?")

    (tmp_path / "mmproj-a.gguf").rename(tmp_path / "mmproj-F16.gguf")
    assert "unless --mmproj" in benthic.error("run", tmp_path / "a.gguf", "--image", wide, "?")
    assert (
        ask(tmp_path / "a.gguf", "--mmproj", tmp_path / "mmproj-F16.gguf", "--image", wide, "?")[0]["ids"]
        == found["ids"]
    )


def test_inspect_tells_the_input_width_from_the_hidden_size(benthic, model):
    facts = {line[:18].strip(): line[18:] for line in benthic("inspect", model).stdout.splitlines()}
    assert facts["Architecture"].endswith("of width 64")
    assert (facts["Input width"], facts["Images"]) == ("192", "12 to 80 tokens of 8 x 8 pixels")


def test_what_cannot_be_seen_is_refused_by_name(benthic, fixtures, model, wide, tmp_path):
    text_model = fixtures / "models" / "qwen3"
    benthic("quantize", fixtures / "models" / "qwen35", tmp_path / "other.gguf", "F16")
    projector = tmp_path / "mmproj-other.gguf"
    (tmp_path / "cut.png").write_bytes(wide.read_bytes()[:300])
    for arguments, cause in [
        ([text_model, "--image", wide], "this model reads only text"),
        ([model, "--no-mmproj", "--image", wide], "this model reads only text"),
        ([model, "--image", tmp_path / "cut.png"], "cut.png is a damaged PNG image"),
        ([model, "--image", tmp_path / "absent.png"], "absent.png"),
        ([model, "--image", wide, "--raw"], "--raw has no conversation"),
        ([model, "--mmproj", projector], "gives embeddings of width 64 (64 x 1), but"),
        ([model, "--mmproj", tmp_path / "other.gguf"], "is not a vision projector"),
        ([text_model, "--mmproj", projector], "has no use for the projector"),
        ([model, "--image-min-tokens", 9, "--image-max-tokens", 8], "at least 9 tokens and at most 8"),
    ]:
        assert cause in benthic.error("run", *arguments, "-p", "?")
