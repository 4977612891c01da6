"""Keeps once what long contents have in common, such as the history that each prompt repeats.

The writer knows recent pieces by their digests, in memory alone, so that no file holds one.
"""

import re
from collections.abc import Iterator
from hashlib import sha256

from deedlog_ledger.sqlite.schema import Database

_LONG, _PIECE = 8192, 2048  # bytes
_REMEMBERED = 100_000
_SEAM = re.compile(rb'\}, ?\{|","|\\n')  # between messages, attributes or lines
_PIECED = b"\0"


def cut(content: bytes) -> Iterator[bytes]:
    """At seams and not at offsets, so that equal text is cut alike wherever it stands."""
    start = 0
    while seam := _SEAM.search(content, start + _PIECE):
        yield content[start : seam.end()]
        start = seam.end()
    yield content[start:]


class Pieces:
    def __init__(self) -> None:
        self._ids: dict[bytes, int] = {}
        self._last: int | None = None

    def forget(self) -> None:
        """Call it when a transaction is undone."""
        self._ids, self._last = {}, None

    def kept(self, db: Database, index: int, content: bytes) -> bytes:
        """What is to stand in `contents`."""
        if len(content) < _LONG:
            return content
        if self._last is None or len(self._ids) > _REMEMBERED:
            self._ids, self._last = {}, db.execute("SELECT max(id) FROM pieces").fetchone()[0] or 0
        for place, piece in enumerate(cut(content)):
            if not (id := self._ids.get(digest := sha256(piece).digest())):
                id = self._ids[digest] = self._last = self._last + 1
                db.deferred["pieces"].append((id, bytearray(piece)))
            db.deferred["pieced"].append((index, place, id))
        return _PIECED

    def wipe(self, db: Database, first: int, last: int) -> None:
        """A piece stays for as long as it is a part of some record that is not erased."""
        self.forget()
        db.execute(
            "UPDATE pieces SET bytes = NULL"
            " WHERE id IN (SELECT piece FROM pieced WHERE idx BETWEEN ?1 AND ?2) AND NOT EXISTS"
            " (SELECT 1 FROM pieced WHERE piece = pieces.id AND idx NOT BETWEEN ?1 AND ?2)",
            (first, last),
        )
        db.execute("DELETE FROM pieced WHERE idx BETWEEN ? AND ?", (first, last))
