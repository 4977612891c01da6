"""The checks that bundles and audits share: each record against the rules at its position.

Nothing that a replay has read counts until `check_checkpoint` has passed, since only then does a
key of the verifier's own stand behind it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import acts
from deedlog.format.charter import Authorship, Charter
from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, Log
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint, verify_checkpoint
from deedlog.tlog.notes import Note, VerifierKey

# The acts that say whose keys are valid. A bundle holds every one of them.
KEY_ACTS = frozenset(
    {kind.type for kind in (acts.Creation, acts.Continuation, acts.Handover)}
    | {kind.type for kind in (acts.ServiceKey, acts.AgentKey, acts.Revocation)}
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", re.ASCII)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Whatever is wrong inside the block fails the verification, and is said to be at `place`."""
    try:
        yield
    except (InvalidInput, VerificationFailed) as error:
        named = re.search(rf"\b{re.escape(place)}\b", str(error))
        raise VerificationFailed(str(error) if named else f"{place}: {error}") from None


class Chain(NamedTuple):
    """Where an episode's chain of records stands."""

    first: int | None = None
    length: int = 0
    head_hash: str | None = None

    def extended(self, record: Record) -> "Chain":
        header = record.header
        if header.seq != self.length or header.prev != self.head_hash:
            fault = (
                f"is number {header.seq} of its episode, where number {self.length} is due"
                if header.seq != self.length
                else "does not name the record before it in its episode"
            )
            raise VerificationFailed(
                f"record {record.index} {fault}; "
                f"a record of {record.event.episode!r} is missing, added or changed"
            )
        first = record.index if self.first is None else self.first
        return Chain(first, self.length + 1, record.hash.hex())


class Replay:
    """Checks records in log order, each against the ledger's rules at its position."""

    def __init__(self, policy: Policy) -> None:
        if not policy.logs:
            raise InvalidInput("nothing can be verified without a log's key of your own")
        self._policy = policy
        self._charter: Charter | None = None
        self._now = ""
        self.continues: list[acts.Continuation] = []  # each restore that took a new origin

    @property
    def charter(self) -> Charter:
        if self._charter is None:
            raise VerificationFailed("record 0, which created the ledger, is missing")
        return self._charter

    def preview(self, note: str) -> Checkpoint:
        """What a checkpoint claims. Fails at once where no record could make it right."""
        with naming("the checkpoint"):
            checkpoint, signed = Checkpoint.unverified(note), Note.parse(note)
            keys = [key for key in self._policy.logs if key.name == checkpoint.origin]
            if not keys:
                names = ", ".join(repr(key.name) for key in self._policy.logs)
                raise VerificationFailed(
                    f"the checkpoint is of the log {checkpoint.origin!r}, and your key of {names}"
                )
            if any(signature.claims(key) for signature in signed.signatures for key in keys):
                signed.verify(keys)
        return checkpoint

    def step(self, record: Record) -> Authorship:
        """Check the next record. Any may be left out between two, but none of `KEY_ACTS`."""
        with naming(f"record {record.index}"):
            self._check_form(record)
            event = record.event
            if record.index == 0 and event.episode == LEDGER_EPISODE:
                self._charter = Charter.fold([event])
                if self._charter.origin != self._charter.log_key.name:
                    raise VerificationFailed("its origin is not the name of the log's key")
                return Authorship("ledger")
            charter, key = self.charter, record.verify_signature([self.charter.origin])
            charter.authorise(event, key)
            authorship = charter.authorship(event, key)
            if event.episode == LEDGER_EPISODE:
                charter.apply(event)
                if event.type == acts.Continuation.type:
                    self.continues.append(acts.facts_of(event, acts.Continuation))
            return authorship

    def check_checkpoint(self, note: str) -> VerifierKey:
        """Check a checkpoint over the records so far. Returns the trusted key that led to it."""
        with naming("the checkpoint"):
            trusted = _trusted(self.charter, self._policy.logs)
            verify_checkpoint(note, self.charter.log_key)
        return trusted

    def _check_form(self, record: Record) -> None:
        header = record.header
        if header.index != record.index:
            raise VerificationFailed(f"its leaf says that it is number {header.index} in the log")
        if not _STAMP.fullmatch(header.recorded_at) or header.recorded_at < self._now:
            raise VerificationFailed("its time is malformed, or before that of an earlier record")
        self._now = header.recorded_at
        if "data" in record.statement:
            raise VerificationFailed("its statement holds 'data'")
        record.verify_content()


def current_key(log: Log, pinned: VerifierKey | str) -> VerifierKey:
    """The key that signs the log's checkpoints now, by way of handovers from the pinned one."""
    charter = Charter.read(log)
    _trusted(charter, Policy.of(pinned).logs)
    return charter.log_key


def _trusted(charter: Charter, pinned: Sequence[VerifierKey]) -> VerifierKey:
    # The charter has checked that each of its keys was vouched for by the one before.
    for key in reversed(charter.log_keys):
        if key in pinned:
            return key
    if any(key.name == charter.origin for key in pinned):
        raise VerificationFailed(
            "your key names this log, but is not among the keys that these records know. If the "
            "log's key has been rotated since, this may need the earlier key, "
            f"whose id is {charter.log_key.id.hex()}; get it from where you got yours"
        )
    raise VerificationFailed("your key is not this log's, nor one that handed over to it")
