"""The ledger's answer to an event. Only a receipt means that it is recorded."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from deedlog.errors import TooLarge

Code = Literal["invalid", "too_large", "conflict", "signature", "forbidden"]


# Frozen and slotted, receipts would take a fifteenth of an append's time to make and to write.
@dataclass
class Receipt:
    """What the ledger did with one event: recorded it, had it already, or rejected it."""

    episode: str | None
    id: str | None
    status: Literal["recorded", "duplicate", "rejected"]
    index: int | None = None
    leaf_hash: str | None = None
    reason: str | None = None
    code: Code | None = None  # of a rejection, for programs; its reason is for people

    @classmethod
    def rejected(cls, episode: Any, id: Any, reason: object, code: Code = "invalid") -> Self:
        words = str(reason).encode(errors="replace").decode()
        code = "too_large" if isinstance(reason, TooLarge) else code
        return cls(episode, id, "rejected", reason=words, code=code)

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{name: fields[name] for name in _FIELDS if name in fields})


_FIELDS = tuple(Receipt.__dataclass_fields__)


@dataclass(frozen=True, slots=True)
class Answer:
    """Receipts in the order of their events, and a signed checkpoint that covers them."""

    receipts: list[Receipt]
    checkpoint: str

    def to_json(self) -> dict[str, Any]:
        receipts = [receipt.to_json() for receipt in self.receipts]
        return {"receipts": receipts, "checkpoint": self.checkpoint}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(
            [Receipt.from_json(receipt) for receipt in fields["receipts"]], fields["checkpoint"]
        )
