"""How content lies at rest, in either store: compressed, and with what records share kept once.

A reader is always given the bytes that were hashed. Content is a JSON object in UTF-8, so the first
bytes of a stored value tell its form:

| The content has | It is stored as |
|---|---|
| under 1 KiB | itself |
| under 2 KiB | one Zstandard frame |
| more | the byte 1 and its length, while its *pieces* lie in the tables `pieces` and `pieced` |

Each piece is compressed on its own, and one that several records have is stored once. So the
history that every prompt of a chat repeats takes no more room, and a piece is wiped with the last
record that holds it. The writer knows recent pieces by their digests, in memory alone, so that no
file holds a digest of erased content.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import starmap
from typing import NamedTuple

import zstandard

from deedlog.format.records import Record
from deedlog.log import PAGE_BYTES, page_bytes

# A record's index and leaf, and then its salt and stored content if those were asked for.
StoredRow = tuple[int, bytes] | tuple[int, bytes, bytes | None, bytes | None]
# Given records' indexes, it gives (index, piece's id, piece) for each of their pieces, in order.
PieceReader = Callable[[Sequence[int]], Iterable[tuple[int, int, bytes | None]]]

_PIECE_BYTES = 1024
_LARGEST_CONTENT = 64 << 20  # more than any event may have; a value that claims more is damaged
_PIECES_REMEMBERED = 100_000
_SEAM = re.compile(rb'\}, ?\{|","|\\n')  # between messages, attributes or lines
_IN_PIECES = b"\1"
_FRAME = zstandard.FRAME_HEADER  # not valid UTF-8, so no content or piece begins with it


def cut(content: bytes) -> Iterator[bytes]:
    """Cut content into pieces at seams, not at offsets, so that equal text gives equal pieces."""
    start = 0
    while seam := _SEAM.search(content, start + _PIECE_BYTES):
        yield content[start : seam.end()]
        start = seam.end()
    yield content[start:]


class Packed(NamedTuple):
    """The rows that a store adds for one record's content."""

    content: bytes
    pieces: Sequence[tuple[int, bytes]] = ()  # those that are new, by id
    pieced: Sequence[tuple[int, int, int]] = ()  # the record's index, a place in it, a piece's id


class Packer:
    """Packs content for storage. `last_piece_id` reads the store's highest piece id, or 0."""

    def __init__(self, last_piece_id: Callable[[], int]) -> None:
        self._read_last_id = last_piece_id
        self._compressor = zstandard.ZstdCompressor()
        self._id_by_digest: dict[bytes, int] = {}
        self._last_id: int | None = None

    def forget(self) -> None:
        """Forget the known pieces. Call this when pieces are wiped or a transaction is undone."""
        self._id_by_digest, self._last_id = {}, None

    def pack(self, index: int, content: bytes) -> Packed:
        if len(content) < _PIECE_BYTES:
            return Packed(content)
        if len(content) < 2 * _PIECE_BYTES:
            return Packed(self._compressed(content))
        if self._last_id is None:
            self._last_id = self._read_last_id()
        if len(self._id_by_digest) > _PIECES_REMEMBERED:
            self._id_by_digest = {}
        new_pieces, pieced = [], []
        for place, piece in enumerate(cut(content)):
            if not (id := self._id_by_digest.get(digest := sha256(piece).digest())):
                id = self._id_by_digest[digest] = self._last_id = self._last_id + 1
                new_pieces.append((id, self._compressed(piece)))
            pieced.append((index, place, id))
        return Packed(_IN_PIECES + len(content).to_bytes(4), new_pieces, pieced)

    def _compressed(self, text: bytes) -> bytes:
        return min(text, self._compressor.compress(text), key=len)


def unpacked_page(rows: Iterable[StoredRow], read_pieces: PieceReader) -> list[Record]:
    """The records of these rows, as far as it takes to fill a page.

    A value that cannot be unpacked is passed on as it is stored, and so fails its check.
    """
    page: list[Record] = []
    room, remaining = PAGE_BYTES, starmap(Record, rows)
    while room > 0 and (stored := list(_records_filling(remaining, room))):
        in_pieces = [record.index for record in stored if _is_in_pieces(record.content)]
        joined = _join_pieces(read_pieces(in_pieces)) if in_pieces else {}
        for position, record in enumerate(stored):
            if _is_in_pieces(record.content):
                content = joined.get(record.index)  # None if it was erased between the two reads
                stored[position] = Record(
                    record.index, record.leaf, content and record.salt, content
                )
            elif record.content and record.content[:4] == _FRAME:
                content = _decompressed(record.content)
                stored[position] = Record(record.index, record.leaf, record.salt, content)
        page += stored
        room -= page_bytes(stored)
    return page


def _is_in_pieces(stored: bytes | None) -> bool:
    return stored is not None and stored[:1] == _IN_PIECES


def _records_filling(records: Iterator[Record], room: int) -> Iterator[Record]:
    """The next records, until they would take up so many bytes once they are unpacked."""
    for record in records:
        yield record
        stored = record.content or b""
        room -= len(record.leaf)
        room -= int.from_bytes(stored[1:5]) if _is_in_pieces(stored) else len(stored)
        if room <= 0:
            return


def _join_pieces(rows: Iterable[tuple[int, int, bytes | None]]) -> dict[int, bytes]:
    texts: dict[int, bytes] = {}  # by the piece's id
    contents: dict[int, bytearray] = defaultdict(bytearray)
    for index, id, piece in rows:
        if len(contents[index]) <= _LARGEST_CONTENT:
            if id not in texts:
                texts[id] = _decompressed(piece) if isinstance(piece, bytes) else b"?"
            contents[index] += texts[id]
    return {index: bytes(content) for index, content in contents.items()}


class _PerThread(threading.local):
    """Gives each thread its own decompressor, since one cannot be shared."""

    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()


_per_thread = _PerThread()


def _decompressed(stored: bytes) -> bytes:
    with suppress(zstandard.ZstdError):
        if stored[:4] == _FRAME and zstandard.frame_content_size(stored) <= _LARGEST_CONTENT:
            # Bytes after the frame could hide what an audit should have seen.
            return _per_thread.decompressor.decompress(stored, allow_extra_data=False)
    return stored
