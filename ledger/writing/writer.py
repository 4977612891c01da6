"""The only writer: appends records and signs a checkpoint, in one durable commit.

When `append` returns, every record that it reports and the checkpoint that covers them have been
fsynced. If it raises, all of that call is recorded or none of it, and the writer has closed itself,
since its memory may be ahead of its disk; opening it again is the whole recovery.
"""

import sqlite3
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from deedlog.bus.subjects import check_token
from deedlog.errors import InvalidInput, Misconfigured, Unavailable, VerificationFailed
from deedlog.format import acts, times
from deedlog.format.charter import Charter, Thresholds
from deedlog.format.erasures import is_closed, is_erasure
from deedlog.format.records import Record
from deedlog.format.statements import Submission, parse_submission, sign_event
from deedlog.log import LEDGER_EPISODE
from deedlog.proofs import Checkpoint, verify_checkpoint
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note, VerifierKey
from ledger.access.permissions import Permissions
from ledger.erasure.eraser import Eraser
from ledger.erasure.extent import as_acts, records_in
from ledger.erasure.search import subjects_of
from ledger.folder import Folder
from ledger.sqlite import schema
from ledger.sqlite.reader import Reader
from ledger.sqlite.scrubber import Scrubber
from ledger.writing import admission, genesis
from ledger.writing.published import Published
from ledger.writing.signatures import Signatures
from ledger.writing.tail import Tail

_SOURCE = "ledger"  # of the records that the writer makes itself


class _OwnView(Reader):
    """The log as the writer's open transaction sees it."""

    def __init__(self, folder: Folder, db: sqlite3.Connection) -> None:
        super().__init__(folder.database)
        self._db = db

    @property
    def db(self) -> sqlite3.Connection:
        return self._db


class Writer:
    def __init__(
        self,
        folder: Folder,
        name: str,
        thresholds: Thresholds | None = None,
        *,
        new_origin: bool = False,
    ) -> None:
        """Open the ledger in `folder`, or create it with these thresholds.

        One that is behind what it has published is refused, unless it is to get a `new_origin`.
        """
        self._folder = folder
        self._resources = ExitStack()
        self._busy = threading.RLock()
        self._signatures = Signatures()
        self._resources.callback(self._signatures.close)
        self._has_acted = self._has_wiped = self._has_new_key = False
        self._resources.enter_context(folder.lock("ledger"))
        try:
            with self._busy:
                self._open(name, thresholds or Thresholds(), new_origin)
        except BaseException as error:
            self._fail(error)
            raise

    def append(self, messages: Iterable[tuple[str, bytes]]) -> list[list[Receipt]]:
        """Record messages, each a source and a body, and return each one's receipts."""
        receipts = []
        try:
            with self._busy:
                self._begin()
                for source, body in messages:
                    given = self._signatures.check(admission.read_message(body))
                    receipts.append([self._admit(source, each) for each in given])
                    if self._eraser.ordered:  # the next message must find that content gone
                        self._settle()
                self._commit()
        except BaseException as error:
            self._fail(error)
            raise
        return receipts

    @property
    def size(self) -> int:
        return self._tail.tree.size

    def close(self) -> None:
        with self._busy:
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fail(self, error: BaseException) -> None:
        self.close()
        if isinstance(error, sqlite3.Error | OSError):
            raise Unavailable(f"the ledger cannot write to its database: {error}") from error

    def _open(self, name: str, thresholds: Thresholds, new_origin: bool) -> None:
        folder = self._folder
        self._published = Published(folder.part(folder.published.name))
        if not folder.database.exists():
            self._check_nothing_published()
        self._db = schema.open_for_writing(folder.database)
        self._resources.callback(self._db.close)
        self._scrubber = Scrubber(folder, self._db, self._busy)
        self._resources.callback(self._scrubber.stop)
        self._log = _OwnView(folder, self._db)
        self._eraser = Eraser(self._db, self._log)
        self._permissions = Permissions(folder, self._db)
        if not self._db.execute("SELECT 1 FROM leaves UNION ALL SELECT 1 FROM tree").fetchone():
            self._check_nothing_published()
            return self._create(name, thresholds)
        self._resume(name)
        if new_origin:
            return self._continue()
        if shortfall := self._published.shortfall(self._log):
            raise VerificationFailed(
                f"the ledger in {folder.root} will not sign, since {shortfall}. Going on would "
                "give its origin two histories. Put back a newer copy, or go on under a new "
                f"origin with `deedlog restore --new-origin --dir {folder.root}`"
            )
        self._key = folder.log_key(self.charter.log_key.public)
        # A crash may have come between a commit and any of the steps that follow it.
        self._has_acted, self._has_wiped, self._has_new_key = True, self._eraser.has_erased, True
        return self._after_commit()

    def _check_nothing_published(self) -> None:
        if last := self._published.checkpoint():
            raise VerificationFailed(
                f"{self._folder.database} is missing or empty, but {last.origin} has published "
                f"{last.size:,} records from this folder. Bring it back with `deedlog restore`, "
                "or start a ledger with a new origin in another folder with --dir"
            )

    def _create(self, name: str, thresholds: Thresholds) -> None:
        created = genesis.create(self._folder, name, thresholds)
        self.charter = Charter.fold([created.event])
        self._key = self._folder.log_key(self.charter.log_key.public)
        self._tail = Tail(self._db, merkle.Frontier())
        self._now = ""
        self._begin()
        self._record(_SOURCE, created)
        self._commit()

    def _resume(self, name: str) -> None:
        """Read only the tree's right edge, and go on only if it is the tree that was signed."""
        folder, log = self._folder, self._log
        self.charter = Charter.read(log)
        if self.charter.name != name:
            raise Misconfigured(
                f"{folder.root} holds the ledger {self.charter.name!r}, not {name!r}; "
                "give that name with --ledger, or another folder with --dir"
            )
        self.checkpoint: str = log.checkpoint()
        signed = verify_checkpoint(self.checkpoint, self.charter.log_key)
        tree = merkle.Frontier(signed.size, log.hashes(merkle.subtrees(0, signed.size)))
        self._tail = Tail(self._db, tree)
        last = Record(*self._db.execute("SELECT max(idx), leaf FROM leaves").fetchone())
        if tree.root != signed.root or last.index != signed.size - 1:
            raise VerificationFailed(
                f"{folder.database} does not match its last checkpoint, so the ledger will not "
                "sign another; restore it from a backup"
            )
        self._now = last.header.recorded_at

    def _continue(self) -> None:
        """Take a new origin and key, and erase again what the lost records had erased."""
        last, own = self._published.checkpoint(), Checkpoint.unverified(self.checkpoint)
        indexes, episodes = self._published.erased_since(own)
        self._folder.key_file("log.next").unlink(missing_ok=True)
        key = VerifierKey(
            genesis.new_origin(self.charter.name), self._folder.next_key("log").public
        )
        reached = last.size if last and last.origin == own.origin else own.size
        act = acts.Continuation(log_key=str(key), previous=own.origin, published=reached)
        operator = self._folder.key("operator")
        self._begin()
        for each in (act, *self._published.safeguards(own, self.charter)):
            signed = sign_event(each.event("restore"), operator, self.charter.origin)
            self.charter.authorise((submission := parse_submission(signed)).event, submission.key)
            self._enact(_SOURCE, submission)
        present = [e.index for e in records_in(self._log, indexes) if e.content is not None]
        still_open = [name for name in episodes if not is_closed(self._log, name)]
        self._eraser.wipe(indexes)
        self._account_for(as_acts(present, still_open, "restore"))
        self._commit()

    def _begin(self) -> None:
        self._db.execute("BEGIN IMMEDIATE")
        self._now = max(self._now, times.stamp())
        self._eraser.forget()
        self._permissions.refresh()

    def _commit(self) -> None:
        self._settle()
        if has_grown := self._tail.save():
            text = Checkpoint(self.charter.origin, self.size, self._tail.tree.root).text
            self.checkpoint = str(Note.sign(text, self.charter.origin, self._key))
            self._db.execute("REPLACE INTO checkpoint VALUES (1, ?)", (self.checkpoint,))
        if self._has_wiped:
            self._scrubber.expect()
        self._db.execute("COMMIT")
        if has_grown:
            self._after_commit()

    def _after_commit(self) -> None:
        self._published.note(self.checkpoint)
        if self._has_new_key and self._is_next_key(self._key.public):
            self._folder.promote_key("log")
        if self._has_acted:
            self._published.list_acts(self._log, self.charter.origin)
        if self._has_wiped:
            self._scrubber.scrub()
        self._has_acted = self._has_wiped = self._has_new_key = False

    def _is_next_key(self, public: bytes) -> bool:
        folder = self._folder
        return folder.key_file("log.next").exists() and folder.key("log.next").public == public

    def _settle(self) -> None:
        if self._eraser.has_work:
            self._account_for(self._eraser.settle(self.charter))

    def _account_for(self, erasures: Iterable[acts.Erasure]) -> None:
        self._has_wiped = self._has_acted = True
        for act in erasures:
            signed = sign_event(act.event(_SOURCE), self._key, self.charter.origin)
            self._record(_SOURCE, parse_submission(signed))

    def _admit(self, source: str, given: Submission | Receipt) -> Receipt:
        receipt = given if isinstance(given, Receipt) else self._judge(source, given)
        if receipt.status == "rejected":
            self._db.execute(
                "INSERT INTO rejections VALUES (NULL, ?, ?, ?, ?, ?)",
                (self._now, source, receipt.episode, receipt.id, receipt.reason),
            )
        return receipt

    def _judge(self, source: str, submission: Submission) -> Receipt:
        event = submission.event
        try:
            check_token(source, "a source's name")
            # Repeats come first: an event stays a duplicate after its key has been revoked.
            if first := self._tail.find(event.episode, event.id):
                return _repeat(first, submission)
            self._check_signature(submission)
            self.charter.authorise(event, submission.key)
            self._permissions.check(source, submission, self.charter)
            if event.episode == LEDGER_EPISODE:
                self._check_act(submission)
        except InvalidInput as error:
            return Receipt(event.episode, event.id, "rejected", reason=str(error))
        if event.episode == LEDGER_EPISODE:
            return self._enact(source, submission)
        if self._eraser.has_erased:
            self._eraser.arrive(submission, self.size)
        return self._record(source, submission)

    def _check_act(self, submission: Submission) -> None:
        """What the charter cannot judge, since it takes content or files."""
        match act := acts.act_of(submission.event):
            case None:
                raise InvalidInput(
                    f"{submission.event.type!r} is not an act that this ledger knows"
                )
            case acts.Erasure():
                self._eraser.check(act, self.charter, self.size)
            case acts.Hold(kind="subject"):
                if not subjects_of(Record(self.size, b"", submission.salt, submission.content)):
                    raise InvalidInput("a hold on a subject names it in 'data.subjects'")
            case acts.Handover() if not self._is_next_key(VerifierKey.parse(act.log_key).public):
                raise InvalidInput(f"that key is not in {self._folder.key_file('log.next')}")
            case acts.Continuation():
                raise InvalidInput("only `deedlog restore` gives a ledger a new origin")

    def _enact(self, source: str, submission: Submission) -> Receipt:
        event = submission.event
        if not is_erasure(event):
            self._settle()  # under the rules that held until now
        receipt = self._record(source, submission)
        self.charter.apply(event)
        self._has_acted = True
        match act := acts.act_of(event):
            case acts.Erasure():
                self._eraser.ordered.append(act)
            case acts.Release():
                self._eraser.release()
            case acts.Handover() | acts.Continuation():
                self._key = self._folder.log_key(self.charter.log_key.public)
                self._has_new_key = True
        return receipt

    def _check_signature(self, submission: Submission) -> None:
        if submission.key is None or submission.signature is None:
            return
        if submission.log != self.charter.origin:
            raise InvalidInput(f"the statement is for another ledger, not {self.charter.origin}")
        if not submission.verified:
            raise InvalidInput("the signature does not match the statement and the key")

    def _record(self, source: str, submission: Submission) -> Receipt:
        return self._tail.add(source, submission, self._now)


def _repeat(first: Record, again: Submission) -> Receipt:
    if fields := admission.differences(first, again):
        raise InvalidInput(
            f"conflict: record {first.index} has this id with another {', '.join(fields)}; "
            "to correct it, send a new id with 'supersedes'"
        )
    return Receipt(again.event.episode, again.event.id, "duplicate", first.index, first.hash.hex())
