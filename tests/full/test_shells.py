"""The completion scripts in the real shells, each typed at on a terminal, and the manual page in a formatter."""

import os
import pty
import re
import select
import subprocess

import pytest

# For each shell: its command, and what loads the script and makes Ctrl-T write the line being edited to the file `line`.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """source <(benthic completions bash); bind -x '"\\C-t": echo "$READLINE_LINE" >part; mv part line'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "benthic completions zsh >_benthic; fpath+=$PWD; autoload compinit; compinit -u -D; bindkey -e; "
        "show() { print -r -- $BUFFER >part; mv part line }; zle -N show; bindkey '^T' show",
    ),
    "fish": (
        ["fish", "--no-config", "-i"],
        "benthic completions fish | source; bind \\ct 'commandline >part; mv part line'",
    ),
}
COMPLETED = {
    "benthic per": "benthic perplexity",
    "benthic run x --presen": "benthic run x --presence-penalty",
    "benthic run x 'two words' -ctk q": "benthic run x 'two words' -ctk q8_0",
    "benthic run x --cache-type-k=q": "benthic run x --cache-type-k=q8_0",
    "benthic run sea/sm": "benthic run sea/small:Q8_0",
    "benthic run sea/small:Q": "benthic run sea/small:Q8_0",
    "benthic run my": "benthic run my\\ model.gguf",
    "benthic run x --file=my": "benthic run x --file=my\\ model.gguf",
    "benthic run x --seed my": "benthic run x --seed my",
}


def wait_for(path, terminal):
    """Reads what the shell shows until it has made `path`, and takes that file's text."""
    shown = b""
    for _ in range(3000):
        if path.exists():
            text = path.read_text()
            path.unlink()
            return text
        if select.select([terminal], [], [], 0.05)[0]:
            shown += os.read(terminal, 4096)
    pytest.fail(f"the shell showed only {shown!r}")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_values_models_and_files(benthic, shell, tmp_path, cached_model):
    (tmp_path / "my model.gguf").touch()
    command, setup = SHELLS[shell]
    environment = {
        "PATH": f"{benthic.path.parent}:{os.environ['PATH']}",
        "HOME": tmp_path,
        "HF_HUB_CACHE": cached_model,
        "TERM": "xterm",
    }
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    with subprocess.Popen(["setsid", "--ctty", *command], cwd=tmp_path, env=environment, **streams) as process:
        try:
            os.write(terminal, f"{setup}; touch ready\r".encode())
            wait_for(tmp_path / "ready", terminal)
            lines = {}
            for typed in COMPLETED:
                os.write(terminal, f"\x15{typed}\t\x14".encode())
                lines[typed] = wait_for(tmp_path / "line", terminal).strip()
        finally:
            process.kill()
            os.close(terminal)
            os.close(other_end)
    assert lines == COMPLETED


def test_the_manual_page_is_well_formed(benthic):
    page = benthic("manual").stdout
    lint = subprocess.run(["mandoc", "-T", "lint", "-W", "warning"], input=page, capture_output=True, text=True)
    # The page has no date, so that a build can be repeated.
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    text = subprocess.run(["mandoc", "-T", "ascii"], input=page, capture_output=True, text=True, check=True).stdout
    assert "--cache-type-k f16|q8_0" in re.sub(".\b", "", text)
