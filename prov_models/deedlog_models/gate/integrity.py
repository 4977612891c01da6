"""Finds hashes and signatures in an episode that do not match."""

from collections.abc import Callable, Iterator
from functools import partial

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format.charters import Charters
from deedlog.format.records import Record
from deedlog.log import Log
from deedlog.proofs import Checkpoint, InclusionProof, verify_proof
from deedlog.verify.replay import Chain
from deedlog_models.episodes.losses import lost
from deedlog_models.episodes.model import EpisodeGraph

Prover = Callable[[int], str]  # a record's proof of inclusion under the latest checkpoint
_REMEMBERED = 30_000
_checked: set[tuple[bytes, tuple[str, ...]]] = set()


def faults(
    log: Log, episode: EpisodeGraph, prove: Prover, charters: Charters
) -> Iterator[tuple[str, int]]:
    """The kind and the record of each fault. `log` is the live one, with its latest erasures.

    The head is proved under a signed checkpoint, and the chain leads from it to all the others.
    """
    proof = prove(episode.head)
    size = Checkpoint.unverified(InclusionProof.parse(proof).checkpoint).size
    charter, chain = charters.read(log.at(size)), Chain()
    # The episode may have been assembled earlier, and what is stored may have been altered since.
    stored = log.at(episode.head + 1).episode(episode.name)
    for record in stored:
        if not _passes(record.verify_content):
            yield "content", record.index
        if (record.header.seq, record.header.prev) != (chain.length, chain.head_hash):
            yield "chain", record.index
        chain = Chain(None, record.header.seq + 1, record.hash.hex())
        if not _is_well_signed(record, (charter.origin, *charter.former)):
            yield "signature", record.index
    yield from (("content", index) for index in lost(log, stored))
    if not _passes(
        lambda: verify_proof(proof, stored[-1].leaf if stored else b"", charter.log_key)
    ):
        yield "checkpoint", episode.head
    yield from (("artifact", index) for index in _swapped(episode))


def _is_well_signed(record: Record, origins: tuple[str, ...]) -> bool:
    """Verify a record's signature.

    Successes are cached, since each turn of a chat gives its episode a new packet.
    """
    if (record.hash, origins) not in _checked:
        if not _passes(partial(record.verify_signature, origins)):
            return False
        if len(_checked) > _REMEMBERED:
            _checked.clear()
        _checked.update([(record.hash, origins)] if record.header.signature else [])
    return True


def _swapped(episode: EpisodeGraph) -> Iterator[int]:
    """Uses of an artifact made in this episode, with a digest that no production of it has."""
    has_digest: dict[str, bool] = {}
    for node in episode.nodes.values():
        for use in node.uses:
            if use.artifact.sha256 and use.producer is None and has_digest.get(use.artifact.id):
                yield node.index
        has_digest |= {
            artifact.id: artifact.sha256 is not None for artifact in node.event.generated
        }


def _passes(check: Callable[[], object]) -> bool:
    try:
        check()
    except (InvalidInput, VerificationFailed):
        return False
    return True
