"""bench/gpu, with small shapes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GPU = Path(__file__).parents[2] / "bench" / "gpu"
DEVICE = os.environ.get("BENTHIC_TEST_DEVICE", "0")


@pytest.fixture
def gpu(benthic, tmp_path):
    if not re.search(f"^vulkan:{DEVICE} ", benthic("--list-devices").stdout, re.MULTILINE):
        pytest.skip(f"there is no device vulkan:{DEVICE}")
    command = [sys.executable, GPU, "--small", "-r", "2", "--device", DEVICE, "--models", tmp_path]
    return lambda *flags: subprocess.run([*command, *flags], capture_output=True, text=True, check=False)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_it_checks_the_ops_and_reports_every_shape(gpu):
    result = gpu()
    assert result.returncode == 0, result.stderr
    assert re.search(r"The ops pass their [1-9]\d+ tests", result.stdout)
    assert ("not GPU figures" in result.stdout) == (": software, " in result.stdout)
    for label in ("prefill, depth 0", "decode, synthetic depth 4,800", "2,100 to 2,000"):
        assert len(re.findall(rf"^\| {label} \| \d", result.stdout, re.MULTILINE)) == 3
    assert "| 132,000 to 55,000 | " in result.stdout and "target" not in result.stdout


def test_a_peer_gets_its_better_figure_and_its_failures_are_listed(gpu, tmp_path):
    row = '{"n_prompt":4,"n_depth":0,"avg_ts":%s,"samples_ts":[%s],"backends":"Vulkan","gpu_info":"x"}'
    answers = f"*'-n 0 -fa 1') echo '{row % (5, 5)}';; *'-n 0 -fa 0') echo '{row % (7, 7)}';; *) echo no >&2; exit 3"
    peer = script(tmp_path / "llama-bench", f'case "$*" in {answers};; esac')
    result = gpu("dense-7b", "--no-check", "--llama", peer)
    assert result.returncode == 1
    assert re.search(r"^\| prefill, depth 0 \| [\d,.]+ \|  \| 7.0 \|", result.stdout, re.MULTILINE), result.stdout
    assert "| failed |" in result.stdout and "exit status 3: no" in result.stdout


def test_nothing_is_timed_if_an_op_is_wrong(gpu, benthic, tmp_path):
    (tmp_path / "benthic").symlink_to(benthic.path)
    script(tmp_path / "tests" / "compute_tests", "exit 1")
    result = gpu("--benthic", tmp_path / "benthic")
    assert (result.returncode, result.stdout) == (1, "") and "the ops give wrong results" in result.stderr
