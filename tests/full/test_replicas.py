"""Two replicas behind the smg router, with the flags that docs/server.md gives. Everything listens on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from servers import wait_until
from serving.client import Client, call, events
from serving.process import free_port

FLAGS = ["--policy", "cache_aware", "--disable-tokenizer-autoload", "--health-check-interval-secs", "5"]
TOPICS = ["Tides", "Bread", "Orbits", "Chess", "Glass", "Wolves", "Maps", "Rain"]


@pytest.fixture
def replicas(serve, smollm):
    return [serve(smollm, "--alias", "smollm", "-t", 1, "-c", 2048) for _ in range(2)]


@pytest.fixture
def router(replicas, tmp_path):
    """The router's URL, once it has found both replicas."""
    smg = shutil.which("smg", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    if smg is None:
        pytest.skip("smg is neither beside Python nor on the PATH")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [smg, "launch", *FLAGS, "--worker-urls", *(replica.url for replica in replicas)]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--prometheus-host",
        "127.0.0.1",
        "--prometheus-port",
        free_port(),
    ]
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    log = tmp_path / "smg.log"

    def has_both():
        assert process.poll() is None, log.read_text()
        with suppress(ConnectionError):
            return sum(worker["is_healthy"] for worker in call(url, "/workers")["workers"]) == 2

    with (
        log.open("w") as output,
        subprocess.Popen(list(map(str, command)), env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(has_both, "smg to find both replicas")
            yield url
        finally:
            process.kill()


class Conversation:
    def __init__(self, topic):
        self.messages = [{"role": "system", "content": f"{topic} are what you know about. " * 8}]
        self.usages = []

    def body(self):
        return {"model": "smollm", "messages": self.messages, "max_tokens": 4, "temperature": 0}

    def ask(self):
        self.messages.append({"role": "user", "content": f"Give fact {len(self.usages) + 1}."})

    def take_turn(self, url):
        self.ask()
        answer = call(url, "/v1/chat/completions", self.body())
        self.messages.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"]})
        self.usages.append(answer["usage"])


def served(replicas):
    return [replica.call("/status")["totals"]["requests"] for replica in replicas]


def replica_of_turn(conversation, router, replicas):
    before = served(replicas)
    conversation.take_turn(router)
    return [now - then for now, then in zip(served(replicas), before, strict=True)].index(1)


def test_conversations_stick_to_a_replica_and_its_cache(router, replicas):
    conversations = [Conversation(topic) for topic in TOPICS]
    homes = [replica_of_turn(each, router, replicas) for each in conversations]
    assert set(homes) == {0, 1}
    for _ in range(2):
        # An order in which taking the replicas in turn would not do.
        for number in (3, 0, 6, 5, 7, 1, 2, 4):
            conversation = conversations[number]
            assert replica_of_turn(conversation, router, replicas) == homes[number]
            earlier, latest = conversation.usages[-2:]
            assert latest["prompt_tokens_details"]["cached_tokens"] >= earlier["prompt_tokens"]


def test_killing_a_replica_loses_no_later_request_and_changes_no_answer(router, replicas):
    conversations = [Conversation(topic) for topic in TOPICS]
    homes = [replica_of_turn(each, router, replicas) for each in conversations]
    victim, survivor = replicas[homes[0]], replicas[1 - homes[0]]
    orphan = conversations.pop(0)
    orphan.ask()
    expected = victim.call("/v1/chat/completions", orphan.body())["choices"][0]["message"]["content"]
    [before] = served([survivor])
    victim.process.kill()
    victim.wait()

    with closing(Client(router)) as client:
        stream = client.fetch("/v1/chat/completions", json.dumps(orphan.body() | {"stream": True}).encode())
    deltas = [choice["delta"] for chunk in events(stream) for choice in chunk["choices"]]
    assert "".join(delta.get("content") or "" for delta in deltas) == expected != ""
    for conversation in conversations * 3:
        conversation.take_turn(router)
    assert served([survivor]) == [before + 1 + 3 * len(conversations)]
