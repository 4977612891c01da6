"""The evaluator's side tables and vector index. They suggest; only the ledger is cited.

Episodes with one text share one vector, so that a task run a million times is one point in the
index. No text is kept, and what is made from one leaves every file with its last episode.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import cast

import numpy as np

from deedlog.errors import Unavailable
from deedlog_models.episodes.gists import INFERRED
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation.history import MIN_SUCCESSES, lacks_an_optimum, success_of
from deedlog_services.evaluator.embedding import Vector
from deedlog_services.evaluator.profiles import Profile
from deedlog_services.evaluator.vectors import VectorIndex
from deedlog_services.runtime.following.read_index import ReadIndex
from deedlog_services.runtime.following.tables import SideTable, Tables, is_sound

_FILE = "memory.db"
_TABLES = (
    SideTable("model", {"fingerprint": str}),
    # A text's id is its label in the vector index, where a deleted label stays reserved.
    SideTable(
        "texts",
        {"id": int, "digest": bytes, "certified": bool, "vector": bytes},
        key="id",
        unique=["digest"],
        reuses_keys=False,
    ),
    SideTable(
        "runs",
        {"episode": str, "evaluation": int, "as_of": int, "task": str}
        | {"pei": float, "certified": bool, "text": int},
        key="episode",
        indexes=["text certified pei evaluation", "task evaluation"],
    ),
    SideTable("recoveries", {"episode": str, "failure": str}, key=("episode", "failure")),
    SideTable(
        "successes",  # of inferred tasks
        {"episode": str, "task": str, "actions": int, "head": int, "awaits_history": bool},
        key="episode",
        indexes=["task actions head"],
    ),
)
_PARTIAL_INDEXES = """
CREATE INDEX IF NOT EXISTS unembedded ON texts (certified, id) WHERE vector IS NULL;
CREATE INDEX IF NOT EXISTS awaiting ON successes (task) WHERE awaits_history;
"""


def _is_sound(path: Path) -> bool:
    with suppress(Unavailable), closing(Tables(path)) as db:
        lengths = db.rows("SELECT DISTINCT length(vector) FROM texts WHERE vector NOTNULL")
        return len(lengths) <= 1 and is_sound(path)
    return False


PARTS = {_FILE: _is_sound}  # the index is brought level with that file


class RunTables(ReadIndex):
    """The evaluator's side tables of evaluated runs, with the vector index of their texts.

    Hold `lock` while reading what `near` yields.
    """

    JOURNAL = "TRUNCATE"
    TABLES = (*ReadIndex.TABLES, *_TABLES)
    SQL = _PARTIAL_INDEXES

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / _FILE)
        self._folder = folder
        self._index: VectorIndex | None = None
        with self._transaction():
            self._open_index()

    def as_of(self, episode: str) -> int | None:
        """The last log index that the episode's stored evaluation saw, or None if it has none."""
        return cast(int | None, self.one("SELECT as_of FROM runs WHERE episode = ?", episode))

    def note_successes(self, episodes: Iterable[tuple[EpisodeGraph, str | None]]) -> None:
        """Update the table of successes from episodes, each given with its inferred task or
        None.
        """
        with self._transaction() as db:
            for run, task in episodes:
                db.execute("DELETE FROM successes WHERE episode = ?", [run.name])
                if task and (success := success_of(run)):
                    row = run.name, task, success.actions, run.head, lacks_an_optimum(run)
                    db.execute("INSERT INTO successes VALUES (?, ?, ?, ?, ?)", row)

    def shortest(self, task: str | None) -> list[str]:
        """The task's successful episodes with the fewest actions, at most `MIN_SUCCESSES`."""
        query = "SELECT episode FROM successes WHERE task = ? ORDER BY actions, head LIMIT ?"
        return self.column(query, task, MIN_SUCCESSES)

    def awaiting(self, task: str) -> list[str]:
        """The successes that have no optimum yet, if the task can now give them one."""
        query = "SELECT episode FROM successes WHERE task = ? AND awaits_history"
        return self.column(query, task) if len(self.shortest(task)) == MIN_SUCCESSES else []

    def put(self, runs: Iterable[Profile]) -> None:
        """Store or replace the rows of these evaluated runs."""
        with self._transaction() as db:
            old: set[tuple[int | None]] = set()
            for run in runs:
                name, facts = run.name, run.evaluation.facts
                old.update(db.execute("SELECT text FROM runs WHERE episode = ?", [name]))
                text = self._text_id(run.text, facts["certified"]) if run.text else None
                figures = (facts["pei"], facts["certified"])
                row = (name, run.evaluation.record.index, facts["as_of"], run.task, *figures, text)
                db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                db.execute("DELETE FROM recoveries WHERE episode = ?", [name])
                mended = ((name, kind) for kind in run.recoveries)
                db.executemany("INSERT INTO recoveries VALUES (?, ?)", mended)
                if facts["optimal"] is not None:
                    db.execute("UPDATE successes SET awaits_history = 0 WHERE episode = ?", [name])
            self._drop_unused(old)

    def erase(self, episodes: Iterable[str]) -> None:
        """When this returns, no file holds anything made from these episodes' texts alone."""
        inferred = "UPDATE runs SET task = NULL WHERE episode = ? AND task GLOB ?"
        with self._transaction() as db:
            old: set[tuple[int | None]] = set()
            for name in episodes:
                old.update(db.execute("SELECT text FROM runs WHERE episode = ?", [name]))
                db.execute("UPDATE runs SET text = NULL WHERE episode = ?", [name])
                db.execute(inferred, [name, f"{INFERRED}*"])
                db.execute("DELETE FROM successes WHERE episode = ?", [name])
            self._drop_unused(old)
        self.save()

    def use_model(self, fingerprint: str) -> None:
        """Throw away the vectors of any other model."""
        with self._transaction() as db:
            if db.execute("SELECT * FROM model").fetchall() != [(fingerprint,)]:
                self._index = None
                VectorIndex.delete(self._folder)
                db.execute("UPDATE texts SET vector = NULL")
                db.execute("DELETE FROM model")
                db.execute("INSERT INTO model VALUES (?)", [fingerprint])

    def unembedded(self, certified_only: bool, limit: int) -> list[tuple[int, str | None]]:
        """Texts without a vector, the certified first, each with an episode that has it."""
        return self.rows(
            "SELECT id, (SELECT episode FROM runs WHERE text = texts.id) FROM texts"
            " WHERE vector IS NULL AND certified >= ? ORDER BY certified DESC, id DESC LIMIT ?",
            [certified_only, limit],
        )

    def set_vectors(self, read: Iterable[tuple[int, str | None, str, Vector]]) -> None:
        """Store vectors. Each item is a text's id, the episode that it was read from, the text that
        was read, and its vector.

        The episode may have been corrected or erased meanwhile, and then no longer has that text.
        """
        update = "UPDATE texts SET vector = ? WHERE id = ? AND digest = ?"
        unlink = "UPDATE runs SET text = NULL WHERE episode = ? AND text = ?"
        with self._transaction() as db:
            for id, episode, text, vector in read:
                if db.execute(update, [vector.tobytes(), id, _digest(text)]).rowcount:
                    self._index = self._index or VectorIndex(self._folder, len(vector))
                    self._index.add(id, vector)
                else:
                    db.execute(unlink, [episode, id])
                    self._drop_unused([(id,)])

    def near(self, vector: Vector, cosine: float) -> Iterator[tuple[int, float]]:
        """The ids of the texts at `cosine` or nearer, nearest first."""
        return self._index.within(vector, cosine) if self._index else iter(())

    def save(self) -> None:
        with self.lock:
            if self._index:
                self._index.save()

    def _text_id(self, text: str, certified: bool) -> int:
        [(id,)] = self._db.execute(
            "INSERT INTO texts (digest, certified) VALUES (?, ?) ON CONFLICT (digest)"
            " DO UPDATE SET certified = max(certified, excluded.certified) RETURNING id",
            [_digest(text), certified],
        )
        return int(id)

    def _drop_unused(self, texts: Iterable[tuple[int | None]]) -> None:
        unused = (
            "DELETE FROM texts WHERE id = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE text = id)"
        )
        dropped = {id for (id,) in texts if id and self._db.execute(unused, [id]).rowcount}
        if self._index:
            self._index.remove(dropped)

    def _open_index(self) -> None:
        """Bring the index's file, which is saved only now and then, level with the tables."""
        lengths = dict(self.rows("SELECT id, length(vector) FROM texts WHERE vector NOTNULL"))
        if not lengths:
            return VectorIndex.delete(self._folder)
        (self._folder / "index.draft").unlink(missing_ok=True)
        length = next(iter(lengths.values()))
        self._index = VectorIndex(self._folder, length // 4)
        self._index.remove(self._index.labels - lengths.keys())
        for id in sorted(lengths.keys() - self._index.labels):
            [(vector,)] = self._db.execute("SELECT vector FROM texts WHERE id = ?", [id])
            self._index.add(id, np.frombuffer(vector, np.float32))
        self._index.save()


def _digest(text: str) -> bytes:
    return sha256(text.encode()).digest()
