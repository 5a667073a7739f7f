"""The disk cache of `benthic run`, and `benthic cache`."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cache_trials import HARMS, KINDS, Trial, entries_in

# The fixture's vocabulary has no token of several digits, and a page of its state takes 32 KiB.
DIGITS = "".join(map(str, range(1000)))


@pytest.fixture(autouse=True)
def default_budget(monkeypatch):
    monkeypatch.delenv("BENTHIC_CACHE_DISK")


@pytest.fixture
def run(benthic, fixtures):
    def reply(prompt, *arguments, **options):
        common = ("--raw", "--json", "-n", 1, "--ignore-eos", "--temp", 0, "-t", 1)
        result = benthic("run", fixtures / "models/llama", *common, "-p", prompt, *arguments, **options)
        return json.loads(result.stdout) | {"stderr": result.stderr}

    return reply


def test_a_second_run_over_a_file_computes_nothing_and_prints_the_same(benthic, smollm, tmp_path, benthic_cache):
    document = tmp_path / "log.txt"
    document.write_text("".join(f"Buoy {number} reported calm water.\n" for number in range(30)))
    command = ("run", smollm, "-f", document, "-n", 8, "--seed", 1, "-t", 2, "-c", 1024)
    first = benthic(*command, "What did the buoys report?")
    inodes = [path.stat().st_ino for path in entries_in(benthic_cache)]
    second = benthic(*command, "What did the buoys report?")
    count = int(re.search(r"prompt: (\d+) tokens, 0 reused", first.stderr)[1])
    assert count > 256 and f"{count} reused, 0 computed" in second.stderr
    assert second.stdout == first.stdout != ""
    assert [path.stat().st_ino for path in entries_in(benthic_cache)] == inodes
    assert json.loads(benthic(*command, "--json", "Was it calm?").stdout)["computed"] < 15


@pytest.mark.parametrize("model", KINDS)
def test_another_question_computes_nothing_of_the_document_on_any_kind_of_model(benthic, fixtures, tmp_path, model):
    document = tmp_path / "digits.txt"
    document.write_text(DIGITS[:700] + "\n")

    def ask(question, *flags):
        common = ("-f", document, "--json", "-n", 4, "--ignore-eos", "--temp", 0, "-t", 1)
        return json.loads(benthic("run", fixtures / "models" / model, *common, *flags, question).stdout)

    first = ask("Who?")
    # The last token of a reply is sampled and never computed.
    assert int(benthic("cache").stdout.splitlines()[1].split()[2]) == len(first["prompt_ids"]) + 3
    second = ask("How?")
    assert second["reused"] > 700
    assert second["ids"] == ask("How?", "--cache-disk", 0)["ids"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("harm", HARMS)
def test_harm_changes_no_answer(benthic, fixtures, tmp_path, harm, seed):
    harm(Trial(benthic, fixtures, tmp_path, seed))


def test_only_flags_that_change_the_state_split_the_cache(run):
    run(DIGITS[:300])
    for flags in (("-ctk", "q8_0"), ("--rope-freq-base", 500), ("--rope-scale", 2), ("--cache-salt", "x")):
        assert [run(DIGITS[:300], *flags)["reused"] for _ in range(2)] == [0, 300], flags
    for flags in (("-t", 2), ("-b", 7), ("-c", 512), ("--placement", "mapped"), ("--cache-ram", 0)):
        assert run(DIGITS[:300], *flags)["reused"] == 300, flags
    assert run(DIGITS[:300], env={"BENTHIC_ISA": "scalar"})["reused"] == 300


def test_turned_off_it_neither_writes_nor_reads(run, benthic_cache):
    run(DIGITS[:300], "--cache-disk", 0)
    run(DIGITS[:300], env={"BENTHIC_CACHE_DISK": 0})
    assert list(benthic_cache.iterdir()) == []
    run(DIGITS[:300], "--cache-disk", "1G", env={"BENTHIC_CACHE_DISK": 0})
    assert run(DIGITS[:300], "--cache-disk", 0)["reused"] == 0
    assert run(DIGITS[:300])["reused"] == 300


def test_a_small_budget_keeps_the_start_of_a_prompt(run, benthic_cache):
    run(DIGITS[:1000], "--cache-disk", "130K")
    assert sum(path.stat().st_size for path in entries_in(benthic_cache)) <= 130 * 1024
    assert run(DIGITS[:1000])["reused"] == 3 * 128


def test_processes_share_the_cache_at_once(run):
    prompts = [DIGITS[: 500 + 100 * index] for index in range(4)]
    cold = [run(prompt, "-n", 20, "--cache-disk", 0)["ids"] for prompt in prompts]
    with ThreadPoolExecutor(4) as pool:
        assert [reply["ids"] for reply in pool.map(lambda prompt: run(prompt, "-n", 20), prompts)] == cold
    again = [run(prompt, "-n", 20) for prompt in prompts]
    assert [(reply["ids"], reply["computed"]) for reply in again] == [(ids, 0) for ids in cold]


def test_a_place_that_cannot_be_used_costs_only_a_notice(run, benthic_cache):
    (benthic_cache / "state").write_text("mine")
    assert f"the disk cache is off: {benthic_cache}/state is not a folder" in run(DIGITS[:300])["stderr"]
    assert (benthic_cache / "state").read_text() == "mine"


def test_another_users_folder_is_left_alone(benthic, run, benthic_cache):
    run(DIGITS[:300])
    try:
        os.chown(benthic_cache / "state", os.getuid() + 1, -1)
    except OSError:
        pytest.skip("only root can give a folder away")
    reply = run(DIGITS[:300])
    assert reply["reused"] == 0 and "belongs to another user" in reply["stderr"]
    assert "belongs to another user" in benthic.error("cache", "clear")


def test_list_trim_and_clear(benthic, run, fixtures, benthic_cache):
    assert re.fullmatch(rf"0 B of .* in {re.escape(str(benthic_cache))}/state\n", benthic("cache").stdout)
    run(DIGITS[:300], "--cache-salt", "old")
    for path in entries_in(benthic_cache):
        os.utime(path, (86400, 86400))
    run(DIGITS[:600])
    _, newer, older, total = benthic("cache", "list", env={"BENTHIC_CACHE_DISK": "2G", "TZ": "UTC"}).stdout.splitlines()
    assert newer.split()[2:4] == ["600", "1"] and newer.endswith(f"{fixtures}/models/llama (f16)")
    assert older.split()[2:6] == ["300", "1", "1970-01-02", "00:00"] and older.endswith("(f16, salted)")
    assert " of 2.0 GiB in " in total

    assert benthic("cache", "trim").stdout.startswith("0 B freed")
    benthic("cache", "trim", "100K")
    assert "salted" not in benthic("cache").stdout
    assert run(DIGITS[:600])["reused"] == 256

    (benthic_cache / "models").mkdir()
    assert benthic("cache", "clear").stdout.endswith(" freed, 0 B left\n")
    assert sorted(path.name for path in benthic_cache.rglob("*")) == ["models", "state"]


def test_mistakes_are_named(benthic, fixtures):
    assert "list, trim" in benthic.error("cache", "purge")
    assert "cache clear takes no size" in benthic.error("cache", "clear", "1G")
    assert "such as 512M" in benthic.error("cache", "trim", "lots")
    assert "--cache-disk" in benthic.error("run", fixtures / "models/llama", "hello", "--cache-disk", "-1")
    assert "BENTHIC_CACHE_DISK is 'lots'" in benthic.error("cache", env={"BENTHIC_CACHE_DISK": "lots"})
