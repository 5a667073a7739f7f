"""Images and raw embeddings in the library, through the Python package."""

import base64
import json

import benthic
import numpy as np
import pytest
from benthic import Agent, Embeddings, Image, Message, Model
from model_fixtures.expected import read_expected


@pytest.fixture(scope="module")
def folder(fixtures):
    return fixtures / "models" / "qwen3vl"


@pytest.fixture
def model(folder):
    return Model(folder, threads=1)


@pytest.fixture
def wide(fixtures):
    return Image.open(fixtures / "images" / "wide.png")


@pytest.fixture(scope="module")
def table(folder):
    """The checkpoint's embedding of each token, with zeros for the two deepstack layers."""
    data = (folder / "model.safetensors").read_bytes()
    size = int.from_bytes(data[:8], "little")
    (entry,) = (value for name, value in json.loads(data[8 : 8 + size]).items() if "embed_tokens" in name)
    assert entry["dtype"] == "BF16"
    halves = np.frombuffer(data[8 + size :][slice(*entry["data_offsets"])], "<u2").reshape(entry["shape"])
    return np.pad((halves.astype("<u4") << 16).view("<f4"), [(0, 0), (0, 128)])


def divergence(expected, logits):
    ours = np.asarray(logits, np.float64)
    ours -= np.log(np.exp(ours).sum(axis=1, keepdims=True))
    return (np.exp(expected) * (expected - ours)).sum(axis=1).mean()


def test_facts_and_load_options(folder, model, wide, benthic, tmp_path):
    assert (model.facts.hidden_size, model.facts.input_embedding_size, model.facts.sees_images) == (64, 192, True)
    blind = Model(folder, images=False)
    assert (blind.facts.input_embedding_size, blind.facts.sees_images) == (192, False)

    pad = json.loads((folder / "config.json").read_text())["image_token_id"]
    question = [Message("user", wide)]
    # 61 x 27 pixels, in squares of 8.
    assert Model(folder, image_max_tokens=10).render(question).count(pad) == 4 * 2
    assert Model(folder, image_min_tokens=36).render(question).count(pad) == 10 * 4

    benthic("quantize", folder, tmp_path / "a.gguf", "F16")
    projector = (tmp_path / "mmproj-a.gguf").rename(tmp_path / "other.gguf")
    assert not Model(tmp_path / "a.gguf").facts.sees_images
    assert Model(tmp_path / "a.gguf", mmproj=projector).render(question).count(pad) == 8 * 3


def test_a_chat_and_an_agent_get_the_prompt_and_first_token_of_transformers(folder, model, wide):
    tokens, rows = read_expected(folder, "expected-one")
    uri = "data:image/png;base64," + base64.b64encode(wide.file).decode()
    parts = [{"type": "image_url", "image_url": {"url": uri}}, {"type": "text", "text": "What is it?"}]
    for message in Message("user", [wide, "What is it?"]), {"role": "user", "content": parts}:
        assert model.render([message]) == list(tokens)
        assert model.chat([message], temperature=0, max_tokens=1).tokens == [rows[-1].argmax()]

    agent = Agent(model, temperature=0, max_tokens=1)
    result = agent.run([wide, "What is it?"])
    assert (result.tokens, result.reused + result.computed) == ([rows[-1].argmax()], len(tokens))
    assert json.loads(agent.to_json())["messages"][0]["content"] == parts
    assert Agent(model, saved=agent.to_json()).messages[0] == Message("user", (wide, "What is it?"))


def test_an_image_in_a_prompt_gives_the_logits_of_transformers(folder, model, wide):
    tokens, rows = read_expected(folder, "expected-one")
    config = json.loads((folder / "config.json").read_text())
    tokens = tokens.tolist()
    start, end = (tokens.index(config[f"vision_{edge}_token_id"]) for edge in ("start", "end"))
    assert divergence(rows, model.logits([*tokens[:start], wide, *tokens[end + 1 :]], last=len(tokens))) < 1e-4


def test_the_embeddings_of_tokens_give_their_logits(folder, model, table):
    tokens, rows = read_expected(folder)
    tokens, rows = tokens[:40].tolist(), rows[:40]
    assert divergence(rows, model.logits([*tokens[:5], Embeddings(table[tokens[5:30]]), *tokens[30:]], last=40)) < 1e-4
    for given in table[tokens], table[tokens].astype(np.float64), table[tokens].tolist():
        assert model.generate(Embeddings(given), temperature=0, max_tokens=1).tokens == [rows[-1].argmax()]


def test_embeddings_are_cached_by_their_values_and_their_grid(model, table):
    def reused(rows, **options):
        return model.generate([Embeddings(rows, **options), "and then"], max_tokens=1).reused

    changed = table[10:22].copy()
    changed[-1, -1] = 1
    assert [reused(table[10:22]), reused(changed), reused(table[10:22], columns=4)] == [0, 0, 0]
    assert reused(table[10:22]) >= 12


def test_a_tool_shows_the_model_an_image(model, wide):
    def results_of(function):
        agent = Agent(model, [benthic.tool(function, name="look")], tool_choice="required", max_rounds=1, seed=1)
        events = list(agent.stream("Go.", max_tokens=100, parallel_calls=False))
        (result,) = (event for event in events if isinstance(event, benthic.ToolResultEvent))
        return result, next(message.content for message in agent.messages if message.role == "tool")

    result, content = results_of(lambda: ["é", wide, "after"])
    assert (result.text, result.images, result.is_error) == ("éafter", 1, False)
    assert content[:2] == ("é", wide) and content[2].startswith("after")

    result, _ = results_of(lambda: Image(wide.file[:300]))
    assert (result.images, result.is_error) == (0, True)
    assert "is a damaged PNG image" in result.text


def test_base64_is_read_in_any_usual_spelling(model, fixtures):
    def message(text):
        return {"role": "user", "content": [{"type": "image_url", "image_url": "data:image/png;base64," + text}]}

    for padding in b"", b"\0", b"\0\0":
        file = (fixtures / "images" / "tall.jpg").read_bytes() + padding
        for spelt in base64.b64encode(file), base64.urlsafe_b64encode(file).rstrip(b"="), base64.encodebytes(file):
            assert Agent(model, messages=[message(spelt.decode())]).messages[0].content == (Image(file),)
    for text, cause in ("AA!A", "not base64 at byte 2"), ("AAAAA", "cut short"), ("", "not a JPEG"):
        with pytest.raises(benthic.Error, match=cause):
            model.render([message(text)])


def test_what_does_not_suit_the_model_is_refused_by_name(fixtures, model, wide, table):
    text_model = Model(fixtures / "models" / "qwen3", threads=1)
    linked = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "wide.png"}}]}
    for action, cause in [
        (lambda: model.logits(Embeddings(table[:3, :64])), "width of 64, but this model's input_embedding_size is 192"),
        (lambda: model.logits(Embeddings(table[:3] * np.nan)), "not a finite number"),
        (lambda: model.logits(Embeddings([])), "0 rows"),
        (lambda: model.logits(Embeddings(table[:5], columns=2)), "no grid of 2 columns"),
        (lambda: model.logits(Embeddings(table[:5], token=10**6)), "1000000"),
        (lambda: model.save_state(["a", wide]), "cannot hold images or embeddings"),
        (lambda: model.generate(Image(b"GIF89a")), "not a JPEG, PNG or WebP"),
        (lambda: model.chat([Message("user", ["a", Image(wide.file[:300])])]), r"content\[1\].* damaged PNG"),
        (lambda: model.chat([linked]), r"content\[0\]\.image_url\.url must be a data URI"),
        (lambda: text_model.chat([Message("user", wide)]), "this model reads only text"),
        (lambda: text_model.generate(wide), "this model reads only text"),
        (lambda: Agent(text_model).run(wide), "this model reads only text"),
    ]:
        with pytest.raises(benthic.Error, match=cause):
            action()
    with pytest.raises(ValueError, match="differ in width"):
        Embeddings([[1, 2], [3]])
    with pytest.raises(TypeError, match="Image.open"):
        Image("wide.png")
