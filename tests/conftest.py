"""Fixtures that the Python tests share."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

# This import reads the HF_* variables, so it has to come before any test changes them.
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from servers import Server, with_markers

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / os.environ.get("BENTHIC_TEST_PRESET", "release")
MODEL_FILES = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


class Program:
    """Runs a program: program("pull", name, input="text", env={"NAME": "value or None"}, check=False).

    Returns the CompletedProcess, whose output is text unless text=False. With check, the default, a non-zero exit fails
    the test and shows stderr.
    """

    def __init__(self, path):
        assert Path(path).is_file(), f"{path} is not built; run scripts/test"
        self.path = Path(path)

    def __fspath__(self):
        return str(self.path)

    def __call__(self, *arguments, input=None, env=None, check=True, text=True, timeout=1800, **options):
        merged = {**os.environ, **(env or {})}
        if isinstance(input, str):
            input = input.encode()
        if input is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            input=input,
            env={name: str(value) for name, value in merged.items() if value is not None},
            capture_output=True,
            timeout=timeout,
            **options,
        )
        if check:
            assert result.returncode == 0, f"exit status {result.returncode}: {result.stderr.decode(errors='replace')}"
        if text:
            result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode(errors="replace")
        return result

    def error(self, *arguments, **options):
        """Expects a refusal: no crash, nothing on stdout, and one error line at the end of stderr. Returns that line."""
        result = self(*arguments, check=False, **options)
        assert result.returncode in (1, 2), f"exit status {result.returncode}: {result.stderr}"
        assert result.stdout == ""
        line = result.stderr.splitlines()[-1]
        assert line.startswith("benthic: error: "), result.stderr
        return line


def download(repository, name):
    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    for pause in (5, 20):
        try:
            return Path(hf_hub_download(repository, name))
        except Exception as error:
            print(f"downloading {repository}/{name} failed, trying again: {error}")
            time.sleep(pause)
    return Path(hf_hub_download(repository, name))


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keeps fixtures of every scope out of the user's own BENTHIC_CACHE.

    The disk cache is off unless a test asks for it, so that two runs which are compared both do their work. Models
    run on the CPU unless a test names a device.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENTHIC_CACHE_DISK", "0")
        patch.setenv("BENTHIC_DEVICE", "cpu")
        patch.setenv("BENTHIC_CACHE", str(tmp_path_factory.mktemp("benthic-cache")))
        yield


@pytest.fixture(autouse=True)
def benthic_cache(tmp_path_factory, monkeypatch):
    """Each test's own, empty BENTHIC_CACHE."""
    folder = tmp_path_factory.mktemp("benthic-cache")
    monkeypatch.setenv("BENTHIC_CACHE", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def benthic():
    """The built program, as a Program."""
    return Program(BUILD / "benthic")


@pytest.fixture(scope="session")
def tool():
    """tool("NAME") is the Program built from tests/tools/LAYER/NAME.cpp."""
    return lambda name: Program(BUILD / "tests" / name)


@pytest.fixture(scope="session")
def llama_tool():
    """llama_tool("llama-quantize") is that Program from $BENTHIC_LLAMA_BIN or the PATH, or else the test is skipped."""

    def find(name):
        path = shutil.which(name, path=os.environ.get("BENTHIC_LLAMA_BIN") or None)
        if path is None:
            pytest.skip(f"{name} is not in $BENTHIC_LLAMA_BIN or on the PATH")
        return Program(path)

    return find


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "tests" / "fixtures"


@pytest.fixture(scope="session")
def hub_model():
    """hub_model("owner/repo", files=(...)) is the folder in the Hugging Face cache that holds those files."""

    @functools.cache
    def folder(repository, files):
        return [download(repository, name) for name in files][0].parent

    return lambda repository, files=MODEL_FILES: folder(repository, tuple(files))


@pytest.fixture(scope="session")
def smollm(hub_model):
    """The safetensors folder of SmolLM2-135M-Instruct."""
    return hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def cached_model(tmp_path_factory):
    """A folder for HF_HUB_CACHE that lists one model, sea/small:Q8_0, with no weights."""
    cache = tmp_path_factory.mktemp("hub")
    repository, commit = cache / "models--sea--small", "a" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "snapshots" / commit / "small-Q8_0.gguf").write_bytes(b"GGUF")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    return cache


@pytest.fixture
def serve(benthic):
    """serve(MODEL, *flags) starts `benthic serve`, and is its Server until the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(
            Server([benthic.path, "serve", "--port", 0, *arguments], **options)
        )


@pytest.fixture(scope="session")
def server(benthic, smollm):
    """A Server on SmolLM2-135M-Instruct, named smollm, that all tests share. A cache_salt gives a test a cold cache."""
    with Server([benthic.path, "serve", smollm, "--port", 0, "--alias", "smollm", "--cache-disk", 0]) as started:
        yield started


@pytest.fixture(scope="session")
def start_scripted(tool, smollm, tmp_path_factory):
    """start_scripted(rules, *flags) is a Server, named scripted, on the model of tests/support/scripted_model.h.

    A rule is {"when": ..., "reply": ...} or that pair. The tokenizer is SmolLM2's with `markers` added, or else the one
    in the folder `tokenizer`. The template is SmolLM2's, or else the text `template`. Other keywords go to the Script:
    context, seconds_per_token, opening and ender. Use it in a `with` statement.
    """

    @functools.cache
    def marked(markers):
        return with_markers(smollm, tmp_path_factory.mktemp("tokenizer"), markers)

    def start(rules, *flags, markers=("<think>", "</think>"), tokenizer=None, template=None, env=None, **script):
        folder = tmp_path_factory.mktemp("script")
        script["rules"] = [rule if isinstance(rule, dict) else {"when": rule[0], "reply": rule[1]} for rule in rules]
        (folder / "script.json").write_text(json.dumps(script))
        command = [tool("scripted_server").path, smollm, "--port", 0, "--script", folder / "script.json"]
        command += ["--tokenizer", tokenizer or marked(tuple(markers))]
        if template is not None:
            (folder / "template.jinja").write_text(template, encoding="utf-8")
            command += ["--chat-template-file", folder / "template.jinja"]
        return Server([*command, *flags], env)

    return start


@pytest.fixture
def scripted(start_scripted):
    """As start_scripted, for a server that lasts until the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(start_scripted(*arguments, **options))
