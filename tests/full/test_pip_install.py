"""`pip install` of the Python package, into new environments."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CHAT = """
import sys, benthic
print(benthic.__file__)
print(benthic.Model(sys.argv[1], threads=1).chat("What is the capital of France?", temperature=0, max_tokens=30).text)
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """The Python of an empty environment. Builds get build/release's compiler and flags, so that ccache serves them."""
    cache = (ROOT / "build" / "release" / "CMakeCache.txt").read_text()
    settings = re.findall(r"^(CMAKE_CXX_COMPILER|BENTHIC_WERROR):\w+=(.*)", cache, re.MULTILINE)
    monkeypatch.setenv("CMAKE_ARGS", " ".join(f"-D{name}={value}" for name, value in settings))
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count())))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv" / "bin" / "python"


def check_chat(python, smollm):
    location, answer = run(python, "-I", "-c", CHAT, smollm, cwd="/").split("\n", 1)
    assert Path(location).is_relative_to(python.parents[1])
    assert "Paris" in answer


def test_a_wheel_from_the_checkout_runs_a_chat(environment, smollm, tmp_path):
    run(environment, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("benthic-*.whl")
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert {"benthic/py.typed", "benthic/_native.pyi"} <= set(names)
    assert {name.split("/")[0] for name in names} == {"benthic"}
    run(environment, "-m", "pip", "install", wheel)
    check_chat(environment, smollm)


def test_a_git_url_runs_a_chat(environment, smollm):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    run(environment, "-m", "pip", "install", "--no-cache-dir", f"git+{ROOT.as_uri()}@{commit}")
    check_chat(environment, smollm)
