"""Real coding agents on a scripted model, set up as docs/clients.md says. Each talks to a server on loopback alone."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from openai_checks import call, template, thought

CLIENTS = Path(os.environ.get("BENTHIC_CLIENTS") or Path(__file__).resolve().parents[2] / "build" / "clients")


def installed(client, pattern):
    found = list((CLIENTS / client).glob(pattern))
    if not found:
        pytest.skip(f"{client} is not installed in {CLIENTS}; scripts/test --full installs it")
    return found[0]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path


def run_client(home, *command, env=None, input="", status=0):
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **(env or {})}
    result = subprocess.run(
        command, cwd=home / "project", env=env, input=input, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def rounds_of(server):
    rounds = server.call("/status")["recent"][::-1]
    print("prompt tokens and those reused:", [(one["prompt_tokens"], one["reused"]) for one in rounds])
    return rounds


def assert_only_new_tokens_are_computed(rounds):
    for earlier, later in zip(rounds, rounds[1:], strict=False):
        assert later["reused"] >= earlier["prompt_tokens"] + earlier["generated"]


CODEX_CONFIG = """
model = "{model}"
model_provider = "benthic"
model_context_window = 262144
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
sandbox_mode = "danger-full-access"

[model_providers.benthic]
name = "benthic"
base_url = "{url}/v1"
env_key = "BENTHIC_API_KEY"

[features]
view_image = false
api_key_model_discovery = false
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
unbounded_connection_retries = false
"""


def run_codex(home, server, model, *arguments, status=0):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex" / "config.toml").write_text(CODEX_CONFIG.format(model=model, url=server.url))
    codex = installed("codex", "lib/*/site-packages/codex_cli_bin/bin/codex")
    command = [codex, "exec", "--strict-config", "--skip-git-repo-check", "--json", *arguments]
    output = run_client(home, *command, env={"BENTHIC_API_KEY": "unused"}, status=status)
    return [json.loads(line) for line in output.splitlines()]


def said(events, kind):
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    return [item["text"] for item in items if item["type"] == kind]


def test_codex_reasons_runs_commands_and_calls_into_a_namespace(scripted, home):
    (home / "project" / "note.txt").write_text("The word is anglerfish.")
    rules = [
        ("Find the word", thought("A file may say.") + call("exec_command", cmd="cat note.txt")),
        ("anglerfish", thought("Is anyone else at work?") + call("multi_agent_v1.close_agent", target="nobody")),
        ("invalid agent id", thought("Nobody is.") + "The word is anglerfish."),
    ]
    server = scripted(rules, template=template())
    events = run_codex(home, server, "scripted", "Find the word")
    assert said(events, "agent_message") == ["The word is anglerfish."]
    assert said(events, "reasoning") == ["A file may say.", "Is anyone else at work?", "Nobody is."]
    rounds = rounds_of(server)
    assert len(rounds) == 3
    assert_only_new_tokens_are_computed(rounds)
    assert events[-1]["usage"]["cached_input_tokens"] == sum(one["reused"] for one in rounds)


def test_codex_applies_a_patch_through_its_custom_tool(scripted, home):
    patch = '*** Begin Patch\n*** Add File: hello.py\n+print("héllo\\n")\n*** End Patch\n'
    rules = [("Write hello", thought("One file.") + call("apply_patch", input=patch)), ("hello.py", "Written.")]
    server = scripted(rules, template=template())
    # Codex offers that tool only to models whose names it knows.
    events = run_codex(home, server, "gpt-5.5", "Write hello")
    assert (home / "project" / "hello.py").read_text() == 'print("héllo\\n")\n'
    assert said(events, "agent_message") == ["Written."]
    rounds = rounds_of(server)
    assert len(rounds) == 2
    assert_only_new_tokens_are_computed(rounds)


def test_codex_and_litellm_recognise_an_overflow(scripted, home):
    server = scripted([], "-c", 128)
    assert "ran out of room" in run_codex(home, server, "scripted", "Hi", status=1)[-1]["error"]["message"]
    program = f"""
import litellm
try:
    litellm.completion("openai/any", [{{"role": "user", "content": "far " * 200}}], api_base="{server.url}/v1", api_key="x")
except Exception as error:
    print(type(error).__name__)
"""
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    output = run_client(home, installed("aider", "bin/python"), "-c", program, env=env)
    assert output.split()[-1] == "ContextWindowExceededError"


def test_aider_edits_a_file_and_talks_on(scripted, home):
    (home / "project" / "greet.py").write_text('print("hello")\n')
    edit = 'greet.py\n```python\n<<<<<<< SEARCH\nprint("hello")\n=======\nprint("ahoy")\n>>>>>>> REPLACE\n```'
    server = scripted([("Say ahoy", edit), ("Is it polite", "Sailors think so."), ("Are you sure", "Quite sure.")])
    facts = json.dumps({"openai/scripted": {"max_input_tokens": 262144, "litellm_provider": "openai", "mode": "chat"}})
    (home / ".aider.model.metadata.json").write_text(facts)
    # With a fresh list of models, it does not download one.
    (home / ".aider" / "caches").mkdir(parents=True)
    (home / ".aider" / "caches" / "model_prices_and_context_window.json").write_text(facts)

    flags = (
        "--model openai/scripted --edit-format diff --yes-always --no-git --no-pretty --no-fancy-input --no-auto-lint"
    )
    flags += " --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings --no-detect-urls"
    env = {"OPENAI_API_BASE": f"{server.url}/v1", "OPENAI_API_KEY": "unused", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    talk = "Say ahoy\nIs it polite?\nAre you sure?\n"
    output = run_client(home, installed("aider", "bin/aider"), *flags.split(), "greet.py", env=env, input=talk)
    assert (home / "project" / "greet.py").read_text() == 'print("ahoy")\n'
    assert "Sailors think so." in output and "Quite sure." in output
    first, *later = rounds_of(server)
    # It moves the file and a reminder between rounds, so only its instructions and the older turns stay in place.
    assert len(later) == 2 and all(one["reused"] > first["prompt_tokens"] / 2 for one in later)


def test_claude_code_reads_a_file_and_keeps_its_cache(scripted, home):
    note = home / "project" / "note.txt"
    note.write_text("The word is anglerfish.")
    rules = [
        ("anglerfish", thought("That is it.") + "The word is anglerfish."),
        ("Find the word", thought("A file may say.") + call("Read", file_path=str(note))),
    ]
    server = scripted(rules, template=template())
    env = {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_AUTH_TOKEN": "none",
        "ANTHROPIC_MODEL": "local",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": "local",
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "65536",
        "API_TIMEOUT_MS": "3600000",
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS": "3600000",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    claude = installed("claude", "lib/*/site-packages/claude_agent_sdk/_bundled/claude")
    result = json.loads(run_client(home, claude, "-p", "Find the word", "--output-format", "json", env=env))
    assert result["result"] == "The word is anglerfish."
    rounds = rounds_of(server)
    assert len(rounds) == 2
    assert_only_new_tokens_are_computed(rounds)
