"""/v1/chat/completions and /v1/models, on the scripted model with Qwen3's template."""

import json

import openai
import pytest
from anthropic_checks import client_for
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai_checks import (
    CLOCK,
    RULES,
    TWO_CALLS,
    WEATHER,
    assert_renders_as,
    client_of,
    new_salt,
    refusal,
    strict,
    template,
)
from pydantic import BaseModel
from servers import wait_until

PATH = "/v1/chat/completions"
TOOLS = [{"type": "function", "function": function} for function in (WEATHER, CLOCK)]
CONTEXT = 2048


@pytest.fixture(scope="module")
def served(start_scripted):
    flags = ("-c", CONTEXT, "--alias", "team/first,second,team/first")
    with start_scripted(RULES, *flags, template=template()) as server:
        yield server


def asking(text, **fields):
    return {"model": "any", "messages": [{"role": "user", "content": text}], "seed": 1, **fields}


def whole(server, body):
    return strict(ChatCompletion, server.call(PATH, body))


def chunks(server, body):
    response = server.post(PATH, {**body, "stream": True})
    assert response.headers["Content-Type"].startswith("text/event-stream"), response.text
    *events, last = response.events()
    assert last == (None, "[DONE]")
    found = [strict(ChatCompletionChunk, data) for _, data in events]
    assert len({chunk.id for chunk in found}) == 1
    return found


def gist(choice):
    message = choice.message
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or []]
    reasoning = getattr(message, "reasoning_content", None)
    return message.role, reasoning, message.content, calls, choice.finish_reason, choice.logprobs


def both_ways(server, body):
    """The whole reply, once the SDK has put the same one together from a stream."""
    state = ChatCompletionStreamState()
    for chunk in chunks(server, {**body, "stream_options": {"include_usage": True}}):
        state.handle_chunk(chunk)
    streamed, completion = state.current_completion_snapshot, whole(server, body)
    assert list(map(gist, streamed.choices)) == list(map(gist, completion.choices))
    assert streamed.usage.total_tokens == completion.usage.total_tokens
    return completion


def calls_of(choice):
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]


def test_reasoning_and_text_are_told_apart(served):
    completion = both_ways(served, asking("Ponder"))
    message = completion.choices[0].message
    assert message.model_extra == {"reasoning_content": "Salt, mostly."}
    assert (message.content, completion.choices[0].finish_reason) == ("It is salty 🌊.", "stop")
    assert 0 < completion.usage.completion_tokens_details.reasoning_tokens < completion.usage.completion_tokens
    assert completion.model == "team/first"


def test_the_server_may_use_the_other_name_for_reasoning(scripted):
    server = scripted(RULES, "--reasoning-field", "reasoning", template=template())
    assert whole(server, asking("Ponder")).choices[0].message.model_extra == {"reasoning": "Salt, mostly."}


def test_two_calls_have_their_own_indexes_and_ids(served):
    body = asking("Compare", tools=TOOLS)
    choice = both_ways(served, body).choices[0]
    assert (choice.message.content, calls_of(choice), choice.finish_reason) == ("Looking.", TWO_CALLS, "tool_calls")
    assert list(calls_of(choice)[0][1]) == ["town", "days"]

    deltas = [delta for chunk in chunks(served, body) for delta in chunk.choices[0].delta.tool_calls or []]
    starts = [delta for delta in deltas if delta.id]
    assert [(delta.index, delta.type, delta.function.name) for delta in starts] == [
        (0, "function", "weather"),
        (1, "function", "weather"),
    ]
    assert starts[0].id != starts[1].id
    assert sum(delta.function.name is not None for delta in deltas) == 2 < len(deltas) - 4


def test_a_reply_that_only_calls_has_no_content(served):
    choice = both_ways(served, asking("Time?", tools=TOOLS)).choices[0]
    assert (choice.message.content, calls_of(choice)) == (None, [("clock", {})])


def test_a_limit_inside_a_call_is_a_length(served):
    body = asking("Compare", tools=TOOLS)
    limit = whole(served, body).usage.completion_tokens - 12
    completion = both_ways(served, {**body, "max_completion_tokens": limit})
    assert (completion.choices[0].finish_reason, completion.usage.completion_tokens) == ("length", limit)
    cut = completion.choices[0].message.tool_calls[1].function.arguments
    assert json.dumps(TWO_CALLS[1][1]).startswith(cut) and not cut.endswith("}")


def named(name):
    return {"type": "function", "function": {"name": name}}


@pytest.mark.parametrize(
    ("question", "fields", "names"),
    [
        ("Compare", {"parallel_tool_calls": False}, ["weather"]),
        ("Time?", {"tool_choice": "none"}, []),
        ("Time?", {"tool_choice": "required"}, ["clock"]),
        ("Hi", {"tool_choice": named("clock")}, ["clock"]),
        ("Time?", {"tool_choice": named("weather")}, ["weather"]),
        (
            "Time?",
            {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named("weather")]}}},
            ["weather"],
        ),
    ],
)
def test_the_choice_of_tools_overrules_the_model(served, question, fields, names):
    message = whole(served, asking(question, tools=TOOLS, max_tokens=120, **fields)).choices[0].message
    assert [call.function.name for call in message.tool_calls or []] == names


def test_the_sdk_goes_round_with_tools_and_only_the_results_are_new(served):
    client, messages = client_of(served), asking("Compare")["messages"]
    options = {"model": "any", "tools": TOOLS, "extra_body": {"cache_salt": new_salt()}}
    first = client.chat.completions.create(messages=messages, **options)
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    messages.append(first.choices[0].message)
    messages += [{"role": "tool", "tool_call_id": call.id, "content": "rain"} for call in messages[-1].tool_calls]
    second = client.chat.completions.create(messages=messages, **options)
    assert second.choices[0].message.content == "Rain in both."
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning"])
def test_a_history_reaches_the_template_as_it_was_sent(served, name):
    def history(system, question, content, reasoning, arguments):
        made = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": arguments}}
        return [
            {"role": system, "content": "Be brief."},
            {"role": "user", "content": question},
            {"role": "assistant", "content": content, reasoning: "Ask.", "tool_calls": [made]},
            {"role": "tool", "tool_call_id": "a", "content": "rain"},
            {"role": system, "content": "Late news."},
        ]

    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two", "cache_control": {}}]
    sent = history("developer", parts, None, name, '{"town":"Å","days":1}')
    meant = history("system", "One\nTwo", "", "reasoning_content", {"town": "Å", "days": 1})
    body = {"messages": sent, "tools": TOOLS, "a_field_of_next_year": 1}
    assert_renders_as(served, PATH, body, template(), messages=meant, tools=TOOLS)


def test_a_broken_call_in_the_history_does_not_end_the_session(served):
    broken = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": "{"}}
    body = asking("Hi", tools=TOOLS)
    body["messages"] += [{"role": "assistant", "tool_calls": [broken]}, {"role": "tool", "content": "bad call"}]
    assert whole(served, body).choices[0].message.content == "Rain in both."


def test_system_messages_between_rounds_keep_the_cache(served):
    body, total = asking("Time?", tools=TOOLS, cache_salt=new_salt()), 0
    for number in range(5):
        reply = served.call(PATH, body)
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] >= total
        total = reply["usage"]["prompt_tokens"]
        body["messages"].append(reply["choices"][0]["message"])
        body["messages"] += [{"role": "tool", "content": "noon"}, {"role": "system", "content": f"Round {number}."}]


def test_an_effort_becomes_the_nearest_that_the_template_knows(scripted):
    source = template("qwen3_8")
    server = scripted(RULES, template=source)
    for fields, variables in [
        ({"reasoning_effort": "medium"}, {"reasoning_effort": "medium"}),
        ({"reasoning_effort": "minimal"}, {"reasoning_effort": "low"}),
        ({"reasoning_effort": "high"}, {"reasoning_effort": "xhigh"}),
        ({"reasoning": {"effort": "low"}}, {"reasoning_effort": "low"}),
        ({"reasoning_effort": "none"}, {"enable_thinking": False}),
        ({"chat_template_kwargs": {"enable_thinking": False}}, {"enable_thinking": False}),
        ({"reasoning_effort": "max", "chat_template_kwargs": {"reasoning_effort": "low"}}, {"reasoning_effort": "low"}),
    ]:
        body = asking("Hi", max_tokens=1, **fields)
        assert_renders_as(server, PATH, body, source, messages=body["messages"], **variables)


def test_the_last_message_can_be_continued(served):
    body = asking("Count", continue_final_message=True)
    body["messages"].append({"role": "assistant", "content": "one two"})
    assert whole(served, body).choices[0].message.content == " three four five"


def test_a_schema_shapes_the_answer_and_not_the_reasoning(served):
    class Forecast(BaseModel):
        town: str
        days: int

    completion = client_of(served).chat.completions.parse(**asking("As JSON"), response_format=Forecast)
    assert completion.choices[0].message.parsed == Forecast(town="Oslo", days=3)
    assert completion.choices[0].message.reasoning_content == "Not JSON yet."

    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"enum": ["No."]}}}
    assert both_ways(served, asking("Hi", response_format=shape)).choices[0].message.content.strip() == '"No."'
    reply = whole(served, asking("Count", response_format={"type": "json_object"}, max_tokens=20))
    assert reply.choices[0].message.content.lstrip().startswith("{")


def test_stops_and_limits(served):
    for fields, text, reason in [
        ({"stop": "ee fo"}, "one two thr", "stop"),
        ({"stop": ["five!", "none"]}, "one two three four five", "stop"),
        ({"stop": "one"}, "", "stop"),
        ({"max_tokens": 2}, "one two", "length"),
        ({"max_tokens": 2, "max_completion_tokens": 3}, "one two three", "length"),
        ({"max_tokens": 10**12}, "one two three four five", "stop"),
    ]:
        choice = both_ways(served, asking("Count", **fields)).choices[0]
        assert (choice.message.content, choice.finish_reason) == (text, reason), fields


def test_choices_differ_and_their_prompt_counts_once(served):
    body = asking("Count", temperature=1000, top_k=0, top_p=1, min_p=0, max_tokens=4, ignore_eos=True)
    one, three = whole(served, body), both_ways(served, {**body, "n": 3})
    assert [choice.index for choice in three.choices] == [0, 1, 2]
    assert len({choice.message.content for choice in three.choices}) == 3
    assert three.choices[0].message == one.choices[0].message
    assert (three.usage.prompt_tokens, three.usage.completion_tokens) == (one.usage.prompt_tokens, 12)
    assert whole(served, {**body, "n": 3, "cache_salt": new_salt()}).usage.prompt_tokens_details.cached_tokens == 0


def test_log_probabilities_spell_the_reply(served):
    completion = both_ways(served, asking("Ponder", logprobs=True, top_logprobs=3, return_token_ids=True))
    entries = completion.choices[0].logprobs.content
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == dict(RULES)["Ponder"]
    assert len(entries) == len(completion.choices[0].token_ids) == completion.usage.completion_tokens
    assert any(entry.token.startswith("bytes:\\x") for entry in entries)
    for entry in entries:
        # The scripted model's logits are 60, 30 for the end of the turn, and 0.
        assert [top.logprob for top in entry.top_logprobs] == pytest.approx([0, -30, -60], abs=1e-4)
        assert [top.token for top in entry.top_logprobs[:2]] == [entry.token, "<|im_end|>"]


def test_a_stream_opens_with_the_role_and_closes_with_usage_only_if_asked(served):
    body = asking("Count " + "far " * 1200, cache_salt=new_salt())
    first, *progress = chunks(served, {**body, "return_progress": True, "stream_options": {"include_usage": True}})
    *progress, finish, usage = progress
    assert first.choices[0].delta.role == "assistant"
    assert (finish.choices[0].finish_reason, usage.choices) == ("stop", [])
    done = [chunk.prompt_progress["processed"] for chunk in progress if hasattr(chunk, "prompt_progress")]
    assert len(done) > 2 and done == sorted(done) and done[-1] == usage.usage.prompt_tokens
    assert (finish.timings["prompt_n"], finish.timings["predicted_n"]) == (usage.usage.prompt_tokens, 5)

    plain = chunks(served, body)
    assert all(chunk.choices and not chunk.usage and not hasattr(chunk, "prompt_progress") for chunk in plain)
    assert plain[-1].timings["cache_n"] >= usage.usage.prompt_tokens - 1


def test_a_wait_is_filled_with_empty_chunks(scripted):
    server = scripted(RULES, "--ping-interval", 0.01, seconds_per_token=0.005)
    deltas = [chunk.choices[0].delta.to_dict() for chunk in chunks(server, asking("Hi " * 40))]
    assert deltas[1:3] == [{}, {}]
    assert "".join(delta.get("content") or "" for delta in deltas) == "Hello."
    assert client_of(server).chat.completions.create(**asking("Ho " * 40)).choices[0].message.content == "Hello."


@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow_has_the_words_that_clients_know(served, stream):
    error = refusal(served, PATH, asking("far " * CONTEXT, stream=stream))
    assert error.code == "context_length_exceeded"
    assert error.message.startswith(f"This model's maximum context length is {CONTEXT} tokens")


def test_overload_has_its_own_code(scripted):
    server = scripted(RULES, "-np", 1, "--max-queue", 0, seconds_per_token=0.002)
    busy = server.send("POST", PATH, asking("Hi", stream=True, ignore_eos=True))
    wait_until(lambda: server.call("/status")["running"])
    assert refusal(server, PATH, asking("Hi"), 503).code == "server_is_overloaded"
    assert refusal(server, "/v1/responses", {"input": "Hi", "stream": True}, 503).code == "server_is_overloaded"
    busy.close()


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": None}, "messages", "missing"),
        ({"messages": []}, "messages", "empty"),
        ({"messages": [{"role": "robot"}]}, "messages[0].role", "assistant"),
        ({"messages": [{"role": "user", "content": 3}]}, "messages[0].content", "string"),
        (asking([{"type": "image_url", "image_url": {}}]), "messages[0].content[0].type", "only text"),
        (asking([{"type": "input_audio"}]), "messages[0].content[0].type", "only text"),
        ({"modalities": ["text", "audio"]}, "modalities[1]", "text"),
        ({"functions": [CLOCK]}, "functions", "tools"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type", "/v1/responses"),
        ({"tools": TOOLS + TOOLS}, "tools[2].function.name", "earlier"),
        ({"tools": TOOLS, "tool_choice": named("moon")}, "tool_choice.function.name", "moon"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tool_choice": "some"}, "tool_choice", "required"),
        ({"reasoning_effort": "huge"}, "reasoning_effort", "xhigh"),
        ({"response_format": {"type": "yaml"}}, "response_format.type", "json_schema"),
        ({"response_format": {"type": "json_schema"}}, "response_format.schema", "missing"),
        ({"response_format": {"type": "json_object"}, "grammar": 'root ::= "a"'}, "response_format", "grammar"),
        ({"n": 0}, "n", "1"),
        ({"top_logprobs": 101}, "top_logprobs", "100"),
    ],
)
def test_a_refusal_names_the_field(served, fields, param, words):
    error = refusal(served, PATH, {**asking("Hi", stream=True), **fields})
    assert (error.type, error.param) == ("invalid_request_error", param)
    assert words in error.message


def test_only_a_strict_schema_is_refused_for_what_cannot_be_enforced(served):
    schema = {"type": "object", "properties": {"a": {"type": "array", "uniqueItems": True}}}
    for is_strict, status in [(False, 200), (True, 400)]:
        tool = {"type": "function", "function": {"name": "f", "parameters": schema, "strict": is_strict}}
        shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema, "strict": is_strict}}
        for fields in ({"tools": [tool]}, {"response_format": shape}):
            response = served.post(PATH, asking("Hi", max_tokens=2, stream=True, **fields))
            assert (response.status, "uniqueItems" in response.text) == (status, is_strict)


def test_models_are_listed_with_their_window(served):
    extensions = {"max_model_len", "context_length", "meta"}
    extensions |= {"type", "display_name", "created_at", "lifecycle", "max_input_tokens"}
    models = [strict(openai.types.Model, model, extensions) for model in served.call("/v1/models?limit=9")["data"]]
    assert [(model.id, model.max_model_len) for model in models] == [("team/first", CONTEXT), ("second", CONTEXT)]
    client = client_of(served)
    assert list(client.models.list()) == models
    assert client.models.retrieve("team/first") == models[0]
    with pytest.raises(openai.NotFoundError) as caught:
        client.models.retrieve("third")
    assert caught.value.code == "model_not_found"


def test_anthropics_client_pages_through_the_models(served):
    models = client_for(served).models
    first = models.list(limit=1)
    assert ([model.id for model in first.data], first.has_more) == (["team/first"], True)
    assert [model.id for model in first] == ["team/first", "second"]
    assert [model.id for model in models.list(before_id="second")] == ["team/first"]
    last = models.list(after_id="second")
    assert (last.data, last.has_more, last.first_id) == ([], False, None)
    for query in ("limit=0", "limit=1001", "limit=1x", "limit=", "after_id=third"):
        response = served.get(f"/v1/models?{query}")
        assert (response.status, query.split("=")[0] in response.text) == (400, True)


def test_fields_that_the_specification_requires_are_there_even_if_null(served):
    assert served.call(PATH, asking("Ponder"))["choices"][0]["message"]["refusal"] is None
    body = asking("Ponder", stream=True, stream_options={"include_usage": True})
    *earlier, last, _ = [data for _, data in served.post(PATH, body).events()]
    assert {chunk["usage"] for chunk in earlier} == {None} and last["usage"]["total_tokens"] > 0


def test_a_history_may_have_calls_in_the_older_form(served):
    function, question = {"name": "clock", "arguments": "{}"}, {"role": "user", "content": "Time?"}
    older = [{"role": "assistant", "function_call": function}, {"role": "function", "name": "clock", "content": "Noon"}]
    newer = [
        {"role": "assistant", "content": "", "tool_calls": [{"function": function}]},
        {"role": "tool", "content": "Noon"},
    ]
    assert_renders_as(served, PATH, {"messages": [question, *older]}, template(), messages=[question, *newer])
