"""Pages of episodes, and of what waits for a person."""

import json

from deedlog.answers.episodes import Listed, Summaries
from deedlog.answers.trends import InboxPage, TeamFigures, Waiting
from prov_models.questions import Among, InboxQuestion, ListQuestion, Nothing
from services.summaries.choosing import RowsAt, literal
from services.summaries.store import parts_of, spelt

_PAGE_BYTES = 800_000  # within the least `max_payload` that NATS has by default


def episodes(rows: RowsAt, asked: ListQuestion) -> Summaries:
    chosen = rows.choose(asked)
    order, (onward, way) = "event, first" if asked.clock == "event" else "first", (">", "ASC")
    if asked.reverse:
        onward, way = "<", "DESC"
    if asked.after is not None:
        last = f"SELECT {order} FROM episodes WHERE first = {asked.after}"
        chosen = chosen.also(
            f"({order}) {onward} ({last if asked.clock == 'event' else asked.after})"
        )
    ordered = ", ".join(f"{each} {way}" for each in order.split(", "))
    text = "(SELECT listed FROM kept WHERE kept.first = page.first)"
    firsts = (
        f"SELECT first, event FROM {chosen.episodes} ORDER BY {ordered} LIMIT {asked.limit + 1}"
    )
    texts = rows.store.column(f"SELECT {text} FROM ({firsts}) AS page ORDER BY {ordered}")
    page: list[Listed] = []
    room = _PAGE_BYTES
    for each in texts[: asked.limit]:
        if (room := room - len(each)) < 0 and page:
            break
        page.append(row := json.loads(each))
        if row["state"] == "open" and row["last_recorded_at"] < rows.stale_before:
            row["state"] = "stale"
    return {"episodes": page, "next": page[-1]["first"] if len(texts) > len(page) else None}


def inbox(rows: RowsAt, asked: InboxQuestion) -> InboxPage:
    where = f"{rows.is_waiting} AND {rows.choose(Among.model_construct(team=asked.team)).within}"
    counts = dict(rows.store.rows(f"SELECT kind, count(*) FROM waiting WHERE {where} GROUP BY 1"))
    where += f" AND kind = {literal(asked.kind)}" if asked.kind else ""
    query = f"""SELECT place, name, kind, since, record, id
        FROM waiting CROSS JOIN kept USING (first)
        WHERE {where} AND place > ? ORDER BY place LIMIT ?"""
    found = rows.store.rows(query, (asked.after or 0, asked.limit + 1))
    page = [
        Waiting(episode=name, kind=kind, since=since, index=index, event=id)
        for _, name, kind, since, index, id in found[: asked.limit]
    ]
    more = found[asked.limit - 1][0] if len(found) > asked.limit else None
    return {"waiting": page, "counts": counts, "next": more}


def by_team(rows: RowsAt, _: Nothing) -> TeamFigures:
    """An episode counts for each team that took a step in it."""
    query = """SELECT path, iif(finished, outcome, 'running'), count(*)
        FROM keys CROSS JOIN counts ON key = id CROSS JOIN episodes USING (first)
        WHERE path GLOB ? AND m0 GROUP BY 1, 2"""
    found = rows.store.rows(query, [spelt(["team"]) + "*"])
    teams = rows.store.sums(("team",), "true")
    return {
        "outcomes": [(parts_of(path)[1], outcome, count) for path, outcome, count in found],
        "failures": {name: sums["failures_originated"] for (name,), sums in teams.items()},
        "unclear": rows.choose(Among.model_construct()).census()["unclear"],
        "waiting": inbox(rows, InboxQuestion.model_construct(limit=1))["counts"],
    }
