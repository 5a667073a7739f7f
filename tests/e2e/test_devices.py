"""--device and placement, on a Vulkan device under the validation layer, and a device that fails."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from benthic import Error, Model
from measuring import figure, logits_hash, write_english

DEVICE = f"vulkan:{os.environ.get('BENTHIC_TEST_DEVICE', 0)}"
OUT_OF_MEMORY = -2
LOST = -4
# More than a page of the fixtures' tokens.
DIGITS = "".join(map(str, range(100)))[:140]
QUICK = ("-t", 1, "-c", 256)
RUN = ("--raw", "--json", "-p", "the sea", "-n", 4, "--ignore-eos", "--temp", 0, *QUICK)


@pytest.fixture(scope="module")
def listing(benthic):
    text = benthic("--list-devices").stdout
    if not re.search(f"^{DEVICE} (?!.*unusable)", text, re.MULTILINE):
        pytest.skip(f"there is no usable {DEVICE}: {text}")
    return text


@pytest.fixture
def vulkan(listing, tmp_path, monkeypatch):
    """Makes the device the default. The validation layer has to load, and to stay silent."""
    log = tmp_path / "validation.log"
    settings = f"khronos_validation.log_filename = {log}\nkhronos_validation.report_flags = error,warn,perf,info\n"
    (tmp_path / "vk_layer_settings.txt").write_text(settings)
    monkeypatch.setenv("VK_LAYER_SETTINGS_PATH", str(tmp_path))
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
    monkeypatch.setenv("BENTHIC_DEVICE", DEVICE)
    # Each instance opens the log anew, which would empty a plain file.
    os.mkfifo(log)
    with ThreadPoolExecutor(1) as pool, open(os.open(log, os.O_RDWR)) as lines:
        text = pool.submit(lambda: "".join(iter(lines.readline, "the end\n")))
        yield
        log.write_text("\nthe end\n")
        assert "Validation Layer Active" in text.result()
        assert not re.search("Validation (Error|Warning|Performance Warning)", text.result()), text.result()


@pytest.fixture
def doom(benthic, vulkan, tmp_path, monkeypatch):
    """doom(function, first, last, result) makes those calls, counted from now, fail."""
    folder = benthic.path.parent / "tests" / "failing_vulkan"
    assert (folder / "libvulkan.so.1").exists(), "the stand-in loader is not built; run scripts/test"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder), prepend=":")
    monkeypatch.setenv("FAILING_VULKAN_ORDER", str(tmp_path / "order"))
    return lambda *order: (tmp_path / "order").write_text(" ".join(map(str, order)))


@pytest.fixture
def tiny(fixtures):
    return fixtures / "models" / "llama"


def back_end(benthic, model, *flags, **options):
    result = benthic("inspect", model, "-t", 1, *flags, **options)
    return re.search(r"^Back end:? +(.*)", result.stdout, re.MULTILINE)[1], result.stderr


def asking(prompt, **fields):
    # Two tokens are allowed, so a reply repeats itself and is drafted.
    bias = {"60": 100, "61": 100}
    return {"prompt": prompt, "max_tokens": 8, "seed": 1, "logprobs": 2, "logit_bias": bias, **fields}


def complete(server, prompt, **fields):
    """The tokens with their log-probabilities, and how much of the prompt was cached."""
    reply = server.call("/v1/completions", asking(prompt, **fields))
    return reply["choices"][0]["logprobs"], reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_every_command_lists_the_devices(benthic, listing):
    names = re.findall(r"^\S+", listing, re.MULTILINE)
    assert names[0] == "cpu" and listing.count("(auto)") == 1
    for command in ("run", "agent", "serve", "bench", "perplexity", "needle", "inspect"):
        assert re.findall(r"^\S+", benthic(command, "--list-devices").stdout, re.MULTILINE) == names


def test_wrong_devices_and_layers_are_refused(benthic, tiny, listing):
    assert "'gpu': a device is auto" in benthic.error("run", tiny, *RUN, "-dev", "gpu")
    assert "BENTHIC_DEVICE is 'cuda'" in benthic.error("run", tiny, *RUN, env={"BENTHIC_DEVICE": "cuda"})
    assert "no device vulkan:99" in benthic.error("run", tiny, *RUN, "--device", "vulkan:99")
    assert "a number of layers" in benthic.error("run", tiny, *RUN, "-ngl", "many")


@pytest.mark.parametrize("missing", ["loader", "driver"])
def test_without_vulkan_the_cpu_is_used_silently(benthic, tiny, tmp_path, missing):
    (tmp_path / "libvulkan.so.1").write_text("not a library")
    no_driver = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), tmp_path / "none.json")
    env = {"BENTHIC_DEVICE": None} | ({"LD_LIBRARY_PATH": tmp_path} if missing == "loader" else no_driver)
    assert re.fullmatch(r"CPU \(.*\)", "".join(back_end(benthic, tiny, env=env)))
    assert (
        json.loads(benthic("run", tiny, *RUN, env=env).stdout)["ids"]
        == json.loads(benthic("run", tiny, *RUN).stdout)["ids"]
    )
    assert "there is no Vulkan device (" in benthic.error("run", tiny, *RUN, "-dev", "vulkan", env=env)


def test_auto_takes_a_gpu_and_never_a_software_device(benthic, tiny, listing, doom):
    kinds = re.findall(r"^vulkan:.*?: (discrete|integrated|other|software)", listing, re.MULTILINE)
    assert back_end(benthic, tiny, "-dev", "auto")[0].startswith("CPU") == (set(kinds) == {"software"})
    disguised = {"FAILING_VULKAN_GPU": 4096, "BENTHIC_DEVICE": None}
    assert back_end(benthic, tiny, env=disguised)[0].startswith("Vulkan")
    assert back_end(benthic, tiny, "-ngl", 0, env=disguised)[0].startswith("CPU")


def test_a_model_that_does_not_fit_is_split_with_a_notice(benthic, fixtures, doom):
    # Each of the two layers keeps 256 bytes a token, so 128 MiB in all. The device needs about 490 MiB besides.
    model, context = fixtures / "models" / "qwen3moe", ("-c", 524288)

    def placed(mebibytes, *flags):
        return back_end(benthic, model, *context, *flags, env={"FAILING_VULKAN_GPU": mebibytes})

    assert re.fullmatch(r"Vulkan \(.*\)", "".join(placed(800))) and "CPU" not in placed(800)[0]
    name, notice = placed(680)
    assert "with 1 layer and the experts of 1 more on the CPU" in name
    assert "does not fit in the device's 680.0 MiB" in notice and "(-ngl 2 -ncmoe 2)" in notice
    assert placed(680, "-ngl", 2, "-ncmoe", 2) == (name, "")
    name, notice = placed(300, "-dev", "auto")
    assert name.startswith("CPU") and "the model runs on the CPU: " in notice
    refusal = benthic.error("run", model, *RUN, *context, "-ngl", "all", env={"FAILING_VULKAN_GPU": 680})
    assert refusal.endswith("leave out -ngl, or use -ngl 2 -ncmoe 2")


def test_the_library_takes_a_placement_and_keys_its_states_by_it(fixtures, vulkan):
    model = fixtures / "models" / "qwen3moe"
    options = {"threads": 1, "context_size": 256, "gpu_layers": 99, "cpu_expert_layers": 1}
    with Model(model, **options) as split, Model(model, **options, device="cpu") as on_cpu:
        assert "with the experts of 1 layer on the CPU" in split.facts.device
        assert on_cpu.facts.device.startswith("CPU")
        own, foreign = (each.save_state([5, 6, 7]) for each in (split, on_cpu))
        for blob, computed in ((own, 0), (foreign, 3)):
            split.clear_cache()
            assert split.restore_state(blob).computed == computed
    with pytest.raises(Error, match="the option device is 'gpu'"):
        Model(model, device="gpu")


@pytest.mark.parametrize(
    ("family", "placement"), [("qwen3moe", ("-ngl", 2, "-cmoe")), ("qwen4exp", ("-ngl", 3, "-ncmoe", 2))]
)
def test_a_split_model_is_close_to_the_cpu_and_the_same_in_any_batch(
    benthic, fixtures, vulkan, tmp_path, family, placement
):
    model = fixtures / "models" / family
    assert re.match(
        r"Vulkan.*, with \d layers? and the experts of \d more on the CPU", back_end(benthic, model, *placement)[0]
    )
    score = ("perplexity", model, "-t", 1, "--kl-divergence-base", tmp_path / "logits")
    on_cpu = benthic(*score, "-f", write_english(tmp_path / "text.txt", 200), "-c", 33, "--chunks", 1, "-dev", "cpu")
    single, batched = (benthic(*score, "--kl-divergence", *placement, "-b", batch) for batch in (1, 512))
    assert logits_hash(single) == logits_hash(batched) != logits_hash(on_cpu)
    assert abs(figure(batched, "Mean    KLD")) < 1e-4


@pytest.mark.parametrize(("family", "placement"), [("gemma3", ()), ("qwen35moe", ("-ngl", 3, "-ncmoe", 2))])
def test_solitary_batched_speculative_and_restored_runs_have_the_same_bits(serve, fixtures, vulkan, family, placement):
    model = fixtures / "models" / family
    prompts = [DIGITS, DIGITS[:20] + "?", "the sea"]
    with serve(model, *QUICK, "-dev", "cpu", "--cache-disk", "100M") as server:
        on_cpu = complete(server, DIGITS)[0]
    with serve(model, *QUICK, *placement, "--no-lookup", "--cache-disk", "100M") as server:
        solitary = [complete(server, prompt) for prompt in prompts]
    assert solitary[0][1] == 0, "the CPU's entries are misses"
    assert solitary[0][0] != on_cpu

    with serve(model, *QUICK, *placement, "--cache-disk", "100M", "-md", model, "--draft-p-min", 0) as server:
        assert complete(server, DIGITS) == (solitary[0][0], len(DIGITS))
        assert server.call("/status")["recent"][0]["drafts_accepted"] > 0
        with ThreadPoolExecutor() as pool:
            batched = pool.map(lambda prompt: complete(server, prompt, cache_salt="cold")[0], prompts)
        assert list(batched) == [logprobs for logprobs, _ in solitary]


def test_an_image_is_encoded_on_the_device_and_again_for_the_cpu(benthic, fixtures, vulkan):
    flags = (
        "--image",
        fixtures / "images" / "wide.png",
        "What?",
        "--json",
        "-n",
        1,
        "--temp",
        0,
        "--cache-disk",
        "100M",
    )
    replies = [
        json.loads(benthic("run", fixtures / "models" / "qwen3vl", *flags, "-t", 1, *more).stdout)
        for more in (("-ngl", 2), ("-ngl", 2), ("-dev", "cpu"))
    ]
    assert [reply["images_encoded"] for reply in replies] == [1, 0, 1]
    assert replies[0]["ids"] == replies[1]["ids"] == replies[2]["ids"]


def test_bench_reports_each_placement(benthic, fixtures, vulkan):
    flags = ("-p", 0, "-n", 1, "-r", 1, "-t", 1, "-ngl", "0,2,99", "-ncmoe", 1, "--no-bandwidth", "-o", "json")
    rows = json.loads(benthic("bench", fixtures / "models" / "qwen3moe", *flags).stdout)
    found = [(row["backends"], row["n_gpu_layers"], row["n_cpu_moe"], row["gpu_info"] != "") for row in rows]
    assert found == [("CPU", 0, 0, False), ("Vulkan", 2, 0, True), ("Vulkan", 3, 1, True)]


@pytest.mark.parametrize(("function", "result"), [("vkAllocateMemory", OUT_OF_MEMORY), ("vkQueueSubmit", LOST)])
def test_a_run_fails_with_the_cause_wherever_the_device_does(benthic, tiny, doom, function, result):
    expected = json.loads(benthic("run", tiny, *RUN).stdout)["ids"]
    for first in range(1, 100):
        doom(function, first, 10**6, result)
        run = benthic("run", tiny, *RUN, check=False)
        if run.returncode == 0:
            break
        assert (run.returncode, run.stdout) == (1, ""), run.stderr
        assert re.search("error: the device .* " + ("was lost" if result == LOST else "memory"), run.stderr)
    assert first > 2 and json.loads(run.stdout)["ids"] == expected


@pytest.mark.parametrize("placement", [(), ("-ngl", 2)])
def test_a_server_outlives_a_lack_of_memory_and_reports_a_lost_device(serve, tiny, doom, placement):
    prompt = DIGITS[:12]
    with serve(tiny, *QUICK, *placement, "--cache-disk", "100M") as server:
        expected = complete(server, prompt)[0]
        for call in range(1, 9):
            doom("vkQueueSubmit", call, call, OUT_OF_MEMORY)
            refusal = server.post("/v1/completions", asking(prompt, cache_salt=str(call)))
            assert refusal.status == 503 and "memory" in refusal.text
            assert server.get("/health").status == 200
            assert complete(server, prompt, cache_salt=str(call))[0] == expected

        doom("vkQueueSubmit", 2, 10**6, LOST)
        for _ in range(2):
            refusal = server.post("/v1/completions", asking(prompt, cache_salt="lost"))
            assert refusal.status == 500 and "was lost" in refusal.text
            health = server.get("/health")
            assert health.status == 503 and "was lost" in health.text

    with serve(tiny, *QUICK, *placement, "--cache-disk", "100M") as server:
        assert complete(server, prompt, cache_salt="8") == (expected, len(prompt))
        assert complete(server, prompt, cache_salt="lost")[0] == expected
