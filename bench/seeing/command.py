"""Measure the vision encoder in its real shape, on random weights."""

import argparse
import base64
import functools
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from pathlib import Path

import numpy as np
from PIL import Image
from serving.client import Client, call
from serving.command import PROGRAM, Failure, count, run
from serving.process import BENTHIC, Server, serve

from .model import write_checkpoint

SIDE = 768
MEMORY_SIDES = (256, 512, 768, 1024)


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.program: Path = arguments.program
        self.llama: Path | None = arguments.llama
        self.threads = str(arguments.threads)
        self.folder = folder
        write_checkpoint(folder / "source")

    def model(self, kind: str) -> Path:
        path = self.folder / f"{kind}.gguf"
        if not path.exists():
            subprocess.run(
                [self.program, "quantize", self.folder / "source", path, kind], check=True, capture_output=True
            )
        return path

    def image(self, side: int) -> Path:
        path = self.folder / f"{side}.png"
        coarse = np.random.default_rng(side).integers(0, 256, (side // 8, side // 8, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize((side, side), Image.Resampling.NEAREST).save(path)
        return path

    def ours(self, kind: str) -> float:
        flags = ["--image", str(self.image(SIDE)), "-p", "?", "-n", "1", "-t", self.threads, "--cache-disk", "0"]
        command: list[str | Path] = [self.program, "run", self.model(kind), "--json", *flags]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        return float(json.loads(result.stdout)["image_seconds"])

    def theirs(self, llama: Path, kind: str, flash_attention: str) -> float:
        model = self.model(kind)
        flags = [
            "-m",
            str(model),
            "--mmproj",
            str(model.with_name(f"mmproj-{model.name}")),
            "--image",
            str(self.image(SIDE)),
        ]
        flags += [
            "-p",
            "?",
            "-n",
            "1",
            "-c",
            "2048",
            "-t",
            self.threads,
            "-fa",
            flash_attention,
            "--no-warmup",
            "--jinja",
            "-lv",
            "3",
        ]
        result = subprocess.run(
            [llama / "llama-mtmd-cli", *flags], capture_output=True, text=True, errors="replace", check=False
        )
        if not (found := re.search(r"encoding done in (\d+) ms", result.stdout + result.stderr)):
            raise Failure(f"llama-mtmd-cli reported no time:\n{result.stderr[-2000:]}")
        return int(found[1]) / 1000

    def compare(self, repetitions: int) -> None:
        print(
            f"| {SIDE} x {SIDE} | benthic (s) | llama.cpp, flash attention on (s) | Off (s) | Ratio |\n|---|--:|--:|--:|--:|"
        )
        for kind in ("F16", "Q8_0"):
            rounds = [
                [
                    self.ours(kind),
                    *(self.theirs(self.llama, kind, flag) for flag in ("on", "off") if self.llama),
                ]
                for _ in range(repetitions)
            ]
            ours, *theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
            peer = f"{theirs[0]:.1f} | {theirs[1]:.1f} | {min(theirs) / ours:.2f}" if theirs else "| |"
            print(f"| {kind} | {ours:.1f} | {peer} |", flush=True)

    def server(self) -> AbstractContextManager[Server]:
        return serve(f"{BENTHIC} -t {self.threads}", self.program, str(self.model("Q8_0")))

    def ask(self, server: Server, side: int, before: str, after: str) -> float:
        address = "data:image/png;base64," + base64.b64encode(self.image(side).read_bytes()).decode()
        parts = [{"text": before}, {"type": "image_url", "image_url": {"url": address}}, {"text": after}]
        start = time.perf_counter()
        call(server.url, "/v1/chat/completions", {"messages": [{"role": "user", "content": parts}], "max_tokens": 1})
        return time.perf_counter() - start

    def memory(self) -> None:
        print("\n| Q8_0 | Patches | Seconds | Peak memory (MiB) |\n|---|--:|--:|--:|")
        for side in MEMORY_SIDES:
            with self.server() as server:
                seconds = self.ask(server, side, "", "?")
                status = Path("/proc", str(server.process.pid), "status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
            print(f"| {side} x {side} | {(side // 16) ** 2:,} | {seconds:.1f} | {peak:.0f} |", flush=True)

    def sharing(self) -> None:
        with self.server() as server, ThreadPoolExecutor() as pool:
            ask = functools.partial(self.ask, server, SIDE)
            with closing(Client(server.url)) as client:
                client.send("/completion", json.dumps({"prompt": "a", "ignore_eos": True, "stream": True}).encode())
                events = (time.perf_counter() for line in client.connection.getresponse() if line.startswith(b"data:"))
                first = pool.submit(ask, "See: ", "What is it?")
                times = list(itertools.takewhile(lambda _: not first.done(), events))
            wait = max(later - earlier for earlier, later in itertools.pairwise(times))
            print(
                f"\nBeside the first request, of {first.result():.1f} s, a stream waited at most {1000 * wait:.0f} ms."
            )
            for name, seconds in (
                ("another question", ask("See: ", "Where is it?")),
                ("another place", ask("Now: ", "?")),
            ):
                print(
                    f"The same image with {name}: {1000 * seconds:.0f} ms, {seconds / first.result():.2%} of the first."
                )


def _measure(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        parts = {
            "speed": lambda: bench.compare(arguments.repetitions),
            "memory": bench.memory,
            "sharing": bench.sharing,
        }
        for name in [arguments.only] if arguments.only else parts:
            parts[name]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, default=PROGRAM, metavar="PATH", help="benthic")
    add("--llama", type=Path, metavar="FOLDER", help="holds llama-mtmd-cli, built for this processor")
    add("-t", "--threads", type=count, default=len(os.sched_getaffinity(0)))
    add("-r", "--repetitions", type=count, default=3, help="of each engine, taken in turn (default: 3)")
    add("--only", choices=["speed", "memory", "sharing"])
    run(parser, _measure)
