"""The examples in each language, the Java package, and an installed copy of the library."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reciter import calls, write_reciter

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "release"
EXAMPLES = ROOT / "examples"
JNA = os.environ.get("BENTHIC_JNA", "/usr/share/java/jna.jar")
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

WORD = {"word": "benthic"}
# The second call repeats the first, which makes it invalid.
REPLIES = ["<think>", "Count them.", "</think>", "Counting.", *calls("count_letters", WORD, WORD)], ["Seven 🐙"]
EVENTS = """\
progress
reasoning: Count them.
text: Counting.
message: Counting. (1 calls)
tool call: count_letters {"word": "benthic"}
invalid call: count_letters: it repeats a call in the same reply
tool result: count_letters gave 7
progress
text: Seven 🐙
message: Seven 🐙 (0 calls)
done: answered after 2 rounds
"""


def run(*command, check=True, cwd=None, **environment):
    merged = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(command, env=merged, cwd=cwd, capture_output=True, encoding="utf-8", timeout=900)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def without_progress_counts(output):
    return re.sub(r"(progress: \d+ of \d+, \d+ reused\n)+", "progress\n", output)


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return write_reciter(tmp_path_factory.mktemp("counter"), *REPLIES)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The start of a command that runs a class."""
    classes = tmp_path_factory.mktemp("classes")
    sources = [*(ROOT / "java").rglob("*.java"), EXAMPLES / "Letters.java", *(ROOT / "tests" / "java").glob("*.java")]
    flags = [f"-J{flag}" for flag in QUICK_START] + ["-Xlint:all,-path", "-Werror", "-encoding", "UTF-8"]
    run("javac", *flags, "-cp", JNA, "-d", classes, *sources)
    properties = ["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", f"-Djna.library.path={BUILD}"]
    return ["java", *QUICK_START, *properties, "-cp", f"{JNA}:{classes}"]


@pytest.fixture(params=["c", "cpp", "python", "java"])
def letters(request):
    if request.param == "java":
        command = [*request.getfixturevalue("java"), "Letters"]
    elif request.param == "python":
        command = [sys.executable, "-X", "utf8", EXAMPLES / "letters.py"]
    else:
        command = [BUILD / "examples" / f"letters_{request.param}"]
    return lambda *arguments, **options: run(*command, *arguments, PYTHONPATH=BUILD / "python", **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed copy that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_every_event_reaches_every_language(letters, counter):
    output = letters(counter, "How many letters are in the word benthic?").stdout
    assert without_progress_counts(output) == EVENTS
    counts = [tuple(map(int, line)) for line in re.findall(r"progress: (\d+) of (\d+), (\d+) reused", output)]
    (_, first_total, first_reused), (last_done, last_total, last_reused) = counts[0], counts[-1]
    assert first_reused == 0 < first_total <= last_reused < last_done == last_total


def test_an_error_reaches_every_language(letters, tmp_path):
    result = letters(tmp_path / "none.gguf", "Hi", check=False)
    assert result.returncode == 1
    assert re.fullmatch(r"not_found: .*none\.gguf.*\n", result.stderr)


def test_java_agents_handle_failures_time_outs_and_cancellation(java, fixtures, tmp_path):
    first = write_reciter(tmp_path / "first", calls("work"), ["Done."], ["Again."])
    second = write_reciter(tmp_path / "second", calls("work"), calls("check"))
    seeing, image = fixtures / "models" / "qwen3vl", fixtures / "images" / "wide.png"
    assert run(*java, "AgentTest", first, second, seeing, image).stdout == "passed\n"


def test_the_program_is_installed(prefix, counter):
    assert (
        run(prefix / "bin" / "benthic", "run", counter, "Hi", "-n", "4", "-c", "128", cwd="/").stdout == "Counting.\n"
    )


def test_find_package_builds_a_chat_outside_the_checkout(prefix, smollm, tmp_path):
    shutil.copy(EXAMPLES / "chat.cpp", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(benthic 0.1 REQUIRED)
add_executable(chat chat.cpp)
target_link_libraries(chat PRIVATE benthic::benthic)
""")
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    chat = tmp_path / "build" / "chat"
    assert f"=> {prefix}/" in run("ldd", chat).stdout
    assert "Paris" in run(chat, smollm, "What is the capital of France?", cwd=tmp_path).stdout


def test_pkg_config_builds_a_c_program(prefix, counter, tmp_path):
    (description,) = prefix.rglob("benthic.pc")
    flags = run("pkg-config", "--cflags", "--libs", "benthic", PKG_CONFIG_PATH=description.parent).stdout
    run("cc", EXAMPLES / "letters.c", *shlex.split(flags), "-o", tmp_path / "letters")
    output = run(tmp_path / "letters", counter, "How many?", LD_LIBRARY_PATH=description.parents[1]).stdout
    assert without_progress_counts(output) == EVENTS
