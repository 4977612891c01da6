"""The head note: the ledger's signed word on what one bundle holds.

Proofs show that records are in the log. Only this note says that none is left out, and an audit of
the whole log can prove it false.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from deedlog.errors import InvalidInput
from deedlog.events import Count, Digest, Name, Value, describe
from deedlog.format import b64, strictjson
from deedlog.log import about, is_run
from deedlog.proofs import DECIMAL, Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note

_FIRST_LINE = "deedlog/head/v1\n"
_TEXT = re.compile(rf"{_FIRST_LINE}([^\n]+)\n({DECIMAL})\n([^\n]+)\n([^\n]+)\n")


class EpisodeHead(Value):
    """The last record of one episode, as a head note attests it."""

    episode: Name
    leaf_hash: Digest | None  # of its last record; None if it has no record


class Contents(Value):
    """What a head note says that its bundle holds."""

    heads: tuple[EpisodeHead, ...] = Field(min_length=1)  # the bundle's own episode comes first
    acts: tuple[Count, ...]  # its records of `deedlog:ledger`: every key record, and erasures
    withheld: tuple[tuple[Count, Count], ...]  # ranges, each with its first and last index
    members: dict[str, Any]  # the bundle's other members, whole

    @model_validator(mode="after")
    def _attests_conclusions_too(self) -> Self:
        episodes = self.heads[::2]
        if [about(head.episode) for head in episodes] != [
            head.episode for head in self.heads[1::2]
        ]:
            raise InvalidInput("each episode's head must be followed by that of its conclusions")
        if any(head.leaf_hash is None or not is_run(head.episode) for head in episodes):
            raise InvalidInput("it names an episode that is reserved or has no record")
        return self


@dataclass(frozen=True)
class HeadNote:
    """The ledger's statement of a bundle's contents at one checkpoint."""

    checkpoint: Checkpoint
    contents: Contents

    @property
    def text(self) -> str:
        contents = self.contents
        fields = contents.model_dump(exclude={"members"}) | {"members": contents.members}
        return f"{_FIRST_LINE}{self.checkpoint.text}{strictjson.dumps(fields).decode()}\n"

    @classmethod
    def unverified(cls, note: str) -> Self:
        """What a signed head note claims, with no signature checked."""
        match = _TEXT.fullmatch(Note.parse(note).text)
        if not match:
            raise InvalidInput(f"it is not a note of five lines that begins {_FIRST_LINE.strip()}")
        root = b64.decode(match[3], "the root", merkle.HASH_BYTES)
        try:
            contents = Contents.model_validate(strictjson.loads(match[4]))
        except ValidationError as error:
            raise InvalidInput(describe(error)) from None
        return cls(Checkpoint(match[1], int(match[2]), root), contents)
