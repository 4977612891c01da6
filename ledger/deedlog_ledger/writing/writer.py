"""The only writer: appends records and signs a checkpoint, in one durable commit.

When `append` returns, every record that it reports and the checkpoint that covers them have been
fsynced. If it raises, all of that call is recorded or none of it, and the writer has closed itself,
since its memory may be ahead of its disk; opening it again is the whole recovery.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import Self

from deedlog.errors import InvalidInput, Misconfigured, Unavailable, VerificationFailed
from deedlog.format import acts
from deedlog.format.acts import Thresholds
from deedlog.format.charter import Charter
from deedlog.format.erasures import is_closed
from deedlog.format.records import Record
from deedlog.format.statements import Submission, parse_submission, sign_event
from deedlog.format.subjects import listed_subjects
from deedlog.keys import SigningKey
from deedlog.log import LEDGER_EPISODE, Selection
from deedlog.proofs import Checkpoint, verify_checkpoint
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.access.permissions import Permissions
from deedlog_ledger.erasure.extent import as_acts, records_in
from deedlog_ledger.folder import Folder
from deedlog_ledger.opening import prepared, storage_of
from deedlog_ledger.store import Store
from deedlog_ledger.writing import admission, genesis
from deedlog_ledger.writing.appending import SOURCE, Appender
from deedlog_ledger.writing.published import PublishedFiles
from deedlog_ledger.writing.refusals import RecentRefusals
from deedlog_ledger.writing.signatures import SignatureChecker

_READ_AHEAD = 500  # events


class Writer(Appender):
    """An appender with a data folder: its lock, its keys, its grants and what it has published."""

    def __init__(
        self,
        folder: Folder,
        name: str,
        thresholds: Thresholds | None = None,
        *,
        new_origin: bool = False,
        store: Store | None = None,
        heard: Sequence[str] = (),
    ) -> None:
        """Open the ledger in `folder`, or create it with these thresholds.

        One that is behind what it has published, or behind a checkpoint `heard` elsewhere, is
        refused, unless it is to get a `new_origin`.
        """
        self._storage = storage_of(folder) if store else prepared(folder)
        super().__init__(store or self._storage.store())
        self._folder = folder
        self._permissions = Permissions(folder, self._store)
        self._signatures = SignatureChecker()
        self._refusals = RecentRefusals(self._store)
        self._has_new_key = False
        self._resources = ExitStack()
        is_shared = bool(self._storage.server)
        with ExitStack() as unless_locked:
            unless_locked.callback(self._store.close)
            self._resources.enter_context(folder.lock("ledger", shared=is_shared))
            self._resources.push(unless_locked.pop_all())
        self._resources.callback(self._signatures.close)
        with self._working():
            self._published = PublishedFiles(
                folder.part(folder.published.name), is_shared=is_shared
            )
            self._open(name, thresholds or Thresholds(), new_origin, heard)
            if is_shared:
                folder.remember(self._storage.server)

    def append(self, messages: Iterable[tuple[str, bytes]]) -> list[list[Receipt]]:
        """Record messages, each a source and a body, and return each one's receipts."""
        receipts, messages = [], list(messages)
        with self._working():
            self._begin()
            self._permissions.refresh()
            for number, given in groupby(self._read(messages), itemgetter(0)):
                source, body = messages[number]
                receipts.append([self._admit(source, item) for _, item in given])
                self._refusals.keep(self._now, source, body, receipts[-1])
                if self._eraser.ordered:  # the next message must find that content gone
                    self._settle()
            self._commit()
        return receipts

    def check_turn(self) -> None:
        """Raise `Unavailable` if another writer may have taken over."""
        self._store.check_turn()

    def close(self) -> None:
        with self._store.lock:
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._store.lock:
                yield
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise Unavailable(f"the ledger cannot write to its folder: {error}") from error
            raise

    def _read(
        self, messages: list[tuple[str, bytes]]
    ) -> Iterator[tuple[int, Submission | Receipt]]:
        """Yield each event with its message's number, announcing them to the store in batches."""
        given = (
            (number, item)
            for number, (_, body) in enumerate(messages)
            for item in self._signatures.check(admission.read_message(body))
        )
        while ahead := list(islice(given, _READ_AHEAD)):
            self._store.expect(item.event for _, item in ahead if isinstance(item, Submission))
            yield from ahead

    def _open(
        self, name: str, thresholds: Thresholds, new_origin: bool, heard: Sequence[str]
    ) -> None:
        folder = self._folder
        if self._store.is_empty():
            self._check_nothing_published()
            created = genesis.create(
                name, thresholds, lambda key_name: folder.key_or_new(key_name).public
            )
            return self._found(created, SigningKey.load(folder.key_file("log")))
        self._resume(name)
        if new_origin:
            return self._continue()
        if shortfall := self._published.shortfall(self._store, heard):
            raise VerificationFailed(
                f"the ledger in {self._storage.name} will not sign, since {shortfall}. "
                "Going on would give its origin two histories. Put back a newer copy, or go on "
                f"under a new origin with `deedlog restore --new-origin --dir {folder.root}`"
            )
        self._key = folder.log_key(self.charter.log_key.public)
        # A crash may have come between a commit and any of the steps that follow it.
        self._has_acted, self._has_wiped, self._has_new_key = True, self._eraser.has_erased, True
        return self._after_commit()

    def _check_nothing_published(self) -> None:
        if last := self._published.checkpoint():
            raise VerificationFailed(
                f"{self._storage.name} is missing or empty, but {last.origin} has published "
                f"{last.size:,} records from this folder. Bring it back with `deedlog restore`, "
                "or start a ledger with a new origin in another folder with --dir"
            )

    def _resume(self, name: str) -> None:
        """Read only the tree's right edge, and go on only if it is the tree that was signed."""
        folder, log = self._folder, self._store
        self.charter = Charter.read(log)
        if self.charter.name != name:
            raise Misconfigured(
                f"{folder.root} holds the ledger {self.charter.name!r}, not {name!r}; "
                "give that name with --ledger, or another folder with --dir"
            )
        self.checkpoint = log.checkpoint()
        signed = verify_checkpoint(self.checkpoint, self.charter.log_key)
        self._tail.tree = merkle.Frontier(signed.size, log.hashes(merkle.subtrees(0, signed.size)))
        last = log.first(Selection(reverse=True, content=False))
        if self._tail.tree.root != signed.root or not last or last.index != signed.size - 1:
            raise VerificationFailed(
                f"{self._storage.name} does not match its last checkpoint, so the ledger will not "
                "sign another; restore it from a backup"
            )
        self._now = last.header.recorded_at
        self._eraser.resume()

    def _continue(self) -> None:
        """Take a new origin and key, and erase again what the lost records had erased."""
        last, own = self._published.checkpoint(), Checkpoint.unverified(self.checkpoint)
        indexes, episodes = self._published.erased_since(own)
        self._folder.key_file("log.next").unlink(missing_ok=True)
        origin = genesis.new_origin(self.charter.name)
        key = VerifierKey(origin, self._folder.next_key("log").public)
        reached = last.size if last and last.origin == own.origin else own.size
        act = acts.Continuation(log_key=str(key), previous=own.origin, published=reached)
        operator = self._folder.key("operator")
        self._begin()
        for restore_act in (act, *self._published.safeguards(own, self.charter)):
            signed = sign_event(restore_act.event("restore"), operator, self.charter.origin)
            self.charter.authorise((submission := parse_submission(signed)).event, submission.key)
            self._enact(SOURCE, submission)
        present = [
            record.index
            for record in records_in(self._store, indexes)
            if record.content is not None
        ]
        still_open = [name for name in episodes if not is_closed(self._store, name)]
        self._eraser.wipe(indexes)
        self._account_for(as_acts(present, still_open, "restore"))
        self._commit()

    def _commit(self) -> bool:
        if has_grown := super()._commit():
            self._after_commit()
        return has_grown

    def _after_commit(self) -> None:
        self._published.note(self.checkpoint)
        if self._has_new_key and self._is_next_key(self._key.public):
            self._folder.promote_key("log")
        if self._has_acted:
            self._published.list_acts(self._store, self.charter.origin)
        if self._has_wiped:
            self._store.scrub()
        self._has_acted = self._has_wiped = self._has_new_key = False

    def _is_next_key(self, public: bytes) -> bool:
        folder = self._folder
        return folder.key_file("log.next").exists() and folder.key("log.next").public == public

    def _check_signature(self, submission: Submission) -> None:
        if submission.key is None or submission.signature is None:
            return
        if submission.log != self.charter.origin:
            raise InvalidInput(f"the statement is for another ledger, not {self.charter.origin}")
        if not submission.verified:
            raise InvalidInput("the signature does not match the statement and the key")

    def _authorise(self, source: str, submission: Submission) -> None:
        self.charter.authorise(submission.event, submission.key)
        self._permissions.check(source, submission, self.charter)
        if submission.event.episode == LEDGER_EPISODE:
            self._check_act(submission)

    def _reads_everything(self, source: str) -> bool:
        return self._permissions.reads_everything(source)

    def _check_act(self, submission: Submission) -> None:
        """Check the rules for an act that need content or files, which the charter cannot see."""
        match act := acts.act_of(submission.event):
            case None:
                raise InvalidInput(
                    f"{submission.event.type!r} is not an act that this ledger knows"
                )
            case acts.Erasure():
                self._eraser.check(act, self.charter, self.size)
            case acts.Hold(kind="subject"):
                if not listed_subjects(Record(self.size, b"", submission.salt, submission.content)):
                    raise InvalidInput("a hold on a subject names it in 'data.subjects'")
            case acts.Handover() if not self._is_next_key(VerifierKey.parse(act.log_key).public):
                raise InvalidInput(
                    f"that key is not in {self._folder.key_file('log.next')}; "
                    "ask a gateway that shares the writer's `keys`"
                )
            case acts.Continuation():
                raise InvalidInput("only `deedlog restore` gives a ledger a new origin")

    def _enact(self, source: str, submission: Submission) -> Receipt:
        receipt = super()._enact(source, submission)
        if submission.event.type in (acts.Handover.type, acts.Continuation.type):
            self._key = self._folder.log_key(self.charter.log_key.public)
            self._has_new_key = True
        return receipt
