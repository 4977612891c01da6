"""A log held in memory, which admits events as a new ledger would and stores nothing."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson, times
from deedlog.format.charter import Charter, Creation, Thresholds
from deedlog.format.framing import Item
from deedlog.format.records import Record, build_leaf
from deedlog.format.statements import Submission, is_signed_statement, parse_submission
from deedlog.keys import SigningKey
from deedlog.log import LEDGER_EPISODE, MemoryLog, Selection
from deedlog.receipts import Receipt
from deedlog.tlog.notes import VerifierKey
from ledger.writing import admission
from services.bridge import revision
from services.bridge.assembly import events_for
from services.bridge.runs import Runs
from services.formats.files.reading import Found, SpanEntry, Unreadable, read
from services.formats.roster import Roster
from services.formats.spans import otlp
from services.formats.spans.relaying import ANYONE
from services.importer.tally import ImportTally

_ORIGIN = "deedlog/analyze"


class Scratch:
    def __init__(self) -> None:
        self.log = MemoryLog()
        self._now = times.stamp()
        key = str(VerifierKey(_ORIGIN, SigningKey().public))
        facts = Creation(name="main", origin=_ORIGIN, log_key=key, keys=(), thresholds=Thresholds())
        created = {"episode": LEDGER_EPISODE, "id": "created", "type": "ledger.created"}
        self.append(parse_submission(created | {"facts": facts.model_dump(mode="json")}), "ledger")
        self.charter = Charter.read(self.log)

    def load(self, found: Iterable[Found], tally: ImportTally) -> None:
        for each in found:
            if isinstance(each, Unreadable):
                tally.refuse(each)
            elif isinstance(each, SpanEntry):
                tally.count(each.where, self._receive(each.span))
            else:
                tally.count(each.where, self.publish(each.event))
        if tally.traces:
            tally.place(self._bridge(tally.traces))

    def _receive(self, span: dict[str, Any]) -> Receipt:
        try:
            return self.append(parse_submission(otlp.span_event(span)), ANYONE)
        except InvalidInput as error:
            return admission.rejection(None, str(error))

    def _bridge(self, traces: list[str]) -> dict[str, str | None]:
        """Do the bridge's work, and name each trace's episode."""
        with closing(Runs()) as runs:
            runs.take(self.log.scan(Selection()))
            done: set[str] = set()
            for trace in runs.waiting():
                if trace not in done:
                    run, size = runs.run_of(trace), self.log.size()
                    done |= run.traces
                    for event in events_for(run, runs, self.log, {}):
                        self.append(parse_submission(event), revision.SOURCE)
                    runs.take(self.log.scan(Selection(size)))
            return {trace: runs.episode_of(trace) for trace in traces}

    def publish(self, event: dict[str, Any]) -> Receipt:
        given = admission.read_item(Item(0, strictjson.dumps(event).decode(), event))
        if isinstance(given, Receipt):
            return given
        try:
            self.charter.authorise(given.event, None)
            if given.key and not is_signed_statement(
                given.statement, given.key, given.signature or b""
            ):
                raise InvalidInput("the signature does not match the statement and the key")
        except InvalidInput as error:
            return admission.rejection(event, str(error))
        return self.append(given, ANYONE)

    def append(self, submission: Submission, source: str) -> Receipt:
        """Record a submission once, without asking who may write it."""
        event, index = submission.event, self.log.size()
        receipt = Receipt(event.episode, event.id, "recorded", index)
        if first := self.log.find(event.episode, event.id):
            if fields := admission.differences(first, submission):
                reason = f"conflict: an earlier event has this id with another {', '.join(fields)}"
                return replace(receipt, status="rejected", index=None, reason=reason)
            return replace(receipt, status="duplicate", index=first.index)
        head = self.log.first(Selection(episode=event.episode, reverse=True))
        leaf = build_leaf(
            submission,
            index=index,
            recorded_at=self._now,
            source=source,
            seq=head.header.seq + 1 if head else 0,
            prev=head.hash.hex() if head else None,
        )
        self.log.add(Record(index, leaf, submission.salt, submission.content))
        return receipt


def read_log(*paths: Path | str, roster: Roster | None = None) -> MemoryLog:
    """The log that importing these files would give. Any rejection raises `InvalidInput`."""

    def fail(problem: Unreadable) -> None:
        raise InvalidInput(str(problem))

    scratch = Scratch()
    scratch.load(read(map(Path, paths), roster or {}), ImportTally(fail))
    return scratch.log
