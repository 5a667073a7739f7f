"""The programs in the manual run as they are printed, on the model that they name."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "release"
JNA = os.environ.get("BENTHIC_JNA", "/usr/share/java/jna.jar")


def printed(page, language):
    (program,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return program


def run(folder, *command):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python_output(folder):
    setting = "from pathlib import Path\nfrom benthic import Message\ninstructions, question = 'Be brief.', 'Hello'\n"
    return run(folder, sys.executable, "-c", printed("library.md", "python") + setting + printed("cache.md", "python"))


def cpp_output(folder):
    includes = "#include <benthic/benthic.hpp>\n#include <iostream>\n"
    (folder / "main.cpp").write_text(f"{includes}int main() {{\n{printed('library.md', 'cpp')}}}\n")
    run(folder, "c++", "-std=c++20", f"-I{ROOT}/include", "main.cpp", f"-L{BUILD}", "-lbenthic", f"-Wl,-rpath,{BUILD}")
    return run(folder, "./a.out")


def java_output(folder):
    imports = "import benthic.*;\nimport java.time.LocalDate;\nimport java.util.Map;\n"
    main = f"public static void main(String[] words) {{\n{printed('library.md', 'java')}}}"
    (folder / "Main.java").write_text(f"{imports}class Main {{\n{main}\n}}\n")
    run(folder, "javac", "-cp", JNA, "-d", ".", "Main.java", *(ROOT / "java").rglob("*.java"))
    return run(folder, "java", f"-Djna.library.path={BUILD}", "-cp", f"{JNA}:.", "Main")


# One test, so that the model is quantised once.
def test_each_program_answers_from_its_tool(tmp_path):
    assert "459" in python_output(tmp_path)
    assert (tmp_path / "opening.state").stat().st_size > 0
    assert "May" in cpp_output(tmp_path)
    assert re.search(r"\b20\d\d\b", java_output(tmp_path))
