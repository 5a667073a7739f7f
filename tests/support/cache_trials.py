"""Ways to harm the disk cache, each with the check that answers do not change. The models are the tiny fixtures."""

import ctypes
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

KINDS = ("llama", "gemma3", "qwen35", "qwen4exp")
NOT_SAVED = "some prompts were not saved to the disk cache"


def drop_root_powers():
    """Makes file permissions apply to the next program, even under root."""
    capbset_drop, dac_override = 24, 1
    ctypes.CDLL(None).prctl(capbset_drop, dac_override, 0, 0, 0)


def entries_in(cache):
    return sorted(cache.glob("state/*/*/*"))


class Trial:
    """One model, one random prompt and one empty cache."""

    def __init__(self, benthic, fixtures, folder, seed):
        self.benthic = benthic
        self.random = random.Random(seed)
        self.cache = folder / "cache"
        self.environment = {**os.environ, "BENTHIC_CACHE": str(self.cache), "BENTHIC_CACHE_DISK": ""}
        self.model = shutil.copytree(fixtures / "models" / KINDS[seed % len(KINDS)], folder / "model")
        prompt = "".join(self.random.choices("bcdfgjkqvwxz0123456789", k=self.random.randint(700, 1500)))
        self.arguments = ["run", self.model, "--raw", "--json", "-p", prompt, "-n", 16, "--ignore-eos", "-s", seed]
        self.arguments += ["-t", 1, "-b", 128, "-c", 2048]
        self.cold = self.run("--cache-disk", 0)

    def run(self, *arguments, **options):
        result = self.benthic(*self.arguments, *arguments, env=self.environment, **options)
        return json.loads(result.stdout) | {"stderr": result.stderr}

    def answer(self, **options):
        reply = self.run(**options)
        assert reply["ids"] == self.cold["ids"]
        return reply

    def check_recovery(self):
        first = self.answer()
        assert self.answer()["computed"] == 0
        return first


def kill_while_writing(trial):
    """Returns whether the signal came before the run had ended."""
    wanted = trial.random.randint(1, 5)
    command = [trial.benthic, *map(str, trial.arguments)]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=trial.environment, **quiet) as process:
        # An entry's folder appears just before its bytes are written.
        while process.poll() is None and len(list(trial.cache.glob("state/*/*/"))) < wanted:
            time.sleep(0.0001)
        process.kill()
    assert process.returncode in (0, -signal.SIGKILL)
    trial.check_recovery()
    return process.returncode != 0


def spoil(trial, harm):
    trial.answer()
    entries = entries_in(trial.cache)
    victims = trial.random.sample(entries, trial.random.choice([1, 3, len(entries)]))
    for path in victims:
        path.write_bytes(harm(bytearray(path.read_bytes())))
    reply = trial.check_recovery()
    if len(victims) == len(entries):
        assert reply["reused"] == 0


def flip_bytes(trial):
    def flip(data):
        data[trial.random.randrange(len(data))] ^= trial.random.randint(1, 255)
        return data

    spoil(trial, flip)


def cut_files(trial):
    spoil(trial, lambda data: data[: trial.random.choice([0, 4096, len(data) - 1, trial.random.randrange(len(data))])])


def refuse_writes_midway(trial):
    """A limit on the size of files stands in for a full disk; it binds root too."""
    limit = trial.random.choice([0, trial.random.randrange(4096), trial.random.randrange(4096, 8192)])
    reply = trial.answer(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert reply["stderr"].count(NOT_SAVED) == 1 and "File too large" in reply["stderr"]
    trial.check_recovery()


def make_read_only(trial):
    """A read-only cache still serves, and its damaged entries are still misses."""
    trial.answer()
    is_damaged = trial.random.random() < 0.5
    for path in entries_in(trial.cache) if is_damaged else []:
        path.write_bytes(path.read_bytes()[:-1])
    paths = [trial.cache, *trial.cache.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    try:
        reply = trial.answer(preexec_fn=drop_root_powers)
        probe = subprocess.run(["touch", trial.cache / "probe"], preexec_fn=drop_root_powers, capture_output=True)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert reply["reused" if is_damaged else "computed"] == 0
    assert (NOT_SAVED in reply["stderr"]) == (is_damaged and probe.returncode != 0)


def change_one_weight_byte(trial):
    """The file keeps its name, inode, size and date."""
    trial.answer()
    path = trial.model / "model.safetensors"
    status = path.stat()
    with path.open("r+b") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        tensors = json.loads(file.read(start - 8))
        weights = [tensor for name, tensor in tensors.items() if name.endswith(".weight")]
        first, end = trial.random.choice(weights)["data_offsets"]
        # A low byte, so that the weight stays finite.
        file.seek(start + trial.random.randrange(first, end, 4))
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 0x40]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    trial.cold = trial.run("--cache-disk", 0)
    assert trial.check_recovery()["reused"] == 0


HARMS = (kill_while_writing, flip_bytes, cut_files, refuse_writes_midway, make_read_only, change_one_weight_byte)
