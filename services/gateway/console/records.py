"""One record: what it says, what it rests on, and what its proof and signature show."""

from dataclasses import dataclass

from fastapi import Request, Response

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64
from deedlog.format.charter import Authorship, Charter
from deedlog.format.records import Record
from deedlog.format.statements import is_signed_statement
from deedlog.proofs import verify_proof
from ledger.erasure.citations import is_run
from ledger.sqlite.reader import Reader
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


def inspect(log: Reader, record: Record, episode: EpisodeGraph | None) -> Inspected:
    """Checks the stored bytes afresh, so that the page never vouches for a damaged record."""
    header, id = record.header, record.event.id
    key = b64.decode(header.key, "the key") if header.key else None
    covered_by = damage = None
    try:
        proof = str(log.prove_inclusion(record.index))
        size = verify_proof(proof, record.leaf, Charter.read(log).log_key).size
        record.verify_content()
        if lost(log, [record]):
            raise VerificationFailed("its content is gone, and no erasure accounts for that")
        signature = b64.decode(header.signature, "the signature") if key else b""
        if key and not is_signed_statement(record.statement_bytes, key, signature):
            raise VerificationFailed("its signature does not match its statement")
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
