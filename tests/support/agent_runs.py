"""Runs `benthic agent` on the scripted model, and reads its events."""

import json
import sys
from pathlib import Path

SUPPORT = Path(__file__).parent
MODELS = SUPPORT.parent / "fixtures" / "models"


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}</tool_call>"


class Events(list):
    def __init__(self, process):
        super().__init__(map(json.loads, process.stdout.splitlines()))
        self.notices = process.stderr

    def of(self, kind):
        return [event for event in self if event["type"] == kind]

    @property
    def results(self):
        """What the model read, in the order of its calls."""
        texts = {event["id"]: event["text"] for event in self.of("tool_result")}
        return [texts[event["id"]] for event in self.of("tool_call")]

    @property
    def answer(self):
        return self[-1]["text"]


class ScriptedAgent:
    """A rule is (when, reply), as in scripted_model.h. Where none applies, the model says "Done."."""

    def __init__(self, program, folder, model=MODELS / "llama"):
        self.program = program
        self.folder = folder
        self.model = model

    def arguments(self, rules, *flags):
        script = self.folder / "script.json"
        script.write_text(json.dumps([*rules, ("", "Done.")]))
        return [str(part) for part in (self.model, "--script", script, "-c", 16384, *flags)]

    def __call__(self, rules, *flags, **options):
        return self.program(*self.arguments(rules, *flags), timeout=300, start_new_session=True, **options)

    def events(self, rules, *flags, **options):
        return Events(self(rules, "--json", *flags, **options))


def mcp_flags(folder, **servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return "--mcp", folder / "mcp.json"


def stdio_mock(log, *quirks):
    return {"command": sys.executable, "args": ["-S", str(SUPPORT / "mcp_mock.py"), str(log), *quirks]}
