"""Groups of like failures, and comparisons by model, version, prompt, environment or week."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

from deedlog.answers.trends import Compared, Comparison, FailureGroup, Failures, Measure, TrendPoint
from deedlog.format import times
from deedlog_models.attribution.fault.suspects import shorten
from deedlog_models.concerns.standing import meaning_of
from deedlog_models.episodes.content import complaint_in
from deedlog_models.evaluation.intervals import Moments, wilson
from deedlog_models.questions import CompareQuestion, FailuresQuestion
from deedlog_models.summaries import changes
from deedlog_models.summaries.prices import cost_basis
from deedlog_services.summaries.choosing import RowsAt, RowSelection, in_group

_NEW_FOR = timedelta(days=7)
_DAWN = datetime.min.replace(tzinfo=UTC) + _NEW_FOR
_POINTS = 62  # of a trend: days if they suffice, and else the latest weeks
_EPISODES, _OF_A_GROUP = 2500, 200
_COMPARED = 250
_MEANS: tuple[Measure, ...] = ("tokens", "cost_usd", "seconds")


def _period(clock: str, by: str) -> str:
    """The first day of an episode's day or week."""
    day = f"substr({clock}, 1, 10)"
    return day if by == "day" else f"date({day}, '-6 days', 'weekday 1')"


def failures(rows: RowsAt, asked: FailuresQuestion) -> Failures:
    """The largest groups of like failures and of like concerns, each with its trend."""
    chosen, clock = rows.choose(asked), asked.clock
    census = chosen.census()
    days = dict(chosen.also("finished").select(f"{_period(clock, 'day')}, count(*)", "GROUP BY 1"))
    reach = date.fromisoformat(max(days)) - date.fromisoformat(min(days)) if days else timedelta()
    by: Literal["day", "week"] = "day" if reach.days < _POINTS else "week"
    finished = _folded(days, by)
    figures = f"failure, count(*), sum(fault = 'recorded'), min({clock}), max({clock})"
    largest = f"GROUP BY failure ORDER BY 2 DESC, 5 DESC LIMIT {asked.limit}"
    found = chosen.also("failure NOTNULL").select(figures, largest)
    of_concerns = rows.store.rows(
        f"""SELECT group_id, count(*), 0, min({clock}), max({clock})
        FROM concerns CROSS JOIN episodes USING (first) WHERE {chosen.within}
        GROUP BY group_id ORDER BY 2 DESC, 5 DESC"""
    )
    omitted = census["failures"] - sum(count for _, count, *_ in found)
    failure_groups, found = len(found), [*found, *of_concerns[: asked.limit]]
    latest = rows.store.one(f"SELECT max({clock}) FROM {chosen.episodes}")
    recent = asked.since or (latest and times.stamp(max(times.parse(latest), _DAWN) - _NEW_FOR))
    listed = min(_OF_A_GROUP, _EPISODES // max(1, len(found)))
    groups = []
    for position, (id, count, recorded, first, last) in enumerate(found):
        own, is_concern = chosen.also(in_group(id)), position >= failure_groups
        counts = _folded(dict(own.select(f"{_period(clock, 'day')}, count(*)", "GROUP BY 1")), by)
        newest = [
            first_index
            for (first_index,) in own.select(
                "first", f"ORDER BY +{clock} DESC, first DESC LIMIT {listed}"
            )
        ]
        ever = rows.store.one(f"SELECT min(+{clock}) FROM episodes WHERE {in_group(id)}")
        points = [
            TrendPoint(since=period, count=counts[period], finished=runs)
            for period, runs in finished.items()
        ]
        group: FailureGroup = {
            "id": id,
            "concern": is_concern,
            **(_about_concerns(rows, id) if is_concern else _about(rows, newest[0])),  # type: ignore[typeddict-item]
            "count": count,
            "recorded": recorded,
            "first": first,
            "last": last,
            "new": ever >= recent,
            "direction": _direction(points, len(found)),
            "trend": points[-_POINTS:],
            "episodes": list(map(rows.store.name, newest)),
        }
        groups.append(group)
    return {
        **census,
        "groups": groups,
        "omitted": omitted,
        "omitted_concern_groups": len(of_concerns[asked.limit :]),
        "trend_by": by,
    }


def _folded(days: dict[str, int], by: str) -> Counter[str]:
    """Sum counts by day into counts by `by`, which is `day` or `week`."""
    found: Counter[str] = Counter()
    for day, count in sorted(days.items()):
        found[day if by == "day" else _monday(day)] += count
    return found


def _monday(day: str) -> str:
    at = date.fromisoformat(day[:10])
    return str(at - timedelta(days=at.weekday()))


def _about(rows: RowsAt, first: int) -> dict[str, Any]:
    """Describe an episode's fault. Its message is read from the log, since rows hold no content."""
    fault: Any = rows.store.listed(first)["fault"] or {}
    step = rows.log.record(fault["index"]) if fault else None
    said = (
        step and step.event.status == "error" and (complaint_in(step.data) or step.event.error_type)
    )
    found = {name: fault.get(name) for name in ("agent", "role", "team", "tool")}
    message = shorten(said) if said else None
    return found | {"kind": fault.get("kind", "unclear"), "clear": bool(fault), "message": message}


def _about_concerns(rows: RowsAt, id: str) -> dict[str, Any]:
    names = ("kind", "agent", "role", "team", "tool")
    query = f"SELECT {', '.join(names)} FROM concerns WHERE group_id = ? LIMIT 1"
    found = dict(zip(names, rows.store.rows(query, [id])[0], strict=True))
    return found | {"clear": True, "message": f"The run {meaning_of(found['kind'])}."}


def _direction(points: list[TrendPoint], groups: int) -> Literal["up", "down"] | None:
    """Whether the failure rate differs beyond chance between the earlier and the later half of the
    episodes, and in which direction.
    """
    halves: dict[bool, Counter[str]] = defaultdict(Counter)
    ahead = sum(point["finished"] for point in points)
    for point in points:
        ahead -= point["finished"]
        halves[halves[False]["runs"] > ahead].update(
            runs=point["finished"], failures=point["count"]
        )
    before, after = (
        changes.failing(halves[is_later]["failures"], halves[is_later]["runs"])
        for is_later in (False, True)
    )
    if not (before.n and after.n) or changes.fisher(before, after) * groups > changes.ALPHA:
        return None
    return "up" if after.mean > before.mean else "down"


def compare(rows: RowsAt, asked: CompareQuestion) -> Comparison:
    """Compare the episodes by one dimension, and flag the changes that are beyond chance."""
    found = _compared(rows.choose(asked), asked.by)
    latest = found[-_COMPARED:]
    samples = [sample for row, sample in latest if row["name"] is not None]
    flagged = changes.over_time(samples) if asked.by == "week" else changes.between_labels(samples)
    omitted = len(found) - len(latest)
    return {
        "by": asked.by,
        "rows": [row for row, _ in latest],
        "changes": flagged,
        "omitted": omitted,
    }


def _compared(chosen: RowSelection, by: str) -> list[tuple[Compared, changes.Sample]]:
    """A row and a sample for each value of the dimension.

    Labels come in the order in which their first runs happened, however those were sent.
    """
    clock = chosen.clock
    name, order = (_period(clock, by), "1") if by == "week" else (by, "min(event), 1")
    sums = ["outcome = 'ok'", "outcome = 'error'", "failure NOTNULL", "estimated", "unpriced", "1"]
    totals = [f"total({expression})" for expression in sums]
    totals += [
        aggregate
        for measure in _MEANS
        for aggregate in (
            f"count({measure})",
            f"total({measure})",
            f"total(1.0 * {measure} * {measure})",
        )
    ]
    figures = ", ".join(f"{expression} FILTER (WHERE finished)" for expression in totals)
    found = chosen.select(
        f"{name}, min({clock}), max({clock}), count(*), {figures}", f"GROUP BY 1 ORDER BY {order}"
    )
    return [_row(_week(label) if by == "week" else label, *rest) for label, *rest in found]


def _week(monday: str) -> str:
    return "{:04}-W{:02}".format(*date.fromisoformat(monday).isocalendar())


def _row(
    name: str | None, first: str, last: str, episodes: int, *figures: Any
) -> tuple[Compared, changes.Sample]:
    ok, error, failed, estimated, unpriced, finished = map(int, figures[:6])
    tokens, cost, seconds = (Moments(*figures[at : at + 3]) for at in (6, 9, 12))
    spent = min(cost.sum, 1e308) if cost.n else None
    row: Compared = {
        "name": name,
        "first": first,
        "last": last,
        "episodes": episodes,
        "running": episodes - finished,
        "successes": ok,
        "failures": failed,
        "success_rate": wilson(ok, ok + error),
        "failure_rate": wilson(failed, finished),
        "tokens": int(tokens.sum) if tokens.n else None,
        "tokens_per_episode": tokens.estimate(),
        "cost_usd": spent,
        "cost_basis": cost_basis(spent, estimated),
        "unpriced": unpriced,
        "cost_usd_per_episode": cost.estimate(),
        "seconds": seconds.mean if seconds.n else None,
        "seconds_per_episode": seconds.estimate(),
    }
    moments = dict(zip(_MEANS, (tokens, cost, seconds), strict=True))
    return row, changes.Sample(
        name or "", first, {"failure_rate": changes.failing(failed, finished), **moments}
    )
