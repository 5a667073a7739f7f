"""How the scripts install packages, with stand-ins for the system's programs."""

import shutil
import subprocess
from pathlib import Path

import pytest

COMMON = Path(__file__).resolve().parents[2] / "scripts" / "common.sh"


@pytest.fixture
def install(tmp_path):
    """Runs install_packages where `missing` are not installed. Returns the result and the commands that it ran."""
    log = tmp_path / "log"
    log.touch()

    def program(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run(missing, user=0, sudo=False, has_lists=True, debian=True, then=""):
        for name in ("awk", "dirname", "env", "readlink", "true"):
            (tmp_path / name).symlink_to(shutil.which(name))
        if has_lists:
            (tmp_path / "lists").touch()
        program("id", f"echo {user}")
        program("dpkg-query", f'case " {missing} " in *" $3 "*) echo not-installed;; *) echo installed;; esac')
        program(
            "apt-get",
            f'shift 3; echo "$*" >> {log}; [ $1 = update ] && : > {tmp_path}/lists; [ -e {tmp_path}/lists ]',
        )
        if sudo:
            program("sudo", f'[ $1 = true ] || printf "sudo " >> {log}; exec "$@"')
        script = f"set -euo pipefail; source {COMMON}; is_debian_12() {{ {str(debian).lower()}; }}"
        command = [shutil.which("bash"), "-c", f"{script}; install_packages build; {then}"]
        result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
        assert result.stdout == ""
        return result, log.read_text().splitlines()

    return run


def test_nothing_happens_when_nothing_is_missing(install):
    result, commands = install("libgtest-dev", user=1000)
    assert (result.returncode, result.stderr, commands) == (0, "", [])


def test_only_what_is_missing_is_installed(install):
    result, commands = install("cmake libfmt-dev")
    assert result.returncode == 0
    assert "installing missing packages: cmake libfmt-dev" in result.stderr
    assert commands == ["install -y --no-install-recommends cmake libfmt-dev"]


def test_the_lists_are_updated_when_needed_and_sudo_is_used(install):
    result, commands = install("cmake", user=1000, sudo=True, has_lists=False)
    assert result.returncode == 0
    assert [command.split()[:2] for command in commands] == [
        ["sudo", step] for step in ("install", "update", "install")
    ]


def test_without_root_the_command_is_given(install):
    result, commands = install("cmake", user=1000)
    assert (result.returncode, commands) == (1, [])
    assert "as root, run: apt-get update && apt-get install cmake" in result.stderr


def test_other_systems_are_told_what_to_install(install):
    result, commands = install("cmake", debian=False, then="configure release")
    assert (result.returncode, commands) == (1, [])
    assert "libpcre2-dev" in result.stderr.splitlines()[-1]
