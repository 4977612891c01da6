"""The end of the log inside the writer's transaction: the tree's edge, and the episodes' chains."""

from dataclasses import dataclass, field

from deedlog.format.records import Record, build_leaf
from deedlog.format.statements import Submission
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from deedlog.verify.replay import Chain
from deedlog_ledger.store import Store


@dataclass(slots=True)
class _Chain:
    """Where an episode's chain of records stands."""

    first: int | None
    length: int
    head_hash: str | None
    added: set[str] = field(default_factory=set)  # the ids that this transaction has recorded


class LogTail:
    """Builds the leaf of each new record, and extends the tree and its episode's chain with it."""

    def __init__(self, store: Store, tree: merkle.Frontier) -> None:
        self.tree = tree
        self._store = store
        self._chains: dict[str, _Chain] = {}

    def find(self, episode: str, id: str) -> Record | None:
        """The record with this id, whether it is committed or has just been added."""
        chain = self._chain(episode)
        if id in chain.added or (
            chain.length > len(chain.added) and self._store.holds(episode, id)
        ):
            return self._store.find(episode, id)
        return None

    def add(self, source: str, submission: Submission, now: str) -> Receipt:
        event, index = submission.event, self.tree.size
        episode, id = event.episode, event.id
        chain = self._chain(episode)
        leaf = build_leaf(
            submission,
            index=index,
            recorded_at=now,
            source=source,
            seq=chain.length,
            prev=chain.head_hash,
        )
        hashes = self.tree.append(merkle.leaf_hash(leaf))
        if not chain.length:
            chain.first = index
        chain.length += 1
        chain.head_hash = hashes[0].hex()
        chain.added.add(id)
        self._store.add(index, submission, leaf, hashes)
        return Receipt(episode, id, "recorded", index, chain.head_hash)

    def take_grown(self) -> dict[str, Chain]:
        """The chains that this transaction has added to. Call it once, for the commit."""
        chains, self._chains = self._chains, {}
        return {
            name: Chain(chain.first, chain.length, chain.head_hash)
            for name, chain in chains.items()
            if chain.added
        }

    def _chain(self, episode: str) -> _Chain:
        if (chain := self._chains.get(episode)) is None:
            chain = self._chains[episode] = _Chain(*self._store.chain(episode))
        return chain
