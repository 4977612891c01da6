"""A log held in memory, which admits events as a new ledger would and stores nothing."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog.format.charter import Thresholds
from deedlog.format.framing import Item
from deedlog.format.statements import Submission, is_signed_statement, parse_submission
from deedlog.keys import SigningKey
from deedlog.log import Log, Selection
from deedlog.receipts import Receipt
from ledger.memory import MemoryStore
from ledger.writing import admission, genesis
from ledger.writing.appending import Appender
from services.bridge import revision
from services.bridge.assembly import events_for
from services.bridge.runs import Runs
from services.formats.files.reading import Found, SpanEntry, Unreadable, read
from services.formats.roster import Roster
from services.formats.spans import otlp
from services.formats.spans.relaying import ANYONE
from services.importer.tally import ImportTally


class Scratch(Appender):
    """It has no registered key, so a signature for any ledger will do, and gives no rights."""

    def __init__(self) -> None:
        self.log = MemoryStore()
        super().__init__(self.log)
        self._is_own = False
        keys = defaultdict[str, SigningKey](SigningKey)
        self._found(genesis.create("main", Thresholds(), lambda it: keys[it].public), keys["log"])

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
            return admission.rejection(None, error)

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

    scratch = Scratch()
    scratch.load(read(map(Path, paths), roster or {}), ImportTally(fail))
    return scratch.log
