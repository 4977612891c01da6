"""What `verify` and `audit` found, in plain words. Each line says who stands behind it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from deedlog.bundles import Entry, VerifiedBundle
from deedlog.format.acts import Continuation
from deedlog.format.erasures import Ranges
from deedlog.io.text import counted
from deedlog.log import LEDGER_EPISODE, about
from deedlog.tlog.witnessing import Witnessed
from deedlog.verify.audit import AuditReport

_SHOWN_RANGES = 12
_CONTENT = {
    "present": "present, and as it was recorded",
    "none": "never had any",
    "withheld": "withheld from this bundle",
    "erased": "erased, as an erasure record shows",
}
_SIGNED = {
    "agent": "signed by their agents, with keys that the operator registered",
    "relayed": "relayed: signed by a relay, and not by their agents",
    "unregistered": "signed with keys that nobody registered, which shows nothing of who acted",
    "unsigned": "not signed: only the ledger says who sent them",
    "service": "signed by the ledger's services",
    "ledger": "written by the ledger itself",
}


def describe_bundle(bundle: VerifiedBundle, packet: Iterable[str] = ()) -> Iterator[str]:
    entries = [entry for entry in bundle.entries if entry.record.event.episode != LEDGER_EPISODE]
    by_episode: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_episode[entry.record.event.episode].append(entry)
    checkpoint = bundle.checkpoint
    yield (
        f"Verified: {counted(len(bundle.entries), 'record')} in the log {checkpoint.origin}, "
        f"under its checkpoint of size {checkpoint.size:,}."
    )
    yield ""
    for name in (head.episode for head in bundle.head.contents.heads[::2]):
        title = "Episode" if name == bundle.episode else "Upstream episode"
        yield f"{title} {name!r}: {_episode(by_episode[name], len(by_episode[about(name)]))}"
    own = len(bundle.entries) - len(entries)
    yield f"The ledger's own: {counted(own, 'record')} of keys and erasures."
    yield from map(_continuation, bundle.continues)
    yield "Signatures:"
    yield from _groups((_signed(entry), entry) for entry in entries)
    yield "Content:"
    yield from _groups((_CONTENT[entry.content], entry) for entry in entries)
    yield from _witnesses(bundle.witnessed, bundle.entries[-1].record.index)
    if further := [name for name in bundle.members if name != "witnessed"]:
        yield f"Also as the ledger signed it: {', '.join(map(repr, further))}."
    yield from packet
    if bundle.unchecked:
        yield f"NOT checked, since nobody signed it: {', '.join(map(repr, bundle.unchecked))}."
    yield ""
    yield "This shows what was recorded, not that an agent told the truth or reported everything."


def describe_audit(report: AuditReport) -> Iterator[str]:
    yield (
        f"Audit passed: {counted(report.size, 'record')} and {counted(report.episodes, 'episode')} "
        f"in the log {report.checkpoint.origin}."
    )
    yield "The tree, every episode's chain, every signature and all content are as recorded."
    yield from map(_continuation, report.continues)
    yield "Signatures:"
    for kind, words in _SIGNED.items():
        if count := report.signed.get(kind):
            yield f"  {count:,} {words}"
    if report.erased:
        yield f"Erased: the content of {counted(report.erased, 'record')}, as erasure records show."
    if earlier := report.expectations.checkpoint:
        yield f"The log extends the checkpoint of size {earlier.size:,} that you remembered."
    else:
        yield "No earlier checkpoint was compared. Later audits with one --state catch a rollback."
    for head in report.expectations.heads:
        yield f"The bundle of {head.contents.heads[0].episode!r} was complete when it was made."
    for sighting in report.witnessed.sightings:
        if sighting.time:
            yield (
                f"Witnessed by {sighting.witness}: the first {sighting.size:,}, by {sighting.time}."
            )
    if size := report.witnessed.quorum_size:
        yield f"Your policy's quorum has seen {size:,} of the {report.size:,} records."


def _episode(entries: list[Entry], conclusions: int) -> str:
    first, last = (entry.record.header.recorded_at for entry in (entries[0], entries[-1]))
    ended = any(entry.record.event.type == "episode.ended" for entry in entries)
    return (
        f"{counted(len(entries), 'record')} and {counted(conclusions, 'conclusion')}, "
        f"complete as the ledger attests{'' if ended else '; it had not ended'}.\n"
        f"  Recorded from {first} to {last}, by the ledger's clock."
    )


def _continuation(act: Continuation) -> str:
    return (
        f"Note: this log was restored from {act.previous}, which it says had published "
        f"{counted(act.published, 'record')}; the last of those may be lost."
    )


def _signed(entry: Entry) -> str:
    name = entry.authorship.name
    if entry.pinned_for:
        return f"signed by {entry.pinned_for!r}, with a key that you pinned"
    return {
        "agent": f"signed by {name!r}, with a key that the operator registered",
        "relayed": f"relayed by {name!r}, and not signed by their agents",
        "service": f"signed by the ledger's service {name!r}",
    }.get(entry.authorship.kind) or _SIGNED[entry.authorship.kind]


def _groups(described: Iterable[tuple[str, Entry]]) -> Iterator[str]:
    groups: dict[str, list[int]] = defaultdict(list)
    for words, entry in described:
        groups[words].append(entry.record.index)
    for words, indexes in groups.items():
        spans = [
            str(first) if first == last else f"{first}-{last}" for first, last in Ranges.of(indexes)
        ]
        shown = ", ".join(spans[:_SHOWN_RANGES] + ["..."] * (len(spans) > _SHOWN_RANGES))
        yield f"  {len(indexes):,} {words} (record{'s' * (len(indexes) > 1)} {shown})"


def _witnesses(witnessed: Witnessed, last: int) -> Iterator[str]:
    if not witnessed.sightings:
        yield "Witnesses: none, so only the ledger vouches for its times and its one history."
        return
    yield "Witnesses:"
    for sighting in witnessed.sightings:
        if sighting.time:
            seen = "all of it" if sighting.size > last else f"the records up to {sighting.size - 1}"
            yield f"  {sighting.witness} had seen {seen} by {sighting.time}"
    for name in dict.fromkeys(
        sighting.witness for sighting in witnessed.sightings if not sighting.time
    ):
        yield f"  {name} is named, but NOT checked: give its key in --policy"
    if witnessed.quorum_size:
        yield "  Your policy's quorum is met."
