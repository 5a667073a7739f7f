"""The Python package's tools and Agent."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import itertools
import json
import threading
import time
from typing import Literal

import benthic
import pytest
from benthic import Agent, Message, Model, tool
from reciter import calls, write_reciter

PATIENCE = 30  # seconds; reached only if a test fails


@pytest.fixture
def reciter(tmp_path):
    numbers = itertools.count()
    return lambda *replies: Model(write_reciter(tmp_path / str(next(numbers)), *replies), threads=1, context_size=4096)


def add(a: int, b: int = 1) -> int:
    """Adds two numbers.

    Args:
        a: The first.
    """
    return a + b


def results_of(agent, **options):
    return [event for event in agent.stream("Go.", **options) if isinstance(event, benthic.ToolResultEvent)]


def test_a_function_gives_the_name_description_and_schema():
    made = tool(add)
    assert (made.name, made.description) == ("add", "Adds two numbers.")
    assert made.parameters == {
        "type": "object",
        "properties": {"a": {"type": "integer", "description": "The first."}, "b": {"type": "integer", "default": 1}},
        "required": ["a"],
        "additionalProperties": False,
    }
    assert list(tool(functools.partial(add, b=5)).parameters["properties"]) == ["a"]
    assert tool(functools.partial(add, b=5))('{"a": 1}') == "6"


def test_arguments_arrive_as_annotated_and_results_leave_as_json():
    class Tide(enum.Enum):
        HIGH = "high"

    @dataclasses.dataclass
    class Place:
        depth: float

    def survey(place: Place, /, tide: Tide, day: datetime.date, *, schema: Literal["a", "b"] = "a", _hint=None):
        return {"depth": place.depth, "high": tide is Tide.HIGH, "next": day + datetime.timedelta(1), "schema": schema}

    answer = tool(survey)('{"place": {"depth": 2}, "tide": "high", "day": "2020-02-28"}')
    assert json.loads(answer) == {"depth": 2, "high": True, "next": "2020-02-29", "schema": "a"}
    with pytest.raises(ValueError, match=r"place\.depth: .*number.*; tide: "):
        tool(survey)('{"place": {"depth": "deep"}, "day": "2020-02-28"}')


def test_a_parameter_with_no_form_in_json_is_refused():
    def join(thread: threading.Thread): ...

    with pytest.raises(TypeError, match="'join'"):
        tool(join)


def test_a_run_calls_the_tool_and_keeps_the_conversation(reciter):
    agent = Agent(reciter(calls("add", {"a": 2, "b": 3}), ["Five", "."]), [add], system="Be exact.")
    result = agent.run("What is 2 + 3?")
    assert (result.finish, result.text, result.rounds, result.calls) == ("answered", "Five.", 2, 1)
    (made,) = agent.messages[2].tool_calls
    assert (made.name, json.loads(made.arguments)) == ("add", {"a": 2, "b": 3})
    assert agent.messages == [
        Message("system", "Be exact."),
        Message("user", "What is 2 + 3?"),
        Message("assistant", "", tool_calls=(made,)),
        Message("tool", "5", tool_call_id=made.id, name="add"),
        Message("assistant", "Five."),
    ]


def test_the_program_and_the_library_resume_each_others_conversations(benthic, tmp_path):
    folder, saved = write_reciter(tmp_path / "model", ["One."], ["Two."], ["Three."]), tmp_path / "saved.json"
    model = Model(folder, threads=1)
    first = Agent(model)
    first.run("Count.")
    saved.write_text(first.to_json())
    assert benthic("agent", folder, "Go on.", "--resume", saved, "-t", 1).stdout == "Two.\n"
    assert Agent(model, saved=saved.read_text()).run("Go on.").text == "Three."


def test_a_chat_leaves_its_calls_to_the_caller(reciter):
    model = reciter(calls("add", {"a": 2}), ["Three."])
    reply = model.chat("2 + 1?", tools=[add])
    (made,) = reply.message.tool_calls
    assert reply.finish == "tool_calls"
    messages = [
        Message("user", "2 + 1?"),
        reply.message,
        Message("tool", tool(add)(made.arguments), tool_call_id=made.id),
    ]
    assert '"""\n3\n"""' in model.detokenize(model.render(messages, tools=[add]))
    assert model.chat(messages, tools=[add]).text == "Three."


def test_calls_run_together_while_the_caller_waits_without_the_gil(reciter, monkeypatch):
    monkeypatch.setattr(benthic._stream, "_POLL_MILLISECONDS", 2000 * PATIENCE)
    meeting = threading.Barrier(2, timeout=PATIENCE)

    def meet(who: str):
        meeting.wait()
        time.sleep(0.05)
        return who

    agent = Agent(reciter(calls("meet", {"who": "a"}, {"who": "é"})), [meet], tool_timeout_seconds=PATIENCE)
    assert sorted(result.text for result in results_of(agent)) == ["a", "é"]


def test_an_exception_goes_to_the_model(reciter):
    def divide():
        return 1 / 0

    agent = Agent(reciter(calls("divide"), ["Oops."]), [divide])
    (result,) = results_of(agent)
    assert result.is_error and "ZeroDivisionError: division by zero" in result.text
    assert [message.content for message in agent.messages[-2:]] == [result.text, "Oops."]


@pytest.mark.parametrize("kind", ["function", "coroutine"])
def test_a_call_that_times_out_is_told_to_stop(reciter, kind):
    stopped = threading.Event()

    def function(stop: threading.Event):
        if stop.wait(PATIENCE):
            stopped.set()

    async def coroutine():
        try:
            await asyncio.sleep(10 * PATIENCE)
        except asyncio.CancelledError:
            stopped.set()

    made = tool(function if kind == "function" else coroutine, name="wait", timeout_seconds=0.5)
    assert not made.parameters["properties"]
    check = tool(lambda patience: stopped.wait(patience), name="check")
    first, second = results_of(Agent(reciter(calls("wait"), calls("check", {"patience": PATIENCE})), [made, check]))
    assert first.is_error and "timed out" in first.text
    assert second.text == "true"


def test_leaving_a_stream_at_a_call_keeps_it_from_running(reciter):
    ran = []
    agent = Agent(reciter(calls("note"), ["Fine."]), [tool(lambda: ran.append(1), name="note")])
    for event in agent.stream("Go."):
        if isinstance(event, benthic.ToolCallEvent):
            with pytest.raises(benthic.Error, match="in a run"):
                agent.run("Another.")
            break
    assert [message.role for message in agent.messages] == ["user", "assistant", "tool"]
    assert (agent.run("").text, ran) == ("Fine.", [])


def test_an_exception_from_the_listener_cancels_the_run(reciter):
    def listener(event):
        if isinstance(event, benthic.MessageEvent):
            raise KeyboardInterrupt

    agent = Agent(reciter(calls("add", {"a": 1}), ["Two."]), [add])
    with pytest.raises(KeyboardInterrupt):
        agent.run("Go.", listener)
    assert agent.messages[-1].role == "tool"
    assert agent.run("").text == "Two."


def test_a_runs_options_last_for_that_run(reciter):
    agent = Agent(reciter(["A", "B", "C"], ["D", "E", "F"]), max_tokens=2)
    assert (agent.run("Go.", max_tokens=1).text, agent.run("Go.").text) == ("A", "DE")


def test_a_bad_tool_is_refused_and_not_added(reciter):
    agent = Agent(reciter(), [add])
    for bad, problem in (
        (add, "'add'"),
        (tool(add, name="a b"), "a b"),
        (tool(add, name="x", timeout_seconds=0), "'x'"),
    ):
        with pytest.raises(benthic.Error, match=problem):
            agent.add_tool(bad)
    assert [one["name"] for one in json.loads(agent.to_json())["tools"]] == ["add"]
