"""benthic bench: what it computes, and what it prints. Nothing here depends on how fast anything is."""

import csv
import io
import json
import re
import shutil
import sqlite3
import statistics
from xml.etree import ElementTree

import pytest
from safetensors import safe_open

LLAMA_FIELDS = """build_commit build_number cpu_info gpu_info backends model_filename model_type model_size
model_n_params n_batch n_ubatch n_threads cpu_mask cpu_strict poll type_k type_v n_gpu_layers n_cpu_moe split_mode
main_gpu no_kv_offload flash_attn devices tensor_split tensor_buft_overrides load_mode embeddings no_op_offload no_host
fit_target fit_min_ctx n_prompt n_gen n_depth test_time avg_ns stddev_ns avg_ts stddev_ts""".split()
OWN_FIELDS = "n_parallel synthetic_depth backend_info step_bytes bandwidth bandwidth_share".split()
AWKWARD_NAME = "=a,'b\"|<c>&\né'); DROP TABLE llama_bench;--"
QUICK = ("-t", 1, "-r", 2, "-p", 8, "-n", 4, "--no-bandwidth")


@pytest.fixture
def tiny(fixtures):
    return fixtures / "models" / "llama"


@pytest.fixture
def awkward(benthic, tiny, tmp_path):
    """Runs bench on a model with an awkward name."""
    shutil.copytree(tiny, tmp_path / AWKWARD_NAME)
    return lambda *flags: benthic("bench", "-m", AWKWARD_NAME, *QUICK, *flags, cwd=tmp_path).stdout


def markdown_rows(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]


def test_the_default_tests_are_those_of_llama_bench(benthic, tiny):
    rows = markdown_rows(benthic("bench", tiny, "-t", 1).stdout)
    assert [row["test"] for row in rows] == ["pp512", "tg128"]
    assert list(rows[0]) == ["model", "size", "params", "backend", "threads", "test", "t/s", "bandwidth"]
    assert re.fullmatch(r"[\d.]+ ± [\d.]+", rows[0]["t/s"])


def test_every_combination_runs(benthic, tiny):
    flags = "-p 0 -n 2 -n 3 -pg 4,2 -d 0-8+8 -t 1-2 -ub 2-4*2 -ctk f16,q8_0 -ctv f16,q8_0 --parallel 1,3"
    result = benthic("bench", tiny, *flags.split(), "--placement", "packed,mapped", "-r", 1, "--no-bandwidth")
    rows = markdown_rows(result.stdout)
    assert len({tuple(row[key] for key in ("test", "threads", "n_ubatch", "type_k", "weights")) for row in rows}) == 192
    assert len(rows) == 192
    assert {"tg2", "tg3 @ d8", "pp4+tg2", "pp4+tg2 x3 @ d8"} <= {row["test"] for row in rows}
    assert "mixed combinations are left out" in result.stderr


def test_a_depth_is_computed_once_and_a_deeper_one_extends_it(benthic, tiny, benthic_cache):
    log = benthic("bench", tiny, *QUICK, "-d", "8192,8300", "-r", 5, "--progress").stderr
    assert re.findall(r"depth (\d+): computing (\d+)", log) == [("8192", "8192"), ("8300", "108")]
    assert log.count("(cached)") == 2 * 2 * 5
    assert list(benthic_cache.iterdir()) == []


def test_a_failed_restore_computes_the_depth_again_and_still_reports(benthic, tiny):
    result = benthic("bench", tiny, *QUICK, "-d", 300, "-r", 5, "--progress", "--lose-depths", "-o", "json")
    assert result.stderr.count("depth 300: computing 300") == 5
    assert result.stderr.count("the restore failed") == 4
    assert [len(row["samples_ts"]) for row in json.loads(result.stdout)] == [5, 5]


def test_a_synthetic_depth_is_labelled_and_never_computed(benthic, tiny):
    result = benthic("bench", tiny, *QUICK, "-d", "0,100000", "--synthetic-depth", "--progress", "-oe", "jsonl")
    names = [row["test"] for row in markdown_rows(result.stdout)]
    assert names == ["pp8", "tg4", "pp8 @ d100000 (synthetic)", "tg4 @ d100000 (synthetic)"]
    rows = [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]
    assert [row["synthetic_depth"] for row in rows] == [False, False, True, True]
    assert "computing" not in result.stderr


def test_json_has_the_fields_of_llama_bench_and_they_agree(awkward):
    rows = json.loads(awkward("-o", "json", "-d", 5, "--parallel", 2))
    assert [(row["n_prompt"], row["n_gen"], row["n_depth"]) for row in rows] == [(8, 0, 5), (0, 4, 5)]
    for row, tokens in zip(rows, (16, 8), strict=True):
        assert list(row) == LLAMA_FIELDS + OWN_FIELDS + ["samples_ns", "samples_ts"]
        assert row["model_filename"] == AWKWARD_NAME
        assert row["samples_ts"] == pytest.approx([tokens * 1e9 / time for time in row["samples_ns"]], rel=1e-3)
        assert row["avg_ts"] == pytest.approx(statistics.mean(row["samples_ts"]))
        assert row["stddev_ts"] == pytest.approx(statistics.stdev(row["samples_ts"]))
    assert [list(json.loads(line)) for line in awkward("-o", "jsonl").splitlines()] == [list(rows[0])] * 2


def test_a_decoded_token_reads_the_weights_and_the_keys_and_values(benthic, tiny):
    with safe_open(tiny / "model.safetensors", "numpy") as file:
        shapes = [file.get_slice(name).get_shape() for name in file.keys()]
    rows = json.loads(benthic("bench", tiny, *QUICK, "-d", "0,1000", "-o", "json").stdout)
    assert rows[0]["model_n_params"] == sum(shape[0] * (shape[1:] or [1])[0] for shape in shapes)
    config = json.loads((tiny / "config.json").read_text())
    token_bytes = 2 * 2 * config["num_hidden_layers"] * config["num_key_value_heads"] * config["head_dim"]
    assert rows[-1]["step_bytes"] - rows[1]["step_bytes"] == 1000 * token_bytes


def test_csv_keeps_a_name_as_text(awkward):
    rows = list(csv.DictReader(io.StringIO(awkward("-o", "csv"))))
    assert list(rows[0]) == LLAMA_FIELDS + OWN_FIELDS
    assert [(row["model_filename"], row["n_gen"]) for row in rows] == [("./" + AWKWARD_NAME, n) for n in ("0", "4")]


def test_sql_fits_a_table_that_llama_bench_made_and_keeps_a_name_as_text(awkward):
    script = awkward("-o", "sql", "-d", "0,9", "--synthetic-depth")
    for existing in ("", f"CREATE TABLE llama_bench ({', '.join(LLAMA_FIELDS)});"):
        database = sqlite3.connect(":memory:")
        database.executescript(existing + script)
        query = """SELECT model_filename, n_depth + 0, synthetic_depth
                   FROM llama_bench JOIN benthic_bench ON llama_bench.rowid = llama_bench_rowid WHERE n_gen + 0 = 4"""
        assert database.execute(query).fetchall() == [(AWKWARD_NAME, 0, 0), (AWKWARD_NAME, 9, 1)]


def test_markdown_and_the_plot_keep_a_name_as_text(awkward, tiny, tmp_path):
    rows = markdown_rows(awkward("-m", tiny, "-d", "0,50,200", "--plot", "plot.svg"))
    assert re.sub(r"\\(.)", r"\1", rows[0]["file"]) == AWKWARD_NAME.replace("\n", " ")
    assert "\\<c>" in rows[0]["file"]

    picture = ElementTree.parse(tmp_path / "plot.svg")
    assert sum(text.text.startswith(AWKWARD_NAME.replace("\n", " ")) for text in picture.findall(".//{*}text")) == 2
    curves = [curve.get("points").split() for curve in picture.findall(".//{*}polyline")]
    assert len(curves) == 4
    for curve in curves:
        first, second, third = (float(point.split(",")[0]) for point in curve)
        assert third - first == pytest.approx(4 * (second - first), abs=0.5)


def test_the_profile_counts_the_ops_of_one_repetition(benthic, tiny):
    result = benthic("bench", tiny, *QUICK, "-d", 40, "--profile", "-o", "json")
    prefill, decode = ({op["op"]: op for op in row["profile"]} for row in json.loads(result.stdout))
    assert (prefill["attend"]["calls"], decode["attend"]["calls"]) == (2, 4 * 2)  # two layers
    assert decode["attend"]["kernel"] in result.stderr


def test_flags_that_mean_nothing_here_get_a_notice(benthic, tiny):
    result = benthic("bench", tiny, *QUICK, "-fa", "0,1", "-ngl", 99, "--prio", -1, "-mmp", 0)
    assert re.findall(r"(\S+) \S+ means nothing", result.stderr) == ["-fa", "-mmp", "--prio"]
    assert "-ngl has no effect here: the model runs on the CPU" in result.stderr
    assert len(markdown_rows(result.stdout)) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-d", "5,200000000", "--parallel", 256], "at depth 200000000 needs"),
        (["-d", 1000000, "--max-memory", "200M"], "lower -d"),
        (["-d", "8-2"], "ends before it starts"),
        (["-pg", 512], "two numbers"),
        (["-p", 0, "-n", 0], "nothing to time"),
        (["-ctk", "q4_0"], "f16 or q8_0"),
        (["-ctk", "q8_0", "-ctv", "f16"], "one type"),
        (["-o", "xml"], "jsonl"),
        (["-m", "./missing.gguf"], "missing.gguf"),
        (["--plot", "no/such/folder/plot.svg"], "No such file"),
        (["--plot", "."], "not a regular file"),
    ],
)
def test_bad_input_is_refused_before_any_work(benthic, tiny, flags, cause):
    result = benthic("bench", "-m", tiny, "--progress", *flags, check=False)
    assert (result.returncode in (1, 2), result.stdout) == (True, "")
    assert len(result.stderr.splitlines()) == 1 and cause in result.stderr


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_the_plot_never_replaces_the_model(benthic, tiny, tmp_path, name):
    model = shutil.copytree(tiny, tmp_path / "model")
    assert "is the input" in benthic.error("bench", model, "--plot", model / ".." / "model" / name)
    assert (model / name).read_bytes() == (tiny / name).read_bytes()
