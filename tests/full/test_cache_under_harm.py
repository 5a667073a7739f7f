"""The disk cache, through 200 rounds of each harm, and on file systems that really are full or read-only."""

import json
import shutil
import subprocess

import pytest
from cache_trials import HARMS, NOT_SAVED, Trial, kill_while_writing

ROUNDS = 200
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.parametrize("harm", HARMS)
def test_no_round_gives_a_wrong_answer(benthic, fixtures, tmp_path, harm):
    outcomes = []
    for seed in range(ROUNDS):
        outcomes.append(harm(Trial(benthic, fixtures, tmp_path / str(seed), seed)))
        shutil.rmtree(tmp_path / str(seed))
    if harm is kill_while_writing:
        print(f"{sum(outcomes)} of {ROUNDS} runs were killed before they ended")
        assert sum(outcomes) > ROUNDS / 2


def run_on_small_disk(trial, script):
    """Runs a shell script in which "$@" is the trial's command and the cache is on a private disk of 100 KiB."""
    trial.cache.mkdir()
    mount = 'mount -t tmpfs -o size=100k tmpfs "$BENTHIC_CACHE"'
    options = {"env": trial.environment, "capture_output": True, "text": True}
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "sh", "-c", mount], **options).returncode != 0:
        pytest.skip("this user cannot mount a tmpfs in a namespace of its own")
    command = [*OWN_MOUNTS, "sh", "-ec", f"{mount}; {script}", "sh", trial.benthic, *map(str, trial.arguments)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, check=True, **options)
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(reply["ids"] == trial.cold["ids"] for reply in replies)
    return replies, result.stderr


def test_a_full_disk_keeps_what_fitted(benthic, fixtures, tmp_path):
    replies, stderr = run_on_small_disk(Trial(benthic, fixtures, tmp_path, 0), '"$@" --cache-disk 1G; "$@"')
    assert NOT_SAVED in stderr and "No space left on device" in stderr
    assert replies[1]["reused"] == 256


def test_the_default_budget_leaves_a_small_disk_room(benthic, fixtures, tmp_path):
    script = '"$@"; head -c 75k /dev/zero >"$BENTHIC_CACHE/other"'
    _, stderr = run_on_small_disk(Trial(benthic, fixtures, tmp_path, 0), script)
    assert NOT_SAVED not in stderr


def test_a_read_only_disk_is_still_read(benthic, fixtures, tmp_path):
    script = '"$@" --cache-disk 90K; mount -o remount,bind,ro "$BENTHIC_CACHE"; "$@" --cache-disk 1G'
    replies, stderr = run_on_small_disk(Trial(benthic, fixtures, tmp_path, 0), script)
    assert NOT_SAVED in stderr and "Read-only file system" in stderr
    assert replies[1]["reused"] == 256
