"""The C interface, through ctypes.

The structures and numbers here are those of the first release, as a compiled program holds them. They never change.
"""

import base64
import ctypes as c
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from reciter import calls, write_reciter

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "build" / "release" / "libbenthic.so.0"
HEADER = (ROOT / "include" / "benthic" / "benthic.h").read_text()
DECLARATIONS = re.findall(r"^BENTHIC_API (.+?) (benthic_\w+)\((.*?)\);", HEADER, re.MULTILINE | re.DOTALL)

STATUSES = "ok invalid_argument not_found malformed unsupported context_overflow out_of_memory io network cancelled busy internal"
PROGRESS, REASONING, TEXT, MESSAGE, TOOL_CALL, INVALID_CALL, TOOL_RESULT, DONE, RUN_TOOL, STOP_TOOL = range(1, 11)
TERMINATED = c.c_size_t(-1)


def structure(**members):
    return type("Structure", (c.Structure,), {"_fields_": list(members.items())})


def integers(names):
    return dict.fromkeys(names.split(), c.c_int32)


Text = structure(data=c.c_char_p, size=c.c_size_t)
Facts = structure(
    architecture=c.c_char_p,
    parameters=c.c_uint64,
    **integers("context trained_context vocabulary hidden input_embedding layers has_chat_template"),
)
Progress = structure(**integers("total reused done"), seconds=c.c_double)
Call = structure(id=Text, name=Text, arguments=Text)
Message = structure(text=Text, reasoning=Text, calls=c.POINTER(c.POINTER(Call)), call_count=c.c_size_t, json=Text)
Result = structure(
    finish=c.c_char_p,
    text=Text,
    message=c.POINTER(Message),
    tokens=c.POINTER(c.c_int32),
    token_count=c.c_size_t,
    logits=c.POINTER(c.c_float),
    logit_count=c.c_size_t,
    state=c.c_void_p,
    state_size=c.c_size_t,
    **integers("reused computed generated rounds calls invalid_calls"),
    seconds=c.c_double,
)
Event = structure(
    **integers("type round"),
    text=Text,
    progress=c.POINTER(Progress),
    call=c.POINTER(Call),
    result=c.POINTER(Result),
    ticket=c.c_uint64,
    seconds=c.c_double,
    is_error=c.c_int32,
)


class Library:
    """library.NAME(...) calls benthic_NAME."""

    def __init__(self):
        self.functions = c.CDLL(str(LIBRARY))
        self.status_name.restype = self.last_error.restype = self.version.restype = c.c_char_p
        self.model_facts.restype = c.POINTER(Facts)

    def __getattr__(self, name):
        return getattr(self.functions, f"benthic_{name}")

    def outcome(self, status):
        return "ok" if status == 0 else f"{self.status_name(status).decode()}: {self.last_error().decode()}"

    def make(self, name, *arguments):
        handle = c.c_void_p()
        assert self.outcome(getattr(self, name)(*arguments, c.byref(handle))) == "ok"
        return handle

    def load(self, path, **given):
        return self.make("model_load", bytes(path), options(threads=1, **given), None, None)

    def prompt(self, text):
        prompt = self.make("prompt_create")
        assert self.prompt_add_text(prompt, text, TERMINATED, None) == 0
        return prompt

    def next(self, job, milliseconds=-1):
        event = c.POINTER(Event)()
        assert self.outcome(self.job_next(job, milliseconds, c.byref(event))) == "ok"
        return event.contents if event else None

    def until(self, job, kind):
        while (event := self.next(job)).type != kind:
            assert event.type != DONE
        return event


def options(**given):
    texts = [str(text).encode() for pair in given.items() for text in pair]
    return (c.c_char_p * (len(texts) + 2))(*texts)


@pytest.fixture(scope="module")
def library():
    return Library()


@pytest.fixture
def model(library, fixtures):
    handle = library.load(fixtures / "models" / "llama", context_size=256)
    yield handle
    library.model_free(handle)


@pytest.fixture
def agent(library, tmp_path):
    """Its model calls the tool `look` and then answers. The model's own handle is freed already."""
    replies = ["<think>", "Hm.", "</think>", "Wait.", *calls("look")], ["Seen."]
    model = library.load(write_reciter(tmp_path, *replies), context_size=2048)
    handle = library.make("agent_create", model, None, None)
    library.model_free(model)
    assert library.agent_add_tool(handle, b"look", b"Looks.", None, None) == 0
    yield handle
    library.agent_free(handle)


def test_the_library_exports_what_the_header_declares_and_nothing_else():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines() if line.split()[1] != "A"}
    assert exported == {name for _, name, _ in DECLARATIONS}


def test_the_header_is_plain_c():
    flags = ["-fsyntax-only", "-xc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror", "-"]
    assert subprocess.run(["cc", *flags], input=HEADER, text=True).returncode == 0


def test_statuses_keep_their_numbers(library):
    assert [library.status_name(number).decode() for number in range(12)] == STATUSES.split()
    assert library.status_name(-1) == library.status_name(1000) == b"unknown"


def test_the_version_is_the_programs(library, benthic):
    assert library.version().decode() in benthic("--version").stdout.split()


def test_null_in_place_of_any_pointer_is_refused_or_allowed_but_never_followed(library, model):
    conversation = library.make("conversation_from_json", b'[{"role": "user", "content": "Hi"}]', TERMINATED)
    handles = {"model": model, "prompt": library.prompt(b"Hi"), "conversation": conversation}
    handles["agent"] = library.make("agent_create", model, None, None)
    handles["job"] = library.make("logits", model, handles["prompt"], None)
    refusals = 0
    for returned, name, declared in DECLARATIONS:
        parameters = [" ".join(one.split()).rsplit(" ", 1) for one in declared.split(",") if one != "void"]
        function = getattr(library.functions, name)
        if returned != "benthic_status":
            function(*[None] * len(parameters))
            continue
        for missing_type, missing in parameters:
            may_be_null = missing in ("options", "user_data", "parameters", "result")
            if "*" not in missing_type or may_be_null or (name, missing) == ("benthic_agent_create", "conversation"):
                continue
            arguments = []
            for kind, parameter in parameters:
                if parameter in (missing, "options", "parameters", "listener", "user_data"):
                    arguments.append(None)
                elif "*" not in kind:
                    arguments.append(c.c_size_t(1))
                elif kind.endswith(f"benthic_{parameter}*"):
                    arguments.append(handles[parameter])
                else:
                    arguments.append(c.create_string_buffer(b"user" if parameter == "role" else b"a", 8))
            expected = f"invalid_argument: the argument '{missing}' is NULL"
            assert library.outcome(function(*arguments)) == expected, name
            refusals += 1
    assert refusals > 60
    for kind in ("job", "agent", "prompt", "conversation"):
        getattr(library, f"{kind}_free")(handles[kind])


def test_a_failure_clears_the_outputs(library, tmp_path):
    handle = c.c_void_p(1)
    outcome = library.outcome(library.model_load(bytes(tmp_path / "none.gguf"), None, None, None, c.byref(handle)))
    assert outcome.startswith("not_found: ") and "none.gguf" in outcome
    assert handle.value is None


def test_text_must_be_utf8(library):
    conversation = library.make("conversation_create")
    status = library.conversation_add_text(conversation, b"user", b"caf\xe9", TERMINATED)
    assert library.outcome(status) == "invalid_argument: the argument 'text' is not UTF-8 at byte 3"
    library.conversation_free(conversation)


def test_a_lack_of_memory_is_a_status():
    program = f"""
import ctypes as c, mmap, resource
library = c.CDLL({str(LIBRARY)!r})
prompt, zeros = c.c_void_p(), mmap.mmap(-1, 1 << 30)
library.benthic_prompt_create(c.byref(prompt))
resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))
print(library.benthic_prompt_add_tokens(prompt, c.byref(c.c_char.from_buffer(zeros)), c.c_size_t(1 << 28)))"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) == STATUSES.split().index("out_of_memory")


def test_a_jobs_failure_is_given_every_time(library, model):
    prompt = library.prompt(b"x" * 300)
    job = library.make("generate", model, prompt, None)
    for _ in range(2):
        assert library.outcome(library.job_wait(job, None, None, None)).startswith("context_overflow: ")
    library.job_free(job)
    library.prompt_free(prompt)


def test_facts_logits_and_states_keep_their_layout(library, model):
    facts = library.model_facts(model).contents
    assert [getattr(facts, name) for name, _ in Facts._fields_[2:]] == [256, 4096, 288, 96, 96, 2, 1]
    assert facts.architecture == b"llama"
    prompt = library.prompt(b"0123")
    jobs = [library.make("logits", model, prompt, options(last=3)), library.make("save_state", model, prompt, None)]
    library.prompt_free(prompt)
    assert library.until(jobs[0], DONE).result[0].logit_count == 3 * 288
    saved = library.until(jobs[1], DONE).result[0]
    assert c.string_at(saved.state, 8) == b"benthicB"
    jobs.append(library.make("restore_state", model, c.c_void_p(saved.state), c.c_size_t(saved.state_size), None))
    restored = library.until(jobs[2], DONE).result[0]
    assert (restored.finish, restored.token_count, restored.reused, restored.computed) == (b"computed", 4, 4, 0)
    for job in jobs:
        library.job_free(job)


def test_notices_go_to_the_handler(library, fixtures):
    lines = []
    handler = c.CFUNCTYPE(None, c.c_char_p, c.c_void_p)(lambda line, data: lines.append((line.decode(), data)))
    library.set_notice_handler(handler, c.c_void_p(7))
    library.model_free(library.load(fixtures / "models" / "llama", context_size=8192))
    library.set_notice_handler(None, None)
    assert [("4096" in line, data) for line, data in lines] == [(True, 7)]


def test_events_keep_their_layout(library, agent):
    job = library.make("agent_run", agent, b"Look.", TERMINATED, None)
    progress = library.until(job, PROGRESS).progress[0]
    assert progress.total > progress.reused == 0
    assert library.until(job, REASONING).text.data == b"Hm."
    assert library.until(job, TEXT).text.size == len("Wait.")
    message = library.until(job, MESSAGE).result[0].message[0]
    assert (message.reasoning.data, message.call_count, message.calls[0][0].name.data) == (b"Hm.", 1, b"look")
    assert message.json.data.startswith(b'{"role"')
    call_id = library.until(job, TOOL_CALL).call[0].id.data
    request = library.until(job, RUN_TOOL)
    assert (request.round, request.call[0].arguments.data) == (1, b"{}")
    ticket = c.c_uint64(request.ticket)
    assert library.next(job, 0) is None
    assert library.job_answer(job, ticket, b"dark", TERMINATED, 1) == 0
    answer = library.until(job, TOOL_RESULT)
    assert (answer.call[0].id.data, answer.text.data, answer.is_error) == (call_id, b"Error: dark", 1)
    for done in (library.until(job, DONE), library.next(job)):
        result = done.result[0]
        assert (done.round, result.finish, result.text.data) == (2, b"answered", b"Seen.")
        assert (result.rounds, result.calls, result.invalid_calls, result.generated) == (2, 1, 0, 7)
    library.job_free(job)


def test_a_running_agent_is_busy_until_its_job_is_freed(library, agent):
    job = library.make("agent_run", agent, b"Look.", TERMINATED, None)
    library.until(job, RUN_TOOL)
    second = c.c_void_p()
    assert library.outcome(library.agent_run(agent, b"Again.", TERMINATED, None, c.byref(second))).startswith("busy: ")
    library.job_free(job)
    job = library.make("agent_run", agent, b"", TERMINATED, None)
    assert library.until(job, DONE).result[0].text.data == b"Seen."
    library.job_free(job)


def test_a_cancelled_call_is_told_to_stop_and_its_late_answer_is_dropped(library, agent):
    job = library.make("agent_run", agent, b"Look.", TERMINATED, None)
    ticket = library.until(job, RUN_TOOL).ticket
    library.job_cancel(job)
    assert library.until(job, STOP_TOOL).ticket == ticket
    assert library.job_answer(job, c.c_uint64(ticket), b"late", TERMINATED, 0) == 0
    assert library.until(job, DONE).result[0].finish == b"cancelled"
    library.job_free(job)


def test_messages_are_made_of_parts(library, fixtures):
    part = structure(type=c.c_int32, data=c.c_char_p, size=c.c_size_t)
    image = (fixtures / "images" / "tall.jpg").read_bytes()
    parts = (part * 3)(part(1, b"a", TERMINATED), part(2, image, len(image)), part(3, b"", 0))
    asked = b'[{"role": "assistant", "tool_calls": [{"id": "c", "name": "f"}]}]'
    conversation = library.make("conversation_from_json", asked, TERMINATED)
    assert library.conversation_add_tool_result(conversation, b"c", b"plain", TERMINATED) == 0
    assert library.conversation_add_tool_result_parts(conversation, b"c", parts, c.c_size_t(2)) == 0
    status = library.conversation_add_parts(conversation, b"user", parts, c.c_size_t(3))
    assert "parts[2] has the type 3" in library.outcome(status)

    text = c.c_char_p()
    assert library.conversation_to_json(conversation, c.byref(text), c.byref(c.c_size_t())) == 0
    uri = "data:image/jpeg;base64," + base64.b64encode(image).decode()
    assert [message["content"] for message in json.loads(text.value)["messages"][1:]] == [
        "plain",
        [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": uri}}],
    ]
    library.free(text)
    library.conversation_free(conversation)
