"""llama.cpp's own routes."""

import json
import uuid

import pytest
from tokenizers import Tokenizer

POEM = " roses are red 🐙,\nviolets are blue."
RULES = [
    ("Poem:", POEM),
    ("Two:", " second"),
    ("<|fim_prefix|>def f():\n    re<|fim_suffix|>\n<|fim_middle|>", "turn 1<|file_sep|>other.py"),
    ("<|fim_prefix|>if x:<|fim_suffix|><|fim_middle|>", "\n    a()\n\n    b()\nc()\n" + "d()\n" * 50),
]
FIM_MARKERS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>")


@pytest.fixture(scope="module")
def reference(smollm):
    return Tokenizer.from_file(str(smollm / "tokenizer.json"))


@pytest.fixture(scope="module")
def api(start_scripted):
    with start_scripted(RULES, "-c", 512, "-np", 8, "-b", 64, markers=FIM_MARKERS) as started:
        yield started


def complete(server, prompt, **fields):
    return server.call("/completion", {"prompt": prompt, **fields})


def stream(server, prompt, **fields):
    response = server.post("/completion", {"prompt": prompt, "stream": True, **fields})
    assert response.status == 200, response.text
    return [data for _, data in response.events()]


def refusal(server, path, body):
    response = server.post(path, body)
    assert response.status == response.json()["error"]["code"] == 400, response.text
    return response.json()["error"]


def test_a_result_has_llama_servers_fields(api, reference):
    result = complete(api, "Poem:", return_tokens=True, cache_prompt=False, seed=7, top_k=3, id_slot=0)
    prompt, reply = reference.encode("Poem:").ids, reference.encode(POEM).ids
    settings, timings = result.pop("generation_settings"), result.pop("timings")
    assert result == {
        "index": 0,
        "content": POEM,
        "tokens": reply,
        "id_slot": -1,
        "stop": True,
        "model": "scripted",
        "tokens_predicted": len(reply),
        "tokens_evaluated": len(prompt),
        "tokens_cached": len(prompt) + len(reply),
        "prompt": "Poem:",
        "has_new_line": True,
        "truncated": False,
        "stop_type": "eos",
        "stopping_word": "",
    }
    assert (settings["seed"], settings["top_k"], settings["n_predict"]) == (7, 3, -1)
    assert (timings["cache_n"], timings["prompt_n"], timings["predicted_n"]) == (0, len(prompt), len(reply))
    assert complete(api, "Poem:")["tokens"] == []


def test_a_stream_adds_up_to_the_whole_result(api):
    whole = complete(api, "Poem:", return_tokens=True, n_probs=2)
    *chunks, last = stream(api, "Poem:", n_probs=2, timings_per_token=True)
    assert "".join(chunk["content"] for chunk in chunks) == POEM
    for key in ("tokens", "completion_probabilities"):
        assert [item for chunk in chunks for item in chunk[key]] == whole[key]
    assert all(not chunk["stop"] and chunk["timings"]["predicted_n"] == chunk["tokens_predicted"] for chunk in chunks)
    assert (last["stop"], last["content"], last["stop_type"]) == (True, "", "eos")
    assert last["tokens_predicted"] == whole["tokens_predicted"]


def test_prompts_may_be_tokens_mixed_or_several(api, reference):
    tokens = reference.encode("Poem:").ids
    for prompt in (tokens, ["Poem", tokens[-1]], ["Poem:"], {"prompt_string": "Poem:"}):
        result = complete(api, prompt)
        assert (result["prompt"], result["content"]) == ("Poem:", POEM)
    results = complete(api, [tokens, "Two:"], n_cmpl=2)
    assert [(each["index"], each["content"]) for each in results] == list(enumerate([POEM, POEM, " second", " second"]))
    ends = [chunk["index"] for chunk in stream(api, ["Poem:", "Two:"]) if chunk["stop"]]
    assert sorted(ends) == [0, 1]


@pytest.mark.parametrize(
    ("fields", "content", "stop_type", "word"),
    [
        ({"stop": ["re red"]}, " roses a", "word", "re red"),
        ({"n_predict": 2}, " roses are", "limit", ""),
        ({"n_predict": 0}, "", "limit", ""),
        ({"n_predict": 10**12}, POEM, "eos", ""),
        ({"logit_bias": [[" red", False]]}, " roses are", "eos", ""),
        ({"grammar": 'root ::= " roses" "!"'}, " roses!", "eos", ""),
        ({"json_schema": {"const": "sea"}}, '"sea"', "eos", ""),
    ],
)
def test_options_end_or_shape_the_text(api, fields, content, stop_type, word):
    result = complete(api, "Poem:", temperature=0, **fields)
    assert (result["content"], result["stop_type"], result["stopping_word"]) == (content, stop_type, word)
    assert "".join(chunk["content"] for chunk in stream(api, "Poem:", temperature=0, **fields)) == content


def test_ignore_eos_runs_to_the_limit(api):
    result = complete(api, "Two:", ignore_eos=True, n_predict=20)
    assert (result["tokens_predicted"], result["stop_type"]) == (20, "limit")


def test_cache_prompt_decides_what_is_reused_and_progress_says_so(api):
    salt, prompt = uuid.uuid4().hex, list(range(1000, 1300))
    complete(api, prompt, n_predict=0, cache_salt=salt, cache_prompt=False)
    assert complete(api, prompt[:100], n_predict=0, cache_salt=salt)["timings"]["cache_n"] == 0
    assert complete(api, prompt, n_predict=0, cache_salt=salt, cache_prompt=False)["timings"]["cache_n"] == 0

    *chunks, last = stream(api, prompt, return_progress=True, cache_salt=salt)
    progress = [chunk["prompt_progress"] for chunk in chunks]
    assert {(each["total"], each["cache"]) for each in progress} == {(300, 100)}
    processed = [each["processed"] for each in progress]
    assert processed == sorted(set(processed))
    assert (processed[0], processed[-1], len(processed) > 3) == (100, 300, True)
    assert (last["timings"]["cache_n"], last["timings"]["prompt_n"]) == (100, 200)


def test_n_probs_gives_log_probabilities(api, reference):
    """The scripted model's logits are 60 for its token, 30 for the end of the turn and 0 for the rest."""
    (entry,) = complete(api, "Two:", n_probs=3)["completion_probabilities"]
    top = entry.pop("top_logprobs")
    token = reference.encode(" second").ids[0]
    assert entry == top[0] == {"id": token, "token": " second", "bytes": list(b" second"), "logprob": top[0]["logprob"]}
    assert [each["logprob"] for each in top] == pytest.approx([0, -30, -60], abs=1e-4)
    entries = complete(api, "Poem:", n_probs=1)["completion_probabilities"]
    assert bytes(byte for each in entries for byte in each["bytes"]).decode() == POEM


def test_response_fields_pick_and_flatten(api):
    fields = ["content", "generation_settings/n_predict", "timings/missing", "content/deeper", ""]
    result = complete(api, "Two:", n_predict=5, response_fields=fields)
    assert result == {"content": " second", "generation_settings/n_predict": 5}


def test_a_missing_sampler_is_named_in_the_log(api):
    assert complete(api, "Two:", mirostat=2, typical_p=1.0)["content"] == " second"
    api.wait_for_log("ignored=mirostat")
    assert "typical_p" not in api.log


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/completion", {}, "prompt"),
        ("/completion", {"prompt": ""}, "empty"),
        ("/completion", {"prompt": [1, 10**6]}, "prompt[1]"),
        ("/completion", {"prompt": ["a"] * 129}, "128"),
        ("/completion", {"prompt": {"prompt_string": "a", "multimodal_data": ["AAAA"]}}, "only text"),
        ("/completion", {"prompt": "a", "n_probs": 1, "post_sampling_probs": True}, "post_sampling_probs"),
        ("/completion", {"prompt": "a", "lora": [{"id": 0, "scale": 1}]}, "lora"),
        ("/completion", {"prompt": "a", "stream": True, "grammar": "root ::= missing"}, "missing"),
        ("/completion", {"prompt": "a", "response_fields": ["prompt"] * 257}, "response_fields"),
        ("/completion", {"prompt": "a", "logit_bias": [["a" * 4097, 1]]}, "logit_bias"),
        ("/completion", {"prompt": "a", "logit_bias": [["1" * 4000, 1]] * 13}, "logit_bias"),
        ("/tokenize", {"content": "1" * (2**20 + 1), "with_pieces": True}, "with_pieces"),
        ("/infill", {"input_prefix": "a"}, "input_suffix"),
        ("/detokenize", {"tokens": [-1]}, "tokens[0]"),
        ("/apply-template", {}, "messages"),
    ],
)
def test_a_bad_request_names_its_fault(api, path, body, words):
    error = refusal(api, path, body)
    assert error["type"] == "invalid_request_error"
    assert words in error["message"]


def test_an_overflow_has_llama_servers_type(api):
    error = refusal(api, "/completion", {"prompt": [100] * 600, "stream": True})
    assert (error["type"], error["n_prompt_tokens"], error["n_ctx"]) == ("exceed_context_size_error", 600, 512)
    assert "exceeds the available context size" in error["message"]


def test_tokenize_and_detokenize_agree_with_the_reference(api, reference):
    content = " Tides 🐙<|im_end|>"
    tokens = reference.encode(content).ids
    assert api.call("/tokenize", {"content": content}) == {"tokens": tokens}
    assert api.call("/detokenize", {"tokens": tokens}) == {"content": content}

    plain = api.call("/tokenize", {"content": content, "parse_special": False, "with_pieces": True})["tokens"]
    pieces = [each["piece"] for each in plain]
    assert tokens[-1] not in [each["id"] for each in plain]
    assert any(isinstance(piece, list) for piece in pieces)
    assert b"".join(piece.encode() if isinstance(piece, str) else bytes(piece) for piece in pieces) == content.encode()
    half = reference.encode("🐙").ids[:1]
    assert api.call("/detokenize", {"tokens": half}) == {"content": "\N{REPLACEMENT CHARACTER}"}


def test_apply_template_gives_the_prompt_as_text(api):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert api.call("/apply-template", {"messages": messages}) == {
        "prompt": "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    }


def test_apply_template_ends_as_the_request_says(api):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Well"}]
    for fields, ending in [({"continue_final_message": True}, ""), ({"add_generation_prompt": False}, "<|im_end|>\n")]:
        assert api.call("/apply-template", {"messages": messages, **fields})["prompt"].endswith(f"\nWell{ending}")


def test_props_describe_the_server(api, smollm):
    props = api.call("/props")
    settings = json.loads((smollm / "tokenizer_config.json").read_text())
    assert (props["default_generation_settings"]["n_ctx"], props["total_slots"]) == (512, 8)
    assert props["default_generation_settings"]["params"]["seed"] == -1
    assert (props["chat_template"], props["eos_token"]) == (settings["chat_template"], settings["eos_token"])
    assert props["model_alias"] == "scripted"
    assert props["model_path"].startswith(str(smollm))


def test_infill_ends_where_the_model_starts_another_file(api):
    extra = [{"filename": "a.py", "text": "import b\n"}]
    body = {"input_prefix": "def f():\n", "prompt": "    re", "input_suffix": "\n", "input_extra": extra}
    result = api.call("/infill", body)
    assert (result["content"], result["stop_type"]) == ("turn 1", "eos")
    assert "<|file_sep|>a.py\nimport b\n" in result["prompt"]


def test_infill_fits_long_code_into_the_context(api):
    result = api.call("/infill", {"input_prefix": "a = 1\n" * 500, "input_suffix": "b = 2\n" * 500, "n_predict": 32})
    assert result["tokens_evaluated"] == 512 - 32


def test_line_limits_end_a_suggestion(api):
    body = {"input_prefix": "if x:", "input_suffix": "", "n_indent": 4}
    result = api.call("/infill", body)
    assert (result["content"], result["stop_type"]) == ("\n    a()\n\n    b()\n", "limit")
    assert complete(api, "Poem:", t_max_predict_ms=1e-9)["content"] == POEM[: POEM.index("\n") + 1]


def test_infill_is_refused_without_its_tokens(scripted):
    error = refusal(scripted([]), "/infill", {"input_prefix": "a", "input_suffix": "b"})
    assert "fill-in-the-middle" in error["message"]


def test_n_keep_holds_the_start_through_a_context_shift(scripted):
    server = scripted([], "-c", 256, "--context-shift")
    prompt = list(range(1000, 1300))
    for keep in (0, 10):
        salt = uuid.uuid4().hex
        assert complete(server, prompt, n_keep=keep, n_predict=0, cache_salt=salt)["truncated"]
        assert complete(server, prompt[:20], n_predict=0, cache_salt=salt)["timings"]["cache_n"] == keep


@pytest.fixture(scope="module")
def long_reply(reference):
    prompt = reference.encode(" ".join(f"Dive {n} reached {n * 70} metres." for n in range(1, 40))).ids[:248]
    return {"prompt": prompt, "n_predict": 256, "temperature": 0, "ignore_eos": True}


def test_a_draft_model_writes_through_a_context_shift(serve, smollm, long_reply):
    server = serve(smollm, "-md", smollm, "-c", 256, "--context-shift", "--no-lookup")
    drafted = server.call("/completion", {**long_reply, "speculative.n_max": 8, "speculative.p_min": 0})
    assert (drafted["tokens_evaluated"], drafted["tokens_predicted"], drafted["truncated"]) == (248, 256, True)
    assert drafted["timings"]["draft_n_accepted"] > 100
    plain = server.call("/completion", {**long_reply, "speculative": {"n_max": 0}})
    assert "draft_n" not in plain["timings"]
    assert plain["content"] == drafted["content"]


def test_without_the_shift_a_drafted_reply_stops_at_the_limit(serve, smollm, long_reply):
    result = serve(smollm, "-md", smollm, "-c", 256).call("/completion", {**long_reply, "speculative.p_min": 0})
    assert (result["tokens_predicted"], result["stop_type"], result["truncated"]) == (8, "limit", True)
    assert result["timings"]["draft_n"] > 0
