"""bench/compare, on stand-ins for the engines whose speeds follow from their flags."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from comparison.engines import sweep_samples

COMPARE = Path(__file__).parents[2] / "bench" / "compare"

STAND_IN = """#!{python} -S
import json, os, sys
from pathlib import Path

here = Path(sys.argv[0])
engine = here.parent.name
with open(here.parent.parent / "calls", "a") as calls:
    print(engine, here.name, *sys.argv[1:], file=calls)

def flag(name, default):
    return [*sys.argv, "1"][sys.argv.index(name) + 1] if name in sys.argv else default

flash = flag("-fa", "1") in ("1", "on")
wide = flag("-ctk", "f16") == "f16"
if engine == "ik" and not flash:
    sys.exit("no | luck")

def speed(prefill, depth):
    # In milliseconds a token. Without flash attention llama.cpp is slower at first, and the fastest peer at depth.
    if engine == "ours":
        start, slope = 5, 0.001 if wide else 0.0005
    elif engine == "ik":
        start, slope = 8 if flag("-rtr", "0") != "0" else 9, 0.004 if wide else 0.0015
    else:
        start, slope = (10, 0.008) if flash else (14, 0.002)
    return (10 if prefill else 1) * 1000 / (start + slope * depth)

def count_graphs(total):
    if "SKIP_GRAPHS" in os.environ:
        run, skip, period = map(int, os.environ["SKIP_GRAPHS"].split())
        skipped = sum(run <= graph % period < run + skip for graph in range(total))
        print("skipped", skipped, "of", total, "graphs", file=sys.stderr)

repetitions = int(flag("-r", "1"))
if "-gp" in sys.argv:
    depth, tokens = map(int, flag("-gp", "").split(","))
    count_graphs(repetitions * (depth // 512 + tokens))
    print(json.dumps([dict(n_prompt=depth, samples_ts=[1] + [speed(False, depth)] * (repetitions - 1))], indent=1))
elif here.name == "llama-sweep-bench":
    count_graphs(int(flag("-c", "")) // 512 + 2 * int(flag("-n", "")))
    for depth in range(0, int(flag("-c", "")), 512 * int(flag("--sweep-stride", ""))):
        print(json.dumps(dict(n_kv=depth, speed_pp=speed(True, depth), speed_tg=speed(False, depth))))
elif here.name == "llama-batched-bench":
    print("| PP | S_TG t/s |\\n|---|---|\\n| 1 |", speed(False, int(flag("-npp", ""))), "|", file=sys.stderr)
else:
    rows = [
        dict(n_prompt=prompt, n_depth=int(depth), n_parallel=int(count), load_mode="packed",
             step_bytes=10**8 + 25000 * int(depth), bandwidth=0 if "--no-bandwidth" in sys.argv else 25e9,
             samples_ts=[speed(prompt, int(depth)) * int(count) ** 0.5] * int(flag("-r", "")))
        for prompt, tokens in ((512, flag("-p", "")), (0, flag("-n", ""))) if tokens != "0"
        for depth in flag("-d", "0").split(",") for count in flag("--parallel", "1").split(",")
    ]
    if engine == "llama":
        count_graphs(int(flag("-d", "0")) // 512 + repetitions * (int(flag("-p", "")) // 512 + int(flag("-n", ""))))
    print("\\n".join(map(json.dumps, rows)) if engine == "ours" else json.dumps(rows, indent=1))
"""


@pytest.fixture
def compare(tmp_path):
    """compare(...) gives the output, and the commands that ran."""
    for name in (
        "ours/benthic",
        *(f"{peer}/llama-{tool}bench" for peer in ("llama", "ik") for tool in ("", "sweep-", "batched-")),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(STAND_IN.format(python=sys.executable))
        (tmp_path / name).chmod(0o755)
    (tmp_path / "smol135-q8_0.gguf").touch()

    def run(*arguments):
        (tmp_path / "calls").write_text("")
        flags = "--benthic ours --llama llama --ik ik/llama-bench --models . --results results.jsonl".split()
        result = subprocess.run(
            [sys.executable, COMPARE, *flags, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result, (tmp_path / "calls").read_text().splitlines()

    return run


def row_of(result, test):
    [line] = [line for line in result.stdout.splitlines() if f"| {test} |" in line]
    return [cell.strip() for cell in line.split("|")[3:-1]]


def test_the_ratio_is_to_the_best_setup_whose_kv_is_as_precise_as_ours(compare):
    result, calls = compare("depth/smol135*")
    assert row_of(result, "decode, depth 0")[:3] == ["200.0", "125.0", "ik_llama.cpp `-fa 1 -rtr 1`"]
    assert row_of(result, "decode, depth 0")[3:] == ["1.60 (1.60 to 1.60)", "1.1, met"]
    # 5 + 32.768 ms against 14 + 65.536, and 5 + 16.384 against 8 + 49.152.
    assert row_of(result, "decode, depth 32,768")[2:4] == ["llama.cpp `-fa 0`", "2.11 (2.11 to 2.11)"]
    assert row_of(result, "decode, depth 32,768, 8-bit KV")[3].startswith("2.67")

    deep = [
        call for call in calls if "-d 8192" in call or "-d 32768" in call or "-c 8704" in call or "-c 33280" in call
    ]
    assert not any(call.startswith("llama") and "-fa 1" in call for call in deep), "the probe should have dropped it"
    filled = [call for call in deep if "-fa off" not in call]
    assert len(filled) == len(set(filled))
    assert any("-p 512 -n 16" in call and call.startswith("llama") for call in deep)


def test_a_failed_setup_is_reported_beside_the_rest(compare):
    result, _ = compare("depth/smol135*/decode@0")
    assert result.returncode == 1
    assert "- ik_llama.cpp -fa 0 -rtr 1 on SmolLM2-135M, Q8_0, depth 0: exit status 1: no \\| luck" in result.stdout


def test_a_second_run_repeats_only_what_failed_or_was_rebuilt(compare, tmp_path):
    first, calls = compare("depth/smol135*/decode@0")
    assert [call.split()[0] for call in calls].count("ours") == 2
    assert compare("depth/smol135*/decode@0", "--print")[0].stdout == first.stdout
    assert all("ik" in call and "-fa 0" in call for call in compare("depth/smol135*/decode@0")[1])

    program = tmp_path / "ours/benthic"
    program.write_text(program.read_text().replace("start, slope = 5,", "start, slope = 10,"))
    result, calls = compare("depth/smol135*/decode@0")
    assert {call.split()[0] for call in calls if "-fa 0" not in call} == {"ours"}
    assert row_of(result, "decode, depth 0")[3:] == ["0.80 (0.80 to 0.80)", "1.1, **missed**"]


def test_our_own_ratios_come_from_one_process(compare, tmp_path):
    result, calls = compare("cliff")
    assert len(calls) == 1 and "-r 30" in calls[0]
    assert row_of(result, "decode, depth 2,100") == [
        "140.8",
        "depth 2,000",
        "142.9",
        "0.99 (0.99 to 0.99)",
        "0.97, met",
    ]
    assert len([json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]) == 22


def test_eight_sequences_are_set_against_one_and_against_the_peers(compare):
    result, _ = compare("parallel")
    assert "| 401.3 | 61.8 | ik_llama.cpp `-fa 1 -rtr 1` | 6.50 " in result.stdout
    assert "| one sequence | 141.9 | 2.83 " in result.stdout


def test_decode_is_set_against_the_bandwidth(compare):
    result, calls = compare("bandwidth/smol135*")
    assert len(calls) == 1
    # 100 MB in 5 ms, and 304.8 MB in 13.192 ms.
    assert row_of(result, "decode, depth 0") == ["200.0", "20.0", "25.0", "0.80 (0.80 to 0.80)", "0.8, met"]
    assert row_of(result, "decode, depth 8,192")[1:4] == ["23.1", "25.0", "0.92 (0.92 to 0.92)"]


@pytest.fixture
def skip_library(tmp_path):
    """The stand-ins count their own graphs, and the loader passes over a file that is no library."""
    (tmp_path / "ours/bench").mkdir()
    (tmp_path / "ours/bench/libskip_graphs.so").touch()


def test_skipping_the_fill_gives_the_same_ratios_and_says_so(compare, skip_library):
    result, calls = compare("depth/smol135*", "--skip-fill", "--without", "* ik_llama.cpp -fa 0*")
    assert result.returncode == 0, result.stdout
    assert "The peers' depths were not computed." in result.stdout
    assert row_of(result, "decode, depth 32,768")[2:4] == ["llama.cpp `-fa 0`", "2.11 (2.11 to 2.11)"]
    assert row_of(result, "decode, depth 32,768, 8-bit KV")[3].startswith("2.67")
    # 5 + 4.096 ms against 8 + 12.288.
    assert row_of(result, "prefill, depth 8,192, 8-bit KV")[3:] == ["2.23 (2.23 to 2.23)", "1.4, met"]
    assert not any("2048" in call for call in calls), "nothing is worth probing"


def test_a_peer_that_skips_other_graphs_than_expected_has_failed(compare, skip_library, tmp_path):
    program = tmp_path / "llama/llama-bench"
    program.write_text(program.read_text().replace("count_graphs(int(", "count_graphs(1 + int("))
    result, _ = compare("plot/*/decode@2048/llama.cpp", "--skip-fill")
    assert result.returncode == 1
    assert "it should have skipped 4 of 132 graphs" in result.stdout


def test_the_plot_has_each_engine_at_its_best_for_each_depth(compare, tmp_path):
    compare("plot", "--plot", "depth.svg")
    picture = ElementTree.parse(tmp_path / "depth.svg")
    assert {"benthic", "llama.cpp", "ik_llama.cpp"} <= {element.text for element in picture.iter()}
    paths = [element for element in picture.iter() if "stroke: #009e73" in element.get("style", "")]
    [line] = [element.get("d").split() for element in paths if element.get("d", "").count("L") == 5]
    heights = [float(value) for value in line[2::3]]
    # llama.cpp is best with flash attention at depth 0, and without it from 2,048 on.
    speeds = [1 / 10, *(1 / (14 + 0.002 * depth) for depth in (2048, 4096, 8192, 16384, 32768))]
    assert [(height - heights[-1]) / (heights[0] - heights[-1]) for height in heights] == pytest.approx(
        [(speed - speeds[-1]) / (speeds[0] - speeds[-1]) for speed in speeds], abs=1e-4
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["clif"], "no row matches 'clif'"),
        (["--ik", "nowhere"], "no program at"),
        (["--skip-fill"], "build the target skip_graphs"),
        (["--plot", "nowhere/depth.svg"], "no folder nowhere"),
    ],
)
def test_bad_input_is_refused_before_any_run(compare, flags, cause):
    result, calls = compare(*flags)
    assert (result.returncode, calls) == (1, [])
    assert cause in result.stderr


def test_a_sweep_gives_samples_between_its_rows_and_one_slow_row_spoils_only_itself():
    rows = [(depth, 1 / (0.01 + depth * 1e-6)) for depth in range(0, 4800, 512)]
    assert sweep_samples(rows, 4800) == pytest.approx([1 / 0.0148] * 3)
    rows[-1] = (4608, 10)
    assert sweep_samples(rows, 4800)[:2] == pytest.approx([1 / 0.0148] * 2)
