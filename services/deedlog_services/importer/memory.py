"""A log held in memory, which admits events as a new ledger would and stores nothing."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from deedlog.answers.episodes import Placed
from deedlog.errors import InvalidInput
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import strictjson
from deedlog.format.acts import Thresholds
from deedlog.format.framing import Item
from deedlog.format.statements import Submission, is_signed_statement, parse_submission
from deedlog.keys import SigningKey
from deedlog.log import Log, Selection
from deedlog.receipts import Receipt
from deedlog_ledger.memory import MemoryStore
from deedlog_ledger.writing import admission, genesis
from deedlog_ledger.writing.appending import Appender
from deedlog_services.bridge.assembly import events_for, placement
from deedlog_services.explainer.links import LinkIndex
from deedlog_services.formats.files.found import (
    EventEntry,
    Found,
    SpanEntry,
    TranscriptEntry,
    Unreadable,
)
from deedlog_services.formats.files.reading import read
from deedlog_services.formats.messages.again import revised
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.spans import otlp
from deedlog_services.formats.spans.cutting import fitted
from deedlog_services.formats.spans.relaying import ANYONE
from deedlog_services.grouping.published import SOURCE
from deedlog_services.grouping.runs import RunGrouper
from deedlog_services.importer.tally import ImportTally

_MAX_SPAN_BYTES = MAX_EVENT_BYTES - 1024  # leaves room for the commitment


class ScratchLedger(Appender):
    """An in-memory ledger for analysing files without a server.

    It has no registered agent key, so it accepts a signature made for any ledger, and a signature
    grants no rights.
    """

    def __init__(self) -> None:
        self.log = MemoryStore()
        super().__init__(self.log)
        self._is_own = False
        keys = defaultdict[str, SigningKey](SigningKey)
        self._found(
            genesis.create("main", Thresholds(), lambda name: keys[name].public), keys["log"]
        )

    def load(self, found: Iterable[Found], tally: ImportTally) -> None:
        """Record the entries, turn their traces into episodes, and add the inferred links."""
        for piece in found:
            tally.notice(piece)
            if isinstance(piece, SpanEntry):
                tally.count(piece.where, self._receive(piece.span))
            elif isinstance(piece, TranscriptEntry) and piece.own_name:
                self._extend(piece, tally)
            elif not isinstance(piece, Unreadable):
                for event in [piece.event] if isinstance(piece, EventEntry) else piece.events:
                    tally.count(piece.where, self.publish(event))
        if tally.traces:
            tally.place(self._bridge(tally.traces))
        with closing(LinkIndex(self.log)) as index:
            for event in index.take(list(self.log.scan(Selection()))):
                self.append(parse_submission(event), "explainer")

    def _extend(self, session: TranscriptEntry, tally: ImportTally) -> None:
        """Record a session, of which another file may have given a part."""
        planned, withdrawals = revised(session.events, self.log.episode, ANYONE, session.own_name)
        for event in (*planned, *withdrawals):
            tally.count(session.where, event if isinstance(event, Receipt) else self.publish(event))

    def _receive(self, span: dict[str, Any]) -> Receipt:
        try:
            event = fitted(
                otlp.span_event(span),
                lambda candidate: len(strictjson.dumps(candidate)) < _MAX_SPAN_BYTES,
            )
            return self.append(parse_submission(event), ANYONE)
        except InvalidInput as error:
            return admission.rejection(None, error)

    def _bridge(self, traces: list[str]) -> Placed:
        """Do the bridge's work, and name each trace's episode."""
        with closing(RunGrouper()) as runs:
            runs.take(self.log.scan(Selection()))
            done: set[str] = set()
            for trace in runs.waiting():
                if trace not in done:
                    run, size = runs.run_of(trace), self.log.size()
                    done |= run.traces
                    for event in events_for(run, runs, self.log, {}):
                        self.append(parse_submission(event), SOURCE)
                    runs.take(self.log.scan(Selection(size)))
            return placement(self.log, runs, traces)

    def publish(self, event: dict[str, Any]) -> Receipt:
        """Admit an event as if an anonymous publisher had sent it."""
        self._is_own = False
        item = Item(0, strictjson.dumps(event).decode(), event)
        return self._admit(ANYONE, admission.read_item(item))

    def append(self, submission: Submission, source: str) -> Receipt:
        """Record what one of the services would have signed."""
        self._is_own = True
        return self._admit(source, submission)

    def _check_signature(self, submission: Submission) -> None:
        key, signature = submission.key, submission.signature or b""
        if key and not is_signed_statement(submission.statement, key, signature):
            raise InvalidInput("the signature does not match the statement and the key")

    def _authorise(self, source: str, submission: Submission) -> None:
        if not self._is_own:
            self.charter.authorise(submission.event, None)


def read_log(*paths: Path | str, roster: Roster | None = None) -> Log:
    """The log that importing these files would give. Any rejection raises `InvalidInput`."""

    def fail(problem: Unreadable) -> None:
        raise InvalidInput(str(problem))

    scratch = ScratchLedger()
    scratch.load(read(map(Path, paths), roster or {}), ImportTally(fail))
    return scratch.log
