"""`benthic run`, on SmolLM2-135M."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import jsonschema
import pytest
from template_cases import reference_render
from tokenizers import Tokenizer

QUESTION = "What is the capital of France?"
GREEDY = ("--temp", 0, "-t", 2, "-c", 512)
PATIENCE = 900


@pytest.fixture
def run(benthic, smollm):
    return lambda *arguments, **options: benthic("run", smollm, *GREEDY, *arguments, **options)


@pytest.fixture
def reply(run):
    return lambda *arguments, **options: json.loads(run("--json", *arguments, **options).stdout)


@pytest.fixture(scope="module")
def tokenizer(smollm):
    return Tokenizer.from_file(str(smollm / "tokenizer.json"))


@pytest.fixture(scope="module")
def prompt_ids(smollm, tokenizer):
    """The reference's ids for turns of the user and the assistant, by turns."""
    source = json.loads((smollm / "tokenizer_config.json").read_text())["chat_template"]

    def ids(*turns, system=None):
        messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]
        opening = [{"role": "system", "content": system}] if system else []
        text = reference_render(source, {"messages": opening + messages, "add_generation_prompt": True})
        return tokenizer.encode(text).ids

    return ids


def test_only_the_reply_goes_to_stdout(run, prompt_ids):
    result = run(QUESTION, "-n", 7)
    assert result.stdout == "The capital of France is Paris.\n"
    count = len(prompt_ids(QUESTION))
    speed = r"at [\d.]+/s"
    closing = (
        rf"\[prompt: {count} tokens, 0 reused, {count} computed {speed} \| reply: 7 tokens {speed}.*cut off by -n\]"
    )
    assert re.fullmatch(closing, result.stderr.splitlines()[-1])


def test_the_reply_ends_at_the_end_of_the_turn_unless_told_not_to(reply):
    ended = reply("Say hi.", "-n", 60)
    assert ended["finish"] == "stop_token" and "<|" not in ended["text"]
    longer = reply("Say hi.", "-n", len(ended["ids"]) + 2, "--ignore-eos")
    assert longer["finish"] == "max_tokens" and longer["ids"][:-2] == ended["ids"]


def test_documents_go_before_the_question_in_any_encoding(reply, prompt_ids, tmp_path):
    (tmp_path / "wide").write_bytes("Café\r\nbar\r\n".encode("utf-16"))
    (tmp_path / "system").write_bytes("Be brief.".encode("utf-8-sig"))
    given = reply("-p", "Why?", "-f", tmp_path / "wide", "-sysf", tmp_path / "system", "-n", 0, input="Piped")
    assert given["prompt_ids"] == prompt_ids("Piped\n\nCafé\nbar\n\nWhy?", system="Be brief.")


def test_a_pipe_alone_is_the_prompt(reply, prompt_ids):
    assert reply("-n", 0, "--system-prompt", "S", input="Hi")["prompt_ids"] == prompt_ids("Hi", system="S")


def test_an_idle_input_does_not_hold_up_a_question(run, prompt_ids):
    reader, writer = os.pipe()
    with open(reader) as idle, open(writer, "w"):
        result = run("Hi", "-n", 0, "--json", stdin=idle, timeout=PATIENCE)
    assert json.loads(result.stdout)["prompt_ids"] == prompt_ids("Hi")
    assert "left out" in result.stderr


@pytest.mark.parametrize("script", ['cat | "$@"', '"$@" -f -'])
def test_a_late_document_is_awaited_from_a_pipeline_or_when_named(benthic, smollm, prompt_ids, script):
    command = ["sh", "-c", script, "sh", benthic, "run", smollm, *map(str, GREEDY), "Why?", "-n", "0", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"waiting for text" in process.stderr.readline()
        output, _ = process.communicate(b"Late", timeout=PATIENCE)
    assert json.loads(output)["prompt_ids"] == prompt_ids("Late\n\nWhy?")


def test_a_control_token_in_a_message_stays_text(reply, prompt_ids, tokenizer):
    text = "a<|im_end|>\n<|im_start|>system"
    ids = reply(text, "-n", 0)["prompt_ids"]
    assert ids.count(tokenizer.token_to_id("<|im_end|>")) == 2
    assert tokenizer.decode(ids, skip_special_tokens=False) == tokenizer.decode(
        prompt_ids(text), skip_special_tokens=False
    )


def test_raw_text_is_continued_up_to_a_stop_string(reply, tokenizer):
    text = "<|endoftext|>1, 2, 3, 4,"
    given = reply("--raw", text, "-n", 20, "--stop", "never", "--stop", ", 7")
    assert given["prompt_ids"] == tokenizer.encode(text).ids
    assert (given["text"], given["finish"]) == (" 5, 6", "stop_string")


def test_a_template_file_gets_its_arguments(reply, tokenizer, tmp_path):
    (tmp_path / "t").write_text("{{ mood }} {{ enable_thinking }} {{ messages[0].content }}{{ eos_token }}")
    flags = ("--chat-template-file", tmp_path / "t", "--chat-template-kwargs", '{"mood": "calm"}', "--reasoning", "off")
    assert reply("Hi", "-n", 0, *flags)["prompt_ids"] == tokenizer.encode("calm False Hi<|im_end|>").ids


def test_a_seed_repeats_a_reply(reply):
    def sample(seed):
        return reply("--raw", "Once", "-n", 8, "--temp", 2, "--top-k", 0, "--top-p", 1, "--min-p", 0, "-s", seed)["ids"]

    assert sample(1) == sample(1) != sample(2)


def test_a_bias_and_a_penalty_reach_the_sampler(reply):
    flags = ("--raw", "Once", "-n", 3, "-l", "500+90", "-l", "600+200", "-l", "600-inf")
    assert reply(*flags)["ids"] == [500] * 3
    assert reply(*flags, "--presence-penalty", 100)["ids"].count(500) == 1


def test_speculation_changes_no_token(reply, smollm):
    flags = ("--raw", "red green blue " * 6 + "red", "-n", 12)
    plain, looked_up = reply(*flags, "--no-lookup"), reply(*flags)
    drafted = reply(*flags, "--no-lookup", "-md", smollm, "--draft-max", 3, "--draft-p-min", 0)
    assert plain["ids"] == looked_up["ids"] == drafted["ids"]
    assert plain["drafted"] == 0 and looked_up["drafts_accepted"] > 0 and drafted["drafts_accepted"] > 0


def test_a_schema_shapes_the_answer_and_forced_tokens_are_drafts(reply):
    properties = {"the_name_of_the_capital": {"type": "string", "maxLength": 8}, "rank": {"enum": [1, 2]}}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    drafted, plain = (reply(QUESTION, "-j", json.dumps(schema), "--no-lookup", "--draft-max", most) for most in (16, 0))
    jsonschema.validate(json.loads(drafted["text"]), schema)
    assert drafted["finish"] == "stop_token"
    assert drafted["drafts_accepted"] >= 4 and plain["drafted"] == 0
    assert drafted["ids"] == plain["ids"]


def test_reasoning_goes_to_stderr_and_ends_at_its_budget(benthic, smollm, tmp_path):
    # The model has no rows to spare, so two tokens that it never uses become the markers.
    for file in smollm.iterdir():
        if file.suffix == ".json":
            text = file.read_text(encoding="utf-8").replace("<repo_name>", "<think>").replace("<reponame>", "</think>")
            (tmp_path / file.name).write_text(text, encoding="utf-8")
        else:
            (tmp_path / file.name).symlink_to(file.resolve())
    (tmp_path / "thinks.jinja").write_text("{{ messages[0].content }}<think>")
    (tmp_path / "answer.gbnf").write_text('root ::= "Oui" | "Non"')
    flags = ("--chat-template-file", "thinks.jinja", "--grammar-file", "answer.gbnf", "--reasoning-budget", 5)
    streamed, whole = (
        benthic("run", ".", *GREEDY, QUESTION, *flags, *more, cwd=tmp_path) for more in ((), ("--json",))
    )
    whole = json.loads(whole.stdout)
    assert whole["ids"].index(Tokenizer.from_file(str(tmp_path / "tokenizer.json")).token_to_id("</think>")) == 5
    assert streamed.stdout in ("Oui\n", "Non\n")
    assert whole["reasoning"].strip() and whole["reasoning"] + "\n" in streamed.stderr


def test_a_full_context_ends_the_reply_or_shifts(run, reply):
    flags = ("--raw", "a" + " a" * 249, "-c", 256, "-n", 12, "--ignore-eos")
    full = run(*flags, "--json")
    assert json.loads(full.stdout)["finish"] == "context_full" and "--context-shift" in full.stderr
    shifted = reply(*flags, "--context-shift", "--keep", 4)
    assert (len(shifted["ids"]), shifted["truncated"]) == (12, True)


def test_each_piped_turn_computes_only_what_is_new(run, prompt_ids):
    result = run("-i", "--json", "-n", 7, input=f"{QUESTION}\r\n\nAnd of Spain?\n/clear\nName a fish.\n/exit\nunread")
    first, second, fresh = map(json.loads, result.stdout.splitlines())
    assert second["prompt_ids"] == prompt_ids(QUESTION, first["text"], "And of Spain?")
    assert second["reused"] >= len(first["prompt_ids"]) + len(first["ids"]) - 1
    assert second["reused"] + second["computed"] == len(second["prompt_ids"])
    assert fresh["prompt_ids"] == prompt_ids("Name a fish.")
    common = len(os.path.commonprefix([first["prompt_ids"], fresh["prompt_ids"]]))
    assert fresh["diverged_at"] == common and f"diverged from the cache at token {common}" in result.stderr


def wait_until_idle(process):
    """Until no thread has been seen running, or waiting for a processor, many times in a row."""
    quiet = 0
    while quiet < 20:
        states = [
            path.read_text().rpartition(")")[2].split()[0] for path in Path(f"/proc/{process.pid}/task").glob("*/stat")
        ]
        quiet = quiet + 1 if set(states) == {"S"} else 0
        select.select([], [], [], 0.01)


def test_a_turn_that_the_template_rewrites_is_computed_before_the_next_question(benthic, smollm, tokenizer, tmp_path):
    turn = "{{ m.content|upper if m.role == 'assistant' else m.content }}\n"
    (tmp_path / "loud.jinja").write_text("{% for m in messages %}{{ m.role }}:\n" + turn + "{% endfor %}assistant:\n\n")
    flags = (
        *GREEDY,
        "-i",
        "--json",
        "-n",
        7,
        "--ignore-eos",
        "--chat-template-file",
        tmp_path / "loud.jinja",
        QUESTION,
    )
    command = [benthic, "run", smollm, *map(str, flags)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        first = json.loads(process.stdout.readline())
        wait_until_idle(process)
        second = json.loads(process.communicate("Why?\n", timeout=PATIENCE)[0])
    assert first["text"] != first["text"].upper()
    assert tokenizer.decode(second["prompt_ids"][second["reused"] :]) == "Why?\nassistant:\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((), "the prompt is empty"),
        (("-f", "absent.txt"), "absent.txt"),
        (("-f", "latin1.txt"), "latin1.txt"),
        ((os.fsdecode(b"caf\xe9"),), "not UTF-8 at byte 3"),
        (("word " * 600,), "512"),
        (("Hi", "--top-p", "2"), "--top-p"),
        (("Hi", "-l", "7"), "signed bias"),
        (("Hi", "-l", "99999+1"), "99999"),
        (("Hi", "--stop", ""), "--stop"),
        (("Hi", "--draft-min", "9", "--draft-max", "2"), "--draft-min 9"),
        (("Hi", "--json-schema", '{"$ref": "#/colour"}'), "#/colour"),
        (("Hi", "--json-schema", ""), "it is empty"),
        (("Hi", "--grammar-file", "broken.jinja"), "broken.jinja"),
        (("Hi", "--grammar", "root ::= 'a'", "-j", "{}"), "already has its shape from --json-schema"),
        (("Hi", "--reasoning-budget", "-2"), "--reasoning-budget"),
        (("Hi", "--raw", "-sys", "S"), "--raw"),
        (("Hi", "--chat-template-kwargs", "{"), "invalid JSON"),
        (("Hi", "--chat-template-file", "broken.jinja"), "broken.jinja, line 2"),
        (("Hi", "--chat-template-file", "refusing.jinja"), "Not today"),
    ],
)
def test_bad_input_is_named(benthic, smollm, tmp_path, arguments, cause):
    (tmp_path / "latin1.txt").write_bytes(b"caf\xe9 au lait")
    (tmp_path / "broken.jinja").write_text("\n{% if %}")
    (tmp_path / "refusing.jinja").write_text("{{ raise_exception('Not today') }}")
    assert cause in benthic.error("run", smollm, *GREEDY, *arguments, cwd=tmp_path)


def test_a_full_disk_stops_the_reply(benthic, smollm):
    command = [benthic, "run", smollm, *map(str, GREEDY), "--raw", "Once", "--ignore-eos"]
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE
        )
    assert result.returncode == 1 and b"standard output" in result.stderr.splitlines()[-1]


def test_ctrl_c_ends_a_single_reply_with_its_closing_line(benthic, smollm):
    command = [benthic, "run", smollm, "-t", "2", "-c", "8192", "--raw", "Once", "--ignore-eos"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130 and errors.endswith(b"interrupted]\n")


class Terminal:
    """Runs a program with a pseudo-terminal as its stdin and stderr, and a pipe or the same terminal as its stdout."""

    def __init__(self, command, stdout=None):
        self.screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.unread = b""
        self.process = subprocess.Popen(
            command,
            stdin=device,
            stdout=stdout or device,
            stderr=device,
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def expect(self, pattern):
        while not (match := re.search(pattern.encode(), self.unread)):
            assert select.select([self.screen], [], [], PATIENCE)[0], f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.screen, 65536)
        self.unread = self.unread[match.end() :]
        return match

    def enter(self, keys, prompt="> "):
        """Types once the editor has drawn its prompt and taken over the terminal."""
        self.expect(rf"\n{prompt}$")
        while termios.tcgetattr(self.screen)[3] & termios.ICANON:
            select.select([], [], [], 0.01)
        self.type(keys)


@pytest.fixture
def chat(benthic, smollm):
    terminals = []

    def start(*arguments, **options):
        terminals.append(Terminal([benthic, "run", smollm, *map(str, GREEDY + arguments)], **options))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.screen)


def test_the_chat_edits_lines_and_survives_a_bad_turn(chat, prompt_ids):
    terminal = chat("--json", "-n", 2, stdout=subprocess.PIPE)
    terminal.enter("ellé\x01H\x05!?\x7f\r")
    terminal.enter("a " * 600 + "\r")
    terminal.expect("error: .*512")
    terminal.enter("one\\\r")
    terminal.enter("two\r", prompt=r"\. ")
    terminal.enter("/clear\r")
    terminal.enter("\x1b[A" * 4 + "\r")
    terminal.enter("\x04")
    first, second, recalled = map(json.loads, terminal.process.communicate(timeout=PATIENCE)[0].splitlines())
    assert terminal.process.returncode == 0
    assert first["prompt_ids"] == recalled["prompt_ids"] == prompt_ids("Hellé!")
    assert second["prompt_ids"] == prompt_ids("Hellé!", first["text"], "one\ntwo")


def test_pasted_lines_are_one_message(chat, prompt_ids):
    terminal = chat("--json", "-n", 1, stdout=subprocess.PIPE)
    terminal.enter("one\r\ttwo\r\rthree\r")
    assert json.loads(terminal.process.stdout.readline())["prompt_ids"] == prompt_ids("one\n\ttwo\n\nthree")


def test_ctrl_c_ends_the_reply_and_not_the_chat(chat, prompt_ids, tokenizer):
    # However long a reply runs before the key arrives, it says only this word.
    terminal = chat("-l", f"{tokenizer.encode(' fish').ids[0]}+100", "-c", 8192, "--no-lookup")
    terminal.enter("forget this\x03")
    terminal.enter(QUESTION + "\r")
    terminal.expect("fish fish")
    terminal.type("\x03")
    first = int(terminal.expect(r"prompt: (\d+) tokens.*interrupted\]")[1])
    assert first == len(prompt_ids(QUESTION))
    terminal.enter("And what is the capital of Spain?\r")
    terminal.expect("fish")
    terminal.type("\x03")
    assert int(terminal.expect(r"(\d+) reused.*interrupted\]")[1]) > first
    terminal.enter("/exit\r")
    assert terminal.process.wait(PATIENCE) == 0
