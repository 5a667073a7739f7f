"""Prompts of a mebibyte or more, which are refused by their bytes where those prove that they cannot fit."""

import json
import re

import pytest
from tokenizers import Tokenizer

CONTEXT = 256
HUGE = 1 << 20


@pytest.fixture(scope="module")
def api(start_scripted):
    with start_scripted([], "-c", CONTEXT, markers=("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")) as started:
        yield started


def chat(text):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 1}


def floor_in(response):
    assert response.status == 400, response.text
    return int(re.search(r"at least (\d+) tokens", response.json()["error"]["message"])[1])


def test_every_route_refuses_a_huge_prompt_uncounted_in_its_own_words(api):
    text = "sea " * (HUGE // 4)
    tool = {"type": "function", "function": {"name": "f", "description": text}}
    for path, body in [
        ("/v1/chat/completions", chat(text)),
        ("/v1/chat/completions", {**chat("a"), "tools": [tool], "tool_choice": "required"}),
        ("/v1/responses", {"input": text}),
        ("/v1/completions", {"prompt": text}),
        ("/v1/completions", {"prompt": "a", "suffix": text}),
        ("/v1/embeddings", {"input": ["a", text]}),
    ]:
        response = api.post(path, body)
        assert (floor_in(response) > CONTEXT, response.json()["error"]["code"]) == (True, "context_length_exceeded")
    response = api.post("/completion", {"prompt": [1, text[: HUGE // 2], text[HUGE // 2 :]]})
    assert floor_in(response) == response.json()["error"]["n_prompt_tokens"]

    failure = api.post("/v1/responses", {"input": text, "stream": True}).events()[-1][1]["response"]["error"]
    assert (failure["code"], "at least" in failure["message"]) == ("context_length_exceeded", True)

    message = api.post("/v1/messages", chat(text)).json()["error"]["message"]
    floor = int(re.fullmatch(rf"prompt is too long: (\d+) tokens > {CONTEXT} maximum", message)[1])
    for path, body in (("/v1/messages/count_tokens", chat(text)), ("/v1/responses/input_tokens", {"input": text})):
        # A token for each word, and the template's.
        assert floor < HUGE // 4 < api.call(path, body)["input_tokens"] < HUGE // 4 + 50


@pytest.mark.parametrize("unit", ["-", " ", "\n", "#", "海", "e\u0301"])
def test_the_floor_is_never_above_the_count_even_with_the_longest_tokens(api, smollm, unit):
    sample = unit * (HUGE // 64 // len(unit.encode()) + 1) + "a"
    count = len(Tokenizer.from_file(str(smollm / "tokenizer.json")).encode(sample).ids)
    # Where two samples meet, a token or two may merge.
    assert CONTEXT < floor_in(api.post("/completion", {"prompt": sample * 64})) <= 64 * (count + 2)


def test_bytes_that_never_become_tokens_prove_nothing(scripted, smollm, tmp_path):
    tokenizer = json.loads((smollm / "tokenizer.json").read_text(encoding="utf-8"))
    next(token for token in tokenizer["added_tokens"] if token["content"] == "<|im_start|>")["rstrip"] = True
    assert "\u0104" not in tokenizer["model"]["vocab"]  # the byte 4
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    server = scripted([], "-c", CONTEXT, tokenizer=tmp_path)
    for filler in " \x04":
        result = server.call("/completion", {"prompt": "<|im_start|>" + filler * HUGE + "a", "n_predict": 0})
        assert result["tokens_evaluated"] == 2
    dropped = {"role": "assistant", "content": "b", "reasoning_content": "sea " * HUGE}
    messages = [{"role": "user", "content": "a"}, dropped, {"role": "user", "content": "c"}]
    assert server.call("/v1/chat/completions", {"messages": messages})["usage"]["prompt_tokens"] < 100


def test_a_context_shift_still_cuts_a_huge_prompt(scripted):
    server, text = scripted([], "-c", CONTEXT, "--context-shift"), "sea " * (HUGE // 4)
    assert server.call("/completion", {"prompt": text, "n_predict": 1})["truncated"]
    assert server.post("/v1/chat/completions", chat(text)).status == 200
