"""`benthic agent`: its output, its files and its saved conversations. MCP is in test_agent_mcp.py."""

import json
import signal
import subprocess
from os.path import commonprefix

import pytest
from agent_runs import MODELS, Events, ScriptedAgent, call, mcp_flags, stdio_mock
from agent_work.tasks import Task
from servers import PATIENCE, wait_until

READS_NOTES = [("TASK", "Looking.\n" + call("read_file", path="notes.txt")), ("is 4711", "It is 4711.")]


@pytest.fixture
def agent(tool, tmp_path):
    return ScriptedAgent(tool("scripted_agent"), tmp_path)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root" / "notes.txt").write_text("The code is 4711.\n")
    return tmp_path / "root"


def test_only_the_answer_goes_to_stdout(agent, root):
    result = agent(READS_NOTES, "TASK", cwd=root)
    assert result.stdout == "It is 4711.\n"
    *steps, closing = result.stderr.splitlines()[-4:]
    assert steps == ["Looking.", '-> read_file {"path": "notes.txt"}', "<- read_file: The code is 4711."]
    assert closing.startswith("[2 rounds, 1 call | tokens: ")


def test_json_gives_each_event_a_line(agent, root):
    events = agent.events(READS_NOTES, "--root", root, input="TASK")
    outline = list(dict.fromkeys((event["round"], event["type"]) for event in events))
    first = ["progress", "text", "message", "tool_call", "tool_result"]
    assert outline == [(1, kind) for kind in first] + [(2, kind) for kind in ("progress", "text", "message", "done")]
    assert json.loads(events.of("tool_call")[0]["arguments"]) == {"path": "notes.txt"}
    assert events.results == ["The code is 4711."]
    assert events[-1].items() >= {"finish": "answered", "text": "It is 4711.", "rounds": 2, "calls": 1}.items()


def test_links_are_followed_only_inside_the_root(agent, root, tmp_path):
    (tmp_path / "secret.txt").write_text("SECRET")
    (root / "inside").symlink_to("notes.txt")
    (root / "outside").symlink_to(tmp_path / "secret.txt")
    (root / "up").symlink_to("..")
    (tmp_path / "door").symlink_to(root)
    paths = ["inside", "outside", "up/secret.txt", "../secret.txt", str(tmp_path / "secret.txt")]
    calls = [*(call("read_file", path=path) for path in paths), call("search_files", words="secret")]
    inside, *outside, found = agent.events([("TASK", "\n".join(calls))], "--root", tmp_path / "door", "TASK").results
    assert inside == "The code is 4711."
    assert [text.startswith("Error: ") and "SECRET" not in text for text in outside] == [True] * 4
    assert found.startswith("Nothing contains")


def test_a_limit_is_named_and_sets_the_exit_status(agent, root):
    result = agent(READS_NOTES, "TASK", "--max-rounds", 1, cwd=root, check=False)
    assert (result.returncode, result.stdout) == (3, "It is 4711.\n")
    assert result.stderr.endswith("stopped by --max-rounds]\n")


def test_a_resumed_conversation_has_the_tokens_of_an_unbroken_one(agent, root, tmp_path):
    flags = ("--root", root, "-sys", "Be brief.")
    unbroken = agent.events(READS_NOTES, *flags, "-i", input="TASK\nThanks.\n")
    file = tmp_path / "talk.json"
    agent(READS_NOTES, *flags, "--save", file, "TASK")
    resumed = agent.events(READS_NOTES, "--root", root, "--resume", file, "Thanks.")
    assert resumed.of("message")[0]["prompt_ids"] == unbroken.of("message")[2]["prompt_ids"]
    roles = [message["role"] for message in json.loads(file.read_text())["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user", "assistant"]


@pytest.mark.parametrize(
    ("ending", "status", "result"), [(signal.SIGINT, 130, "cancelled"), (signal.SIGKILL, -9, "interrupted")]
)
def test_a_task_that_was_stopped_in_a_call_can_be_resumed(agent, tmp_path, ending, status, result):
    log, file = tmp_path / "log", tmp_path / "talk.json"
    rules = [("TASK", call("hang", text="")), (f"the call was {result}", "Never mind.")]
    flags = (*mcp_flags(tmp_path, mock=stdio_mock(log)), "--yes", "--tool-timeout", PATIENCE)
    command = [agent.program, *agent.arguments(rules, *flags, "--save", file, "TASK")]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: log.exists() and "tools/call" in log.read_text())
        process.send_signal(ending)
    assert process.returncode == status
    assert agent(rules, *flags, "--resume", file).stdout == "Never mind.\n"
    assert log.read_text().count("tools/call") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "the task is empty"),
        (("x", "--root", "gone"), "gone"),
        (("x", "--root", ".", "--no-files"), "choose one"),
        (("x", "--save", "kept.json"), "kept.json exists already"),
        (("x", "--save", "gone/talk.json"), "gone"),
        (("x", "--resume", "kept.json"), 'kept.json: there is no list of "messages"'),
        (("x", "--mcp", "kept.json"), "kept.json: mcpServers.a: give either"),
        (("x", "--mcp", "unset.json"), "BENTHIC_NO_SUCH is not set"),
        (("x", "--max-rounds", 0), "--max-rounds"),
        (("x" * 500, "-c", 256), "256"),
    ],
)
def test_bad_input_is_named_and_no_file_changes(benthic, tmp_path, flags, cause):
    files = {
        "kept.json": '{"mcpServers": {"a": {}}}',
        "unset.json": '{"mcpServers": {"a": {"command": "${BENTHIC_NO_SUCH}"}}}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cause in benthic.error("agent", MODELS / "llama", *flags, cwd=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("model", ["llama", "gemma3", "qwen35", "smollm"])
def test_chunks_change_no_token_and_later_rounds_compute_only_what_is_new(benthic, smollm, tmp_path, model):
    """With real arithmetic: full attention, a sliding window, recurrent state, and trained weights."""
    flags = [
        smollm if model == "smollm" else MODELS / model,
        "Echo a word.",
        "--json",
        "--temp",
        0,
        "-n",
        40 if model == "smollm" else 90,
    ]
    flags += [*mcp_flags(tmp_path, mock=stdio_mock(tmp_path / "log", "one-tool")), "--yes", "--no-files"]
    flags += ["--tool-choice", "required", "--max-rounds", 1, "-c", 2048]
    runs = [Events(benthic("agent", *flags, "-b", chunk, check=False)) for chunk in (1, 3, 512)]
    for chunk, events in zip((1, 3, 512), runs, strict=True):
        assert events.results[0].startswith("got "), events.notices
        assert [event["done"] for event in events.of("progress")][1] <= chunk
        first, second = events.of("message")
        # A model may spell its call in other tokens than the tokenizer does. The rest of the call is then new,
        # and state that cannot be rewound goes back to where the reply began.
        known = len(commonprefix([first["prompt_ids"] + first["ids"], second["prompt_ids"]]))
        assert second["reused"] >= len(first["prompt_ids"])
        assert second["reused"] == known or model in ("gemma3", "qwen35")
        assert second["computed"] == len(second["prompt_ids"]) - second["reused"]
        assert second["ids"]
        assert [first["ids"], second["ids"]] == [message["ids"] for message in runs[0].of("message")]


def test_the_benchmark_counts_a_task_only_if_its_answer_and_its_calls_are_right():
    def made(*calls):
        return [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]

    question = Task("?", ("4711", "gate"))
    assert question.is_right("The Gate is 4711.", made(("f", {})))
    assert not question.is_right("4711", made(("f", {})))
    assert not question.is_right("The gate is 4711.", [])
    assert not question.is_right('The call returned:\n"""\nThe gate is 4711.', made(("f", {})))
    action = Task("!", calls=(("add", {"items": ["tea"], "when": {"hour": 15}}),))
    right = ("add", {"items": ["Tea"], "when": {"hour": 15, "minute": 0}})
    assert action.is_right("Done.", made(right))
    for calls in ([], [right, right], [("put", right[1])], [("add", {**right[1], "items": ["teal"]})]):
        assert not action.is_right("Done.", made(*calls))
