"""What the program offers a shell, and its manual page. tests/full/test_shells.py runs the shells themselves."""

import re

import pytest


@pytest.fixture
def offer(benthic, cached_model):
    """offer("run --te") is whether files fit at the end of that line, and the words that do."""

    def ask(line):
        words = [f"--word={word}" for word in line.split(" ")]
        kind, *rows = benthic("completions", "bash", *words, env={"HF_HUB_CACHE": cached_model}).stdout.splitlines()
        return {"files": True, "words": False}[kind], [row.split("\t")[0] for row in rows]

    return ask


@pytest.fixture(scope="module")
def helps(benthic):
    """Each command's --help."""
    names = re.findall(r"^  (\w+) ", benthic("--help").stdout, re.MULTILINE)
    return {name: benthic(name, "--help").stdout for name in names}


def flags_in(help):
    labels = re.findall(r"^  (\S.*?)(?:  |$)", help, re.MULTILINE)
    return {flag for label in labels for flag in re.findall(r"(?<!\S)--?[a-z][\w-]*", label)} - {"-h"}


@pytest.mark.parametrize(
    ("line", "files", "words"),
    [
        ("r", False, ["run", "rm"]),
        ("--v", False, ["--version"]),
        ("help se", False, ["serve"]),
        ("nonsense ", False, []),
        ("run ", True, ["sea/small:Q8_0"]),
        ("run -t 2 --raw sea/small:", True, ["sea/small:Q8_0"]),
        ("run x -md ", True, ["sea/small:Q8_0"]),
        ("run x ", False, []),
        ("run -m x ", False, []),
        ("run x -f ", True, []),
        ("run x --top", False, ["--top-k", "--top-p"]),
        ("run x -ctk ", False, ["f16", "q8_0"]),
        ("run x --cache-type-k=q", False, ["--cache-type-k=q8_0"]),
        ("run x --file=", True, []),
        ("run x --temp -", False, []),
        ("run x -- --top", False, []),
        ("run x -h --help --see", False, ["--seed"]),
        ("quantize x ", True, []),
        ("bench x y ", True, ["sea/small:Q8_0"]),
        ("cache ", False, ["list", "trim", "clear"]),
        ("serve --jinj", False, []),
    ],
)
def test_what_fits_at_the_cursor_is_offered(offer, line, files, words):
    assert offer(line) == (files, words)


def test_every_command_and_flag_of_the_help_is_offered(offer, helps):
    assert offer("")[1] == list(helps)
    for command, help in helps.items():
        assert set(offer(f"{command} -")[1]) == flags_in(help)


def test_the_manual_page_has_every_command_and_flag_of_the_help(benthic, helps):
    page = benthic("manual").stdout.replace("\\-", "-")
    parts = dict(re.findall(r"^\.SH benthic (\w+)\n(.*?)(?=^\.SH )", page, re.MULTILINE | re.DOTALL))
    assert list(parts) == list(helps)
    for command, help in helps.items():
        text = parts[command]
        for heading, other in re.findall(r"^(\.SS .*\n)As for \\fB(\w+)", text, re.MULTILINE):
            text += parts[other].split(heading)[1].split(".SS")[0]
        labels = re.findall(r"^\.TP\n\\fB\\&(.*)\\fR", text, re.MULTILINE)
        assert flags_in("".join(f"  {label}\n" for label in labels)) == flags_in(help) - {"--help"}
