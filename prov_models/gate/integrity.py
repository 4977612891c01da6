"""Finds hashes and signatures in an episode that do not match."""

from collections.abc import Callable, Iterator

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64
from deedlog.format.records import Record
from deedlog.format.statements import is_signed_statement
from deedlog.log import Log
from deedlog.proofs import Checkpoint, InclusionProof, verify_proof
from deedlog.verify.replay import Chain
from prov_models.episodes.losses import lost
from prov_models.episodes.model import EpisodeGraph
from services.runtime.charters import Charters

Prover = Callable[[int], str]  # a record's proof of inclusion under the latest checkpoint


def faults(
    log: Log, episode: EpisodeGraph, prove: Prover, charters: Charters
) -> Iterator[tuple[str, int]]:
    """The kind and the record of each fault. `log` is the live one, with its latest erasures.

    The head is proved under a signed checkpoint, and the chain leads from it to all the others.
    """
    chain = Chain()
    for record in episode.records:
        if not _holds(record.verify_content):
            yield "content", record.index
        if (record.header.seq, record.header.prev) != (chain.length, chain.head_hash):
            yield "chain", record.index
        chain = Chain(None, record.header.seq + 1, record.hash.hex())
        if record.header.key and not _is_signed(record):
            yield "signature", record.index
    yield from (("content", index) for index in lost(log, episode.records))
    proof = prove(episode.head)
    size = Checkpoint.unverified(InclusionProof.parse(proof).checkpoint).size
    key = charters.read(log.at(size)).log_key
    if not _holds(lambda: verify_proof(proof, episode.records[-1].leaf, key)):
        yield "checkpoint", episode.head
    yield from (("artifact", index) for index in _swapped(episode))


def _swapped(episode: EpisodeGraph) -> Iterator[int]:
    """Uses of an artifact made in this episode, with a digest that no production of it has."""
    has_digest: dict[str, bool] = {}
    for node in episode.nodes.values():
        for use in node.uses:
            if use.artifact.sha256 and use.producer is None and has_digest.get(use.artifact.id):
                yield node.index
        has_digest |= {each.id: each.sha256 is not None for each in node.event.generated}


def _is_signed(record: Record) -> bool:
    try:
        key = b64.decode(record.header.key, "a key")
        signature = b64.decode(record.header.signature, "a signature")
    except InvalidInput:
        return False
    return is_signed_statement(record.statement_bytes, key, signature)


def _holds(check: Callable[[], object]) -> bool:
    try:
        check()
    except VerificationFailed:
        return False
    return True
