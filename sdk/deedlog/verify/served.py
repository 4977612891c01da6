"""A log as its gateway serves it, under audit: its records, and the tiles that others rely on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from deedlog.errors import NotFound, VerificationFailed
from deedlog.format.records import Record
from deedlog.http.remote import RemoteLog
from deedlog.http.transport import Transport
from deedlog.log import Selection
from deedlog.tlog import tiles
from deedlog.verify.replay import Chain, naming


class ServedLog(RemoteLog):
    """A gateway's log under audit, whose tiles are checked against its records."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._unchecked: dict[int, list[bytes]] = defaultdict(list)  # each level's last tile

    def cosigned(self) -> list[str]:
        answer: Any = self._transport.get("/v1/witnesses")
        notes = answer.get("checkpoints") if isinstance(answer, dict) else None
        if not isinstance(notes, list) or not all(isinstance(note, str) for note in notes):
            raise VerificationFailed("the gateway's witnessed checkpoints are malformed")
        return notes

    def scan(self, selection: Selection) -> Iterator[Record]:
        try:
            with naming("the gateway's records"):
                yield from super().scan(selection)
        except (KeyError, TypeError):
            raise VerificationFailed("the gateway's page of records is malformed") from None

    def check_record(self, record: Record, hashes: Sequence[bytes]) -> None:
        for level, digest in enumerate(hashes[:: tiles.HEIGHT]):
            self._unchecked[level].append(digest)
            if len(self._unchecked[level]) == tiles.WIDTH:
                self._check_tile(level, record.index + 1)

    def check_rest(self, size: int, chains: Iterator[tuple[str, Chain]]) -> None:
        for level in [level for level, hashes in self._unchecked.items() if hashes]:
            self._check_tile(level, size)

    def _check_tile(self, level: int, size: int) -> None:
        hashes = self._unchecked.pop(level)
        tile = tiles.Tile(level, ((size >> level * tiles.HEIGHT) - 1) // tiles.WIDTH, len(hashes))
        try:
            served = self._transport.request("GET", f"/{tile.path}").content
        except NotFound:
            served = b""
        if served != b"".join(hashes):
            raise VerificationFailed(f"the gateway's {tile.path} does not match its records")
