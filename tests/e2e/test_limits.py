"""The limits of docs/limits.md: what reaches one is accepted, and what passes it is refused in words that name it."""

import subprocess
import sys
from pathlib import Path

import pytest
from sizes.refusals import CONTEXT, FILE_LIMITS, REQUEST_LIMITS
from tokenizers import Tokenizer

BENCH = Path(__file__).parents[2] / "bench" / "limits"
MIB = 1 << 20


@pytest.fixture(scope="module")
def api(start_scripted):
    with start_scripted([], "-c", CONTEXT) as started:
        yield started


def refusal(response):
    assert response.status == 400, response.text[:300]
    return response.json()["error"]["message"]


@pytest.mark.parametrize("limit", REQUEST_LIMITS, ids=lambda limit: limit.name)
def test_a_request_may_reach_a_limit_and_not_pass_it(api, limit):
    assert api.post(limit.path, limit.body(limit.most)).status == 200
    response = api.post(limit.path, limit.body(limit.most + 1))
    assert (response.status, limit.words in response.json()["error"]["message"]) == (limit.status, True), response.text


@pytest.mark.parametrize("limit", FILE_LIMITS, ids=lambda limit: limit.name)
def test_a_file_past_a_limit_is_refused(benthic, tmp_path, limit):
    limit.write(tmp_path / "file")
    assert limit.words in benthic.error(*limit.arguments, tmp_path / "file")


def test_brackets_and_commas_in_a_string_are_only_text(api):
    text = '\\"[{' * 200 + "," * 4_000_000
    assert api.post("/completion", {"prompt": "a", "n_predict": 0, "junk": [text, "\\", {}, []]}).status == 200


def test_a_huge_prompt_is_counted_as_the_reference_tokenizer_counts_it(api, smollm):
    body = {"messages": [{"role": "user", "content": "Søen er salt: 海は 1234 塩辛い!\n\n    so_it_is();\n" * 25_000}]}
    prompt = api.call("/apply-template", body)["prompt"]
    assert len(prompt.encode()) > MIB
    expected = len(Tokenizer.from_file(str(smollm / "tokenizer.json")).encode(prompt).ids)
    assert api.call("/v1/messages/count_tokens", body)["input_tokens"] == expected


def test_stored_responses_cannot_make_a_request_grow_without_end(scripted):
    server = scripted([("Say", "sea " * 200)], "-c", CONTEXT)
    said = server.call("/v1/responses", {"input": "Say", "top_logprobs": 100})
    references = [{"id": said["output"][0]["id"]}]
    assert server.post("/v1/responses", {"input": references}).status == 200
    assert "past 64.0 MiB" in refusal(server.post("/v1/responses", {"input": references * 100}))

    # The template leaves reasoning out, so the context does not bound it.
    turn = [{"type": "reasoning", "summary": "a" * (22 * MIB)}, {"role": "user", "content": "Go on."}]
    previous = None
    for _ in range(3):
        previous = server.call("/v1/responses", {"input": turn, "previous_response_id": previous})["id"]
    assert "past 64.0 MiB" in refusal(server.post("/v1/responses", {"input": "Hi", "previous_response_id": previous}))


def test_the_oldest_of_over_a_thousand_stored_responses_is_forgotten(api):
    first, second, *_ = [api.call("/v1/responses", {"input": "Hi"})["id"] for _ in range(1001)]
    assert [api.get(f"/v1/responses/{name}").status for name in (first, second)] == [404, 200]


def test_a_prompt_that_a_shift_must_cut_is_not_copied_for_many_replies(scripted):
    server, text = scripted([], "-c", 128, "--context-shift"), "sea " * 300
    for path, body in [
        ("/completion", {"prompt": text}),
        ("/v1/completions", {"prompt": text}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": text}]}),
    ]:
        assert server.post(path, {**body, "n": 8}).status == 200
        assert "over 128 contexts" in refusal(server.post(path, {**body, "n": 100}))


def test_a_shift_keeps_the_first_token_if_it_is_bos(serve, fixtures):
    server = serve(fixtures / "models" / "llama", "-c", 128, "--context-shift", "-t", 1)

    def chances(prompt):
        reply = server.call("/completion", {"prompt": prompt, "n_predict": 1, "n_probs": 5, "ignore_eos": True})
        return reply["completion_probabilities"][0]["top_logprobs"]

    bos, tokens = 0, [*range(10, 160)]
    # Half of what follows the kept tokens goes.
    assert chances([bos, *tokens]) == chances([bos, *tokens[63:]]) != chances(tokens[63:])
    assert chances(tokens) == chances(tokens[64:])


def test_the_benchmark_prints_a_row_for_each_case(smollm):
    output = subprocess.run([sys.executable, BENCH, smollm, "--only", "of a schema"], capture_output=True, text=True)
    names = [line.split(" | ")[0] for line in output.stdout.splitlines() if "of a schema" in line]
    expected = ["Bytes of a schema", "Levels of a schema", "Keys of a schema's object", "Properties of a schema"]
    assert (names, output.returncode) == ([f"| {name}" for name in expected], 0), output.stderr
