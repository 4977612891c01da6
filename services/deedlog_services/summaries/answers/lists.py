"""Pages of episodes, and of what waits for a person."""

import json
from typing import get_args
from unicodedata import normalize

from deedlog.answers.episodes import Listed, Summaries
from deedlog.answers.trends import InboxPage, KnownNames, Named, TeamFigures, Waiting
from deedlog_models.questions import (
    EmptyQuestion,
    EpisodeScope,
    InboxQuestion,
    ListQuestion,
    NamesQuestion,
)
from deedlog_services.summaries.choosing import RowsAt, literal
from deedlog_services.summaries.store import parts_of, spelt

_NAMES = 100
_CONCERNS_OF_AN_ITEM = 3
_PAGE_BYTES = 800_000  # within the least `max_payload` that NATS has by default


def episodes(rows: RowsAt, asked: ListQuestion) -> Summaries:
    """One page of the episodes that match the question's filters."""
    chosen = everything = rows.choose(asked)
    order, (onward, way) = "event, first" if asked.clock == "event" else "first", (">", "ASC")
    if asked.reverse:
        onward, way = "<", "DESC"
    if asked.after is not None:
        last = f"SELECT {order} FROM episodes WHERE first = {asked.after}"
        chosen = chosen.also(
            f"({order}) {onward} ({last if asked.clock == 'event' else asked.after})"
        )
    ordered = ", ".join(f"{column} {way}" for column in order.split(", "))
    text = "(SELECT listed FROM kept WHERE kept.first = page.first)"
    firsts = (
        f"SELECT first, event FROM {chosen.episodes} ORDER BY {ordered} LIMIT {asked.limit + 1}"
    )
    texts = rows.store.column(f"SELECT {text} FROM ({firsts}) AS page ORDER BY {ordered}")
    page: list[Listed] = []
    room = _PAGE_BYTES
    for listed_json in texts[: asked.limit]:
        if (room := room - len(listed_json)) < 0 and page:
            break
        page.append(row := json.loads(listed_json))
        if row["state"] == "open" and row["last_recorded_at"] < rows.stale_before:
            row["state"] = "stale"
    found = Summaries(episodes=page, next=page[-1]["first"] if len(texts) > len(page) else None)
    if asked.total:
        [(found["total"],)] = everything.select("count(*)")
    return found


def names(rows: RowsAt, asked: NamesQuestion) -> dict[Named, KnownNames]:
    """What a filter can choose from, and what a typed name may mean."""
    return {kind: _known(rows, kind, asked.typed.get(kind)) for kind in get_args(Named)}


def _known(rows: RowsAt, kind: Named, typed: str | None) -> KnownNames:
    most = _NAMES if typed is None else -1
    if kind == "task":
        query = "SELECT DISTINCT task FROM episodes WHERE task NOTNULL ORDER BY 1 LIMIT ?"
        known = rows.store.column(query, most)
    else:
        low = spelt(["tool"] if kind == "tool" else ["with", kind])
        query = "SELECT path FROM keys WHERE path > ? AND path < ? ORDER BY 1 LIMIT ?"
        paths = rows.store.column(query, low, f"{low[:-1]} ", most)
        known = [name for path in paths if (name := parts_of(path)[-1])]
    wanted = _normalised(typed or "")
    holding = [name for name in known if wanted in _normalised(name)] if wanted else []
    equal = [name for name in holding if name == typed] or [
        name for name in holding if _normalised(name) == wanted
    ]
    return KnownNames(some=known[:_NAMES], equal=equal[:_NAMES], holding=holding[:_NAMES])


def _normalised(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def inbox(rows: RowsAt, asked: InboxQuestion) -> InboxPage:
    """One page of what waits for a person, with the count of each kind."""
    where = (
        f"{rows.is_waiting} AND {rows.choose(EpisodeScope.model_construct(team=asked.team)).within}"
    )
    counts = dict(rows.store.rows(f"SELECT kind, count(*) FROM waiting WHERE {where} GROUP BY 1"))
    where += f" AND kind = {literal(asked.kind)}" if asked.kind else ""
    query = f"""SELECT place, first, name, kind, since, record, id
        FROM waiting CROSS JOIN kept USING (first)
        WHERE {where} AND place > ? ORDER BY place LIMIT ?"""
    found = rows.store.rows(query, (asked.after or 0, asked.limit + 1))
    page = []
    for _, first, name, kind, since, index, id in found[: asked.limit]:
        page.append(item := Waiting(episode=name, kind=kind, since=since, index=index, event=id))
        if kind == "concern":
            item["concerns"] = rows.store.open_concerns(first)[:_CONCERNS_OF_AN_ITEM]
    more = found[asked.limit - 1][0] if len(found) > asked.limit else None
    return {"waiting": page, "counts": counts, "next": more}


def by_team(rows: RowsAt, _: EmptyQuestion) -> TeamFigures:
    """The figures by team for `/metrics`. An episode counts for each team that took a step in
    it.
    """
    query = """SELECT path, iif(finished, outcome, 'running'), count(*)
        FROM keys CROSS JOIN counts ON key = id CROSS JOIN episodes USING (first)
        WHERE path GLOB ? AND m0 GROUP BY 1, 2"""
    found = rows.store.rows(query, [spelt(["team"]) + "*"])
    teams = rows.store.sums(("team",), "true")
    return {
        "outcomes": [(parts_of(path)[1], outcome, count) for path, outcome, count in found],
        "failures": {name: sums["failures_originated"] for (name,), sums in teams.items()},
        "unclear": rows.choose(EpisodeScope.model_construct()).census()["unclear"],
        "waiting": inbox(rows, InboxQuestion.model_construct(limit=1))["counts"],
    }
