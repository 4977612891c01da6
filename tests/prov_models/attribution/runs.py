"""Small episodes, written briefly, in a log that is held in memory."""

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer.memory import ScratchLedger


def step(id, agent, *parents, type="tool", **fields):
    """A step on exactly these parents. A tool is named for its id, so that none retries another."""
    named = {"name": f"do_{id}"} if type == "tool" else {}
    return {"id": id, "type": type, "agent": agent, "parents": list(parents)} | named | fields


def failed(id, agent, *parents, **fields):
    return step(id, agent, *parents, status="error", **fields)


def review(id, agent, status, *parents, **fields):
    return step(id, agent, *parents, type="review", status=status, **fields)


def start(**fields):
    return {"id": "start", "type": "episode.started"} | fields


def end(status, *parents, **fields):
    named = {"parents": list(parents) or None}
    return {"id": "end", "type": "episode.ended", "status": status} | named | fields


def episode(name, *events):
    return [{"episode": name} | event for event in events]


def log_of(*events):
    """Events that name no episode are in "e"."""
    scratch = ScratchLedger()
    for event in events:
        receipt = scratch.publish({"episode": "e"} | event)
        assert receipt.status == "recorded", receipt
    return scratch.log


def ask(*events, **options):
    return attribute(Episodes(log_of(*events)), "e", **options)


def ids(rows):
    return [row["event"] for row in rows]
