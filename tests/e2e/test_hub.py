"""Models by name, against a hub on loopback."""

import json
import os
import resource
import signal
import subprocess
import threading
from pathlib import Path

import gguf
import huggingface_hub
import pytest
from mock_hub import MockHub

NAME = "acme/tiny"
WEIGHTS = "model.safetensors"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home" / "hub"


@pytest.fixture
def hub(cache, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")):
            monkeypatch.delenv(name)
    with MockHub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        monkeypatch.setenv("HF_HOME", str(cache.parent))
        monkeypatch.setenv("no_proxy", "*")
        yield server


@pytest.fixture
def files(fixtures):
    folder = fixtures / "models" / "llama"
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


@pytest.fixture
def repository(hub, files):
    return hub.add(NAME, files)


@pytest.fixture
def pull(benthic):
    return lambda name=NAME, **options: Path(benthic("pull", name, **options).stdout.strip())


@pytest.fixture
def write_gguf(hub, files, pull, benthic, tmp_path):
    """The tiny model's files, by name, as the gguf package writes them."""
    hub.add("acme/source", files)
    source = gguf.GGUFReader(pull("acme/source:F16"))
    benthic("rm", "acme/source")
    hub.requests.clear()

    def write(name, architecture="llama", padding=0, **splitting):
        writer = gguf.GGUFWriter(tmp_path / name, architecture, **splitting)
        for key, value in source.fields.items():
            if not key.startswith("GGUF.") and key != "general.architecture":
                writer.add_key_value(key, value.contents(), value.types[0], value.types[-1])
        writer.add_string("test.padding", name + " " * padding)
        for tensor in source.tensors:
            writer.add_tensor(tensor.name, tensor.data)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return {path.name: path.read_bytes() for path in sorted(tmp_path.glob(Path(name).stem + "*.gguf"))}

    return write


def stored(folder):
    return sorted(path.name for path in folder.rglob("*") if not path.is_dir() and path.suffix not in (".lock", ".TAG"))


def listed(benthic):
    rows = [line.split() for line in benthic("list").stdout.splitlines()[1:]]
    return [(row[0], row[-1]) for row in rows]


def test_huggingface_hub_finds_what_benthic_downloaded(repository, pull, cache, files):
    snapshot = pull()
    assert not (snapshot / "expected.bin").exists()
    for name in files.keys() - {"expected.bin"}:
        path = Path(huggingface_hub.hf_hub_download(NAME, name, cache_dir=cache, local_files_only=True))
        assert (path, path.read_bytes()) == (snapshot / name, files[name])
    scan = huggingface_hub.scan_cache_dir(cache)
    assert not scan.warnings
    assert [(found.repo_id, found.refs["main"].commit_hash) for found in scan.repos] == [(NAME, repository.commit)]


def test_benthic_finds_what_huggingface_hub_downloaded(hub, repository, pull, benthic, cache, files):
    for name in files:
        path = huggingface_hub.hf_hub_download(NAME, name, cache_dir=cache, endpoint=hub.url, token=False)
    assert listed(benthic) == [(NAME, "safetensors")]
    hub.requests.clear()
    assert pull() == Path(path).parent
    assert hub.fetched() <= {"config.json"}


def test_a_cached_model_needs_no_network(hub, repository, pull, benthic):
    assert "HF_HUB_OFFLINE is set" in benthic.error("pull", NAME, env={"HF_HUB_OFFLINE": "1"})
    assert not hub.requests
    snapshot = pull()
    hub.requests.clear()
    assert pull(env={"HF_HUB_OFFLINE": "true"}) == snapshot
    benthic("tokenize", NAME, "a")
    benthic("inspect", NAME)
    benthic("inspect", NAME + ":Q8_0")
    assert not hub.requests


def test_tokenizing_fetches_no_weights_and_takes_any_family(hub, files, benthic):
    hub.add(NAME, files | {"config.json": b'{"model_type": "bert"}'})
    assert json.loads(benthic("tokenize", NAME, "a", "--ids").stdout)
    assert WEIGHTS not in hub.fetched()
    assert listed(benthic) == []


def test_hf_hub_cache_comes_before_hf_home(repository, pull, tmp_path):
    assert pull(env={"HF_HUB_CACHE": tmp_path / "other"}).is_relative_to(tmp_path / "other" / "models--acme--tiny")


def test_a_quant_is_made_once_and_again_when_the_repository_changes(hub, repository, pull, benthic, benthic_cache):
    first = pull(NAME + ":q8_0")
    assert first.is_relative_to(benthic_cache)
    assert gguf.GGMLQuantizationType.Q8_0 in {tensor.tensor_type for tensor in gguf.GGUFReader(first).tensors}
    made = first.stat()
    assert pull(NAME + ":Q8_0").stat().st_mtime_ns == made.st_mtime_ns

    repository.files["chat_template.jinja"] = b"new template"
    second = pull(NAME + ":Q8_0")
    assert gguf.GGUFReader(second).fields["tokenizer.chat_template"].contents() == "new template"
    assert stored(benthic_cache) == [second.name]
    assert hub.offsets(WEIGHTS) == [0]
    assert listed(benthic) == [(NAME, "safetensors"), (NAME + ":Q8_0", "quantised")]


def test_a_quant_outlives_its_source(repository, pull, tmp_path):
    path = pull(NAME + ":Q8_0")
    assert pull(NAME + ":Q8_0", env={"HF_HOME": tmp_path / "empty", "HF_HUB_OFFLINE": "1"}) == path


def test_only_the_shards_of_the_index_are_fetched(hub, files, pull, benthic):
    index = {"weight_map": {"a.weight": "one.safetensors", "b.weight": "two.safetensors"}}
    shards = {"one.safetensors": b"1", "two.safetensors": b"2", "consolidated.safetensors": b"3"}
    del files[WEIGHTS]
    repository = hub.add(NAME, files | shards | {WEIGHTS + ".index.json": json.dumps(index).encode()})
    assert sorted(path.name for path in pull().glob("*.safetensors")) == ["one.safetensors", "two.safetensors"]
    del repository.files["two.safetensors"]
    assert "lacks two.safetensors" in benthic.error("pull", NAME)


@pytest.mark.parametrize(("resumes", "offsets"), [(True, [0, 1000, 3000]), (False, [0, 1000, 2000])])
def test_a_broken_connection_is_taken_up_again(hub, repository, pull, files, resumes, offsets):
    hub.cuts, hub.resumes = [1000, 2000], resumes
    assert (pull() / WEIGHTS).read_bytes() == files[WEIGHTS]
    assert hub.offsets(WEIGHTS) == offsets


@pytest.mark.parametrize(("damaged", "offsets"), [(False, [5000]), (True, [5000, 0])])
def test_a_later_run_resumes(hub, repository, pull, benthic, cache, files, damaged, offsets):
    hub.cuts = [5000] + [0] * 100
    assert "run the command again to resume" in benthic.error("pull", NAME)
    assert WEIGHTS not in stored(cache)
    assert listed(benthic) == [(NAME, "partial")]
    if damaged:
        next(cache.rglob("*.incomplete")).write_bytes(b"x" * 5000)
    hub.cuts = []
    hub.requests.clear()
    assert (pull() / WEIGHTS).read_bytes() == files[WEIGHTS]
    assert hub.offsets(WEIGHTS) == offsets
    assert listed(benthic) == [(NAME, "safetensors")]


def test_a_failed_update_leaves_the_old_version_in_use(hub, repository, pull, benthic):
    old = pull()
    repository.files[WEIGHTS] += b" "
    hub.cuts = [0] * 100
    benthic.error("pull", NAME)
    assert pull(env={"HF_HUB_OFFLINE": "1"}) == old


def test_without_symbolic_links_files_are_still_shared_and_removed(hub, repository, pull, files, benthic, monkeypatch):
    old = pull()
    listing = benthic("list").stdout
    monkeypatch.setenv("HF_HUB_DISABLE_SYMLINKS", "1")
    for change in (b" ", b"  "):
        repository.files["config.json"] = files["config.json"] + change
        hub.requests.clear()
        new = pull()
        assert new != old and hub.fetched() == {"config.json"}
        assert not any(path.is_symlink() for path in new.iterdir())
        assert (new / WEIGHTS).samefile(old / WEIGHTS)
    assert benthic("list").stdout == listing

    source = pull(NAME + ":Q8_0")
    hub.add("acme/ready", {"tiny-Q8_0.gguf": source.read_bytes(), "tiny-Q4_0.gguf": source.read_bytes() + bytes(32)})
    kept, _ = pull("acme/ready:Q8_0"), pull("acme/ready:Q4_0")
    benthic("rm", "acme/ready:Q4_0")
    (blob,) = (kept.parents[2] / "blobs").iterdir()
    assert blob.samefile(kept)


def test_a_write_that_fails_is_named_and_resumed(hub, repository, pull, benthic, files):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "cannot write" in benthic.error("pull", NAME, preexec_fn=limit_file_size)
    assert (pull() / WEIGHTS).read_bytes() == files[WEIGHTS]
    assert hub.offsets(WEIGHTS) == [0, 100_000]


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer.json"])
def test_a_file_with_the_wrong_hash_is_discarded(repository, benthic, cache, files, name):
    repository.served[name] = files[name][:-1] + bytes([files[name][-1] ^ 1])
    assert f"{name} of {NAME} arrived with the wrong hash" in benthic.error("pull", NAME)
    assert name not in stored(cache)
    assert not list(cache.rglob("*.incomplete"))


def test_a_file_longer_than_listed_is_refused(repository, benthic, files):
    repository.served[WEIGHTS] = files[WEIGHTS] + b"more"
    assert f"more than the {len(files[WEIGHTS])} bytes" in benthic.error("pull", NAME)


def test_two_processes_download_a_file_once(hub, repository, benthic):
    arrived, go_on = threading.Event(), threading.Event()
    hub.before_large_file = lambda: (arrived.set(), go_on.wait(600))

    def start():
        return subprocess.Popen([benthic, "pull", NAME], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start() as first:
        assert arrived.wait(600)
        with start() as second:
            waited = any("waiting for another process" in line for line in second.stderr)
            go_on.set()
            assert first.communicate()[0] == second.communicate()[0]
    assert waited and first.returncode == second.returncode == 0
    assert hub.offsets(WEIGHTS) == [0]


def test_passing_server_errors_are_tried_again(hub, repository, pull, benthic):
    hub.canned = [(503,), (429,)]
    assert (pull() / WEIGHTS).exists()
    hub.canned = [(503,)] * 100
    assert "HTTP 503" in benthic.error("pull", NAME)
    hub.canned = [(200, b"<html>Sign in to this network</html>")]
    assert "check HF_ENDPOINT" in benthic.error("pull", NAME)


@pytest.mark.parametrize("headers", [{"RateLimit": '"api";r=0;t=1', "Retry-After": 900}, {"Retry-After": 1}])
def test_a_wait_that_the_hub_asks_for_is_kept(hub, repository, benthic, headers):
    hub.canned = [(429, b"", headers)]
    assert "asks for a wait of 1 s" in benthic("pull", NAME).stderr
    hub.canned = [(429, b"", {"Retry-After": 3600})]
    assert "asks for a wait of 3600 s" in benthic.error("pull", NAME)


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (403, {"X-Error-Code": "EgressLimitReached"}, "has reached its limit on downloads"),
        (403, {"X-Error-Message": "Access to this resource is disabled."}, "has been disabled"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "has no main branch"),
        (451, {"X-Error-Message": "Not in your country"}, "HTTP 451 (Not in your country)"),
    ],
)
def test_a_refusal_that_will_not_pass_is_named_and_not_tried_again(hub, repository, benthic, status, headers, cause):
    hub.canned = [(status, b"", headers)]
    assert cause in benthic.error("pull", NAME)
    assert len(hub.requests) == 1


def test_the_token_is_found_as_huggingface_hub_finds_it(hub, files, pull, benthic, cache):
    hub.add(NAME, files, token="secret")
    cache.mkdir(parents=True)
    assert "is gated" in benthic.error("pull", NAME, env={"HF_TOKEN": "secret", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "yes"})
    (cache.parent / "token").write_bytes(b"secr\xe9t")
    assert "token is not UTF-8" in benthic("pull", NAME, check=False).stderr
    for encoding in ("utf-8-sig", "utf-16"):
        (cache.parent / "token").write_bytes("secret\r\n".encode(encoding))
        pull(env={"HF_TOKEN": " "})
        assert hub.requests[-1].authorization == "Bearer secret"


@pytest.mark.parametrize("name", ["$PART/é x", "${PART}s", "$UNSET/${PART/$"])
def test_variables_in_a_folders_name_are_expanded_as_in_python(repository, pull, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PART", "deep")
    folder = Path(os.path.expandvars(tmp_path / name))
    assert pull(env={"HF_HUB_CACHE": tmp_path / name}).is_relative_to(folder)
    assert (folder / "CACHEDIR.TAG").read_text().startswith("Signature: 8a477f597d28d172789f06886806bc55")


def test_a_gated_model_needs_the_token(hub, files, pull, benthic, cache):
    hub.add(NAME, files, token="secret")
    assert "is gated (HTTP 401); accept its terms" in benthic.error("pull", NAME)
    refusal = benthic.error("pull", NAME, env={"HF_TOKEN": "hf_wrong"})
    assert "check that HF_TOKEN is valid" in refusal and "hf_wrong" not in refusal
    assert "control characters" in benthic.error("pull", NAME, env={"HF_TOKEN": "secret\r\nX-Other: 1"})
    assert (pull(env={"HF_TOKEN": "secret"}) / WEIGHTS).exists()
    (cache.parent / "token").write_text("secret\n")
    assert (pull() / WEIGHTS).exists()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_goes_only_to_the_endpoint(hub, files, pull, host):
    with MockHub() as storage:
        storage.repositories[NAME] = hub.add(NAME, files, token="secret")
        storage.checks_tokens = False
        hub.storage_url = hub.link_url = f"http://{host}:{storage.server_port}"
        storage.cuts = [1000]
        assert (pull(env={"HF_TOKEN": "secret"}) / WEIGHTS).read_bytes() == files[WEIGHTS]
    assert [(request.offset, request.authorization) for request in storage.requests] == [(0, None), (1000, None)]
    assert {request.authorization for request in hub.requests} == {"Bearer secret"}


def test_a_redirect_to_a_local_file_is_not_followed(hub, repository, benthic, tmp_path, files):
    decoy = tmp_path / "storage" / NAME / "resolve" / "x" / WEIGHTS
    decoy.parent.mkdir(parents=True)
    decoy.write_bytes(files[WEIGHTS])
    hub.storage_url = (tmp_path / "storage").as_uri()
    assert f"cannot download {WEIGHTS}" in benthic.error("pull", NAME)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("acme/tinny", "acme/tinny is neither a path here nor a repository"),
        ("acme/tiny:Q9", "Q4_K_M"),
        ("acme/tiny.gguf", "there is no file or folder 'acme/tiny.gguf'"),
        ("tiny", "there is no file or folder 'tiny'"),
    ],
)
def test_a_misspelt_name_is_explained(hub, repository, benthic, cache, model, cause):
    assert cause in benthic.error("pull", model)
    assert not hub.fetched() and not cache.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"config.json": b'{"model_type": "bert"}'}, "bert"),
        ({"config.json": b"{"}, "config.json"),
        ({"tokenizer.json": b'{"model": {"type": "WordPiece", "vocab": {}}}'}, "WordPiece"),
        ({"tokenizer.json": None}, "lacks tokenizer.json"),
        ({WEIGHTS: None, "pytorch_model.bin": b"1"}, "neither a GGUF model nor"),
    ],
)
def test_an_unusable_model_is_refused_before_its_weights(hub, files, benthic, change, cause):
    hub.add(NAME, {name: data for name, data in (files | change).items() if data is not None})
    assert cause in benthic.error("pull", NAME)
    assert WEIGHTS not in hub.fetched()


def test_a_model_larger_than_the_disk_is_refused_before_its_weights(hub, repository, benthic, cache):
    repository.listed[WEIGHTS] = {"lfs": {"oid": "a" * 64, "size": 1000 << 40}}
    assert "needs 1000.0 TiB more" in benthic.error("pull", NAME)
    assert WEIGHTS not in hub.fetched() and not cache.exists()


def test_names_from_the_server_cannot_leave_the_cache(hub, files, benthic, tmp_path):
    escapes = ["../../../../../escape-Q8_0.gguf", f"{tmp_path}/escape-Q8_0.gguf", "a/../../escape-Q8_0.gguf"]
    hub.add(NAME, dict.fromkeys(escapes, b"x"))
    assert "neither a GGUF model" in benthic.error("pull", NAME + ":Q8_0")
    hub.add(NAME, files, sha="../../../escape")
    assert "no valid commit" in benthic.error("pull", NAME)
    hub.add(NAME, files, listed={WEIGHTS: {"lfs": {"oid": "../../../escape".ljust(64, "a"), "size": 1}}})
    assert "no hash" in benthic.error("pull", NAME)
    del files[WEIGHTS]
    index = json.dumps({"weight_map": {"a": "../escape.safetensors"}}).encode()
    hub.add(NAME, files | {WEIGHTS + ".index.json": index, "../escape.safetensors": b"x"})
    assert "lacks ../escape.safetensors" in benthic.error("pull", NAME)
    assert not list(tmp_path.rglob("escape*"))


def test_quant_picks_a_gguf_file(hub, write_gguf, pull, benthic):
    names = ["t-Q8_0.gguf", "t-Q4_K_M.gguf", "t #1 ü-UD-Q4_K_XL.gguf", "mmproj-F16.gguf"]
    repository = hub.add(NAME, {name: write_gguf(name, padding=300_000)[name] for name in names})
    assert "one of :UD-Q4_K_XL, :Q4_K_M, :Q8_0" in benthic.error("pull", NAME + ":F16")
    for suffix, name in [(":q8_0", names[0]), ("", names[1]), (":Q4_K_XL", names[2])]:
        hub.requests.clear()
        assert pull(NAME + suffix).read_bytes() == repository.files[name]
        assert hub.fetched() == {name}
        repository.files["README.md"] = name.encode()
    assert sorted(listed(benthic)) == [(f"{NAME}:{quant}", "gguf") for quant in ("Q4_K_M", "Q8_0", "UD-Q4_K_XL")]


def test_cached_safetensors_do_not_hide_a_gguf_file_beside_them(hub, files, write_gguf, pull, benthic):
    hub.add(NAME, files | write_gguf("t-IQ4_XS.gguf"))
    pull()
    benthic("inspect", NAME + ":IQ4_XS")
    assert listed(benthic) == [(NAME, "safetensors"), (NAME + ":IQ4_XS", "gguf")]


def test_every_part_of_a_split_gguf_is_fetched(hub, write_gguf, pull, benthic):
    parts = write_gguf("t-Q8_0.gguf", split_max_tensors=8, small_first_shard=True)
    assert len(parts) == 4
    repository = hub.add(NAME, {f"Q8_0/{name}": data for name, data in parts.items()})
    first = pull(NAME + ":Q8_0")
    assert first.name == "t-Q8_0-00001-of-00004.gguf"
    assert {path.name: path.read_bytes() for path in first.parent.iterdir()} == parts

    (first.parent / "t-Q8_0-00003-of-00004.gguf").unlink()
    assert listed(benthic) == []
    del repository.files["Q8_0/t-Q8_0-00003-of-00004.gguf"]
    assert "lacks Q8_0/t-Q8_0-00003-of-00004.gguf" in benthic.error("pull", NAME + ":Q8_0")


def test_an_unusable_gguf_is_refused_from_its_header(hub, write_gguf, benthic, cache):
    hub.add(NAME, write_gguf("t-Q8_0.gguf", architecture="mamba") | {"t-F16.gguf": b"<html>" * 100})
    assert "mamba" in benthic.error("pull", NAME + ":Q8_0")
    assert "t-F16.gguf" in benthic.error("pull", NAME + ":F16")
    assert stored(cache) == []


def test_a_link_to_a_quant_that_is_gone_is_not_listed(repository, pull, benthic, tmp_path):
    quant = pull(NAME + ":Q8_0")
    quant.unlink()
    quant.symlink_to(tmp_path / "unplugged")
    assert listed(benthic) == [(NAME, "safetensors")]


def test_rm_removes_only_what_is_named(hub, files, write_gguf, pull, benthic, cache, benthic_cache, tmp_path):
    hub.add(NAME, files | write_gguf("t-Q5_K_M.gguf") | write_gguf("t-Q6_K.gguf"))
    hub.add("acme/other", files)
    for model in ["acme/other", NAME + ":Q8_0", NAME + ":Q6_K"]:
        pull(model)
    blob = pull(NAME + ":Q5_K_M").resolve()

    benthic("rm", NAME + ":Q5_K_M", NAME + ":q8_0")
    assert listed(benthic) == [("acme/other", "safetensors"), (NAME, "safetensors"), (NAME + ":Q6_K", "gguf")]
    assert not blob.exists()
    assert "is not in the cache" in benthic.error("rm", NAME + ":Q8_0")
    assert "never a path" in benthic.error("rm", tmp_path / "t-Q6_K.gguf")

    pull(NAME + ":Q8_0")
    benthic("rm", NAME)
    assert listed(benthic) == [("acme/other", "safetensors")]
    assert stored(benthic_cache) == []
    assert not huggingface_hub.scan_cache_dir(cache).warnings


def test_a_model_that_sees_comes_with_its_projector(hub, benthic, pull, fixtures, tmp_path, benthic_cache):
    source = fixtures / "models" / "qwen3vl"
    for kind in ("BF16", "F16"):
        benthic("quantize", source, tmp_path / f"{kind}.gguf", kind)
    hub.add("acme/eyes-GGUF", {path.name: path.read_bytes() for path in tmp_path.glob("*.gguf")})
    hub.add("acme/eyes", {path.name: path.read_bytes() for path in source.iterdir()})
    assert stored(pull("acme/eyes-GGUF:BF16").parent) == ["BF16.gguf", "mmproj-F16.gguf"]
    for name in ("acme/eyes-GGUF:BF16", "acme/eyes:Q8_0"):
        assert "12 to 80 tokens" in benthic("inspect", name).stdout
    assert [name for name, kind in listed(benthic) if kind == "quantised"] == ["acme/eyes:Q8_0"]
    benthic("rm", "acme/eyes:Q8_0")
    assert stored(benthic_cache) == []
