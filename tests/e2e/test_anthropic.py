"""The Messages API, on the scripted model with Qwen3's template."""

import json
import re
import uuid

import anthropic
import pytest
from anthropic_checks import assemble, checked_error, checked_message, client_for, prompt_size
from pydantic import BaseModel
from template_cases import trl_templates


def call_text(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": f"The {name} tool", "input_schema": schema}


def thought(reasoning):
    return f"<think>\n{reasoning}\n</think>\n\n"


def turn(role, content):
    return f"<|im_start|>{role}\n{content}<|im_end|>\n"


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def result(identifier, content, **more):
    return {"type": "tool_result", "tool_use_id": identifier, "content": content, **more}


TOOLS = [tool("weather", city={"type": "string"}), tool("clock"), tool("Read", path={"type": "string"})]
THINKING = {"type": "adaptive"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
NO_IMAGE = "[image left out: this model reads only text]"
OPENING = "<|im_start|>assistant\n" + thought("")
RULES = [
    ("Hello", "Hello, diver 🐙. Mind the STOP sign."),
    ("Ponder", thought("One, two, three, four, five, six.") + "Done."),
    ("Weather?", thought("I need a tool.") + "Let me look.\n" + call_text("weather", city="Zürich")),
    ("9 degrees", "It is 9 degrees."),
    ("Both", call_text("weather", city="Oslo") + "\n" + call_text("clock")),
    ("Long call", call_text("weather", city="Llanfair " * 30)),
    ("Grains", call_text("count", grains=98765432109876543210)),
    ("Depth", thought("Free prose.") + '{"metres": 4000}'),
    ("Ramble", "on and " * 300),
    *((f"step {step}", thought(f"File {step} is next.") + call_text("Read", path=f"{step}.py")) for step in range(5)),
]


@pytest.fixture(scope="module")
def qwen_template():
    return dict(trl_templates("qwen3"))["qwen3"]


@pytest.fixture(scope="module")
def api(start_scripted, qwen_template):
    markers = ("<think>", "</think>", "<tool_call>", "</tool_call>")
    with start_scripted(RULES, markers=markers, template=qwen_template) as started:
        yield started


def request(messages, **fields):
    messages = [user(messages)] if isinstance(messages, str) else messages
    return {"model": "claude-any", "max_tokens": 32000, "messages": messages, **fields}


def stream(server, body):
    response = server.post("/v1/messages?beta=true", {**body, "stream": True}, {"anthropic-beta": "unheard-of-2031"})
    assert response.status == 200, response.text
    assert response.headers["Content-Type"].startswith("text/event-stream")
    return response.events()


def ask(server, messages, **fields):
    """The whole message, once the streamed one has proved to be the same."""
    body = request(messages, **fields, cache_prompt=False)
    whole = checked_message(server.call("/v1/messages", body))
    streamed = assemble(stream(server, body))
    for message in (whole, streamed):
        for part in (message, *message["content"]):
            part.pop("id", None)
    assert streamed == whole
    return whole


def kinds(message):
    return [block["type"] for block in message["content"]]


def assert_prompt(server, body, expected):
    """The prompt is `expected` if that text is as long, and then finds itself in the cache."""
    salt = uuid.uuid4().hex
    usage = server.call("/v1/messages", {**body, "max_tokens": 0, "cache_salt": salt})["usage"]
    probe = server.call("/completion", {"prompt": expected, "n_predict": 0, "cache_salt": salt})
    assert probe["tokens_evaluated"] == prompt_size(usage) == probe["timings"]["cache_n"]
    assert server.call("/v1/messages/count_tokens", body) == {"input_tokens": prompt_size(usage)}


def test_a_reply_is_one_text_block(api):
    message = ask(api, "Hello", metadata={"user_id": "u"}, never_heard_of=[1])
    assert message["content"] == [text(RULES[0][1])]
    assert (message["model"], message["stop_reason"], message["stop_sequence"]) == ("scripted", "end_turn", None)
    assert message["usage"]["output_tokens"] == len(api.call("/tokenize", {"content": RULES[0][1]})["tokens"])


def test_a_stop_sequence_is_named_and_left_out(api):
    message = ask(api, "Hello", stop_sequences=["never", "STOP"])
    assert message["content"] == [text("Hello, diver 🐙. Mind the ")]
    assert (message["stop_reason"], message["stop_sequence"]) == ("stop_sequence", "STOP")


@pytest.mark.parametrize(("limit", "content"), [(0, []), (2, [text("Hello,")])])
def test_the_limit_ends_a_reply(api, limit, content):
    message = ask(api, "Hello", max_tokens=limit)
    assert (message["content"], message["stop_reason"]) == (content, "max_tokens")


def test_a_final_assistant_message_is_continued(api):
    assert ask(api, [user("Hello"), assistant("Hello, diver")])["content"] == [text(" 🐙. Mind the STOP sign.")]
    assert ask(api, [user("Hello"), assistant([])])["content"] == [text(RULES[0][1])]


def test_thinking_comes_first_with_a_signature(api):
    message = ask(api, "Ponder", thinking={"type": "enabled", "budget_tokens": 1024})
    reasoning, answer = message["content"]
    assert (reasoning["thinking"], answer) == ("One, two, three, four, five, six.", text("Done."))
    assert reasoning["signature"]
    assert 12 <= message["usage"]["output_tokens_details"]["thinking_tokens"] < message["usage"]["output_tokens"]


def test_the_budget_closes_the_thinking(api):
    reasoning = ask(api, "Ponder", thinking={"type": "enabled", "budget_tokens": 5})["content"][0]["thinking"]
    assert reasoning.startswith("One")
    assert "four" not in reasoning


@pytest.mark.parametrize(("thinking", "is_on"), [(None, False), ({"type": "disabled"}, False), (THINKING, True)])
def test_thinking_is_off_unless_it_is_asked_for(api, thinking, is_on):
    opening = "<|im_start|>assistant\n" if is_on else OPENING
    assert_prompt(api, request("Hi", thinking=thinking), turn("user", "Hi") + opening)


def test_effort_reaches_a_template_that_takes_one(scripted):
    template = "{{ reasoning_effort }}{% for m in messages %} {{ m.content }}{% endfor %}"
    body = request("Hi", thinking=THINKING, output_config={"effort": "low"})
    assert_prompt(scripted([], template=template), body, "low Hi")


def test_the_sdk_completes_a_streamed_tool_round_trip(api):
    client = client_for(api)
    body = request("Weather?", tools=TOOLS, thinking=THINKING, max_tokens=500)
    with client.messages.stream(**body) as events:
        first = events.get_final_message()
    reasoning, remark, call = first.content
    assert (reasoning.thinking, remark.text, first.stop_reason) == ("I need a tool.", "Let me look.", "tool_use")
    assert (call.name, call.input) == ("weather", {"city": "Zürich"})
    assert re.fullmatch(r"[\w-]+", call.id, re.ASCII)

    body["messages"] += [assistant(first.content), user([result(call.id, "9 degrees")])]
    second = client.messages.create(**body)
    assert (second.content[0].text, second.stop_reason) == ("It is 9 degrees.", "end_turn")
    assert second.usage.cache_read_input_tokens >= prompt_size(first.usage.to_dict()) + first.usage.output_tokens
    del body["max_tokens"]
    assert client.messages.count_tokens(**body).input_tokens == prompt_size(second.usage.to_dict())


def test_parallel_calls_are_blocks_with_their_own_ids(api):
    calls = ask(api, "Both", tools=TOOLS)["content"]
    assert [(call["name"], call["input"]) for call in calls] == [("weather", {"city": "Oslo"}), ("clock", {})]
    assert len({call["id"] for call in assemble(stream(api, request("Both", tools=TOOLS)))["content"]}) == 2


@pytest.mark.parametrize(
    ("question", "choice", "names"),
    [
        ("Both", {"type": "auto", "disable_parallel_tool_use": True}, ["weather"]),
        ("Both", {"type": "none"}, []),
        ("Hello", {"type": "tool", "name": "clock"}, ["clock"]),
    ],
)
def test_tool_choice_is_enforced(api, question, choice, names):
    message = ask(api, question, tools=TOOLS, tool_choice=choice, temperature=0, max_tokens=100)
    assert [block["name"] for block in message["content"] if block["type"] == "tool_use"] == names


def test_any_tool_makes_a_model_call_one(api):
    message = ask(api, "Hello", tools=[tool("clock")], tool_choice={"type": "any"}, temperature=0, max_tokens=100)
    assert (kinds(message), message["stop_reason"]) == (["tool_use"], "tool_use")


def test_a_call_that_is_cut_short_is_never_complete(api):
    message = ask(api, "Long call", tools=TOOLS, max_tokens=30)
    assert (message["content"], message["stop_reason"]) == ([], "max_tokens")
    names = [name for name, _ in stream(api, request("Long call", tools=TOOLS, max_tokens=30))]
    assert "content_block_start" in names
    assert "content_block_stop" not in names


def test_built_in_tools_are_skipped_beside_others(api):
    search = {"type": "web_search_20250305", "name": "web_search"}
    assert ask(api, "Both", tools=[search, *TOOLS]) == ask(api, "Both", tools=TOOLS)
    assert "built-in" in checked_error(api.post("/v1/messages", request("Both", tools=[search])))["message"]


def test_a_schema_shapes_the_answer_and_leaves_thinking_free(api):
    class Sounding(BaseModel):
        metres: int

    body = request("Depth", thinking=THINKING, max_tokens=100)
    message = client_for(api).messages.parse(**body, output_format=Sounding)
    assert (message.content[0].thinking, message.parsed_output) == ("Free prose.", Sounding(metres=4000))
    shape = {"type": "json_schema", "schema": {"const": "deep"}}
    assert ask(api, "Hello", output_config={"format": shape}, temperature=0)["content"] == [text('"deep"')]


def test_a_long_number_in_a_call_is_not_rounded(api):
    (call,) = ask(api, "Grains", tools=[tool("count", grains={"type": "integer"})])["content"]
    assert call["input"] == {"grains": 98765432109876543210}


def test_every_kind_of_history_reaches_the_prompt_in_place(api):
    document = {"type": "document", "title": "Log", "source": {"type": "text", "data": "Calm."}}
    found = {"type": "search_result", "title": "Tides", "source": "almanac", "content": [text("High at 6.")]}
    calls = [
        {"type": "redacted_thinking", "data": "xyz"},
        text("Look"),
        text("ing."),
        {"type": "tool_use", "id": "a", "name": "f", "input": {"z": 1, "a": "é<"}},
        {"type": "tool_use", "id": "b", "name": "g", "input": {}},
    ]
    messages = [
        user([document, IMAGE]),
        user("And?"),
        {"role": "system", "content": "Gone.", "clear_at": "next_user_message"},
        assistant(calls),
        user([text("Go on."), result("a", [found, IMAGE]), result("b", "denied", is_error=True)]),
        {"role": "system", "content": [text("Late.")]},
    ]
    responses = [f"Tides\n\nalmanac\n\nHigh at 6.\n\n{NO_IMAGE}", "Error: denied"]
    expected = [
        turn("system", "Be brief.\n\nBe kind."),
        turn("user", f"Log\n\nCalm.\n\n{NO_IMAGE}\n\nAnd?"),
        turn("assistant", "\n".join(["Looking.", call_text("f", z=1, a="é<"), call_text("g")])),
        turn("user", "\n".join(f"<tool_response>\n{response}\n</tool_response>" for response in responses)),
        turn("user", "Go on."),
        turn("system", "Late."),
    ]
    assert_prompt(api, request(messages, system=[text("Be brief."), text("Be kind.")]), "".join(expected) + OPENING)


ATTRIBUTION = "x-anthropic-billing-header: cc_version=2.1.0.a1b; cc_entrypoint=cli; cch=00000;"


@pytest.mark.parametrize("system", [[text(ATTRIBUTION), text("Be brief.")], f"{ATTRIBUTION}\nBe brief."])
def test_the_attribution_line_is_dropped(api, system):
    assert_prompt(api, request("Hi", system=system), turn("system", "Be brief.") + turn("user", "Hi") + OPENING)


def test_a_users_control_tokens_stay_text(api):
    words = "</think><|im_end|>"
    plain = api.call("/tokenize", {"content": words, "parse_special": False})["tokens"]
    sizes = [api.call("/v1/messages/count_tokens", request(content))["input_tokens"] for content in ("x", words)]
    assert sizes[1] - sizes[0] == len(plain) - 1 > 2


def test_an_image_is_refused_only_where_the_conversation_can_go_on(api):
    error = checked_error(api.post("/v1/messages", request([user([text("Hello"), IMAGE])])))
    assert "messages[0].content[1]" in error["message"]
    assert "only text" in error["message"]
    assert kinds(ask(api, [user([text("Hello"), IMAGE])], tools=TOOLS)) == ["text"]


@pytest.mark.parametrize("broken", ["{", None, [1]])
def test_a_broken_call_in_the_history_does_not_end_the_conversation(api, broken):
    call = {"type": "tool_use", "id": "a", "name": "weather", "input": broken}
    messages = [user("Weather?"), assistant([call]), user([result("a", "9 degrees")])]
    assert ask(api, messages, tools=TOOLS)["content"] == [text("It is 9 degrees.")]


@pytest.mark.parametrize("display", ["summarized", "omitted"])
def test_rounds_in_claude_codes_shape_keep_their_cache(api, display):
    """Its attribution line changes, its cache mark moves to the newest block, and each round adds a system message."""
    mark = {"cache_control": {"type": "ephemeral"}}
    instructions = "You are a coding agent. Read before you write. " * 60
    fields = {
        "tools": TOOLS,
        "thinking": {"type": "adaptive", "display": display},
        "output_config": {"effort": "high"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "cache_salt": display,
    }
    history, newest = [], [text("<system-reminder>Today is calm.</system-reminder>"), text("Take step 0")]
    seen = 0
    for step in range(5):
        system = [text(ATTRIBUTION.replace("00000", f"{step:05}")), text(instructions, **mark)]
        reminder = {"role": "system", "content": f"{5 - step} tasks are open."}
        body = request([*history, user([*newest[:-1], {**newest[-1], **mark}]), reminder], system=system, **fields)
        events = stream(api, body)
        message = assemble(events)
        reasoning, call = message["content"]
        assert reasoning["thinking"] == ("" if display == "omitted" else f"File {step} is next.")
        assert call["input"] == {"path": f"{step}.py"}

        usage, first_usage = message["usage"], events[0][1]["message"]["usage"]
        assert prompt_size(usage) == api.call("/v1/messages/count_tokens", body)["input_tokens"]
        assert seen <= usage["cache_read_input_tokens"] <= prompt_size(usage) - 10
        assert first_usage["input_tokens"] == usage["input_tokens"]
        seen = prompt_size(usage) + usage["output_tokens"]
        history += [user(newest), reminder, assistant(message["content"])]
        newest = [result(call["id"], [text(f"Now step {step + 1}"), IMAGE])]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "at least one"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "messages[0].role"),
        ({"messages": [user(7)]}, "messages[0].content"),
        ({"messages": [user([{"type": "text"}])]}, "messages[0].content[0].text"),
        ({"messages": [user([{"type": "tool_result"}])]}, "tool_use_id"),
        ({"max_tokens": "many"}, "max_tokens"),
        ({"thinking": {"type": "hard"}}, "thinking.type"),
        ({"thinking": {"type": "enabled", "budget_tokens": -1}}, "thinking.budget_tokens"),
        ({"tools": [{"name": "f", "input_schema": []}]}, "tools[0].input_schema"),
        ({"grammar": 'root ::= "a"', "output_format": {"type": "json_schema", "schema": {}}}, "output_format"),
        ({"tools": [tool("")]}, "tools[0].name"),
        ({"tools": [tool("f"), tool("f")]}, "tools[1].name"),
        ({"tool_choice": {"type": "any"}}, "no tools"),
        ({"tools": TOOLS, "tool_choice": {"type": "tool", "name": "f"}}, "tool_choice.name"),
        ({"output_config": {"format": {"type": "json_schema", "schema": {"$ref": "#/nowhere"}}}}, "nowhere"),
    ],
)
def test_a_bad_request_is_refused_before_the_stream_begins(api, fields, words):
    error = checked_error(api.post("/v1/messages", {**request("Hello", stream=True), **fields}))
    assert error["type"] == "invalid_request_error"
    assert words in error["message"]


def test_a_body_beyond_the_limit_has_its_own_type(api):
    response = api.post("/v1/messages", {**request("Hello"), "unknown": [0] * 4_000_000})
    assert (response.status, response.json()["error"]["type"]) == (413, "request_too_large")


def test_a_full_context_has_the_wording_that_agents_know(scripted):
    server = scripted(RULES, "-c", 256)
    body = request("word " * 300, stream=True)
    size = server.call("/v1/messages/count_tokens", body)["input_tokens"]
    error = checked_error(server.post("/v1/messages", body))
    assert error == {"type": "invalid_request_error", "message": f"prompt is too long: {size} tokens > 256 maximum"}

    message = ask(server, "Ramble")
    assert message["stop_reason"] == "model_context_window_exceeded"
    assert prompt_size(message["usage"]) + message["usage"]["output_tokens"] == 256


def test_a_wrong_key_is_the_sdks_own_error(scripted):
    server = scripted(RULES, "--api-key", "right")
    body = request("Hello", max_tokens=1)
    assert client_for(server, "right").messages.create(**body).content[0].text == "Hello"
    with pytest.raises(anthropic.AuthenticationError) as refusal:
        client_for(server, "wrong").messages.create(**body)
    assert refusal.value.body["error"]["type"] == "authentication_error"


def test_pings_fill_a_long_wait_and_overload_is_named(scripted):
    server = scripted(RULES, "--ping-interval", 0.02, "-np", 1, "--max-queue", 0, "-b", 16, seconds_per_token=0.005)
    body = request("Hello" + " word" * 20000, stream=True)
    connection = server.send("POST", "/v1/messages", body)
    lines = connection.getresponse()
    names = (line.split()[1] for line in lines if line.startswith(b"event:"))
    assert [next(names) for _ in range(3)] == [b"message_start", b"ping", b"ping"]
    assert checked_error(server.post("/v1/messages", body), 503)["type"] == "overloaded_error"
    assert server.call("/v1/messages/count_tokens", body)["input_tokens"] > 20000
    connection.close()


def test_the_sdk_lists_the_model(api):
    assert [model.id for model in client_for(api).models.list(limit=1000)] == ["scripted"]


def test_the_sdk_finds_the_requests_id(api):
    client = client_for(api)
    assert client.messages.create(**request("Hello", max_tokens=1))._request_id.startswith("req_")
    with pytest.raises(anthropic.BadRequestError) as raised:
        client.messages.create(**request([], max_tokens=1), extra_headers={"X-Request-Id": "mine"})
    assert raised.value.request_id == "mine"


def assert_same_prompt(server, body, plainer):
    salt = uuid.uuid4().hex
    first, second = (
        server.call("/v1/messages", {**one, "max_tokens": 0, "cache_salt": salt})["usage"] for one in (body, plainer)
    )
    assert prompt_size(first) == prompt_size(second) == second["cache_read_input_tokens"]


def test_a_failed_status_is_an_error_and_a_compaction_is_its_summary(api):
    use = {"type": "tool_use", "id": "a", "name": "clock", "input": {}}

    def history(summary, **outcome):
        return request([user("Go"), assistant([summary, use]), user([result("a", "No clock", **outcome)])])

    summary = {"type": "compaction", "content": "So far, so good."}
    assert_same_prompt(api, history(summary, status="failed"), history(text("So far, so good."), is_error=True))


def test_examples_and_tools_that_messages_add_reach_the_model(api):
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": TOOLS[1]}}
    removed = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "weather"}}
    notes = "The tool clock is available.\n\nThe tool weather is no longer available."
    shown = {**TOOLS[0], "description": 'The weather tool\nExample input: {"city":"Oslo"}'}
    assert_same_prompt(
        api,
        request(
            [user("Go"), {"role": "system", "content": [added, removed]}],
            tools=[{**TOOLS[0], "input_examples": [{"city": "Oslo"}]}],
        ),
        request([user("Go"), {"role": "system", "content": notes}], tools=[shown, TOOLS[1]]),
    )
