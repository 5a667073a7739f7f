"""The message model, rendered through the real templates of the supported families."""

import contextlib
import itertools
import json
import os
import re

import jinja2
import pytest
from template_cases import NOW, TOOLS, call, reference_render, say, trl_templates

ENDERS = {
    "llama3": "<|eot_id|>",
    "mistral": "</s>",
    "smollm": "<|im_end|>",
    "qwen2": "<|im_end|>",
    "qwen3": "<|im_end|>",
    "gemma3": "<end_of_turn>",
}


@pytest.fixture(params=ENDERS)
def family(request):
    return request.param


@pytest.fixture
def templates(family):
    found = [(name, source) for name, source in trl_templates(family) if "training" not in name]
    assert found
    return found


@pytest.fixture
def render(tool):
    def results(source, *conversations):
        job = {"template": source, "conversations": conversations, "now": int(NOW.timestamp())}
        return [json.loads(line) for line in tool("render_conversation")(input=json.dumps(job)).stdout.splitlines()]

    return results


def tool_round(number, calls=1):
    identifiers = [f"call{number:04}{index}" for index in range(calls)]
    asked = [call(name, "weather", {"place": f"MINE-place-{name}"}) for name in identifiers]
    results = [say("tool", f"MINE-result-{name}", tool_call_id=name, name="weather") for name in identifiers]
    return [say("assistant", "", tool_calls=asked), *results]


def test_the_text_is_the_references_and_the_turn_ender_is_found(render, family, templates):
    talk = [say("user", "Q"), say("assistant", "A"), say("user", "R")]
    fixed = {"add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>", "tools": None}
    # A template that refuses or drops one of these is given it in another form, which has no reference.
    optional = {
        "MINE-rule": {"messages": [say("system", "MINE-rule"), *talk]},
        "(?s)Besançon.*MINE-place.*MINE-result": {"messages": talk + tool_round(1), "tools": TOOLS},
    }
    for name, source in templates:
        conversations = [{"messages": talk}]
        for shown, conversation in optional.items():
            with contextlib.suppress(jinja2.TemplateError):
                if re.search(shown, reference_render(source, fixed | conversation)):
                    conversations.append(conversation)
        for conversation, ours in zip(conversations, render(source, *conversations), strict=True):
            assert ours["text"] == reference_render(source, fixed | conversation), name
            assert ours["ender"].lstrip().startswith(ENDERS[family]), name


def test_an_agents_history_is_all_shown_and_keeps_its_prefix(render, templates):
    messages = [say("system", "MINE-rule"), say("user", "MINE-document"), say("user", "MINE-task")]
    conversations = []
    for number in range(5):
        messages = messages + tool_round(number, calls=1 + number % 2) + [say("system", f"MINE-note-{number}")]
        conversations.append({"messages": messages, "tools": TOOLS})
    for name, source in templates:
        results = render(source, *conversations)
        assert results[-1]["text"].count("MINE") == json.dumps(messages).count("MINE"), name
        assert "Besançon" in results[-1]["text"], name
        assert "MINE" not in results[-1]["own"] and "Besançon" not in results[-1]["own"], name
        texts = [result["text"] for result in results]
        shared = [len(os.path.commonprefix(pair)) for pair in itertools.pairwise(texts)]
        assert all(before < after for before, after in itertools.pairwise(shared)), name


@pytest.mark.parametrize("prefix", ["qwen3_vl", "qwen3_8"])
def test_placeholders_give_the_text_that_lists_of_parts_give(render, fixtures, prefix):
    image = {"type": "image", "image": str(fixtures / "images" / "wide.png")}
    before, after = ({"type": "text", "text": text} for text in (" Before\n", "\nafter "))
    asking, _ = tool_round(1)
    conversations = []
    for parts in [image], [image, after], [before, image], [before, image, image, after]:
        result = say("tool", parts, tool_call_id=asking["tool_calls"][0]["id"], name="weather")
        conversations.append({"messages": [say("user", parts), asking, result], "tools": TOOLS})
    found = [(name, source) for name, source in trl_templates(prefix) if "training" not in name]
    assert found
    for name, source in found:
        for conversation, ours in zip(conversations, render(source, *conversations), strict=True):
            assert ours["text"] == reference_render(source, conversation | {"add_generation_prompt": True}), name
            assert ours["own"].count("<|image_pad|>") == json.dumps(conversation).count("wide.png"), name
