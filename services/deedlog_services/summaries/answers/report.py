"""The figures of the report over a period, and of a whole ledger at its retirement.

An episode belongs to the period in which it began, and a review or an erasure to that in which it
was recorded. Outcomes, gate results and what is still open are as of the checkpoint.
"""

import json
from collections import Counter, defaultdict
from typing import cast

from deedlog.answers.log import Json
from deedlog.answers.reports import (
    CohortRate,
    Consumed,
    Erasures,
    Fairness,
    Filing,
    Filings,
    Gates,
    Oversight,
    Row,
    Surveyed,
    Volume,
)
from deedlog.events import REQUESTS
from deedlog.format.acts import Erasure, facts_of
from deedlog.format.charter import Charter
from deedlog.format.erasures import erased_by, erasures
from deedlog.log import Log
from deedlog_models.evaluation import cohorts
from deedlog_models.evaluation.intervals import wilson
from deedlog_models.gate.policy import Rules
from deedlog_models.packets.resources import UNITS
from deedlog_models.questions import EmptyQuestion, EpisodeScope, ReportScope
from deedlog_models.summaries.counts import MEASURES
from deedlog_services.summaries.choosing import RowsAt, RowSelection
from deedlog_services.summaries.store import column, spelt

MAX_LISTED = 200


def figures(rows: RowsAt, scope: ReportScope) -> Surveyed:
    """All the figures of the report for one scope."""
    log, chosen = rows.log, rows.choose(scope)
    start, stop = log.period(scope.since, scope.until)
    whenever = rows.choose(EpisodeScope.model_construct(task=scope.task, team=scope.team))
    reviews = f"reviews WHERE {whenever.within} AND record < {stop}"
    # Whenever it was filed, one that is still open on an episode of the period is outstanding.
    requests = (
        f"reviews WHERE {whenever.within} AND (record < {stop} OR is_open AND {chosen.within})"
    )
    volume = _volume(chosen)
    charter = Charter.read(log)
    return {
        "checkpoint": rows.checkpoint,
        "scope": dict(scope) | {"start": start, "stop": stop},
        "volume": _counted(chosen, volume),
        "gates": _gates(chosen, volume),
        "parity": _parity(chosen, scope.min_group),
        "resources": _resources(chosen),
        "oversight": _oversight(rows, f"{reviews} AND record >= {start}", volume["reviewed"]),
        "appeals": _filings(rows, f"{requests} AND name = 'appeal'", start, stop),
        "incidents": _filings(rows, f"{requests} AND name = 'incident'", start, stop),
        "erasures": _erasures(log.at(stop), start),
        "keeping": {"retention_seconds": charter.retention, "holds": len(charter.holds)},
    }


def totals(rows: RowsAt, _: EmptyQuestion) -> Json:
    """The totals over the ledger's whole life, for its retirement."""
    chosen = rows.choose(EpisodeScope.model_construct())
    volume, outcomes = _volume(chosen), chosen.outcomes()
    used = {name: consumed["reported"] for name, consumed in _resources(chosen).items()}
    return {
        "since": rows.log.record(0).header.recorded_at,
        "records": rows.log.size(),
        "episodes": sum(outcomes.values()),
        "outcomes": {name: count for name, count in outcomes.items() if count},
        "agents": rows.store.one(
            "SELECT count(*) FROM keys WHERE path GLOB ?", spelt(["with", "agent"]) + "*"
        ),
        "steps": volume["steps"],
        "failures": volume["failures"],
        "usage": {name: figure for name, figure in used.items() if figure is not None},
    }


def _volume(chosen: RowSelection) -> Counter[str]:
    return chosen.store.sums(("volume",), chosen.within).get((), Counter())


def _counted(chosen: RowSelection, volume: Counter[str]) -> Volume:
    outcomes, census = chosen.outcomes(), chosen.census()
    days: dict[str, Row] = defaultdict(lambda: dict.fromkeys(outcomes, 0))
    for day, outcome, count in chosen.select(
        f"substr({chosen.clock}, 1, 10), outcome, count(*)", "GROUP BY 1, 2"
    ):
        days[day][outcome] = count
    found = {"episodes": census["episodes"], "finished": census["episodes"] - census["running"]}
    found |= {
        measure: int(volume[measure])
        for measure in ("ended", "records", "signed", "steps", "dropped")
    }
    return cast(
        Volume,
        {
            **found,
            "outcomes": outcomes,
            "days": [{"day": day, **counts} for day, counts in days.items()],
        },
    )


def _gates(chosen: RowSelection, volume: Counter[str]) -> Gates:
    store = chosen.store
    policies, checks = store.sums(("gate",), chosen.within), store.sums(("check",), chosen.within)
    query = f"""SELECT first, {column("gate", "example")} FROM keys CROSS JOIN counts ON key = id
        WHERE path GLOB ? AND {column("gate", "failed")} AND {chosen.within}
        ORDER BY first LIMIT {MAX_LISTED}"""
    has_failed = f"SELECT {column('check', 'failed')} FROM counts WHERE key = ? AND first = ?"
    ids = {name: store.key_id(("check", name)) for name in Rules.model_fields}
    listed = []
    for first, index in store.rows(query, [spelt(["gate"]) + "*"]):
        failed = [name for name, id in ids.items() if store.one(has_failed, id, first)]
        listed.append({"episode": store.name(first), "index": index, "checks": failed})
    return {
        "passed": sum(counts["passed"] for counts in policies.values()),
        "failed": sum(counts["failed"] for counts in policies.values()),
        "released": volume["released"],
        "refused": volume["refused"],
        "checks": [
            {"name": name} | {measure: checks[name,][measure] for measure in MEASURES["check"]}
            for name in Rules.model_fields
            if (name,) in checks
        ],
        "policies": {
            digest: counts["passed"] + counts["failed"] for (digest,), counts in policies.items()
        },
        "listed": listed,
    }


def _parity(chosen: RowSelection, min_group: int) -> Fairness:
    sums = chosen.store.sums(("cohort",), chosen.within)
    found = cohorts.groups(
        {
            (json.loads(name), measure): counts[measure]
            for (name,), counts in sums.items()
            for measure in counts
        }
    )
    large = [group for group in found if group.n >= min_group]
    rates = [CohortRate(name=name, ok=ok, **wilson(ok, n)) for name, n, ok in large]
    return {"gap": cohorts.gap(large), "cohorts": rates, "too_few": len(found) - len(large)}


def _resources(chosen: RowSelection) -> dict[str, Consumed]:
    episodes = chosen.select("count(*)")[0][0]
    sums = chosen.store.sums(
        ("resource",), chosen.within, told="count({reported})", guessed="count({estimated})"
    )
    found: dict[str, Consumed] = {}
    for name in UNITS:
        own = sums.get((name,), Counter())
        bases = {"reported": own["told"], "estimated": own["guessed"]}
        bases |= {"unknown": episodes - sum(bases.values()), "partial": own["partial"]}
        found[name] = {
            "reported": own.get("reported"),
            "estimated": own.get("estimated"),
            "episodes": bases,
        }
    return found


def _oversight(rows: RowsAt, reviews: str, reviewed: int) -> Oversight:
    query = f"SELECT name, count(*), sum(by_person) FROM {reviews} GROUP BY 1 ORDER BY 2 DESC, 1"
    found = [row for row in rows.store.rows(query) if row[0] not in REQUESTS]
    return {
        "reviews": {name: count for name, count, _ in found},
        "by_people": sum(people for *_, people in found),
        "episodes_reviewed": reviewed,
    }


def _filings(rows: RowsAt, requests: str, start: int, stop: int) -> Filings:
    """The appeals or incidents of a period. Earlier ones count too while they are open."""
    is_within = f"record >= {start} AND record < {stop}"
    requests += f" AND (record >= {start} OR is_open)"
    [counts] = rows.store.rows(
        f"SELECT total({is_within}), total(is_open), count(*) FROM {requests}"
    )
    filed, open, count = map(int, counts)
    listed = []
    query = (
        f"SELECT record, is_open FROM {requests} ORDER BY is_open DESC, record LIMIT {MAX_LISTED}"
    )
    for index, is_open in rows.store.rows(query):
        record = rows.log.record(index)
        event, at = record.event, record.header.recorded_at
        listed.append(
            Filing(
                episode=event.episode,
                event=event.id,
                index=index,
                recorded_at=at,
                open=bool(is_open),
            )
        )
    return Filings(filed=filed, open=open, listed=listed, omitted=count - len(listed))


def _erasures(log: Log, start: int) -> Erasures:
    """Count the erasures by cause, over the whole ledger, since one may span teams and tasks."""
    acts: Counter[str] = Counter()
    records: Counter[str] = Counter()
    for record in erasures(log, start):
        cause = facts_of(record.event, Erasure).cause
        acts[cause] += 1
        records[cause] += erased_by(record.event).count()
    causes: list[Row] = [
        {"cause": cause, "erasures": acts[cause], "records": records[cause]} for cause in acts
    ]
    return {"erasures": acts.total(), "records": records.total(), "causes": causes}
