"""Turns that real templates render, played through the reply's constraint and its parser."""

import json
import os

from template_cases import TOOLS, call, reference_render, say, trl_templates

ARGUMENTS = {
    "unit": "F",
    "place": '  007 "Besançon" <b> \\ 🌊\n',
    "days": [0, 12],
    "area": {"radius": None, "exact": True},
}
# It prints a dictionary as Python does, and the constraint allows only JSON.
PRINTS_PYTHON = "qwen3_coder_v2"


def replay(tool, folder, jobs):
    lines = "".join(json.dumps(job) + "\n" for job in jobs)
    return [json.loads(line) for line in tool("replay_reply")(folder, input=lines).stdout.splitlines()]


def rendered_turn(source, message, eos):
    """What the reference renders for the message, if it lists the tools and goes on from the opening of a reply."""
    context = {"tools": TOOLS, "bos_token": "", "eos_token": eos}
    opening = reference_render(source, context | {"messages": [say("user", "Q")], "add_generation_prompt": True})
    if "weather" not in opening:
        return None
    whole = reference_render(
        source, context | {"messages": [say("user", "Q"), message], "add_generation_prompt": False}
    )
    return whole[len(opening) :] if whole.startswith(opening) else None


def assert_round_trips(tool, folder, family, eos):
    cases = []
    for name, source in trl_templates(family):
        arguments = {key: value for key, value in ARGUMENTS.items() if key != "area" or name != PRINTS_PYTHON}
        calls = [("weather", arguments), ("time", {})][: 1 if family.startswith("llama") else 2]
        asked = [call(f"abcdefgh{number}", *pair) for number, pair in enumerate(calls)]
        thoughtful = say("assistant", "Wait.", tool_calls=asked, reasoning_content="Hm.\n\nSo.")
        for message in (thoughtful, say("assistant", "", tool_calls=asked)):
            if "training" not in name and (turn := rendered_turn(source, message, eos)):
                cases.append((name, turn, calls, {"template": source, "tools": TOOLS, "replies": [turn]}))
    assert cases
    for (name, turn, calls, _), result in zip(cases, replay(tool, folder, [case[-1] for case in cases]), strict=True):
        assert result["ended"], f"{name} was refused at {turn[len(os.path.commonprefix([turn, result['said']])) :]!r}"
        assert [(called, json.loads(arguments)) for called, arguments in result["calls"]] == calls, name
        assert list(json.loads(result["calls"][0][1])) == list(calls[0][1]), name
        assert result["text"] == ("Wait." if "Wait." in turn else ""), name
        assert result["reasoning"] == ("Hm.\n\nSo." if "Hm." in turn else ""), name
