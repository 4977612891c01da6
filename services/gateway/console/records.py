"""One record: what it says, what it rests on, and what its proof and signature show."""

from dataclasses import dataclass

from fastapi import Request, Response

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format.charter import Authorship, Charter
from deedlog.format.records import Record
from deedlog.log import is_run
from deedlog.proofs import verify_proof
from ledger.store import SignedLog
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.losses import lost
from prov_models.episodes.model import EpisodeGraph, Node, Recovery
from services.gateway.console.rendering import page
from services.gateway.context import Gateway
from services.gateway.wire import Index


@dataclass(frozen=True)
class Inspected:
    record: Record
    node: Node | None  # None for a superseded event, and for Deedlog's own records
    recovery: Recovery | None
    replaced_by: str | None
    authorship: Authorship
    covered_by: int | None  # the size of the checkpoint that it was proved under
    damage: str | None


def record(request: Request, gateway: Gateway, index: Index) -> Response:
    found = gateway.log.record(index)
    name = found.event.episode
    episode = Episodes(gateway.log).get(name) if is_run(name) else None
    return page(request, "record.html", shown=inspect(gateway.log, found, episode))


def inspect(log: SignedLog, record: Record, episode: EpisodeGraph | None) -> Inspected:
    """Checks the stored bytes afresh, so that the page never vouches for a damaged record."""
    id = record.event.id
    covered_by = damage = None
    try:
        proof, charter = log.proof(record.index), Charter.read(log)
        size = verify_proof(proof, record.leaf, charter.log_key).size
        record.verify_content()
        if lost(log, [record]):
            raise VerificationFailed("its content is gone, and no erasure accounts for that")
        record.verify_signature([charter.origin, *charter.former])
        covered_by = size
    except (InvalidInput, VerificationFailed) as error:
        damage = str(error)
    return Inspected(
        record,
        episode.nodes.get(id) if episode else None,
        episode.recoveries.get(id) if episode else None,
        episode.replaced.get(id) if episode else None,
        Charter.author_of(log, record),
        covered_by,
        damage,
    )
