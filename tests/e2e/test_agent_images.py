"""Images in `benthic agent`: in tasks, from files and from MCP servers."""

import base64
import json
import shutil

import pytest
from agent_runs import MODELS, ScriptedAgent, call, mcp_flags, stdio_mock
from model_fixtures.expected import read_expected

SEEING = MODELS / "qwen3vl"
PAD = json.loads((SEEING / "config.json").read_text())["image_token_id"]
WIDE = MODELS.parent / "images" / "wide.png"
WIDE_TOKENS = 8 * 3  # 61 x 27 pixels, in squares of 8
READS_WIDE = [("TASK", call("read_file", path="wide.png"))]


@pytest.fixture
def agent(tool, tmp_path):
    shutil.copy(WIDE, tmp_path)
    return ScriptedAgent(tool("scripted_agent"), tmp_path, SEEING)


def images_seen(events):
    return events.of("message")[-1]["prompt_ids"].count(PAD) / WIDE_TOKENS


def test_a_task_has_its_images_first(agent):
    expected = list(read_expected(SEEING, "expected-one")[0])
    for flags, typed in (["--image", WIDE, "What is it?"], None), (["-i"], f"/image {WIDE}\nWhat is it?\n"):
        assert agent.events([], "--no-files", *flags, input=typed).of("message")[0]["prompt_ids"] == expected


def test_read_file_shows_an_image_which_is_saved_whole_and_resumed(agent, tmp_path):
    events = agent.events(READS_WIDE, "TASK", "--save", "talk.json", cwd=tmp_path)
    (result,) = events.of("tool_result")
    assert result["images"] == [{"media_type": "image/png", "width": 61, "height": 27}]
    assert images_seen(events) == 1
    assert json.loads((tmp_path / "talk.json").read_text())["messages"][2]["content"] == [
        {"type": "text", "text": "wide.png is an image of 61 x 27 pixels:\n"},
        {
            "type": "image_url",
            "image_url": {"url": "data:image/png;base64," + base64.b64encode(WIDE.read_bytes()).decode()},
        },
    ]

    (tmp_path / "wide.png").unlink()
    before = events.of("message")[-1]["prompt_ids"]
    after = agent.events([], "More.", "--resume", "talk.json", cwd=tmp_path).of("message")[0]["prompt_ids"]
    assert after[: len(before)] == before
    refused = agent([], "More.", "--resume", "talk.json", "--no-mmproj", cwd=tmp_path, check=False)
    assert "this model reads only text" in refused.stderr


def test_an_image_that_cannot_be_shown_is_an_error_for_the_model(agent, tmp_path):
    def result(*flags):
        events = agent.events(READS_WIDE, "TASK", *flags, cwd=tmp_path)
        assert (events.answer, images_seen(events)) == ("Done.", 0)
        return events.results[0]

    assert result("--no-mmproj") == "Error: wide.png is an image, which you cannot see: you read only text"
    assert "Error: the result's images take" in result("--image-min-tokens", 16384)
    (tmp_path / "wide.png").write_bytes(WIDE.read_bytes()[:300])
    assert result().startswith("Error: wide.png is a damaged PNG image")


def test_a_servers_images_reach_the_model(agent, tmp_path):
    def events_of(*flags):
        calls = [call("picture", text=text) for text in ("wide.png", "cut.png")]
        servers = mcp_flags(tmp_path, mock=stdio_mock(tmp_path / "log", "pictures"))
        return agent.events([("TASK", "\n".join(calls))], "TASK", "--no-files", "-y", *servers, *flags, cwd=tmp_path)

    (tmp_path / "cut.png").write_bytes(WIDE.read_bytes()[:300])
    events = events_of()
    assert images_seen(events) == 2
    assert events.results[0] == "Taken.\n\n"
    assert events.results[1].startswith("Error: Taken.\nthe result's image is a damaged PNG image")

    note = "[Here is an image of 61 x 27 pixels, which you cannot see: you read only text]"
    assert events_of("--no-mmproj").results[0] == f"Taken.\n{note}\n{note}"
