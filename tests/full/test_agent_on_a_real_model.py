"""SmolLM2-1.7B-Instruct uses tools through `benthic agent`, with no system prompt and no call forced."""

import datetime
import json
import sys
from zoneinfo import ZoneInfo

import pytest
from agent_runs import Events, mcp_flags


@pytest.fixture(scope="module")
def agent(benthic, hub_model, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "Q8_0.gguf"
    benthic("quantize", hub_model("HuggingFaceTB/SmolLM2-1.7B-Instruct"), model, "Q8_0")
    yield lambda *flags: Events(benthic("agent", model, "--json", "--temp", 0, "-c", 2048, "-n", 200, *flags))
    model.unlink()


def test_it_answers_from_a_file(agent, tmp_path):
    (tmp_path / "boat.txt").write_text("The boat is called Marigold.\nIt is moored at berth 58.\n")
    events = agent("--root", tmp_path, "According to boat.txt, at which berth is the boat moored?")
    assert "berth 58" in events.results[-1]
    assert "58" in events.answer


def test_it_answers_with_the_time_server(agent, tmp_path):
    pytest.importorskip("mcp_server_time")
    server = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}
    before = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    events = agent(*mcp_flags(tmp_path, time=server), "--yes", "--no-files", "What is the current time in Tokyo?")
    told = datetime.datetime.fromisoformat(json.loads(events.results[-1])["datetime"])
    assert before <= told <= datetime.datetime.now(datetime.UTC)
    tokyo = told.astimezone(ZoneInfo("Asia/Tokyo"))
    assert any(f"{hour}:{tokyo.minute:02}" in events.answer for hour in (tokyo.hour, tokyo.hour % 12 or 12))
