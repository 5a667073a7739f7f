import re
import subprocess


def test_the_version_is_printed(benthic):
    assert re.fullmatch(r"benthic \d+\.\d+\.\d+\n", benthic("--version").stdout)


def test_every_command_has_help(benthic):
    usage = benthic("--help").stdout
    assert "Usage: benthic COMMAND" in usage
    for command in re.findall(r"^  (\w+) ", usage, re.MULTILINE):
        assert f"Usage: benthic {command}" in benthic(command, "--help").stdout
        assert "unknown option --no-such-flag" in benthic.error(command, "--no-such-flag")


def test_an_error_is_one_line(benthic):
    assert "there is no command 'a\\nb'" in benthic.error("a\nb")


def test_output_that_cannot_be_written_is_an_error(benthic):
    with open("/dev/full", "w") as full:
        result = subprocess.run([benthic, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_a_context_beyond_the_limit_is_refused_with_the_limit(benthic, fixtures):
    assert str(2**28) in benthic.error("run", fixtures / "models" / "llama", "Hi", "-c", 2**31 - 1)
