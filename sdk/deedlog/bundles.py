"""Verifies an evidence bundle, offline. Its format and checks are in docs/reference/formats.md.

Every value in a bundle is either hashed under a signature or compared with one that is. A member
that is neither is never used, and the report names it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64, strictjson
from deedlog.format.acts import Continuation
from deedlog.format.charter import Authorship
from deedlog.format.erasures import Ranges, erased_in
from deedlog.format.records import Record
from deedlog.io.text import decode_text
from deedlog.log import LEDGER_EPISODE
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note, VerifierKey
from deedlog.tlog.witnessing import Witnessed, check_witnesses
from deedlog.verify.heads import Contents, HeadNote
from deedlog.verify.replay import Chain, Replay, naming

FORMAT = 1
OWN_MEMBERS = frozenset({"v", "episode", "checkpoint", "head", "records"})
_RECORD_MEMBERS = frozenset({"index", "event", "leaf", "salt", "content", "proof"})
_MAX_PROOF = 128

Presence = Literal["present", "none", "withheld", "erased"]
AgentKeys = Mapping[str, Collection[bytes]]


@dataclass(frozen=True)
class Entry:
    """A verified record of a bundle, with who signed it and whether its content is there."""

    record: Record
    authorship: Authorship  # by the ledger's rules at its position
    pinned_for: str | None  # the agent for whom the verifier holds the key that signed it
    content: Presence

    def to_json(self) -> dict[str, Any]:
        event = self.record.event
        return {
            "index": self.record.index,
            **{name: getattr(event, name) for name in ("episode", "id", "type", "agent")},
            "recorded_at": self.record.header.recorded_at,
            "signed": "pinned" if self.pinned_for else self.authorship.kind,
            "signer": self.pinned_for or self.authorship.name,
            "content": self.content,
        }


@dataclass(frozen=True)
class VerifiedBundle:
    """A bundle that passed every check, and what it was found to hold."""

    key: VerifierKey  # the verifier's own, from which all else follows
    checkpoint: Checkpoint
    head: HeadNote
    entries: list[Entry]
    witnessed: Witnessed
    continues: list[Continuation]
    unchecked: list[str]  # members that no signature covers

    @property
    def episode(self) -> str:
        return self.head.contents.heads[0].episode

    @property
    def members(self) -> dict[str, Any]:
        """The bundle's further members, such as a packet, as the ledger signed them."""
        return self.head.contents.members

    def to_json(self) -> dict[str, Any]:
        return {
            "verified": True,
            "episode": self.episode,
            "complete": True,
            "origin": self.checkpoint.origin,
            "size": self.checkpoint.size,
            "key": str(self.key),
            "records": [entry.to_json() for entry in self.entries],
            "witnesses": [asdict(sighting) for sighting in self.witnessed.sightings],
            "quorum_size": self.witnessed.quorum_size,
            "continues": [continuation.previous for continuation in self.continues],
            "members": list(self.members),
            "unchecked": self.unchecked,
        }


def shown_event(record: Record) -> dict[str, Any]:
    """A record's `event` in a bundle: its statement as it was spelt, and its content."""
    fields = {
        name: value for name, value in record.statement.items() if name not in ("commitment", "log")
    }
    return fields | ({"data": record.data} if record.content else {})


def verify_bundle(
    bundle: bytes | str | Mapping[str, Any],
    trusted: Policy | VerifierKey | str,
    *,
    agent_keys: AgentKeys | None = None,
) -> VerifiedBundle:
    """Check a bundle against the log's key or a policy, or raise, naming the place that is wrong.

    Every record of an agent in `agent_keys` must be signed with one of its raw public keys there.
    """
    policy = Policy.of(trusted)
    replay = Replay(policy)
    members = _parse_bundle(bundle)
    checkpoint = replay.preview(members["checkpoint"])
    signed = [
        (record, replay.step(record)) for record in _proven_records(members["records"], checkpoint)
    ]
    key = replay.check_checkpoint(members["checkpoint"])
    with naming("the head note"):
        head = HeadNote.unverified(members["head"])
        Note.parse(members["head"]).verify([replay.charter.log_key])
        if head.checkpoint != checkpoint:
            raise VerificationFailed("it was made for another checkpoint")
    records = [record for record, _ in signed]
    _check_members(members, head.contents)
    _check_complete(records, head.contents)
    withheld, erased = Ranges(head.contents.withheld), erased_in(records)
    entries = [
        Entry(
            record,
            authorship,
            _pinned_for(record, authorship, agent_keys or {}),
            _presence(record, withheld, erased),
        )
        for record, authorship in signed
    ]
    for record, given in zip(records, members["records"], strict=True):
        if not _is_same_json(given["event"], shown_event(record)):
            raise VerificationFailed(
                f"the 'event' of record {record.index} is not what was recorded"
            )
    with naming("witnessed"):
        notes = list(_earlier_checkpoints(head.contents.members.get("witnessed", []), checkpoint))
    witnessed = check_witnesses(notes, policy, records[-1].index + 1)
    unchecked = _unchecked_members(members, head)
    return VerifiedBundle(key, checkpoint, head, entries, witnessed, replay.continues, unchecked)


def _parse_bundle(bundle: bytes | str | Mapping[str, Any]) -> Mapping[str, Any]:
    text = decode_text(bundle) if isinstance(bundle, bytes) else bundle
    try:
        members = strictjson.loads(text) if isinstance(text, str) else text
    except InvalidInput as error:
        raise InvalidInput(f"this is not a bundle: {error}") from None
    if isinstance(members, Mapping) and "packet" in members and "v" not in members:
        raise InvalidInput("only a packet's auditor view holds proofs; ask for --view auditor")
    if not isinstance(members, Mapping) or "v" not in members:
        raise InvalidInput("this is not a bundle, which is a JSON object with 'v' and 'records'")
    if not _is_same_json(members["v"], FORMAT):
        raise InvalidInput(f"the bundle is not of format {FORMAT}; a newer Deedlog may read it")
    for name, kind in {"episode": str, "checkpoint": str, "head": str, "records": list}.items():
        if not isinstance(members.get(name), kind):
            raise VerificationFailed(f"the bundle's {name!r} is missing or malformed")
    return members


def _proven_records(given: list[Any], checkpoint: Checkpoint) -> Iterator[Record]:
    last = -1
    for position, fields in enumerate(given):
        with naming(f"entry {position} of 'records'"):
            record = Record.from_json(fields)
            if not 0 <= record.index < checkpoint.size:
                raise VerificationFailed("its index is not in the log")
        with naming(f"record {record.index}"):
            if absent := sorted(_RECORD_MEMBERS - fields.keys()):
                raise VerificationFailed(f"it lacks {absent[0]!r}")
            if record.index <= last:
                raise VerificationFailed(f"it is repeated or out of order, after number {last}")
            proof = _decode_proof(fields["proof"])
            try:
                merkle.verify_inclusion(
                    record.hash, record.index, checkpoint.size, proof, checkpoint.root
                )
            except VerificationFailed as error:
                raise VerificationFailed(
                    f"record {record.index} is not in the log as the bundle gives it ({error})"
                ) from None
        last = record.index
        yield record


def _decode_proof(proof: object) -> list[bytes]:
    if not isinstance(proof, list) or len(proof) > _MAX_PROOF:
        raise InvalidInput(f"a proof is a list of up to {_MAX_PROOF} hashes")
    return [b64.decode(encoded_hash, "a proof's hash", merkle.HASH_BYTES) for encoded_hash in proof]


def _check_members(members: Mapping[str, Any], contents: Contents) -> None:
    for name, value in (contents.members | {"episode": contents.heads[0].episode}).items():
        if name not in members or not _is_same_json(members[name], value):
            raise VerificationFailed(f"the bundle's {name!r} is not what the ledger signed")


def _check_complete(records: list[Record], contents: Contents) -> None:
    heads = {head.episode: head.leaf_hash for head in contents.heads}
    chains: dict[str, Chain] = defaultdict(Chain)
    acts = set(contents.acts)
    for record in records:
        episode = record.event.episode
        if episode == LEDGER_EPISODE and record.index in acts:
            acts.remove(record.index)
        elif episode in heads:
            chains[episode] = chains[episode].extended(record)
        else:
            raise VerificationFailed(f"record {record.index} does not belong in this bundle")
    if acts:
        raise VerificationFailed(f"record {min(acts)}, one of the ledger's own, is missing")
    for episode, leaf_hash in heads.items():
        if (chain := chains[episode]).head_hash != leaf_hash:
            raise VerificationFailed(
                f"the episode {episode!r} does not end where the ledger attests: "
                f"after the {chain.length} here, a record is missing or added"
            )


def _presence(record: Record, withheld: Ranges, erased: Ranges) -> Presence:
    index = record.index
    if record.content is not None:
        if index in withheld or index in erased:
            raise VerificationFailed(f"record {index} has content that the ledger left out")
        return "present" if record.content else "none"
    if index in erased:
        return "erased"
    if index in withheld:
        return "withheld"
    raise VerificationFailed(
        f"the content of record {index} is missing, but was neither erased nor withheld"
    )


def _pinned_for(record: Record, authorship: Authorship, agent_keys: AgentKeys) -> str | None:
    agent, key = record.event.agent, record.header.key
    owners = [name for name, keys in agent_keys.items() if key in [*map(b64.encode, keys)]]
    if agent is None:  # an episode's start, or its end with the outcome
        return next(iter(owners), None)
    if agent not in agent_keys:
        return None
    if agent not in owners:
        faults = {"unsigned": "is not signed", "relayed": f"was relayed by {authorship.name}"}
        raise VerificationFailed(
            f"record {record.index} is in the name of {agent!r}, whose key you pinned, "
            f"but {faults.get(authorship.kind, 'is signed with another key')}"
        )
    return agent


def _earlier_checkpoints(witnessed: object, latest: Checkpoint) -> Iterator[str]:
    if not isinstance(witnessed, list):
        raise InvalidInput("it is not a list")
    for entry in witnessed:
        if not isinstance(entry, dict) or not isinstance(entry.get("checkpoint"), str):
            raise InvalidInput("each entry is an object with 'checkpoint' and 'proof'")
        old = Checkpoint.unverified(entry["checkpoint"])
        if old.origin != latest.origin:
            raise VerificationFailed(f"a checkpoint is of another log, {old.origin!r}")
        proof = _decode_proof(entry.get("proof"))
        merkle.verify_consistency(old.size, latest.size, proof, old.root, latest.root)
        yield entry["checkpoint"]


def _unchecked_members(members: Mapping[str, Any], head: HeadNote) -> list[str]:
    in_records = {name for fields in members["records"] for name in fields} - _RECORD_MEMBERS
    at_the_top = members.keys() - OWN_MEMBERS - head.contents.members.keys()
    return sorted(at_the_top) + sorted(f"records[].{name}" for name in in_records)


def _is_same_json(given: Any, signed: Any) -> bool:
    try:
        return strictjson.fingerprint(given) == strictjson.fingerprint(signed)
    except (RecursionError, TypeError, ValueError):  # nothing that the ledger writes
        return False
