"""`benthic agent` with MCP servers: mocks that misbehave, and the official SDK."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from agent_runs import SUPPORT, Events, ScriptedAgent, call, mcp_flags, stdio_mock
from mcp_http_mock import HttpMock
from mcp_mock import STATELESS, TOOLS
from servers import PATIENCE
from test_run import Terminal

both_transports = pytest.mark.parametrize("transport", ["stdio", "http"])


@pytest.fixture
def agent(tool, tmp_path):
    return ScriptedAgent(tool("scripted_agent"), tmp_path)


@pytest.fixture
def received(tmp_path):
    """received(METHOD) is those messages in the mock's log, and received() is all of it."""

    def read(method=None):
        messages = map(json.loads, (tmp_path / "log").read_text().splitlines())
        return [message for message in messages if method in (None, message.get("method"))]

    return read


@pytest.fixture
def mock(tmp_path):
    """mock(TRANSPORT, QUIRK...) is an entry of mcpServers."""
    with contextlib.ExitStack() as servers:

        def start(transport, *quirks):
            if transport == "stdio":
                return stdio_mock(tmp_path / "log", *quirks)
            return {"url": servers.enter_context(HttpMock(tmp_path / "log", quirks)).url}

        yield start


@pytest.fixture
def use(agent, tmp_path):
    """Makes the calls of `first` in one round and those of `then` in the next, and expects an answer after that."""

    def run(server, first, then=(), flags=("--yes",), others=None, **options):
        rules = [("TASK", "\n".join(first)), ("got second", "Done."), ("", "\n".join(then) or "Done.")]
        servers = mcp_flags(tmp_path, mock=server, **(others or {}))
        events = agent.events(rules, "TASK", "--no-files", *servers, *flags, **options)
        assert events.answer == "Done."
        return events

    return run


FIRST = [call("echo", text="first")]
SECOND = [call("echo", text="second")]


@pytest.mark.parametrize("kind", ["stdio", "stdio stateless", "http", "http json", "http stateless"])
def test_results_and_errors_reach_the_model(use, mock, kind):
    events = use(mock(*kind.split()), [call(name, text='é\n"') for name in ("echo", "fail", "reject", "mixed")])
    assert events.results == [
        'got é\n"',
        'Error: got é\n"',
        "Error: the MCP server 'mock' gave an error: é\n\"",
        '[Content of type audio/wav, which cannot be shown]\né\n"',
    ]
    assert "MCP" not in events.notices


@both_transports
def test_a_server_that_dies_in_a_call_is_reported_and_used_again(use, mock, received, transport):
    events = use(mock(transport), [call("die", text="")], SECOND)
    cause = {
        "stdio": "exited with status 7 after it said: out of cheese",
        "http": "closed the connection without an answer",
    }
    assert events.results == [f"Error: the MCP server 'mock' {cause[transport]}", "got second"]
    assert [message["params"]["name"] for message in received("tools/call")] == ["die", "echo"]


@both_transports
def test_a_call_that_hangs_times_out_and_the_server_is_told(use, mock, received, transport):
    events = use(mock(transport), [call("hang", text="")], flags=("--yes", "--tool-timeout", 1))
    assert events.results == ["Error: the call timed out after 1 seconds"]
    assert [message["params"]["requestId"] for message in received("notifications/cancelled")] == [
        message["id"] for message in received("tools/call")
    ]


@both_transports
def test_noise_is_reported_and_a_ping_is_answered(use, mock, received, transport):
    events = use(mock(transport), [call("noise", text="a"), call("ping", text="b")], SECOND)
    assert events.results == ["got a", "got b", "got second"]
    assert "something that is not a message: Loading" in events.notices
    assert [message["result"] for message in received() if message.get("id") == "p"] == [{}]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("stdio stillborn", "exited with status 7 after it said: out of cheese"),
        ("stdio ancient", "speaks version '1999-01-01'"),
        ("http locked", "refused us with HTTP status 401"),
        ("http broken", "answered with HTTP status 500"),
        ("missing", "did not start"),
        ("closed", "cannot be reached"),
    ],
)
def test_a_server_that_cannot_start_is_left_out(use, mock, tmp_path, kind, cause):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = {
            "missing": {"command": str(tmp_path / "gone")},
            "closed": {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp"},
        }
        events = use(mock("stdio"), FIRST, others={"bad": absent.get(kind) or mock(*kind.split())})
    assert events.results == ["got first"]
    assert f"the MCP server 'bad' {cause}" in events.notices


@both_transports
def test_a_server_that_never_answers_is_left_out(agent, mock, tmp_path, transport):
    result = agent([], "TASK", *mcp_flags(tmp_path, bad=mock(transport, "mute")), "--mcp-timeout", 0.2)
    assert result.stdout == "Done.\n"
    assert "the MCP server 'bad' did not answer within 0.2 seconds; going on without it" in result.stderr


def test_tools_get_distinct_valid_names_and_unusable_ones_are_left_out(benthic, mock, tmp_path):
    servers = mcp_flags(tmp_path, a=mock("stdio", "odd-tools"), b=mock("http", "one-tool"), c={"disabled": True})
    result = benthic("agent", "no-model-is-needed", "--list-tools", "--json", "--no-files", *servers)
    names = [json.loads(line)["name"] for line in result.stdout.splitlines()]
    assert names == ["a_echo", *TOOLS[1:], "two_words", "dangling", "b_echo"]
    assert "'no_schema' of the MCP server 'a' is left out" in result.stderr


def test_a_banner_cannot_steer_the_terminal(benthic, mock, tmp_path):
    servers = mcp_flags(tmp_path, mock=mock("stdio", "banner", "one-tool"))
    result = benthic("agent", "no-model-is-needed", "--list-tools", "--no-files", *servers)
    assert result.stdout == "echo: \n"
    assert "not a message: Loading" in result.stderr and "\x1b" not in result.stderr


@both_transports
def test_half_a_surrogate_pair_and_nan_do_not_lose_a_result(use, mock, transport):
    (result,) = use(mock(transport, "sloppy"), FIRST).results
    assert json.loads(result) == {"cut": "\ufffd \U0001f600 NaN \\ud83d \ufffd", "numbers": [None] * 3}


def test_a_result_is_held_to_its_output_schema(use, mock):
    texts = ['{"depth": 9}', '{"depth": "nine"}', "nine", "[9]", "aground"]
    good, *wrong, failed = use(mock("stdio", "typed"), [call("sound", text=t) for t in texts]).results
    assert (good, failed) == ('{"depth": 9}', "Error: aground")
    for result, text in zip(wrong, texts[1:-1], strict=True):
        assert result.startswith("Error: the result does not fit the tool's outputSchema") and result.endswith(text)


def test_a_tool_with_a_broken_schema_can_still_be_called(use, mock):
    events = use(mock("stdio", "odd-tools"), [call("dangling", text="a")])
    assert events.results == ["got a"]
    assert "#/properties/text/$ref" in events.notices


def test_a_child_sees_only_the_variables_that_it_is_given_and_ends_with_the_agent(use, mock, received):
    server = {**mock("stdio", "clingy"), "env": {"GIVEN": "${KEPT}-${BENTHIC_NO_SUCH:-b}"}}
    events = use(server, [call("variable", text=name) for name in ("GIVEN", "KEPT")], env={"KEPT": "a"})
    assert events.results == ["a-b", "unset"]
    with pytest.raises(ProcessLookupError):
        os.kill(received()[0]["pid"], 0)


def test_http_requests_carry_the_session_the_version_and_the_users_headers(use, mock, received):
    use({"url": mock("http")["url"] + "/moved", "headers": {"X-Team": "${TEAM}"}}, FIRST, env={"TEAM": "kelp"})
    opening, *rest = received()
    steps = [message.get("method", message["verb"]) for message in rest]
    assert steps[:4] == ["notifications/initialized", "tools/list", "tools/list", "tools/call"]
    assert opening["headers"]["x-team"] == "kelp" and "mcp-session-id" not in opening["headers"]
    expected = {"x-team": "kelp", "mcp-session-id": "session-1", "mcp-protocol-version": "2025-06-18"}
    assert all(message["headers"].items() >= expected.items() for message in rest)
    assert steps[4:] == ["DELETE"]


def test_stateless_requests_mirror_their_bodies(use, mock, received):
    use(mock("http", "stateless"), FIRST)
    (request,) = received("tools/call")
    expected = {"mcp-method": "tools/call", "mcp-name": "echo", "mcp-protocol-version": STATELESS}
    assert request["headers"].items() >= expected.items()
    assert request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == STATELESS


def test_a_forgotten_session_is_opened_again(use, mock, received):
    assert use(mock("http", "forgetful"), FIRST).results == ["got first"]
    assert [message["headers"]["mcp-session-id"] for message in received("tools/call")] == ["session-1", "session-2"]


def test_a_stream_that_is_closed_early_is_resumed(use, mock, received):
    assert use(mock("http", "resuming"), FIRST).results == ["got first"]
    assert [message["headers"]["last-event-id"] for message in received() if message["verb"] == "GET"] == ["41"]


def test_a_stateless_stream_is_not_resumed(use, mock, received):
    assert "closed the connection without an answer" in use(mock("http", "stateless", "resuming"), FIRST).results[0]
    assert "GET" not in {message["verb"] for message in received()}


def test_headers_follow_a_schema_that_has_changed(use, mock, received):
    assert use(mock("http", "stateless", "changing"), FIRST).results == ["got first"]
    assert [message["headers"].get("mcp-param-text") for message in received("tools/call")] == [None, "first"]


def test_a_result_of_an_unknown_type_is_not_taken_for_an_answer(use, mock):
    assert 'a result of the type "task"' in use(mock("stdio", "stateless", "deferring"), FIRST).results[0]


@pytest.mark.parametrize(("quirk", "cause"), [("odd-tools", "runs only as a task"), ("hoarding", "than 10000 tools")])
def test_tools_that_cannot_be_served_are_left_out(benthic, mock, tmp_path, quirk, cause):
    result = benthic("agent", "unused", "--list-tools", *mcp_flags(tmp_path, mock=mock("stdio", quirk)))
    assert cause in result.stderr and "slow" not in result.stdout and "t0" not in result.stdout


def test_with_no_terminal_and_no_yes_a_call_is_refused(use, mock, received):
    events = use(mock("stdio"), FIRST, flags=())
    assert "did not allow" in events.results[0] and "--yes allows it" in events.notices
    assert received("tools/call") == []


def test_each_call_is_asked_about_until_the_answer_is_always(agent, mock, received, tmp_path):
    calls = [*(call("echo", text=text) for text in "abcde"), call("fail", text="f"), call("list_files", path=".")]
    flags = ("TASK", "--json", "--root", tmp_path, *mcp_flags(tmp_path, mock=mock("stdio")))
    terminal = Terminal([agent.program, *agent.arguments([("TASK", "\n".join(calls))], *flags)], subprocess.PIPE)
    with terminal.process as process, contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, terminal.screen)
        cleanup.callback(process.kill)
        for text, answer in zip("abcdf", ["y", "n", "", "a", "no"], strict=True):
            terminal.expect(rf"""of the MCP server 'mock' with {{"text":"{text}"}}\? .*: """)
            terminal.type(answer + "\r")
        output = process.communicate(timeout=PATIENCE)[0]
    assert sorted(message["params"]["arguments"]["text"] for message in received("tools/call")) == ["a", "d", "e"]
    assert "script.json" in Events(subprocess.CompletedProcess([], 0, output)).results[-1]


@pytest.mark.parametrize("mode", ["stdio", "events", "json", "stateless"])
def test_servers_of_the_official_sdk(use, mode):
    command = [sys.executable, str(SUPPORT / "mcp_sdk_server.py"), mode]
    with contextlib.ExitStack() as cleanup:
        server = {"command": command[0], "args": command[1:]}
        if mode != "stdio":
            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            process = cleanup.enter_context(
                subprocess.Popen([*command, str(listener.fileno())], pass_fds=[listener.fileno()])
            )
            cleanup.callback(process.kill)
            server = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}
        calls = [call("area", box={"width": width, "height": 7}, unit="m²") for width in (6, -1)]
        events = use(server, calls, flags=("--yes", "--mcp-timeout", PATIENCE))
    assert events.results[0] == "42 m²"
    assert events.results[1].startswith("Error: ") and "a width cannot be negative" in events.results[1]
    assert "MCP" not in events.notices
