"""/v1/completions and /v1/embeddings. The numbers are checked on a tiny checkpoint against those of transformers."""

import base64
import json
import shutil

import numpy as np
import pytest
from gguf import GGUFReader
from model_fixtures.expected import read_expected
from openai.types import Completion, CreateEmbeddingResponse
from openai_checks import client_of, new_salt, refusal, strict
from safetensors import deserialize
from servers import Server
from tokenizers import Tokenizer, processors

PATH = "/v1/completions"
FIM = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
RULES = [
    ("<|fim_prefix|>def f(<|fim_suffix|>): pass<|fim_middle|>", "a, b"),
    ("Count:", " one two three"),
    ("Café 🌊", " au lait"),
    ("Ever", " on" * 40),
]


@pytest.fixture(scope="module")
def served(start_scripted):
    with start_scripted(RULES, "-c", 256, markers=FIM) as server:
        yield server


@pytest.fixture(scope="module")
def tiny(benthic, fixtures):
    with Server([benthic.path, "serve", fixtures / "models" / "llama", "--port", 0, "-t", 1]) as server:
        yield server


@pytest.fixture(scope="module")
def encode(smollm):
    tokenizer = Tokenizer.from_file(str(smollm / "tokenizer.json"))
    return lambda text: tokenizer.encode(text).ids


def checked(data):
    """OpenAI sends null for a chunk's finish_reason and for a first token's numbers, which its SDK's types forbid."""
    patched = json.loads(json.dumps(data))
    for choice in patched["choices"]:
        choice["finish_reason"] = choice["finish_reason"] or "stop"
        if choice["logprobs"] and choice["logprobs"]["token_logprobs"][:1] == [None]:
            choice["logprobs"]["token_logprobs"][0], choice["logprobs"]["top_logprobs"][0] = 0.0, {}
    strict(Completion, patched)
    return data


def both_ways(server, body):
    """The whole completion, once a stream's chunks have added up to the same."""
    completion = checked(server.call(PATH, body))
    *chunks, usage, last = [
        data
        for _, data in server.post(PATH, {**body, "stream": True, "stream_options": {"include_usage": True}}).events()
    ]
    assert last == "[DONE]" and checked(usage)["usage"]["total_tokens"] == completion["usage"]["total_tokens"]
    for index, choice in enumerate(completion["choices"]):
        parts = [part for chunk in chunks for part in checked(chunk)["choices"] if part["index"] == index]
        assert "".join(part["text"] for part in parts) == choice["text"]
        assert [part["finish_reason"] for part in parts] == [None] * (len(parts) - 1) + [choice["finish_reason"]]
        for name, values in (choice["logprobs"] or {}).items():
            assert [value for part in parts for value in part["logprobs"][name]] == values
    return completion


def texts(completion):
    return [(choice["text"], choice["finish_reason"]) for choice in completion["choices"]]


def test_a_prompt_is_text_or_tokens_or_a_list_of_either(served, encode):
    counted, poured = (" one two three", "stop"), (" au lait", "stop")
    assert texts(both_ways(served, {"prompt": "Count:"})) == [counted]
    assert texts(both_ways(served, {"prompt": encode("Count:")})) == [counted]
    completion = both_ways(served, {"prompt": ["Count:", encode("Café 🌊")], "n": 2})
    assert texts(completion) == [counted, counted, poured, poured]
    assert completion["usage"]["prompt_tokens"] == len(encode("Count:") + encode("Café 🌊"))
    assert completion["usage"]["completion_tokens"] == 2 * len(encode(" one two three au lait"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_limits_stops_and_the_cache(served):
    assert texts(both_ways(served, {"prompt": "Ever"})) == [(" on" * 16, "length")]
    assert texts(both_ways(served, {"prompt": "Ever", "max_tokens": 10**6})) == [(" on" * 40, "stop")]
    assert texts(both_ways(served, {"prompt": "Count:", "stop": ["wo th"]})) == [(" one t", "stop")]
    options = {"model": "any", "extra_body": {"cache_salt": new_salt()}}
    first = client_of(served).completions.create(prompt="Count:", **options)
    second = client_of(served).completions.create(prompt="Count: one two three four", **options)
    assert [reply.usage.prompt_tokens_details.cached_tokens for reply in (first, second)] == [
        0,
        first.usage.total_tokens,
    ]


def test_an_echo_gives_each_tokens_place_in_characters(served):
    for choice in both_ways(served, {"prompt": "Café 🌊", "echo": True, "logprobs": 0, "n": 2})["choices"]:
        assert choice["text"] == "Café 🌊 au lait"
        logprobs = choice["logprobs"]
        places = list(zip(logprobs["tokens"], logprobs["text_offset"], strict=True))
        whole_tokens = [(token, offset) for token, offset in places if not token.startswith("bytes:")]
        assert "".join(token for token, _ in whole_tokens).endswith(" au lait") and len(whole_tokens) < len(places)
        assert all(choice["text"].startswith(token, offset) for token, offset in whole_tokens)
        assert [value is None for value in logprobs["token_logprobs"]] == [True] + [False] * (len(places) - 1)


def test_a_prompt_is_scored_as_transformers_scores_it(tiny, fixtures):
    tokens, expected = read_expected(fixtures / "models" / "llama")
    body = {"prompt": tokens.tolist(), "echo": True, "logprobs": 1, "max_tokens": 0}
    logprobs = both_ways(tiny, body)["choices"][0]["logprobs"]
    assert logprobs["token_logprobs"][1:] == pytest.approx(expected[range(len(tokens) - 1), tokens[1:]], abs=0.05)
    best = [max(top.values()) for top in logprobs["top_logprobs"][1:]]
    assert best == pytest.approx(expected[:-1].max(axis=1), abs=0.05)


def test_a_suffix_fills_the_gap(served, tiny):
    body = {"prompt": "def f(", "suffix": "): pass"}
    assert texts(both_ways(served, body)) == [("a, b", "stop")]
    assert refusal(served, PATH, {**body, "suffix": "far " * 300}).code == "context_length_exceeded"
    assert "fill-in-the-middle" in refusal(tiny, PATH, body).message


def test_an_embedding_is_the_last_hidden_state(tiny, fixtures):
    folder = fixtures / "models" / "llama"
    tokens, expected = read_expected(folder)
    head = dict(deserialize((folder / "model.safetensors").read_bytes()))["lm_head.weight"]
    weights = (np.frombuffer(head["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(head["shape"])
    lengths = [len(tokens), 1, 7]
    body = {"input": [tokens[:length].tolist() for length in lengths]}
    response = strict(CreateEmbeddingResponse, tiny.call("/v1/embeddings", body))
    assert response.usage.prompt_tokens == response.usage.total_tokens == sum(lengths)
    assert [item.index for item in response.data] == [0, 1, 2]
    assert strict(CreateEmbeddingResponse, tiny.call("/v1/embeddings", body)) == response
    for item, length in zip(response.data, lengths, strict=True):
        assert np.linalg.norm(item.embedding) == pytest.approx(1)
        # The head turns it into the logits, but for a scale and a shift.
        assert np.corrcoef(weights @ item.embedding, expected[length - 1])[0, 1] > 0.9999


def test_a_text_ends_as_qwen3_embeddings_tokenizer_ends_it(serve, benthic, fixtures, tmp_path):
    """Its tokenizer.json appends a token that is not its EOS, and its tensors' names have no prefix."""
    folder = shutil.copytree(fixtures / "models" / "qwen3", tmp_path / "embedder")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ending = ("<|endoftext|>", tokenizer.token_to_id("<|endoftext|>"))
    append = processors.TemplateProcessing(single="$A <|endoftext|>", special_tokens=[ending])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), append])
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = (folder / "model.safetensors").read_bytes()
    end = 8 + int.from_bytes(weights[:8], "little")
    names = weights[8:end].replace(b'"model.', b'"').ljust(end - 8)
    (folder / "model.safetensors").write_bytes(weights[:8] + names + weights[end:])
    benthic("quantize", folder, tmp_path / "embedder.gguf", "BF16")
    assert GGUFReader(tmp_path / "embedder.gguf").fields["tokenizer.ggml.add_eos_token"].contents() is True

    def embed(model, given):
        return serve(model, "-t", 1).call("/v1/embeddings", {"input": given})["data"]

    tokens = tokenizer.encode("deep sea").ids
    expected = embed(fixtures / "models" / "qwen3", tokens)
    assert tokens[-1] == ending[1]
    assert embed(folder, "deep sea") == embed(tmp_path / "embedder.gguf", "deep sea") == expected
    assert embed(fixtures / "models" / "qwen3", "deep sea") != expected


def test_a_mean_covers_every_token_of_every_input(scripted):
    server = scripted([], "--pooling", "mean")
    inputs = [[number, number + 2, number + 10] for number in range(100, 170)]
    for _ in ("cold", "again"):
        data = server.call("/v1/embeddings", {"input": inputs})["data"]
        # The second value of the scripted model's hidden row is the token, and the third is one.
        assert [item["embedding"][1] / item["embedding"][2] for item in data] == pytest.approx(np.mean(inputs, axis=1))


def test_embeddings_may_be_shortened_and_packed(served, encode):
    # The scripted model's hidden row is the next token, the token itself, and ones.
    row = np.array([*encode(" one"), *encode(":"), 1, 1, 1], float)
    expected = pytest.approx(row / np.linalg.norm(row))
    body = {"model": "any", "input": "Count:", "dimensions": 5}
    packed = served.call("/v1/embeddings", {**body, "encoding_format": "base64"})["data"][0]["embedding"]
    assert np.frombuffer(base64.b64decode(packed, validate=True), "<f4") == expected
    assert served.call("/v1/embeddings", body)["data"][0]["embedding"] == expected
    assert client_of(served).embeddings.create(**body).data[0].embedding == expected


@pytest.mark.parametrize(
    ("path", "body", "param"),
    [
        (PATH, {}, "prompt"),
        (PATH, {"prompt": ""}, "prompt"),
        (PATH, {"prompt": []}, "prompt"),
        (PATH, {"prompt": [1, 10**6]}, "prompt[1]"),
        (PATH, {"prompt": ["a"] * 65, "n": 2}, "prompt"),
        (PATH, {"prompt": "a", "best_of": 2}, "best_of"),
        (PATH, {"prompt": "a", "echo": True, "suffix": "b"}, "echo"),
        ("/v1/embeddings", {"input": ["a", ""]}, "input[1]"),
        ("/v1/embeddings", {"input": {"text": "a"}}, "input"),
        ("/v1/embeddings", {"input": "a", "dimensions": 17}, "dimensions"),
        ("/v1/embeddings", {"input": "a", "encoding_format": "int8"}, "encoding_format"),
    ],
)
def test_a_refusal_names_the_field(served, path, body, param):
    assert refusal(served, path, body).param == param


def test_an_overflow_has_its_code(served):
    long = "far " * 300
    for path, body in [(PATH, {"prompt": ["a", long]}), ("/v1/embeddings", {"input": ["a", long]})]:
        assert refusal(served, path, body).code == "context_length_exceeded"
