"""The results as Markdown."""

import statistics

from . import markdown
from .engines import DECODE_TOKENS, DEEP_DECODE_TOKENS, DEEP_FROM, PEER_SETUPS, Setup
from .markdown import MISSING
from .models import title
from .results import Record, Results
from .rows import BASELINE, IK, LLAMA, OURS, PREFILL_TOKENS, SUITES, BandwidthRow, OwnRow, PeerRow, Test
from .schedule import own_purpose
from .shortlist import eligible


def _describe(test: Test, synthetic: bool = False) -> str:
    text = f"{test.kind}, {'synthetic ' * synthetic}depth {test.depth:,}"
    return text + (f", {test.parallel} sequences" if test.parallel > 1 else "")


class Report:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.used: list[Record] = []
        self.failures: dict[str, None] = {}
        self.engines = {record.setup.engine for record in results.records}

    def text(self, peer_rows: list[PeerRow], own_rows: list[OwnRow], bandwidth_rows: list[BandwidthRow]) -> str:
        parts = []
        for suite, heading in SUITES.items():
            beside = [self._peer_line(row) for row in peer_rows if row.suite == suite]
            alone = [self._own_line(row) for row in own_rows if row.suite == suite]
            shares = [self._bandwidth_line(row) for row in bandwidth_rows if row.suite == suite]
            if beside or alone or shares:
                parts.append(f"### {heading}")
            if shares:
                parts.append(markdown.table(["Model", "Test", "Speed", "GB/s", "Of GB/s", "Share", "Target"], shares))
            if beside:
                header = ["Model", "Test", "benthic", "Peer", "Its best flags", "Ratio", "Target"]
                parts.append(markdown.table(header + ["To baseline"] * (BASELINE in self.engines), beside))
            if alone:
                parts.append(markdown.table(["Model", "Test", "Speed", "Against", "Speed", "Ratio", "Target"], alone))
        if self.failures:
            parts.append("Runs that failed:\n\n" + "\n".join(f"- {failure}" for failure in self.failures))
        return "\n\n".join([self._preface(), *parts])

    def _preface(self) -> str:
        text = f"{markdown.plain(self.results.processor)}, {self.results.threads} threads."
        if self.used:
            times = sorted(record.time[:-3] for record in self.used)
            text += f" Measured from {times[0]} to {times[-1]} UTC."
        builds = {record.build for record in self.used if record.setup.engine == OURS}
        if len(builds) > 1:
            text += f" The rows come from {len(builds)} builds of benthic."
        if any(record.synthetic and record.setup.engine in (LLAMA, IK) for record in self.used):
            text += " The peers' depths were not computed."
        return (
            f"{text}\nSpeeds are medians, in tokens a second, of a prefill of {PREFILL_TOKENS} tokens or a decode of "
            f"{DECODE_TOKENS} ({DEEP_DECODE_TOKENS} from depth {DEEP_FROM:,} on, beside a peer).\n"
            "Brackets hold the middle half of the ratios between single samples."
        )

    def _samples(self, row: PeerRow, setup: Setup) -> list[float]:
        records = self.results.of(row.model, setup, row.test)
        self.used += records
        if records and records[-1].error:
            self._note_failure(records[-1])
        return [sample for record in records for sample in record.samples]

    def _note_failure(self, record: Record) -> None:
        who = f"{record.setup.engine} {record.setup.flags}".strip()
        self.failures[
            f"{who} on {title(record.model)}, depth {record.test.depth:,}: {markdown.plain(record.error)}"
        ] = None

    def _peer_line(self, row: PeerRow) -> list[str]:
        our_setup = Setup(OURS, row.kv, row.kv)
        ours = self._samples(row, our_setup)
        synthetic = any(record.synthetic for record in self.results.of(row.model, our_setup, row.test))
        test = _describe(row.test, synthetic) + (", 8-bit KV" if row.kv != "f16" else "")
        cells = [title(row.model), test, markdown.speed(ours)]

        setups = eligible(row, {setup.engine for setup in PEER_SETUPS})
        peers = {setup: samples for setup in setups if (samples := self._samples(row, setup))}
        if peers:
            best = max(peers, key=lambda setup: statistics.median(peers[setup]))
            # A peer that the shortlist dropped has samples at some depth. One with none was never in the race.
            absent = [
                peer
                for peer in row.peers
                if not any(self.results.depths(row.model, each, row.test) for each in setups if each.engine == peer)
            ]
            flags = f"{best.engine} `{best.flags}`" + "".join(f" ({peer} {MISSING})" for peer in absent)
            cells += [markdown.speed(peers[best]), flags]
        else:
            cells += [MISSING, ""]
        if ours and peers:
            ratio, text = markdown.unpaired(ours, peers[best])
            cells += [text, markdown.verdict(ratio, row.target)]
        else:
            cells += ["", markdown.verdict(None, row.target)]
        if BASELINE in self.engines:
            baseline = self._samples(row, Setup(BASELINE, row.kv, row.kv))
            cells.append(markdown.unpaired(ours, baseline)[1] if ours and baseline else MISSING)
        return cells

    def _bandwidth_line(self, row: BandwidthRow) -> list[str]:
        wanted = (row.model, row.suite, row.test)
        found = [each for each in self.results.records if (each.model, each.purpose, each.test) == wanted]
        if found and found[-1].error:
            self._note_failure(found[-1])
        if not found or found[-1].error:
            return [title(row.model), _describe(row.test), MISSING, "", "", "", markdown.verdict(None, row.target)]
        record = found[-1]
        self.used.append(record)
        shares = [speed * record.step_bytes / record.bandwidth for speed in record.samples]
        share = statistics.median(shares)
        cells = [
            title(row.model),
            _describe(row.test, record.synthetic and row.test.depth > 0),
            markdown.speed(record.samples),
        ]
        cells += [f"{share * record.bandwidth / 1e9:.1f}", f"{record.bandwidth / 1e9:.1f}"]
        return [*cells, markdown.ratio(share, shares), markdown.verdict(share, row.target)]

    def _own_line(self, row: OwnRow) -> list[str]:
        group = [each for each in self.results.records if (each.model, each.purpose) == (row.model, own_purpose(row))]
        found = [each for each in group if (each.test, each.placement) == (row.test, row.placement)]
        if found and found[-1].error:
            self._note_failure(found[-1])
        # Records of one process share their time. The samples pair up only within one.
        references = {each.time: each for each in group if (each.test, each.placement) == (row.reference, "packed")}
        pairs = [(each, references[each.time]) for each in found if each.samples and each.time in references]
        mapped = row.placement != "packed"
        synthetic = row.test.depth > 0 and (pairs[-1][0].synthetic if pairs else row.synthetic)
        test = _describe(row.test, synthetic) + (f", {row.placement}" if mapped else "")
        against = "packed" if mapped else f"depth {row.reference.depth:,}"
        if row.test.parallel != row.reference.parallel:
            against = "one sequence"
        if not pairs:
            return [title(row.model), test, MISSING, against, MISSING, "", f"{row.target:g}"]
        top, bottom = pairs[-1]
        self.used += [top, bottom]
        ratios = [high / low for high, low in zip(top.samples, bottom.samples, strict=True)]
        middle = statistics.median(ratios)
        speeds = [markdown.speed(top.samples), against, markdown.speed(bottom.samples)]
        return [title(row.model), test, *speeds, markdown.ratio(middle, ratios), markdown.verdict(middle, row.target)]
