"""Replay concurrent agent conversations that share a system prompt, and compare the servers' wall times."""

import argparse
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .client import Json, call
from .command import Failure, count, new_parser, run
from .process import BENTHIC, PLACEHOLDERS, serve
from .prose import Prose

# Spelled out, since servers' defaults differ. Greedy replies of a small model loop, which would flatter speculation.
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}


@dataclass(frozen=True)
class Workload:
    system: str
    results: list[list[str]]  # what the tool returns, by conversation and round
    reply_tokens: int


@dataclass(frozen=True)
class Outcome:
    seconds: float
    prompt: int
    reused: int
    generated: int


def _ask(url: str, model: str, messages: list[Json], tokens: int, seed: int) -> Json:
    body = {"model": model, "messages": messages, "max_tokens": tokens, "ignore_eos": True, "seed": seed, **SAMPLING}
    answer: Json = call(url, "/v1/chat/completions", body)
    if "choices" not in answer or "usage" not in answer:
        raise Failure(f"a reply lacks choices or usage: {answer}")
    return answer


def _converse(url: str, model: str, workload: Workload, label: str, conversation: int) -> list[Json]:
    """Each server gets its own replies back, as from a real agent, so that its cache holds them."""
    messages: list[Json] = [{"role": "system", "content": f"{label}\n{workload.system}"}]
    usages = []
    for number, result in enumerate(workload.results[conversation], 1):
        messages.append(
            {"role": "user", "content": f"Task {conversation + 1}, step {number}. The tool returned:\n{result}"}
        )
        answer = _ask(url, model, messages, workload.reply_tokens, seed=1000 * conversation + number)
        messages.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"] or ""})
        usages.append(answer["usage"])
    return usages


def replay(url: str, workload: Workload, label: str) -> Outcome:
    model = call(url, "/v1/models")["data"][0]["id"]
    # An unrelated request brings the weights into memory before the clock starts.
    _ask(url, model, [{"role": "user", "content": "Count: " + "one, two, " * 16}], tokens=8, seed=0)
    conversations = range(len(workload.results))
    start = time.perf_counter()
    with ThreadPoolExecutor(len(conversations)) as pool:
        talks = [pool.submit(_converse, url, model, workload, label, each) for each in conversations]
        usages = [usage for talk in talks for usage in talk.result()]
    return Outcome(
        seconds=time.perf_counter() - start,
        prompt=sum(usage["prompt_tokens"] for usage in usages),
        reused=sum((usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0) for usage in usages),
        generated=sum(usage["completion_tokens"] for usage in usages),
    )


def table(outcomes: dict[str, list[Outcome]]) -> str:
    lines = [
        "| Server | Wall time (s) | Range (s) | Against the first | Prompt tokens | Reused | Computed | Generated |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    first = statistics.median(each.seconds for each in next(iter(outcomes.values())))
    for name, runs in outcomes.items():
        seconds = [each.seconds for each in runs]
        median = statistics.median(seconds)
        columns = zip(
            *((each.prompt, each.reused, each.prompt - each.reused, each.generated) for each in runs), strict=True
        )
        cells = [name, f"{median:.1f}", f"{min(seconds):.1f} to {max(seconds):.1f}", f"{median / first:.2f}x"]
        cells += [f"{statistics.median(column):,.0f}" for column in columns]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _named(text: str) -> tuple[str, str]:
    name, _, target = text.partition("=")
    if not name or not target:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=URL or NAME=COMMAND")
    return name, target


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add(
        "--server",
        type=_named,
        action="append",
        metavar="NAME=TARGET",
        help=f"a URL, or a command that is started anew for each run; {PLACEHOLDERS} (default: benthic={BENTHIC})",
    )
    add("-r", "--repetitions", type=count, default=3, help="runs of each server, taken in turn (default: 3)")
    add("--conversations", type=count, default=4, help="at once (default: 4)")
    add("--rounds", type=count, default=10, help="in each (default: 10)")
    add("--system-tokens", type=count, default=2000, help="of the shared system prompt (default: 2000)")
    add("--result-tokens", type=count, default=200, help="of each round's tool result (default: 200)")
    add("--reply-tokens", type=count, default=64, help="of each reply (default: 64)")
    return parser


def _compare(arguments: argparse.Namespace) -> None:
    servers = arguments.server or [("benthic", BENTHIC)]
    outcomes: dict[str, list[Outcome]] = {name: [] for name, _ in servers}
    if len(outcomes) < len(servers):
        raise Failure("two servers have the same name")
    prose = Prose(arguments.program, arguments.model)
    rounds, conversations = range(arguments.rounds), range(arguments.conversations)
    workload = Workload(
        system=prose.take(arguments.system_tokens),
        results=[[prose.take(arguments.result_tokens) for _ in rounds] for _ in conversations],
        reply_tokens=arguments.reply_tokens,
    )
    for repetition in range(arguments.repetitions):
        for name, target in servers if repetition % 2 == 0 else reversed(servers):
            if target.startswith(("http://", "https://")):
                # A server that is not restarted must not find an earlier run in its cache.
                outcome = replay(target, workload, f"Run {random.randrange(10**7, 10**8)}.")
            else:
                with serve(target, arguments.program, arguments.model) as server:
                    outcome = replay(server.url, workload, f"Run {10**7 + repetition}.")
            outcomes[name].append(outcome)
            print(f"{name}: {outcome.seconds:.1f} s, {outcome.reused:,} of {outcome.prompt:,} reused", file=sys.stderr)
    print(table(outcomes))
    expected = len(rounds) * len(conversations) * workload.reply_tokens
    if uneven := [name for name, runs in outcomes.items() if any(each.generated != expected for each in runs)]:
        raise Failure(f"{', '.join(uneven)} did not generate {expected} tokens in every run, so the work differs")


def main() -> None:
    run(_parser(), _compare)
