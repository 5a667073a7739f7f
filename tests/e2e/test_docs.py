"""What the manual names must exist: links, files, commands, flags and environment variables."""

import functools
import itertools
import re

import pytest
from manual import PAGES, README, ROOT, anchors, commands, links, spans

FLAG = re.compile(r"--?[a-z][a-z0-9-]*")
# Flags of llama.cpp, ik_llama.cpp and Docker that the manual names on their own.
OTHER_PROGRAMS_FLAGS = {"-crs", "-rtr", "--add-host", "--fuse-qkv", "--fuse-gate-up-exps"}
FOLDERS = ("bench", "cmake", "examples", "include", "java", "python", "scripts", "src", "tests", "tools", ".ci")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def flags_in(words):
    return [name for word in words if FLAG.fullmatch(name := word.split("=")[0])]


@functools.cache
def text_under(*folders):
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    skipped = {"fixtures", "__pycache__"}
    return "".join(path.read_text(errors="replace") for path in files if skipped.isdisjoint(path.parts))


@pytest.fixture(scope="module")
def command_names(benthic):
    return re.findall(r"^  (\w+) ", benthic("--help").stdout, re.MULTILINE)


@pytest.fixture(scope="module")
def takes(benthic):
    """takes(command, flag). Flags are checked before anything is done, and the last one here is always wrong."""
    return functools.cache(
        lambda command, flag: f"unknown option {flag};" not in benthic.error(command, flag, "--z", "--z")
    )


@every_page
def test_links_lead_somewhere(page):
    dead = []
    for link in links(page):
        if re.match(r"https?:", link):
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(link)
    assert dead == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(README)}
    assert [page.name for page in PAGES if page not in {README, *listed}] == []


@every_page
def test_files_exist(page):
    words = [word for span in spans(page) for word in span.split()] + list(itertools.chain(*commands(page)))
    # Capitals stand for a name of the reader's choice.
    paths = [
        word for word in words if "/" in word and word.split("/")[0] in FOLDERS and not re.search("[A-Z]{2}", word)
    ]
    assert [path for path in paths if not any(ROOT.glob(path.rstrip("/)")))] == []


@every_page
def test_commands_take_the_flags_that_they_are_given(page, benthic, command_names, takes):
    wrong = []
    for words in commands(page) + [span.split() for span in spans(page)]:
        for piped, group in itertools.groupby(words, lambda word: word in ("|", "&&")):
            program, *arguments = group
            if piped or program.split("/")[-1] != "benthic" or not arguments or not arguments[0].islower():
                continue
            if arguments[0] in command_names:
                wrong += [(arguments[0], flag) for flag in flags_in(arguments) if not takes(arguments[0], flag)]
            elif benthic(arguments[0], check=False).returncode != 0:
                wrong.append(arguments[0])
    assert wrong == []


@every_page
def test_flags_exist(page, command_names, takes):
    named = {flag for span in spans(page) if span.startswith("-") for flag in flags_in(span.split())}
    named |= {flag for words in commands(page) if words[0].startswith("bench/") for flag in flags_in(words)}
    scripts = text_under("bench", "scripts", "tools")
    unknown = [
        flag
        for flag in sorted(named - OTHER_PROGRAMS_FLAGS)
        if not re.search(rf"[\"'[]{flag}[\"'\] ]", scripts) and not any(takes(name, flag) for name in command_names)
    ]
    assert unknown == []


@every_page
def test_variables_exist(page):
    code = text_under(*FOLDERS) + (ROOT / "CMakeLists.txt").read_text()
    assert {name for name in re.findall(r"BENTHIC_\w+", page.read_text()) if name not in code} == set()
