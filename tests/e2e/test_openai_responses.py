"""/v1/responses, on the scripted model with Qwen3's template."""

import itertools
import json

import openai
import pytest
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import Response, ResponseStreamEvent
from openai_checks import (
    CLOCK,
    RULES,
    TWO_CALLS,
    WEATHER,
    assert_renders_as,
    call,
    client_of,
    new_salt,
    refusal,
    strict,
    template,
)
from pydantic import BaseModel

PATH = "/v1/responses"
CONTEXT = 2048
PATCH = '*** Begin\n+say("é\\😀")\n\t-old line\n*** End\n'
FUNCTIONS = [{"type": "function", **function} for function in (WEATHER, CLOCK)]
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin" /.+/'}
TOOLS = [
    *FUNCTIONS,
    {"type": "custom", "name": "patch", "description": "Changes files.", "format": GRAMMAR},
    {"type": "namespace", "name": "mcp__sea", "description": "Of the sea.", "tools": [{"type": "function", **CLOCK}]},
]
OTHER_RULES = [("Edit", call("patch", input=PATCH)), ("Tide?", call("mcp__sea.clock")), ("Hush", "")]


@pytest.fixture(scope="module")
def served(start_scripted):
    with start_scripted(OTHER_RULES + RULES, "-c", CONTEXT, template=template()) as server:
        yield server


def whole(server, body):
    return strict(Response, server.call(PATH, body))


def raw_events(server, body):
    response = server.post(PATH, {**body, "stream": True})
    assert response.status == 200, response.text
    named = response.events()
    assert [(name, data["sequence_number"]) for name, data in named] == [
        (data["type"], number) for number, (_, data) in enumerate(named)
    ]
    return [data for _, data in named]


def events(server, body):
    return [strict(ResponseStreamEvent, data) for data in raw_events(server, body)]


def steps(found):
    return [name for name, _ in itertools.groupby(event.type.removeprefix("response.") for event in found)]


def text_of(item):
    if item.type in ("message", "reasoning"):
        return "".join(part.text for part in item.content or item.summary)
    return item.arguments if item.type == "function_call" else item.input


def gist(response):
    return [item.model_dump(exclude={"id", "call_id"}) for item in response.output], response.status


def both_ways(server, body):
    """The whole response and the steps of its stream, once the deltas, the items and the SDK all agree."""
    found, state = events(server, body), ResponseStreamState(input_tools=openai.omit, text_format=openai.omit)
    for event in found:
        state.handle_event(event)
    streamed, response = found[-1].response, whole(server, body)
    assert gist(streamed) == gist(response)
    for index, item in enumerate(streamed.output):
        own = [event for event in found if getattr(event, "output_index", None) == index]
        assert "".join(getattr(event, "delta", "") for event in own) == text_of(item)
        assert {event.item.id if hasattr(event, "item") else event.item_id for event in own} == {item.id}
        assert item.status == "incomplete" or own[-1].item == item
    return response, steps(found)


def item_steps(text, part=None):
    inner = [f"{text}.delta", f"{text}.done"]
    return ["output_item.added", *([f"{part}.added", *inner, f"{part}.done"] if part else inner), "output_item.done"]


def test_items_come_one_after_another(served):
    response, order = both_ways(served, {"input": "Compare", "tools": TOOLS})
    assert order == [
        "created",
        "in_progress",
        *item_steps("reasoning_text", "content_part"),
        *item_steps("output_text", "content_part"),
        *item_steps("function_call_arguments") * 2,
        "completed",
    ]
    reasoning, message, *calls = response.output
    assert (text_of(reasoning), text_of(message)) == ("Two towns.", "Looking.")
    assert [(item.name, json.loads(item.arguments)) for item in calls] == TWO_CALLS
    assert len({item.id for item in response.output} | {item.call_id for item in calls}) == 6
    assert 0 < response.usage.output_tokens_details.reasoning_tokens < response.usage.output_tokens


def test_reasoning_is_a_summary_for_a_client_that_asks_for_one(served):
    response, order = both_ways(served, {"input": "Ponder", "reasoning": {"effort": "high", "summary": "auto"}})
    assert order[2:8] == item_steps("reasoning_summary_text", "reasoning_summary_part")
    assert ([part.text for part in response.output[0].summary], response.output[0].content) == (["Salt, mostly."], None)


def test_a_custom_tool_gets_plain_text(served):
    response, order = both_ways(served, {"input": "Edit", "tools": TOOLS})
    assert order[2:-1] == item_steps("custom_tool_call_input")
    assert [(item.type, item.name, item.input) for item in response.output] == [("custom_tool_call", "patch", PATCH)]


def test_a_call_names_its_namespace(served):
    for question, namespace in [("Tide?", "mcp__sea"), ("Time?", None)]:
        response, _ = both_ways(served, {"input": question, "tools": TOOLS})
        assert [(item.namespace, item.name) for item in response.output] == [(namespace, "clock")]


def test_the_model_reads_a_grammar_and_a_namespace_description(scripted):
    for words in ['lark grammar:\\nstart: \\"*** Begin', "Of the sea."]:
        server = scripted([(words, "Seen.")], template=template())
        assert whole(server, {"input": "Hi", "tools": TOOLS}).output_text == "Seen."


def test_hosted_tools_are_skipped_with_a_warning(served):
    history = [{"role": "user", "content": "Hi"}, {"type": "web_search_call", "id": "ws_1", "status": "completed"}]
    response = whole(served, {"input": history, "tools": [{"type": "web_search"}, *FUNCTIONS]})
    assert [tool.name for tool in response.tools] == ["weather", "clock"]
    assert response.usage.input_tokens == whole(served, {"input": "Hi", "tools": FUNCTIONS}).usage.input_tokens
    served.wait_for_log("skipping hosted tools")


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ("none", []),
        ({"type": "custom", "name": "patch"}, ["patch"]),
        (
            {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "weather"}]},
            ["weather"],
        ),
    ],
)
def test_the_choice_of_tools_overrules_the_model(served, choice, names):
    body = {"input": "Time?", "tools": TOOLS, "tool_choice": choice, "max_output_tokens": 30, "seed": 1}
    assert [item.name for item in whole(served, body).output if item.type.endswith("_call")] == names


@pytest.mark.parametrize(("question", "last_step"), [("Compare", "output_item.done"), ("Edit", "delta")])
def test_a_call_that_is_cut_short_is_not_presented_as_complete(served, question, last_step):
    body = {"input": question, "tools": TOOLS}
    limit = whole(served, body).usage.output_tokens - 12
    response, order = both_ways(served, {**body, "max_output_tokens": limit})
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert response.output[-1].status == "incomplete" and text_of(response.output[-1])
    assert order[-1] == "incomplete" and order[-2].endswith(last_step) and not order[-3].endswith(".done")


def test_a_silent_model_still_gives_a_message(served):
    response, _ = both_ways(served, {"input": "Hush"})
    assert [(item.type, text_of(item)) for item in response.output] == [("message", "")]


def test_log_probabilities_cover_the_text_alone(served):
    response, _ = both_ways(served, {"input": "Ponder", "include": ["message.output_text.logprobs"], "top_logprobs": 2})
    entries = response.output[1].content[0].logprobs
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == "It is salty 🌊."
    assert [top.logprob for top in entries[0].top_logprobs] == pytest.approx([0, -30], abs=1e-4)


def test_the_sdk_parses_a_structured_answer(served):
    class Forecast(BaseModel):
        town: str
        days: int

    with client_of(served).responses.stream(model="any", input="As JSON", text_format=Forecast) as stream:
        assert stream.get_final_response().output_parsed == Forecast(town="Oslo", days=3)
    shape = {"type": "json_schema", "name": "n", "schema": {"enum": ["No."]}}
    body = {"input": "Hi", "text": {"format": shape}, "reasoning": {"effort": "none"}, "seed": 1}
    assert whole(served, body).output_text.strip() == '"No."'


def test_items_are_joined_into_the_turns_that_the_model_wrote(served):
    items = [
        {"type": "additional_tools", "role": "developer", "tools": FUNCTIONS[1:]},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Ask."}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Wait.", "annotations": []}]},
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": '{"town":"Å","days":1}'},
        {"type": "custom_tool_call", "call_id": "b", "namespace": "files", "name": "patch", "input": PATCH},
        {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "rain"}]},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "done"},
        {"role": "assistant", "content": "First."},
        {"role": "assistant", "content": "Second."},
        {"role": "developer", "content": "Late news."},
    ]
    calls = [
        {"name": "weather", "arguments": {"town": "Å", "days": 1}},
        {"name": "files.patch", "arguments": {"input": PATCH}},
    ]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "reasoning_content": "Ask.", "content": "Wait.", "tool_calls": calls},
        {"role": "tool", "content": "rain"},
        {"role": "tool", "content": "done"},
        {"role": "assistant", "content": "First."},
        {"role": "assistant", "content": "Second."},
        {"role": "system", "content": "Late news."},
    ]
    body = {"instructions": "Be brief.", "input": items, "tools": FUNCTIONS[:1]}
    tools = [{"type": "function", "function": function} for function in (WEATHER, CLOCK)]
    assert_renders_as(served, PATH, body, template(), messages=messages, tools=tools)
    counted = client_of(served).responses.input_tokens.count(**body)
    assert counted.input_tokens == whole(served, body).usage.input_tokens


@pytest.mark.parametrize("way", ["items", "references", "previous"])
@pytest.mark.parametrize("question", ["Compare", "Edit", "Tide?"])
def test_a_later_round_computes_only_the_results(served, way, question):
    client = client_of(served)
    options = {"model": "any", "tools": TOOLS, "extra_body": {"cache_salt": new_salt()}}
    asked = [{"role": "user", "content": question}]
    first = client.responses.create(input=asked, store=way != "items", **options)
    calls = [item for item in first.output if item.type.endswith("_call")]
    results = [{"type": f"{item.type}_output", "call_id": item.call_id, "output": "rain"} for item in calls]
    if way == "previous":
        second = client.responses.create(input=results, previous_response_id=first.id, **options)
    else:
        said = first.output if way == "items" else [{"id": item.id} for item in first.output]
        second = client.responses.create(input=asked + said + results, **options)
    assert second.output_text == "Rain in both."
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens


def test_a_chain_keeps_its_history_and_drops_old_instructions(served):
    first = whole(served, {"instructions": "Old.", "input": "Count"})
    second = events(served, {"input": "Hi", "previous_response_id": first.id})[-1].response
    assert served.request("DELETE", f"{PATH}/{first.id}").status == 200
    texts = ["New.", "Count", "one two three four five", "Hi", "Hello.", "Bye"]
    roles = ["system", *["user", "assistant"] * 2, "user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    third = whole(served, {"instructions": "New.", "input": "Bye", "previous_response_id": second.id})
    assert (second.previous_response_id, third.instructions) == (first.id, "New.")
    again = whole(served, {"input": messages}).usage
    assert again.input_tokens == third.usage.input_tokens <= again.input_tokens_details.cached_tokens + 1


def test_a_stored_response_is_read_and_deleted_only_with_its_salt(served):
    client, salted = client_of(served), {"extra_headers": {"X-Cache-Salt": "mine"}}
    response = client.responses.create(input="Ponder", metadata={"a": "b"}, extra_body={"cache_salt": "mine"})
    for attempt in (client.responses.retrieve, client.responses.delete):
        with pytest.raises(openai.NotFoundError):
            attempt(response.id)
    follower = {"input": "Hi", "previous_response_id": response.id}
    assert refusal(served, PATH, {**follower, "cache_salt": "yours"}).code == "previous_response_not_found"
    assert refusal(served, PATH, {"input": [{"id": response.output[1].id}]}).param == "input[0].id"

    assert client.responses.retrieve(response.id, **salted) == response
    assert response.metadata == {"a": "b"}
    client.responses.delete(response.id, **salted)
    assert refusal(served, PATH, {**follower, "cache_salt": "mine"}).code == "previous_response_not_found"


def test_store_false_leaves_nothing(served):
    assert served.get(f"{PATH}/{whole(served, {'input': 'Hi', 'store': False}).id}").status == 404


def test_an_overflow_comes_inside_a_stream(served):
    body = {"input": "far " * CONTEXT}
    assert refusal(served, PATH, body).code == "context_length_exceeded"
    found = raw_events(served, body)
    assert [event["type"] for event in found] == ["response.created", "response.in_progress", "response.failed"]
    # OpenAI sends this code too, though its SDK's list of codes lacks it.
    assert found[-1]["response"]["error"]["code"] == "context_length_exceeded"
    found[-1]["response"]["error"]["code"] = "invalid_prompt"
    assert strict(ResponseStreamEvent, found[-1]).response.status == "failed"


def test_a_wait_is_filled_with_events(scripted):
    server = scripted(RULES, "--ping-interval", 0.01, seconds_per_token=0.005)
    found = events(server, {"input": "Hi " * 40})
    assert [event.type for event in found[1:4]] == ["response.in_progress"] * 3
    assert found[-1].response.output_text == "Hello."


def test_a_server_that_stops_fails_its_streams_in_each_protocols_form(scripted):
    server = scripted(RULES, "--drain-timeout", 0, seconds_per_token=0.002)
    client, endless = client_of(server), {"model": "any", "stream": True, "extra_body": {"ignore_eos": True}}
    response = client.responses.create(input="Hi", **endless)
    chat = client.chat.completions.create(messages=[{"role": "user", "content": "Hi"}], **endless)
    server.process.terminate()
    *_, last = response
    assert (last.type, last.response.error.code) == ("response.failed", "server_is_overloaded")
    with pytest.raises(openai.APIError) as caught:
        list(chat)
    assert caught.value.code == "server_is_overloaded"
    assert server.wait() == 0


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"input": []}, "input"),
        ({"input": 3}, "input"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "input[0].content[0].type"),
        ({"input": [{"type": "function_call_output", "output": [{"type": "input_file"}]}]}, "input[0].output[0].type"),
        ({"input": [{"type": "compaction"}]}, "input[0].type"),
        ({"input": [{"type": "function_call", "name": "clock"}]}, "input[0].call_id"),
        ({"tools": [*FUNCTIONS, {"type": "custom", "name": "clock"}]}, "tools[2].name"),
        ({"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt"),
        ({"text": "plain"}, "text"),
    ],
)
def test_a_refusal_names_the_field(served, fields, param):
    assert refusal(served, PATH, {"input": "Hi", "stream": True, **fields}).param == param


def test_truncation_drops_the_oldest_turns_and_keeps_its_place_for_a_while(served):
    def history(first, end):
        pairs = [(("user", f"Question {n}: " + "sea " * 80), ("assistant", f"Answer {n}.")) for n in range(first, end)]
        return [{"role": role, "content": text} for pair in pairs for role, text in pair][:-1]

    def body(end):
        return {"instructions": "Be brief.", "input": history(0, end), "truncation": "auto", "max_output_tokens": 1}

    assert refusal(served, PATH, {**body(40), "truncation": "disabled"}).code == "context_length_exceeded"
    assert "auto or disabled" in refusal(served, PATH, {**body(1), "truncation": "oldest"}).message
    assert whole(served, body(40)).truncation == "auto"
    # A turn has about 100 tokens, so 20 fit the context, and 15 fit three quarters of it.
    for end, first in ((19, 0), (40, 28), (41, 28), (42, 28), (45, 32)):
        messages = [{"role": "system", "content": "Be brief."}, *history(first, end)]
        assert_renders_as(served, PATH, body(end), template(), messages=messages)
    assert refusal(served, PATH, {"input": "sea " * CONTEXT, "truncation": "auto"}).code == "context_length_exceeded"


def test_prewarming_computes_the_prompt_and_writes_nothing(served):
    body = {"input": "Ponder", "cache_salt": new_salt()}
    warmed = whole(served, {**body, "prompt_cache_options": {"prewarm": True}})
    assert (warmed.status, warmed.output, warmed.usage.output_tokens) == ("completed", [], 0)
    assert whole(served, body).usage.input_tokens_details.cached_tokens >= warmed.usage.input_tokens - 1


def test_the_older_name_asks_for_a_summary_too(served):
    assert whole(served, {"input": "Ponder", "reasoning": {"generate_summary": "auto"}}).output[0].summary


def test_what_a_hosted_mcp_server_left_in_a_history_is_skipped(served):
    question = {"role": "user", "content": "Ponder"}
    items = [{"type": kind, "id": "a"} for kind in ("mcp_list_tools", "mcp_approval_request", "current_time_reminder")]
    assert_renders_as(served, PATH, {"input": [*items, question]}, template(), messages=[question])


def test_the_routes_that_are_lacking_say_so(served):
    stored = whole(served, {"input": "Ponder"}).id
    responses = client_of(served).responses
    for attempt, words in [
        (lambda: responses.input_items.list(stored), "does not list"),
        (lambda: responses.cancel(stored), "background"),
        (lambda: responses.compact(model="any", input="Ponder"), "does not compact"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            attempt()
