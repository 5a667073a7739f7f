"""tidy.py FILE...: runs clang-tidy on the translation units that are, or include, the given files.

A unit that passed is remembered by a hash of its text, the project headers it includes, its compiler flags and the
linter's settings. The record is in the user's cache folder, so every checkout shares it.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benthic-lint"
# The build's compiler judges warnings, and clang does not know all of its flags.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-w", "--extra-arg=-Wno-error"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
DEFINED_TEXT = re.compile(r'-D\w+="(.+)"')


@functools.cache
def direct_includes(path: Path, search: tuple[Path, ...]) -> list[Path]:
    names = INCLUDE.findall(path.read_text(encoding="utf-8", errors="replace"))
    candidates = (folder / name for name in names for folder in (path.parent, *search))
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


@dataclass
class Unit:
    """A source file, with every command that compiles it."""

    path: Path
    arguments: list[str]

    @functools.cached_property
    def files(self) -> set[Path]:
        folders = (Path(argument[2:]).resolve() for argument in self.arguments if argument.startswith("-I"))
        search = tuple(folder for folder in folders if folder.is_relative_to(ROOT))
        seen: set[Path] = set()
        # A header may be included through a macro that the command defines as its name.
        defined = [match[1] for argument in self.arguments if (match := DEFINED_TEXT.fullmatch(argument))]
        pending = [self.path, *(folder / name for name in defined for folder in search if (folder / name).is_file())]
        while pending:
            path = pending.pop()
            if path not in seen:
                seen.add(path)
                pending += direct_includes(path, search)
        return seen

    def record(self, linter: str) -> Path:
        flags = [argument.replace(str(ROOT), "") for argument in self.arguments if not argument.startswith("-W")]
        settings = [folder / ".clang-tidy" for folder in self.path.parents if folder.is_relative_to(ROOT)]
        digest = hashlib.sha256(repr((linter, TIDY, flags)).encode())
        for path in sorted(self.files) + [path for path in settings if path.is_file()]:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return CACHE / digest.hexdigest()


def read_units() -> list[Unit]:
    units: dict[Path, Unit] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        # Generated sources include what the build makes, and the linters run before it.
        if not path.is_relative_to(BUILD.resolve()):
            units.setdefault(path, Unit(path, [])).arguments += shlex.split(entry["command"])
    return list(units.values())


def check(unit: Unit, record: Path) -> bool:
    command = [*TIDY, "-p", str(BUILD), str(unit.path)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        print(f"{unit.path.relative_to(ROOT)} failed:\n{result.stdout}{result.stderr}", flush=True)
        return False
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        record.touch()
    except OSError as error:
        print(f"cannot remember the result: {error}")
    return True


def main(names: list[str]) -> int:
    wanted = {Path(name).resolve() for name in names}
    all_units = read_units()
    sources = {path for path in wanted if path.suffix in (".c", ".cpp")}
    for path in sorted(sources - {unit.path for unit in all_units}):
        print(f"skipped {path.relative_to(ROOT)}: it is not part of the build for this processor")

    version = subprocess.run([TIDY[0], "--version"], capture_output=True, text=True, check=True).stdout
    linter = " ".join(line for line in version.splitlines() if "version" in line)
    units = [unit for unit in all_units if unit.files & wanted]
    stale = [unit for unit in units if not unit.record(linter).exists()]
    print(f"{len(stale)} files to check, {len(units) - len(stale)} known to pass", flush=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(lambda unit: check(unit, unit.record(linter)), stale))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
