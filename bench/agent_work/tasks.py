"""Thirty tasks, with what makes each of them right."""

import json
import re
from dataclasses import dataclass
from typing import Any

FILES = {
    "notes.txt": "Water the ferns on Friday.\nThe gate code is 4711.\n",
    "config.json": '{"host": "localhost", "port": 8443, "debug": false}\n',
    "prices.csv": "fruit,price\napple,3\nmango,14\nplum,6\n",
    "docs/setup.md": "# Setup\nThe installer needs version 3.11 of Python.\n",
    "docs/tides.md": "# Tides\nThe harbour is closed in February.\n",
}

Call = tuple[str, dict[str, Any]]


def _fits(wanted: Any, given: Any) -> bool:
    """A wanted string is a pattern for the whole of the given one, in either case."""
    if isinstance(wanted, dict):
        return all(name in given and _fits(value, given[name]) for name, value in wanted.items())
    if isinstance(wanted, list):
        return len(wanted) == len(given) and all(map(_fits, wanted, given))
    return bool(re.fullmatch(wanted, given, re.I | re.S) if isinstance(wanted, str) else wanted == given)


@dataclass(frozen=True)
class Task:
    text: str
    answer: tuple[str, ...] = ()  # patterns that the answer must all hold
    # For a task that acts: exactly these calls, in any order. None leaves the calls free.
    calls: tuple[Call, ...] | None = None

    def is_right(self, answer: str, calls: list[dict[str, Any]]) -> bool:
        if not answer or re.search("<tool_|The call returned:", answer):  # a copy of the prompt is no answer
            return False
        if not all(re.search(pattern, answer, re.I) for pattern in self.answer):
            return False
        if self.calls is None:
            return bool(calls)
        made = [(call["name"], json.loads(call["arguments"])) for call in calls]
        return len(made) == len(self.calls) and all(
            any(name == wanted and _fits(values, arguments) for name, arguments in made)
            for wanted, values in self.calls
        )


def _asks(text: str, *answer: str) -> Task:
    return Task(text, answer)


def _acts(text: str, *calls: Call) -> Task:
    return Task(text, calls=calls)


# By toolbox; "files" stands for the agent's own tools.
TASKS = {
    "files": [
        _asks("What is the gate code in notes.txt?", "4711"),
        _asks("Which port does config.json set?", "8443"),
        _asks("According to prices.csv, what does a mango cost?", r"\b14\b"),
        _asks("Which files are in the docs folder?", "setup", "tides"),
        _asks("Search the files for the word harbour. When is it closed?", "February"),
        _asks("Read docs/setup.md and tell me which Python version I need.", r"3\.11"),
        _asks("On which day should I water the ferns? It is in one of my files.", "Friday"),
    ],
    "facts": [
        _asks("What is the weather in Oslo?", "-3", "snow"),
        _asks("Get the weather in Lima and in Cairo.", "24", "31"),
        _asks("What is 1847 times 362?", "668,?614"),
        _asks("Divide 9177 by 23.", r"\b399\b"),
        _asks("How many km are 26.2 miles?", r"42\.2"),
        _asks("Convert 8849 metres to feet.", "29,?032"),
        _asks("How many days are there from 3 March 2025 to 19 November 2025?", r"\b261\b"),
        Task("Say hello in French.", ("bonjour|salut",), calls=()),
    ],
    "shop": [
        _asks("Has order A-1042 been shipped?", r"^(?!.*\bnot\b).*(yes|shipped)"),
        _asks("What happened to order b 2210?", "cancel"),
        _asks("How much does product P9 cost?", r"\b85\b"),
        _asks("How many orders are open?", r"\b63\b"),
        _asks("Look up order C-3377, then get the price of its product.", r"\b85\b"),
        _asks("What is the state of order Z-9999?", "unknown|not |n't|invalid|error"),
        _acts(
            "Email returns@example.org to say that the kettle leaks.",
            ("send_email", {"to": r"returns@example\.org", "text": ".*leak.*"}),
        ),
    ],
    "home": [
        _acts("Set the kitchen light to 40 percent.", ("set_light", {"room": "kitchen", "brightness": 40})),
        _acts("Turn off the light in the bedroom.", ("set_light", {"room": "bedroom", "brightness": 0})),
        _acts("Make the hall as bright as possible.", ("set_light", {"room": "hall", "brightness": 100})),
        _acts("Disarm the alarm.", ("set_alarm", {"armed": False})),
        _acts("Put eggs, rice and tea on the shopping list.", ("add_to_list", {"items": ["eggs", "rice", "tea"]})),
        _acts(
            "Add a dentist visit to my calendar on 14 May 2027 at 3 pm.",
            ("create_event", {"title": ".*dentist.*", "when": {"date": "2027-05-14", "hour": 15}}),
        ),
        _acts(
            "Arm the alarm and set the hall light to 10 percent.",
            ("set_alarm", {"armed": True}),
            ("set_light", {"room": "hall", "brightness": 10}),
        ),
        Task("What is the capital of Italy?", ("Rome",), calls=()),
    ],
}
