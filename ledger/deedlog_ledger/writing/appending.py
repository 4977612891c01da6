"""The rules by which events join a log, whatever store holds it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from deedlog.bus.subjects import check_token
from deedlog.errors import InvalidInput
from deedlog.format import acts, times
from deedlog.format.charter import Charter
from deedlog.format.erasures import is_erasure
from deedlog.format.statements import Submission, parse_submission, sign_event
from deedlog.keys import SigningKey
from deedlog.log import LEDGER_EPISODE
from deedlog.proofs import Checkpoint
from deedlog.receipts import Code, Receipt
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note
from deedlog_ledger.erasure.eraser import Eraser
from deedlog_ledger.store import Store
from deedlog_ledger.writing.repeats import RepeatChecker
from deedlog_ledger.writing.tail import LogTail

SOURCE = "ledger"  # of the records that the ledger makes itself


class Appender(ABC):
    """Judges events, adds them to a store and signs checkpoints.

    A subclass supplies the log's key, checks signatures and says who may write what.
    """

    charter: Charter
    checkpoint: str
    _key: SigningKey

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tail = LogTail(store, merkle.Frontier())
        self._repeats = RepeatChecker(self._tail.find)
        self._eraser = Eraser(store)
        self._now = ""
        self._has_acted = self._has_wiped = False

    @property
    def size(self) -> int:
        return self._tail.tree.size

    @abstractmethod
    def _check_signature(self, submission: Submission) -> None: ...

    @abstractmethod
    def _authorise(self, source: str, submission: Submission) -> None: ...

    def _reads_everything(self, source: str) -> bool:
        """Whether a receipt may tell this source about a record that another one sent."""
        return True

    def _found(self, created: Submission, key: SigningKey) -> None:
        """Start a new log with its `ledger.created` record."""
        self.charter, self._key = Charter.fold([created.event]), key
        self._begin()
        self._tail.add(SOURCE, created, self._now)
        self._commit()

    def _begin(self) -> None:
        self._store.begin()
        self._now = max(self._now, times.stamp())
        self._eraser.forget()

    def _commit(self) -> bool:
        """Erase what is due, sign a checkpoint and commit. Return whether the log has grown."""
        self._settle()
        if grown := self._tail.take_grown():
            text = Checkpoint(self.charter.origin, self.size, self._tail.tree.root).text
            self.checkpoint = str(Note.sign(text, self.charter.origin, self._key))
        self._store.commit(grown, self.checkpoint if grown else None)
        return bool(grown)

    def _settle(self) -> None:
        self._repeats.forget()
        if self._eraser.has_work:
            self._account_for(self._eraser.settle(self.charter))

    def _account_for(self, erasures: Iterable[acts.Erasure]) -> None:
        """Append the ledger's own signed erasure records for content that it has just wiped."""
        self._has_wiped = self._has_acted = True
        for act in erasures:
            signed = sign_event(act.event(SOURCE), self._key, self.charter.origin)
            self._tail.add(SOURCE, parse_submission(signed), self._now)

    def _admit(self, source: str, given: Submission | Receipt) -> Receipt:
        return given if isinstance(given, Receipt) else self._judge(source, given)

    def _judge(self, source: str, submission: Submission) -> Receipt:
        event = submission.event
        code: Code = "invalid"  # the rejection's code, if the next check fails
        try:
            check_token(source, "a source's name")
            # Repeats come first: an event stays a duplicate after its key has been revoked.
            if repeat := self._repeats.receipt(submission, source, self._reads_everything):
                return repeat
            code = "signature"
            self._check_signature(submission)
            code = "forbidden"
            self._authorise(source, submission)
        except InvalidInput as error:
            return Receipt.rejected(event.episode, event.id, error, code)
        if event.episode == LEDGER_EPISODE:
            return self._enact(source, submission)
        if self._eraser.has_erased:
            self._eraser.arrive(submission, self.size)
        return self._tail.add(source, submission, self._now)

    def _enact(self, source: str, submission: Submission) -> Receipt:
        """Record an operator's act and apply it to the charter."""
        event = submission.event
        if not is_erasure(event):
            self._settle()  # erase what is due before this act changes the rules
        receipt = self._tail.add(source, submission, self._now)
        self.charter.apply(event)
        self._has_acted = True
        match act := acts.act_of(event):
            case acts.Erasure():
                self._eraser.ordered.append(act)
            case acts.Release():
                self._eraser.release()
        return receipt
