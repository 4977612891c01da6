"""The one feed: it says which episodes a page of records has changed, and why.

A record changes an episode directly in one of these ways:

| Why | The record |
|---|---|
| `EVENT` | is one of the episode's own events |
| `VERDICT` | is its own end, or a review within it |
| `MENTION` | lies in another episode, and names one of its events as a parent |
| `JUDGEMENT` | lies elsewhere and reviews or repairs one of its events, or takes that back |
| `LINK` | is the inference that one of its calls read, or wrote, what another episode's did |
| `EVALUATION`, `CONCLUSION` | is its evaluation, or any other conclusion about it |
| `ERASURE` | erases content of it, or of a conclusion about it |

A record also changes an episode from `UPSTREAM` if it answers a question that a follower asked of
the log while it worked on that episode. The follower keeps those questions in its `ReadIndex`.

Example: `billing` was summarised while its parent in `sales` was still missing. The next page holds
that parent, and a review in `audit` that rejects a step of `refund`. The feed names `sales` for
`EVENT`, `billing` for `UPSTREAM`, `audit` for `EVENT` and `VERDICT`, and `refund` for `MENTION` and
`JUDGEMENT`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, auto

from deedlog.format.erasures import erased_by
from deedlog.format.records import Record
from deedlog.log import Log, Selection, is_run
from deedlog_models.analysis.reads import keys_of
from deedlog_models.episodes.conclusions import LINK, ends_of, kind_of, subject_of
from deedlog_services.runtime.following.read_index import ReadIndex


class Why(Flag):
    """The reasons for which a record changes an episode. The table above defines them."""

    EVENT = auto()
    VERDICT = auto()
    MENTION = auto()
    JUDGEMENT = auto()
    LINK = auto()
    EVALUATION = auto()
    CONCLUSION = auto()
    ERASURE = auto()
    UPSTREAM = auto()


ANY_REASON = ~Why(0)
# These change what an episode says although it gains no record, so they reach those that read it.
_FROM_OUTSIDE = Why.JUDGEMENT | Why.LINK | Why.ERASURE


@dataclass(slots=True)
class EpisodeChange:
    """Why a page of records changed one episode, and the range of the records that did."""

    why: Why
    first_index: int  # of the records that brought it about
    last_index: int


def changes_in(
    log: Log,
    records: Sequence[Record],
    wanted: Why = ANY_REASON,
    read_index: ReadIndex | None = None,
    keys_reached: Callable[[Record], Iterable[str]] = keys_of,
) -> dict[str, EpisodeChange]:
    """The episodes that these records changed for a `wanted` reason, by name, in log order.

    An episode may be named before any of its own records has come. Changes from upstream are
    found only with a `read_index`. `keys_reached` may narrow the questions that a record answers
    to those that can matter to the follower.
    """
    changes: dict[str, EpisodeChange] = {}
    last_index_of_key: dict[str, int] = {}

    def note(name: str, why: Why, index: int) -> None:
        if change := changes.get(name):
            change.why |= why
            change.first_index = min(change.first_index, index)
            change.last_index = max(change.last_index, index)
        else:
            changes[name] = EpisodeChange(why, index, index)

    for record in records:
        for name, why in _direct_changes(log, record, Why.ERASURE in wanted):
            if why in wanted:
                note(name, why, record.index)
                if why in _FROM_OUTSIDE:
                    last_index_of_key[name] = record.index
        if read_index:
            last_index_of_key.update(dict.fromkeys(keys_reached(record), record.index))
    for key, name in read_index.readers_of(last_index_of_key) if read_index else ():
        note(name, Why.UPSTREAM, last_index_of_key[key])
    return changes


def _direct_changes(log: Log, record: Record, with_erasures: bool) -> Iterator[tuple[str, Why]]:
    event = record.event
    if is_run(event.episode):
        yield event.episode, Why.EVENT
        if event.type in ("episode.ended", "review"):
            yield event.episode, Why.VERDICT
        yield from _changes_elsewhere(log, record)
    elif kind_of(event) == LINK:
        reader, writer = ends_of(record)
        yield reader.episode, Why.LINK
        yield writer.episode, Why.MENTION
    elif subject := subject_of(record):
        yield subject, Why.EVALUATION if event.type == "evaluation" else Why.CONCLUSION
    elif with_erasures:
        for first, last in erased_by(event):
            for erased in log.scan(Selection(first, last + 1, content=False)):
                if is_run(name := subject_of(erased) or erased.event.episode):
                    yield name, Why.ERASURE


def _changes_elsewhere(log: Log, record: Record) -> Iterator[tuple[str, Why]]:
    """The other episodes that an agent's event names, or that the event which it corrects named."""
    own = record.event
    corrected = own.supersedes and log.first(
        Selection(episode=own.episode, id=own.supersedes, content=False)
    )
    for event in (own, corrected.event) if corrected else (own,):
        parents = event.parents or ()
        judged = (*event.recovers, *parents) if event.type == "review" else event.recovers
        for references, why in ((parents, Why.MENTION), (judged, Why.JUDGEMENT)):
            for reference in references:
                if (name := reference.episode) and name != own.episode and is_run(name):
                    yield name, why
