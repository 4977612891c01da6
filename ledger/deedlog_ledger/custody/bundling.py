"""Makes evidence bundles, each from one state of the log however it changes meanwhile."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from deedlog.answers.log import Bundle, ProvenRecord
from deedlog.bundles import FORMAT, OWN_MEMBERS, shown_event
from deedlog.errors import InvalidInput, NotFound, Refused, VerificationFailed
from deedlog.format import b64
from deedlog.format.charter import Charter
from deedlog.format.erasures import Ranges, erased_by, erasures
from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, Selection, Tag, about, is_run, page_bytes
from deedlog.proofs import Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note
from deedlog.verify.heads import Contents, EpisodeHead, HeadNote
from deedlog.verify.replay import KEY_ACTS
from deedlog_ledger.cosignatures import Cosignatures
from deedlog_ledger.erasure.citations import reaches
from deedlog_ledger.folder import Folder
from deedlog_ledger.store import SignedLog

MAX_RECORDS = 100_000
MAX_BYTES = 256 << 20


def make_bundle(
    folder: Folder,
    log: SignedLog,
    episodes: Sequence[str],
    *,
    withhold: Collection[str] = (),
    members: Mapping[str, Any] | None = None,
) -> Bundle:
    """The bundle of the first of `episodes`, with the others beside it.

    `withhold` names types and event ids whose content is left out. `members` are JSON values that
    go at the top of the bundle, under the ledger's signature.
    """
    if taken := (OWN_MEMBERS | {"witnessed"}).intersection(members or ()):
        raise InvalidInput(f"a bundle has a member {min(taken)!r} of its own")
    with log.snapshot():
        note, charter = log.checkpoint(), Charter.read(log)
        by_episode = _read(log, episodes)
        records = sorted((record for part in by_episode.values() for record in part), key=_index)
        acts = [*_key_records(log), *_erasures_of(log, records)]
        key = folder.log_key(charter.log_key.public)
    checkpoint = Checkpoint.unverified(note)
    # An act's content, such as whose data was erased and why, is not for whoever gets a bundle.
    private = (act.index for act in acts if act.content != b"")
    withheld = Ranges.of([*_indexes_to_withhold(records, withhold), *private])
    records = sorted([*records, *acts], key=_index)
    # The episode's own age first, then that of everything in the bundle.
    covered = (by_episode[episodes[0]][-1].index, records[-1].index)
    cosigned = Cosignatures(folder, checkpoint.origin).earliest(covered, checkpoint.size)
    further = {
        "witnessed": [_witnessed(log, cosigned_note, checkpoint) for cosigned_note in cosigned]
    }
    contents = Contents(
        heads=tuple(
            EpisodeHead(episode=name, leaf_hash=part[-1].hash.hex() if part else None)
            for name, part in by_episode.items()
        ),
        acts=tuple(sorted(map(_index, acts))),
        withheld=tuple(withheld),
        members=further | dict(members or {}),
    )
    made = {
        "v": FORMAT,
        "episode": episodes[0],
        "checkpoint": note,
        "head": str(Note.sign(HeadNote(checkpoint, contents).text, checkpoint.origin, key)),
        **contents.members,
        "records": [_entry(record, withheld, checkpoint.size, log.hashes) for record in records],
    }
    return cast(Bundle, made)


def _read(log: SignedLog, episodes: Sequence[str]) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = {}
    count = size = 0
    for episode in episodes:
        for name in (episode, about(episode)):
            found[name] = []
            for record in log.scan(Selection(episode=name)):
                count, size = count + 1, size + page_bytes([record])
                if count > MAX_RECORDS or size > MAX_BYTES:
                    raise too_large()
                found[name].append(record)
        if not is_run(episode) or not found[episode]:
            raise NotFound(f"there is no episode {episode!r}")
    return found


def too_large() -> Refused:
    """The error for a bundle that would exceed `MAX_RECORDS` or `MAX_BYTES`."""
    return Refused(
        f"the bundle would be past the limit of {MAX_RECORDS:,} records or {MAX_BYTES >> 20} MiB; "
        "make one for each episode, or hand over a backup to be audited"
    )


def _key_records(log: SignedLog) -> Iterator[Record]:
    for type in KEY_ACTS:
        found = log.scan(Selection(tag=Tag.type(type)))
        yield from (record for record in found if record.event.episode == LEDGER_EPISODE)


def _erasures_of(log: SignedLog, records: Sequence[Record]) -> Iterator[Record]:
    missing = {record.index for record in records if record.content is None}
    if not missing:
        return
    wanted = Ranges.of(missing)
    for erasure in erasures(log, min(missing), content=True):
        erased = erased_by(erasure.event)
        if not any(wanted.overlaps(*index_range) for index_range in erased):
            continue
        if explained := {index for index in missing if index in erased}:
            yield erasure
            if not (missing := missing - explained):
                return
    raise VerificationFailed(
        f"the content of record {min(missing)} is missing with no erasure; run `deedlog audit`"
    )


def _indexes_to_withhold(records: Sequence[Record], withhold: Collection[str]) -> Iterator[int]:
    """The indexes of the records that `withhold` names, and of those that quote them."""
    unused, wanted = set(withhold), set(withhold)
    chosen = Ranges()
    earliest: dict[str, int] = {}
    for record in records if wanted else ():
        event = record.event
        named = wanted & {event.type, event.id}
        unused -= named
        if named or any(reaches(citation, chosen, earliest) for citation in event.quotes):
            chosen.add(record.index, record.index)
            earliest.setdefault(event.episode, record.index)
            if record.content is not None:
                yield record.index
    if unused:  # a misspelt name must not let content into the bundle
        raise InvalidInput(
            f"no record in the bundle has the type or id {min(unused)!r} to withhold"
        )


def _witnessed(log: SignedLog, note: str, latest: Checkpoint) -> dict[str, Any]:
    proof = merkle.prove_consistency(Checkpoint.unverified(note).size, latest.size, log.hashes)
    return {"checkpoint": note, "proof": [b64.encode(digest) for digest in proof]}


def _entry(record: Record, withheld: Ranges, size: int, read: merkle.ReadHashes) -> ProvenRecord:
    if record.index in withheld:
        record = replace(record, salt=None, content=None)
    proof = [b64.encode(digest) for digest in merkle.prove_inclusion(record.index, size, read)]
    event, stored = shown_event(record), record.to_json(event=False)
    return {"index": record.index, "event": event, **stored, "proof": proof}


def _index(record: Record) -> int:
    return record.index
