"""The end of the log inside the writer's transaction: the tree's edge, and the episodes' chains."""

from dataclasses import dataclass, field

from deedlog.format.records import Record, build_leaf
from deedlog.format.statements import Submission
from deedlog.log import tags
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from ledger.sqlite.schema import Database


@dataclass(slots=True)
class _Chain:
    """Where an episode's chain of records stands."""

    first: int = 0
    length: int = 0
    head_hash: str | None = None
    added: set[str] = field(default_factory=set)  # the ids that this transaction has recorded


class Tail:
    def __init__(self, db: Database, tree: merkle.Frontier) -> None:
        self.tree = tree
        self._db = db
        self._chains: dict[str, _Chain] = {}

    def find(self, episode: str, id: str) -> Record | None:
        """The record with this id, whether it is committed or has just been added."""
        chain = self._chain(episode)
        if id not in chain.added and (
            chain.length == len(chain.added)
            or not self._db.peek("SELECT 1 FROM leaves WHERE episode = ? AND id = ?", (episode, id))
        ):
            return None
        query = "SELECT idx, leaf, salt, content FROM records WHERE episode = ? AND id = ?"
        return Record(*self._db.execute(query, (episode, id)).fetchone())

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
        # sqlite3 binds a bytearray at once, but first looks for an adapter for bytes.
        rows, blob = self._db.deferred, bytearray
        rows["leaves"].append((index, episode, id, blob(leaf)))
        rows["contents"].append((index, blob(submission.salt), blob(submission.content)))
        rows["tree"].append((index, blob().join(hashes)))
        for tag in tags(event):
            rows["tags"].append((tag, index))
        return Receipt(episode, id, "recorded", index, chain.head_hash)

    def save(self) -> bool:
        """Write the chains that have grown, just before the commit. False if none has."""
        chains, self._chains = self._chains, {}
        grown = [(c.first, name, c.length, c.head_hash) for name, c in chains.items() if c.added]
        self._db.executemany(
            "INSERT INTO episodes VALUES (?, ?, ?, ?) ON CONFLICT (first)"
            " DO UPDATE SET length = excluded.length, head_hash = excluded.head_hash",
            grown,
        )
        return bool(grown)

    def _chain(self, episode: str) -> _Chain:
        if (chain := self._chains.get(episode)) is None:
            query = "SELECT first, length, head_hash FROM episodes WHERE episode = ?"
            chain = self._chains[episode] = _Chain(*self._db.peek(query, (episode,)) or ())
        return chain
