"""Each way to install benthic runs the README's first example outside the checkout.

The .deb and the archive run in a minimal Debian 12, which takes root.
"""

import os
import re
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from manual import README, ROOT, commands

BUILD = ROOT / "build" / "release"
# With a seed, every copy of the program must give one reply.
EXAMPLE = [*commands(README)[0][1:], "--seed", "1", "-n", "24"]
SUPPLEMENTS = [
    "bash-completion/completions/benthic",
    "doc/benthic/docs/cli.md",
    "fish/vendor_completions.d/benthic.fish",
]
CHAT = """
import sys, benthic
print(benthic.__file__)
print(benthic.Model(sys.argv[1], threads=1).chat("What is the capital of France?", temperature=0, max_tokens=30).text)
"""


def run(*command, **options):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


def check_supplements(share, *others):
    assert [name for name in (*SUPPLEMENTS, *others) if not (share / name).stat().st_size] == []


@pytest.fixture(scope="module")
def answer(benthic):
    """What the checkout's own program says. This also downloads the model."""
    text = benthic(*EXAMPLE).stdout
    assert "salt" in text
    return text


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return folder


@pytest.fixture
def bare(tmp_path):
    """bare(*command) runs in a new minimal Debian 12 under bare.root, which shares only this machine's downloaded models."""
    if os.geteuid() != 0:
        pytest.skip("a minimal Debian needs root")

    def inside(*command):
        script = [ROOT / "scripts" / "bare-root", "--share", HF_HUB_CACHE, inside.root]
        return run(*script, "env", f"HF_HUB_CACHE={HF_HUB_CACHE}", *command)

    inside.root = tmp_path / "root"
    run(ROOT / "scripts" / "bare-root", inside.root)
    yield inside
    shutil.rmtree(inside.root)


@pytest.fixture
def unpacked(packages, bare):
    """Where the archive is inside the minimal system. It has been moved there, and nothing was installed."""
    (archive,) = packages.glob("benthic-*.tar.gz")
    run("tar", "-xf", archive, "-C", bare.root / "tmp")
    (bare.root / "tmp" / archive.name.removesuffix(".tar.gz")).rename(bare.root / "opt" / "my tools")
    return Path("/opt/my tools")


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """The Python of an empty environment. Builds get build/release's compiler and flags, so that ccache serves them."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    settings = re.findall(r"^(CMAKE_CXX_COMPILER|BENTHIC_WERROR):\w+=(.*)", cache, re.MULTILINE)
    monkeypatch.setenv("CMAKE_ARGS", " ".join(f"-D{name}={value}" for name, value in settings))
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count())))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv" / "bin" / "python"


def test_cmake_installs_the_program(answer, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert run(tmp_path / "bin" / "benthic", *EXAMPLE, cwd="/") == answer
    check_supplements(tmp_path / "share", "man/man1/benthic.1", "zsh/site-functions/_benthic")


def test_the_deb_brings_what_it_needs_and_leaves_nothing(packages, bare, answer):
    (package,) = packages.glob("benthic_*.deb")
    shutil.copy(package, bare.root / "tmp")
    bare("apt-get", "update")
    bare("apt-get", "install", "--yes", "--no-install-recommends", f"/tmp/{package.name}")
    assert "libvulkan1" in bare("dpkg-query", "--show", "--showformat=${Recommends}", "benthic")
    assert "libvulkan" not in bare("ldconfig", "-p")
    assert "libbenthic.so.0" in bare("ldconfig", "-p")
    assert bare("benthic", *EXAMPLE) == answer
    share = bare.root / "usr" / "share"
    check_supplements(share, "man/man1/benthic.1.gz", "zsh/vendor-completions/_benthic", "doc/benthic/copyright")
    bare("apt-get", "remove", "--yes", "benthic")
    assert list((bare.root / "usr").rglob("*benthic*")) == []


def test_the_archive_runs_where_nothing_is_installed(unpacked, bare, answer):
    assert "libcurl" not in bare("ldconfig", "-p")
    bare("ln", "-s", unpacked / "bin" / "benthic", "/usr/local/bin")
    assert bare("benthic", *EXAMPLE) == answer

    tree = bare.root / unpacked.relative_to("/")
    check_supplements(tree / "share", "man/man1/benthic.1")
    licences = tree / "share" / "doc" / "benthic" / "licences"
    owners = dict(line.split("\t")[:2] for line in (licences / "libraries.txt").read_text().splitlines())
    assert set(owners) == {path.name for path in (tree / "lib" / "benthic").iterdir()}
    assert owners["libcurl.so.4"] == "libcurl4"
    assert all("copyright" in (licences / f"{package}.txt").read_text().lower() for package in owners.values())

    loaded = re.findall(r"(\S+) => (?!/opt/)", bare("ldd", unpacked / "bin" / "benthic"))
    assert set(loaded) <= {"libc.so.6", "libm.so.6", "libresolv.so.2", "libgcc_s.so.1", "libstdc++.so.6"}


def test_the_archives_library_needs_nothing_installed(unpacked, bare, smollm):
    tree = bare.root / unpacked.relative_to("/")
    flags = [f"-I{tree}/include", f"-L{tree}/lib", "-lbenthic", f"-Wl,-rpath,{unpacked}/lib"]
    run("cc", ROOT / "examples" / "letters.c", "-o", bare.root / "letters", *flags)
    assert "text: " in bare("/letters", smollm, "Hello")


def test_the_archive_finds_another_distributions_certificates(unpacked, bare):
    download = ["env", "-u", "SSL_CERT_FILE", "HF_HUB_CACHE=/tmp/hub", unpacked / "bin" / "benthic", "tokenize"]
    download += ["HuggingFaceTB/SmolLM2-135M-Instruct", "<|im_start|>", "--ids"]
    with pytest.raises(AssertionError, match="certificate"):
        bare(*download)
    fedoras = bare.root / "etc" / "pki" / "tls" / "certs"
    fedoras.mkdir(parents=True)
    shutil.copy(ssl.get_default_verify_paths().cafile, fedoras / "ca-bundle.crt")
    assert bare(*download) == "[1]\n"


def check_chat(python, smollm):
    location, reply = run(python, "-I", "-c", CHAT, smollm, cwd="/").split("\n", 1)
    assert Path(location).is_relative_to(python.parents[1])
    assert "Paris" in reply


def test_a_wheel_gives_the_library_and_the_command(environment, smollm, answer, tmp_path):
    run(environment, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("benthic-*.whl")
    names = [name for name in zipfile.ZipFile(wheel).namelist() if not re.match(r"benthic-.*\.(dist-info|data)/", name)]
    assert {"benthic/py.typed", "benthic/_native.pyi"} <= set(names)
    assert {name.split("/")[0] for name in names} == {"benthic"}
    run(environment, "-m", "pip", "install", wheel)
    check_chat(environment, smollm)
    assert run(environment.with_name("benthic"), *EXAMPLE, cwd="/") == answer
    check_supplements(environment.parents[1] / "share", "man/man1/benthic.1")


def test_a_git_url_runs_a_chat(environment, smollm):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    run(environment, "-m", "pip", "install", "--no-cache-dir", f"git+{ROOT.as_uri()}@{commit}")
    check_chat(environment, smollm)
