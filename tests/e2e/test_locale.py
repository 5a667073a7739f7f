"""A locale changes no result. Turkish has a decimal comma, its own names for dates, and no capital I for i."""

import subprocess

import pytest
from test_library_python import python

LOCALE = "tr_TR.UTF-8"
TEMPLATE = "{{ 1.5 + '2.25'|float }} {{ 'TITLE i'|lower|upper }} {{ [1234567, 0.5]|tojson }} {{ strftime_now('%B') }}"
RENDERED = "3.75 TITLE I [1234567, 0.5] January"
SCHEMA = '{"enum": [0.25]}'

# An application that takes on its user's locale, and with it the library.
APPLICATION = """
import locale, sys, benthic
locale.setlocale(locale.LC_ALL, sys.argv[1])
model = benthic.Model(sys.argv[2], threads=1, chat_template=sys.argv[3])
print(locale.localeconv()["decimal_point"])
print(model.detokenize(model.render("Hi", date=86400 * 9)))
print(model.chat("Hi", json_schema=sys.argv[4], max_tokens=20, temperature=0).text.strip())
print(model.generate("Hi", temperature=0.75, top_p=0.9, seed=1, max_tokens=16, ignore_eos=True).tokens)
"""


@pytest.fixture(scope="module")
def locales(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "UTF-8", folder / LOCALE], check=True)
    return folder


def test_the_program_gives_the_same_reply(benthic, fixtures, locales):
    def reply(locale):
        flags = ["-t", 1, "-n", 16, "--temp", 0.75, "--top-p", 0.9, "--seed", 1, "--ignore-eos"]
        environment = {"LOCPATH": locales, "LC_ALL": locale}
        return benthic("run", fixtures / "models" / "llama", "İyi", *flags, env=environment, text=False).stdout

    assert reply(LOCALE) == reply("C") != b""


def test_the_library_gives_the_same_prompt_and_reply(fixtures, locales, monkeypatch):
    monkeypatch.setenv("LOCPATH", str(locales))

    def lines(locale):
        with python(APPLICATION, locale, fixtures / "models" / "llama", TEMPLATE, SCHEMA) as process:
            return process.stdout.read().splitlines()

    plain = lines("C")
    assert plain[:3] == [".", RENDERED, "0.25"]
    assert lines(LOCALE) == [",", *plain[1:]]
