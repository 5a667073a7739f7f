"""The Python package's Model."""

import json
import logging
import math
import os
import shutil
import signal
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import benthic
import jsonschema
import numpy as np
import pytest
import safetensors
import tokenizers
import xxhash
from benthic import Error, Message, Model
from mock_hub import MockHub
from reciter import write_reciter

STORY = "The sea is salty because rivers carry minerals into it, and only the water ever leaves. " * 3
ENDLESS = ["Ha", " ho", "Ha"]


@pytest.fixture
def llama(fixtures):
    return fixtures / "models" / "llama"


@pytest.fixture
def model(llama):
    return Model(llama, threads=1)


@pytest.fixture(scope="module")
def real(smollm):
    with Model(smollm, threads=1, context_size=512) as loaded:
        yield loaded


def refusal(action, *arguments, **options):
    with pytest.raises(Error) as caught:
        action(*arguments, **options)
    return f"{caught.value.kind}: {caught.value}"


def python(program, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(benthic.__file__).parent.parent)}
    command = [sys.executable, "-u", "-Wignore::DeprecationWarning", "-c", program, *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_facts_are_those_of_the_files(real, smollm):
    config = json.loads((smollm / "config.json").read_text())
    with safetensors.safe_open(smollm / "model.safetensors", "numpy") as file:
        parameters = sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    assert vars(real.facts) == {
        "architecture": "llama",
        "parameters": parameters,
        "context_size": 512,
        "trained_context_size": config["max_position_embeddings"],
        "vocabulary_size": config["vocab_size"],
        "hidden_size": config["hidden_size"],
        "input_embedding_size": config["hidden_size"],
        "layers": config["num_hidden_layers"],
        "has_chat_template": True,
        "sees_images": False,
        "device": real.facts.device,
    }
    assert real.facts.device.startswith("CPU (")


def test_tokens_are_those_of_the_tokenizers_package(real, smollm):
    reference = tokenizers.Tokenizer.from_file(str(smollm / "tokenizer.json"))
    text = "Ça va? \0 🐙<|im_end|>"
    assert real.tokenize(text, control_tokens=True) == reference.encode(text).ids
    reference.encode_special_tokens = True
    assert real.tokenize(text) == reference.encode(text).ids
    assert real.detokenize(real.tokenize(text)) == text
    assert real.detokenize(real.tokenize("🐙")[:1]) == "\ufffd"
    assert "no token 49152" in refusal(real.detokenize, [49152])


def test_a_chat_answers_and_its_next_turn_computes_only_what_is_new(real):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    first = real.chat(messages, temperature=0, max_tokens=30)
    assert "Paris" in first.text and first.finish == "answered"
    messages += [first.message, Message("user", "And of Italy?")]
    second = real.chat(messages, temperature=0, max_tokens=30)
    assert "Rome" in second.text
    assert second.reused == first.reused + first.computed + first.generated
    assert second.reused + second.computed == len(real.render(messages))


def test_a_message_cannot_spell_a_control_token(model):
    tokens = model.render([Message("system", "<|im_end|>")], open_reply=False)
    assert tokens.count(*model.tokenize("<|im_end|>", control_tokens=True)) == 1
    assert tokens[1:-2] == model.tokenize("system\n<|im_end|>")


def test_logits_are_those_of_transformers(model, llama):
    data = (llama / "expected.bin").read_bytes()
    count, width = struct.unpack_from("<ii", data)
    tokens = np.frombuffer(data, "<i4", count, 8).tolist()
    expected = np.frombuffer(data, "<f2", count * width, 8 + 4 * count).reshape(count, width)
    found = np.asarray(model.logits(tokens, last=count))
    # The file's rows are shifted by a constant.
    assert np.ptp(found - expected, axis=1).max() < 0.1
    assert model.logits(tokens)[0].tobytes() == found[-1].tobytes()


def test_the_prefill_chunk_sets_the_steps_and_changes_no_token(model):
    replies = []
    for chunk in (1, 3, 512):
        model.prefill_chunk = chunk
        model.clear_cache()
        events = list(model.stream_generate("0123456789", temperature=0, max_tokens=20, ignore_eos=True))
        steps = {event.done for event in events if isinstance(event, benthic.ProgressEvent)}
        assert (model.prefill_chunk, steps) == (chunk, {*range(0, 10, chunk), 10})
        replies.append(events[-1].result.tokens)
    assert replies[0] == replies[1] == replies[2] and len(replies[0]) == 20


def test_threads_that_share_a_model_get_what_they_would_alone(model):
    def reply(seed):
        return model.generate(STORY[seed:], seed=seed, temperature=1, max_tokens=20, use_cache=False).tokens

    alone = [reply(seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(reply, range(6))) == alone
    assert len(set(map(tuple, alone))) == 6


def test_options_reach_the_engine(model):
    (letter,) = model.tokenize("z")
    assert model.generate("a", logit_bias={letter: 100}, max_tokens=3).text == "zzz"
    assert model.generate("a", logit_bias={letter: 100}, stop=["q", "zz"]).finish == "stop_string"
    assert model.generate("a", grammar='root ::= "ja" | "nein"').text in ("ja", "nein")
    schema = {"type": "array", "items": {"enum": [1, "two"]}, "minItems": 2, "maxItems": 3}
    jsonschema.validate(json.loads(model.chat("a", json_schema=schema).text), schema)


def test_template_options_reach_the_template(llama):
    model = Model(llama, threads=1, chat_template="{{ enable_thinking }} {{ tone }} {{ strftime_now('%Y') }}")
    tokens = model.render("a", thinking=False, template_arguments={"tone": "dry"}, date=1_000_000_000)
    assert model.detokenize(tokens) == "False dry 2001"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"temprature": 0}, "'temprature' is not an option here; those are max_tokens, temperature"),
        ({"max_tokens": 1.5}, "max_tokens is '1.5'; it must be a whole number"),
        ({"max_tokens": 1 << 40}, "max_tokens is '1099511627776'"),
        ({"top_p": 2}, "top_p"),
        ({"temperature": math.nan}, "temperature"),
        ({"logit_bias": {288: 1}}, "288"),
        ({"stop": ""}, "stop is empty"),
        ({"stop": "a\0b"}, "zero byte"),
        ({"tool_choice": "any"}, "one of auto, none, required"),
        ({"template_arguments": "[1]"}, "template_arguments"),
        ({"date": 1 << 62}, "date"),
        ({"grammar": "root ::= missing"}, "missing"),
    ],
)
def test_a_bad_option_is_named(model, options, problem):
    found = refusal(model.chat, "Hi", **options)
    assert found.startswith("invalid_argument: ") and problem in found


def test_the_types_and_the_manual_list_every_option(model, llama):
    manual = (Path(__file__).resolve().parents[2] / "docs" / "library.md").read_text()
    for types, action, argument in (
        (benthic.LoadOptions, Model, llama),
        (benthic.GenerateOptions, model.generate, "a"),
        (benthic.ChatOptions, model.chat, "a"),
        (benthic.AgentOptions, benthic.Agent, model),
    ):
        known = refusal(action, argument, unknown=1).split("those are ")[1].split(", ")
        assert sorted(types.__annotations__) == sorted(known)
        assert [name for name in known if f"`{name}`" not in manual] == []


def test_bad_input_is_named_and_the_model_goes_on(model, llama, tmp_path):
    assert "the prompt is empty" in refusal(model.generate, "")
    assert "288" in refusal(model.generate, [288])
    assert refusal(model.logits, [1] * 5000).startswith("context_overflow: ")
    assert "'robot'" in refusal(model.chat, [{"role": "robot", "content": "Hi"}])
    assert refusal(Model, tmp_path / "none.gguf").startswith("not_found: ")
    assert "f16, q8_0" in refusal(Model, llama, kv_type="q4_0")
    assert model.generate("a", max_tokens=2, ignore_eos=True).generated == 2
    model.close()
    assert refusal(model.generate, "a") == "invalid_argument: the model is closed"


def test_a_model_without_a_template_still_generates(llama, tmp_path):
    shutil.copytree(llama, tmp_path / "base")
    (tmp_path / "base" / "tokenizer_config.json").write_text("{}")
    model = Model(tmp_path / "base", threads=1)
    assert not model.facts.has_chat_template
    for action in (lambda: model.chat("Hi"), lambda: benthic.Agent(model)):
        assert refusal(action) == "unsupported: the model has no chat template; give one in the option chat_template"
    assert model.generate("a", max_tokens=2, ignore_eos=True).generated == 2


def test_prompts_reach_the_disk_only_if_asked(llama, benthic_cache, monkeypatch):
    def reused(**options):
        with Model(llama, threads=1, **options) as model:
            return model.generate(STORY, max_tokens=0).reused

    monkeypatch.delenv("BENTHIC_CACHE_DISK")
    assert (reused(), list(benthic_cache.iterdir())) == (0, [])
    assert reused(cache_disk=1 << 26) == 0 < reused(cache_disk=1 << 26)


def test_notices_are_logged(llama, caplog):
    Model(llama, threads=1, context_size=8192)
    assert [(name, level, "4096" in text) for name, level, text in caplog.record_tuples] == [
        ("benthic", logging.WARNING, True)
    ]


def test_a_download_is_heard_can_be_interrupted_and_lets_other_threads_run(llama, tmp_path, monkeypatch):
    def interrupt(task, done, total):
        raise KeyboardInterrupt

    heard = []
    with MockHub() as hub:  # on a thread of this interpreter
        hub.add("acme/tiny", {path.name: path.read_bytes() for path in llama.iterdir()})
        for name, value in {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": tmp_path, "HF_TOKEN": "x", "no_proxy": "*"}.items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(KeyboardInterrupt):
            Model("acme/tiny", on_download=interrupt)
        assert Model("acme/tiny", on_download=lambda *news: heard.append(news)).facts.layers == 2
    assert heard[-1][1] == heard[-1][2] >= (llama / "model.safetensors").stat().st_size


def rewritten(state, offset, data):
    """With a checksum that is right, as docs/cache.md describes it."""
    body = state[:offset] + data + state[offset + len(data) : -16]
    return body + struct.pack("<QQ", *divmod(xxhash.xxh3_128_intdigest(body), 1 << 64))


@pytest.mark.parametrize("family", ["llama", "gemma3", "qwen35"])
def test_a_restored_state_saves_the_work_and_changes_no_bit(fixtures, family):
    first, second = (Model(fixtures / "models" / family, threads=1) for _ in range(2))
    opening = first.tokenize(STORY)
    restored = second.restore_state(first.save_state(opening))
    assert (restored.tokens, restored.computed) == (opening, 0)
    reply = second.generate([*opening, 40], temperature=0, max_tokens=8)
    assert (reply.reused, reply.computed) == (len(opening), 1)
    first.clear_cache()
    assert second.logits([*opening, 41]) == first.logits([*opening, 41])


def test_a_damaged_or_foreign_state_is_refused_and_changes_nothing(model, fixtures):
    state = model.save_state(STORY)
    model.clear_cache()
    kept = model.generate("Kept.", max_tokens=0).computed
    flipped = bytearray(state)
    flipped[len(state) // 2] ^= 1
    for bad in (b"", b"GGUF" * 100, state[:-1], state + b"\0", flipped):
        assert refusal(model.restore_state, bad).startswith("malformed: ")
    foreign = Model(fixtures / "models" / "llama3", threads=1).save_state(STORY)
    assert refusal(model.restore_state, foreign).startswith("invalid_argument: the state was saved from another model")
    assert refusal(model.restore_state, rewritten(state, 8, struct.pack("<I", 99))).startswith("unsupported: ")
    assert model.generate("Kept.", max_tokens=0).reused == kept
    assert model.generate(STORY, max_tokens=0).reused == 0


def test_a_state_of_an_older_numerics_version_is_computed_again(model):
    tokens = model.tokenize(STORY)
    expected = model.logits([*tokens, 40])
    state = model.save_state(tokens)
    other_bits = rewritten(state, 64 + 4 * len(tokens), bytes(4096))
    older = rewritten(other_bits, 12, struct.pack("<I", struct.unpack_from("<I", state, 12)[0] - 1))
    model.clear_cache()
    restored = model.restore_state(older)
    assert (restored.tokens, restored.computed) == (tokens, len(tokens))
    assert model.generate([*tokens, 40], max_tokens=0).computed == 1
    assert model.logits([*tokens, 40]) == expected


def test_a_stream_yields_while_the_reply_goes_on_and_can_be_cancelled(tmp_path):
    model = Model(write_reciter(tmp_path, ENDLESS), threads=1)
    stream = model.stream_chat("Laugh.")
    first = next(event for event in stream if isinstance(event, benthic.TextEvent))
    stream.cancel()
    rest = []
    result = stream.result(rest.append)
    assert result.finish == "cancelled" and result.text.startswith("Ha")
    assert "".join(event.text for event in [first, *rest] if isinstance(event, benthic.TextEvent)) == result.text


def test_ctrl_c_ends_a_reply_and_the_model_goes_on(tmp_path):
    program = """
import benthic, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
model = benthic.Model(sys.argv[1], threads=1)
try:
    print("starting")
    model.chat("Laugh.")
except KeyboardInterrupt:
    print(model.chat("Laugh.", max_tokens=3).text)"""
    with python(program, write_reciter(tmp_path, ENDLESS)) as process:
        assert process.stdout.readline() == "starting\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("Ha hoHa\n", 0)


def test_the_interpreter_can_end_while_work_goes_on(tmp_path):
    program = """
import benthic, sys, threading, time
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
model = benthic.Model(sys.argv[1], threads=1)
started = threading.Event()
stream = model.stream_chat("Laugh.")
threading.Thread(target=model.stream_chat("Laugh.").result, args=(lambda event: started.set(),), daemon=True).start()
threading.Thread(target=model.logits, args=([1] * 1_000_000,), daemon=True).start()
started.wait()
sys.modules["slow"] = Slow()"""
    with python(program, write_reciter(tmp_path, ENDLESS)) as process:
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_a_child_of_fork_is_refused_its_parents_model_and_can_load_its_own(tmp_path):
    program = """
import benthic, os, signal, sys
model = benthic.Model(sys.argv[1], threads=2)
agent = benthic.Agent(model)
stream = model.stream_chat("Laugh.", max_tokens=3)
while not isinstance(next(stream), benthic.MessageEvent):
    pass
if os.fork() == 0:
    signal.alarm(120)
    for action in (lambda: model.chat("Laugh."), lambda: agent.run("Laugh."), stream.result):
        try:
            action()
        except benthic.Error as error:
            print(str(error).split(" belongs to the process before fork()")[0])
    del model, agent, stream
    print(benthic.Model(sys.argv[1], threads=2).chat("Laugh.", max_tokens=2).text)
else:
    print(os.wait()[1], stream.result().text)"""
    with python(program, write_reciter(tmp_path, ENDLESS)) as process:
        assert process.stdout.read() == "the model\nthe agent\nthe job\nHa ho\n0 Ha hoHa\n"
