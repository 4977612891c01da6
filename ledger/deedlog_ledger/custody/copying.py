"""Copies a ledger between storages of any kind, record by record."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from deedlog.format.erasures import Ranges, erased_in
from deedlog.format.statements import Submission
from deedlog.log import PAGE_RECORDS, Selection
from deedlog.proofs import Checkpoint
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from deedlog.verify.replay import Chain, naming
from deedlog_ledger.storage import Storage
from deedlog_ledger.store import SignedLog, Store


class Copier:
    """Copies a log into a store.

    It takes the leaves and their content from the source, and recomputes the tree, the chains and
    the tags.
    """

    def __init__(self, log: SignedLog, store: Store) -> None:
        self._log = log
        self._store = store
        self._tree = merkle.Frontier()
        self._rejections = 0

    def catch_up(self) -> None:
        """Bring the copy up to one snapshot of the log. A later call copies what is new."""
        log, store = self._log, self._store
        with log.snapshot(), store.lock:
            note = log.checkpoint()
            size = Checkpoint.unverified(note).size
            while self._copy_records(size) or self._copy_rejections():
                pass
            store.begin()
            store.take_spared()
            store.spare(log.spared())
            store.commit({}, note)
            store.scrub()

    def _copy_records(self, size: int) -> bool:
        store, start = self._store, self._tree.size
        if not (page := self._log.select(Selection(start, size))):
            return False
        events = []
        for record in page:
            with naming(f"record {record.index}"):
                events.append(record.event)
        store.begin()
        store.expect(events)
        chains: dict[str, Chain] = {}
        for record, event in zip(page, events, strict=True):
            chain = chains.get(event.episode) or store.chain(event.episode)
            chains[event.episode] = chain.extended(record)
            submission = Submission(event, b"", record.salt or b"", record.content or b"")
            store.add(self._tree.size, submission, record.leaf, self._tree.append(record.hash))
        # An erasure may list what was copied while it was still there.
        missing = Ranges.of(record.index for record in page if record.content is None)
        if wiped := Ranges([*missing, *erased_in(page)]):
            store.wipe(wiped)
        store.commit(chains, None)
        return True

    def _copy_rejections(self) -> bool:
        if not (page := self._log.rejections(self._rejections, PAGE_RECORDS)):
            return False
        self._store.begin()
        for rejection in page:
            cause: dict[str, Any] = {"reason": rejection["reason"], "code": rejection["code"]}
            receipt = Receipt(rejection["episode"], rejection["id"], "rejected", **cause)
            self._store.reject(rejection["at"], rejection["source"], receipt)
        self._store.commit({}, None)
        self._rejections = page[-1]["number"]
        return True


@contextmanager
def copying(source: Storage, target: Storage) -> Iterator[Copier]:
    with closing(source.reader()) as log, closing(target.store()) as store:
        yield Copier(log, store)


def copy_grants(source: Storage, target: Storage) -> None:
    if source.grants_version():
        target.write_grants(source.read_grants())


def copy_cosigned(source: Storage, target: Storage) -> None:
    if next(source.cosigned(), None):
        target.add_cosigned(source.cosigned())
