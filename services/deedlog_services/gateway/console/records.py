"""One record: what it says, what it rests on, and what its proof and signature show."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format.charter import Authorship, Charter
from deedlog.format.records import Record
from deedlog.log import is_run
from deedlog.proofs import verify_proof
from deedlog_ledger.store import SignedLog
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import with_history
from deedlog_models.episodes.losses import erasures_of
from deedlog_models.episodes.model import EpisodeGraph, Node, Recovery
from deedlog_models.episodes.reviews import lifting, unanswered, verdicts
from deedlog_services.gateway.console.rendering import page
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import Index
from deedlog_services.pages.passages import Conversation, Passage


@dataclass(frozen=True)
class InspectedRecord:
    """A record with all that its page shows: its place in the episode, checks and reviews."""

    record: Record
    node: Node | None  # None for a superseded event, and for Deedlog's own records
    recovery: Recovery | None
    replaced_by: str | None
    authorship: Authorship
    covered_by: int | None  # the size of the checkpoint that it was proved under
    damage: str | None
    erasure: Record | None
    reviews: list[Record]  # the verdicts on it
    to_lift: dict[int, str]  # by a standing verdict's index: the review name that lifts it
    head: int | None  # the index of its episode's latest record
    data: dict[str, Any]  # its content, with the earlier messages of a prompt filled in

    def passages(self) -> list[Passage]:
        """The record's content as readable passages, without folding repeated messages."""
        event = self.record.event
        return Conversation(folds=False).passages(event.type, event.agent, self.data)


def record(
    request: Request, gateway: Gateway, index: Index, beside: str = "", whole: bool = False
) -> Response:
    """The page of one record. `beside` names the episode on whose page it is to be shown."""
    found = gateway.log.record(index)
    name = found.event.episode
    episode = Episodes(gateway.log).get(name) if is_run(name) else None
    shown = inspect(gateway.log, found, episode)
    return page(request, "record.html", shown=shown, here=beside or None, whole=whole)


def inspect(log: SignedLog, record: Record, episode: EpisodeGraph | None) -> InspectedRecord:
    """Gather what the page shows about a record.

    The proof, content and signature are verified afresh from the stored bytes, so that the page
    never vouches for a damaged record.
    """
    id = record.event.id
    covered_by = damage = None
    erasures = erasures_of(log, [record])
    reviews = verdicts(episode).get(id, []) if episode else []
    try:
        proof, charter = log.proof(record.index), Charter.read(log)
        size = verify_proof(proof, record.leaf, charter.log_key).size
        record.verify_content()
        if None in erasures.values():
            raise VerificationFailed("its content is gone, and no erasure accounts for that")
        record.verify_signature([charter.origin, *charter.former])
        covered_by = size
    except (InvalidInput, VerificationFailed) as error:
        damage = str(error)
    return InspectedRecord(
        record,
        episode.nodes.get(id) if episode else None,
        episode.recoveries.get(id) if episode else None,
        episode.replaced.get(id) if episode else None,
        Charter.author_of(log, record),
        covered_by,
        damage,
        erasures.get(record.index),
        reviews,
        {review.index: lifting(review) for review in unanswered(episode, reviews)}
        if episode
        else {},
        episode.head if episode else None,
        with_history(episode, record.data) if episode else record.data,
    )
