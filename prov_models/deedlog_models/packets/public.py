"""The `public` view: counts over the ledger's latest finished episodes, small groups suppressed."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

from deedlog.answers.gate import Facts
from deedlog.answers.packets import Public
from deedlog.events import Head
from deedlog.log import Log, Selection, Tag
from deedlog_models.episodes.starts import start_of
from deedlog_models.evaluation import cohorts
from deedlog_models.packets.facts import HeldPacket

SMALLEST = 10
WINDOW = 1000
_EXAMINED = 5 * WINDOW


def public(log: Log) -> Public:
    """Count outcomes, gate results and cohorts over the latest `WINDOW` episodes with a packet."""
    latest: dict[str, Facts] = {}
    newest = log.scan(Selection(tag=Tag.type("packet"), reverse=True, content=False))
    for record in islice(newest, _EXAMINED):
        facts, subject = HeldPacket.of(record).facts, record.event.evidence[0]
        if facts["kind"] == "outcome" and isinstance(subject, Head) and len(latest) < WINDOW:
            latest.setdefault(subject.episode, facts)
    found = latest.values()
    groups = cohorts.groups(
        (cohorts.cohort_of(start_of(log, name)), facts["outcome"]) for name, facts in latest.items()
    )
    outcomes: Counter[str] = Counter(facts["outcome"] for facts in found)
    gates = Counter("passed" if facts["gate"]["passed"] else "failed" for facts in found)
    # That no outcome is unknown says nothing about anyone.
    named = ["ok", "error", *["unknown"] * (outcomes["unknown"] > 0 or len(found) < SMALLEST)]
    return {
        "smallest_group": SMALLEST,
        "episodes": len(found) if len(found) >= SMALLEST else None,
        "outcomes": dict.fromkeys(("ok", "error", "unknown"), 0) | suppressed(outcomes, *named),
        "gates": suppressed(gates, "passed", "failed"),
        "cohorts": [
            {
                "name": name,
                "episodes": count,
                **suppressed({"ok": ok, "error": count - ok}, "ok", "error"),
            }
            for name, count, ok in _large(groups)
        ],
    }


def suppressed(counts: Mapping[str, int], *names: str) -> dict[str, int | None]:
    """Hides small counts, and enough others that none follows from the total."""
    hidden = {name for name in names if counts[name] < SMALLEST}
    if len(hidden) == 1 or 0 < sum(counts[name] for name in hidden) < SMALLEST:
        hidden.update(sorted(set(names) - hidden, key=lambda name: (counts[name], name))[:1])
    return {name: None if name in hidden else counts[name] for name in names}


def _large(groups: list[cohorts.Cohort]) -> list[cohorts.Cohort]:
    """The cohorts large enough to show.

    If the hidden ones are together too small, the next smallest is hidden too, so that the total
    does not give them away.
    """
    large = sorted(
        (group for group in groups if group.n >= SMALLEST),
        key=lambda group: (group.n, group.cohort),
    )
    left_out = sum(group.n for group in groups if group.n < SMALLEST)
    return sorted(large[1:] if 0 < left_out < SMALLEST else large)
