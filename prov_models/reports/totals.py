"""The figures of a whole ledger, which its retirement records."""

from collections import Counter
from typing import Any

from deedlog.log import Log
from prov_models.episodes.assembly import Episodes


def totals_of(log: Log) -> dict[str, Any]:
    episodes = Episodes(log, content=False)
    outcomes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    usage: dict[str, float] = {}
    agents: set[str | None] = set()
    for episode in map(episodes.get, episodes.names()):
        outcomes[episode.outcome] += 1
        counts.update(steps=len(episode.steps), failures=len(episode.failures))
        agents.update(node.party.agent for node in episode.nodes.values())
        for name, figure in episode.usage.items():
            usage[name] = min(usage.get(name, 0) + figure, 1e308)
    return {
        "since": log.record(0).header.recorded_at,
        "records": episodes.log.size(),
        "episodes": outcomes.total(),
        "outcomes": dict(outcomes),
        "agents": len(agents - {None}),
        "steps": counts["steps"],
        "failures": counts["failures"],
        "usage": usage,
    }
