"""The tree and its leaves as static files: c2sp.org/tlog-tiles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from deedlog.errors import NotFound
from deedlog.tlog import merkle

HEIGHT = 8
WIDTH = 1 << HEIGHT
_PATH = re.compile(r"tile/(entries|[0-9]{1,2})/((?:x[0-9]{3}/){0,6}[0-9]{3})(?:\.p/([0-9]{1,3}))?")


@dataclass(frozen=True)
class Tile:
    """One static file of the log: up to 256 hashes of one level, or up to 256 leaves."""

    level: int | None  # None for the leaves themselves
    number: int
    width: int = WIDTH

    @property
    def path(self) -> str:
        *folders, last = (part.zfill(3) for part in f"{self.number:,}".split(","))
        level = "entries" if self.level is None else str(self.level)
        partial = f".p/{self.width}" if self.width < WIDTH else ""
        return "/".join(["tile", level, *(f"x{part}" for part in folders), last]) + partial

    @classmethod
    def parse(cls, path: str) -> Self:
        """The tile at a path. Each tile has exactly one path."""
        if match := _PATH.fullmatch(path):
            level = None if match[1] == "entries" else int(match[1])
            tile = cls(level, int(re.sub("[x/]", "", match[2])), int(match[3] or WIDTH))
            if tile.width and tile.path == path:
                return tile
        raise NotFound("that is not the path of a tile")

    @property
    def positions(self) -> range:
        return range(self.number * WIDTH, self.number * WIDTH + self.width)

    @property
    def subtrees(self) -> list[merkle.Subtree]:
        return [(HEIGHT * (self.level or 0), position) for position in self.positions]

    def is_in(self, size: int) -> bool:
        return self.positions.stop << (HEIGHT * (self.level or 0)) <= size


def pack_entries(leaves: Iterable[bytes]) -> bytes:
    return b"".join(len(leaf).to_bytes(2) + leaf for leaf in leaves)
