"""The processor time and the peak memory of another process, which other work on the machine hardly changes."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    milliseconds: float
    mebibytes: float


def _processor_seconds(pid: int) -> float:
    # The clock that clock_getcpuclockid gives on Linux. Unlike /proc, it is exact, and it covers threads that ended.
    return time.clock_gettime(~pid << 3 | 2)


def _peak_mebibytes(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def cost_during(pid: int, work: Callable[[], object]) -> Cost:
    """The memory is how far the process rose above what it held before."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    seconds, held = _processor_seconds(pid), _peak_mebibytes(pid)
    work()
    return Cost(1000 * (_processor_seconds(pid) - seconds), _peak_mebibytes(pid) - held)


def cost_of_command(command: Sequence[str | Path]) -> tuple[Cost, str]:
    """With what it wrote to stderr. Linux never reports a peak below that of the parent."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        assert child.stderr is not None
        errors = child.stderr.read().decode(errors="replace")
        usage = os.wait4(child.pid, 0)[2]
    return Cost(1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024), errors
