"""The log itself: checkpoint, key, records, proofs and rejections."""

from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import PlainTextResponse

from deedlog.answers.log import Consistency, RecordBytes, Records, Rejections
from deedlog.errors import InvalidInput
from deedlog.format import b64
from deedlog.format.charter import Charter
from deedlog.log import PAGE_BYTES, Selection, page_bytes
from deedlog.proofs import Checkpoint
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import Index, Limit, Position, api

router = api("log")
Size = Annotated[int, Query(ge=0, lt=2**62)]
Earlier = Annotated[str | None, Query(description="A signed checkpoint, such as a receipt's.")]
_TEXT: dict[str, Any] = {"response_class": PlainTextResponse}


@router.get("/checkpoint", dependencies=needs(Right.OPEN), **_TEXT)
def checkpoint(gateway: Gateway) -> PlainTextResponse:
    """The latest signed checkpoint."""
    return PlainTextResponse(gateway.log.checkpoint(), headers={"Cache-Control": "no-cache"})


@router.get("/v1/key", dependencies=needs(Right.OPEN), **_TEXT)
def key(gateway: Gateway) -> str:
    """The verifier key of the log's latest checkpoint."""
    return str(Charter.read(gateway.log).log_key)


@router.get("/v1/records", dependencies=needs(Right.READ))
def records(
    gateway: Gateway,
    start: Size = 0,
    stop: Position = None,
    after: Position = None,
    episode: str | None = None,
    id: str | None = None,
    tag: str | None = None,
    firsts: bool = False,
    reverse: bool = False,
    content: bool = True,
    events: bool = True,
    limit: Limit = 100,
) -> Records:
    """A page of the records with `start <= index < stop` that meet every condition given."""
    if id is not None and episode is None:
        raise InvalidInput("'id' needs 'episode'")
    if after is not None and reverse:
        stop = after if stop is None else min(stop, after)
    elif after is not None:
        start = max(start, after + 1)
    selection = Selection(start, stop, episode, id, tag, firsts, reverse, content, limit)
    page = gateway.log.select(selection)
    is_full = len(page) == limit or page_bytes(page) >= PAGE_BYTES
    rows = [record.to_json(event=events) for record in page]
    return {"records": rows, "next": page[-1].index if is_full else None}


@router.get("/v1/records/{index}", dependencies=needs(Right.READ))
def record(gateway: Gateway, index: Index) -> RecordBytes:
    """One record: the bytes that were hashed, and its content."""
    return gateway.log.record(index).to_json()


@router.get("/v1/records/{index}/proof", dependencies=needs(Right.READ), **_TEXT)
def proof(gateway: Gateway, index: Index, checkpoint: Earlier = None) -> str:
    """Proof that the record is under a checkpoint, by default the latest, as a C2SP tlog-proof."""
    log = gateway.log
    log.record(index)
    if checkpoint is not None and not log.extends(Checkpoint.unverified(checkpoint)):
        raise InvalidInput("this log does not extend that checkpoint")
    return str(log.prove_inclusion(index, checkpoint))


@router.get("/v1/consistency", dependencies=needs(Right.READ))
def consistency(gateway: Gateway, old: Size, new: Position = None) -> Consistency:
    """Proof that the log at size `new`, by default its present one, extends that at `old`."""
    new = gateway.log.size() if new is None else new
    hashes = gateway.log.prove_consistency(old, new)
    return {"old": old, "new": new, "proof": [b64.encode(node_hash) for node_hash in hashes]}


@router.get("/v1/rejections", dependencies=needs(Right.READ))
def rejections(gateway: Gateway, after: Position = None, limit: Limit = 100) -> Rejections:
    """Refused events, oldest first: source, ids and reason, never content."""
    page = gateway.log.rejections(after or 0, limit + 1)
    next_after = page[limit - 1]["number"] if len(page) > limit else None
    return {"rejections": page[:limit], "next": next_after}
