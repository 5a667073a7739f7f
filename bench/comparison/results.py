"""The raw results: one JSON object a line, appended as each process ends."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .engines import Setup
from .rows import Test


@dataclass(frozen=True)
class Record:
    processor: str
    threads: int
    build: str  # a hash of the program
    setup: Setup
    model: str
    test: Test
    purpose: str  # "round N" beside the peers, or the name of a group of benthic's own rows
    time: str
    samples: list[float]  # tokens a second; empty after an error
    error: str = ""
    synthetic: bool = False
    placement: str = "packed"
    step_bytes: int = 0  # that a decode step must read, where the bandwidth was measured
    bandwidth: float = 0  # bytes a second

    @property
    def beside_peers(self) -> bool:
        return self.purpose.startswith("round")


class Results:
    """The records of one processor and thread count. Those of others stay in the file, unread."""

    def __init__(self, path: Path, processor: str, threads: int) -> None:
        self.path = path
        self.processor = processor
        self.threads = threads
        self.records: list[Record] = []
        lines = path.read_text().splitlines() if path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                fields = json.loads(line)
                record = Record(**fields | {"setup": Setup(**fields["setup"]), "test": Test(**fields["test"])})
            except (ValueError, TypeError, KeyError) as error:
                raise ValueError(f"line {number} of {path} is not a result; remove it or name another file") from error
            if (record.processor, record.threads) == (processor, threads):
                self.records.append(record)

    def add(self, records: list[Record]) -> None:
        self.records += records
        with self.path.open("a") as file:
            file.write("".join(json.dumps(asdict(record)) + "\n" for record in records))

    def of(self, model: str, setup: Setup, test: Test) -> list[Record]:
        """The rounds of a test, from the build and the kind of depth that ran it last."""
        wanted = (model, setup, test)
        found = [each for each in self.records if each.beside_peers and (each.model, each.setup, each.test) == wanted]
        return [each for each in found if (each.build, each.synthetic) == (found[-1].build, found[-1].synthetic)]

    def samples(self, model: str, setup: Setup, test: Test) -> list[float]:
        return [sample for record in self.of(model, setup, test) for sample in record.samples]

    def depths(self, model: str, setup: Setup, test: Test) -> list[int]:
        """The depths, up to the test's own, at which this kind of test has samples."""
        return sorted(
            {
                each.test.depth
                for each in self.records
                if each.samples and each.beside_peers and each.test.depth <= test.depth
                if (each.model, each.setup, each.test.kind, each.test.parallel)
                == (model, setup, test.kind, test.parallel)
            }
        )
