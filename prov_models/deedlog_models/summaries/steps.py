"""One flat row for each step, with what its episode's row says."""

from collections.abc import Iterator
from typing import Any

from deedlog.answers.episodes import Listed
from deedlog.events import Usage
from deedlog.format import strictjson, times
from deedlog_models.episodes.content import complaint
from deedlog_models.episodes.model import EpisodeGraph, total
from deedlog_models.summaries import heading, prices
from deedlog_models.summaries.rows import LABELS

_OWN = """episode event index type name agent role team status error_type repaired at_fault started
    time seconds input_tokens output_tokens cost_usd cost_basis inferred"""
_OF_ITS_EPISODE = "task outcome certified failure began"
COLUMNS = [*_OWN.split(), *_OF_ITS_EPISODE.split(), *LABELS]
CONTENT = ["input", "output", "error"]


def steps_of(episode: EpisodeGraph, listed: Listed, content: bool) -> Iterator[dict[str, Any]]:
    """Yield a row with `COLUMNS` for each step, and with `content` the `CONTENT` columns too."""
    whole: dict[str, Any] = dict(listed)
    whole |= {
        label: heading.one_label(listed["labels"].get(label, []), label == "model")
        for label in LABELS
    }
    costs, fault = prices.estimates(episode), listed["fault"]
    for step in episode.steps:
        event, usage = step.event, step.event.usage or Usage()
        started, time = (stamp and times.parse(stamp) for stamp in (event.started, event.time))
        cost = total([usage.cost_usd, costs.get(step.id)])
        row = whole | step.party._asdict() | step.located | usage.model_dump()
        row |= {
            "type": event.type,
            "name": event.name,
            "status": step.halt or event.status or "ok",
            "error_type": event.error_type,
            "repaired": step.id in episode.recoveries,
            "at_fault": bool(fault and fault["index"] == step.index),
            "started": times.stamp(started) if started else None,
            "time": times.stamp(time) if time else None,
            "seconds": (time - started).total_seconds() if time and started else None,
            "cost_usd": cost,
            "cost_basis": prices.cost_basis(cost, usage.cost_usd is None),
            "inferred": " ".join(event.inferred) or None,
        }
        found = {name: row[name] for name in COLUMNS}
        if content:
            said = step.data.get("input"), step.data.get("output", step.data.get("text"))
            texts = *map(_flat, said), complaint(step) if step.failed else None
            found |= dict(zip(CONTENT, texts, strict=True))
        yield found


def _flat(value: Any) -> str | None:
    return value if isinstance(value, str | None) else strictjson.dumps(value).decode()
