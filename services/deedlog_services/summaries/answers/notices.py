"""What a person should hear of: groups of failures, flagged changes, and what waits.

A notice is made of names from envelopes and of figures, and never of content.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from typing import get_args
from urllib.parse import quote, urlencode

from deedlog.answers.trends import Change, Dimension, Notice, Notices, OpenConcern
from deedlog.io.text import counted
from deedlog_models.concerns.standing import meaning_of
from deedlog_models.questions import CompareQuestion, EmptyQuestion
from deedlog_services.summaries.answers.trends import compare
from deedlog_services.summaries.choosing import RowsAt

_OF_A_KIND = 500
_CONCERNS_TOLD = 3
_MARKUP = re.compile(r"[<>&@\[\]*`~|\\]|(?<=:)//")  # what a chat would make a mention or a link of
_MEASURES = {
    "failure_rate": ("The failure rate", "{:.0%}"),
    "tokens": ("A run's tokens", "{:,.0f}"),
    "cost_usd": ("A run's cost", "${:.4g}"),
    "seconds": ("A run's duration", "{:,.1f} s"),
}
_WAITS = {
    "appeal": "An appeal is open in {}.",
    "incident": "An incident is open in {}.",
    "gate": "The gate blocked {}.",
    "uncertain": "{} has no precedent, and oversight is recommended.",
    "stale": "{} went silent before its end.",
    "concern": "{} has a concern (inferred).",
}


def latest(rows: RowsAt, _: EmptyQuestion) -> Notices:
    """The latest notices of each kind: failures, changes and what waits for a person."""
    kinds = (of_failures(rows), of_changes(rows), of_waiting(rows))
    return {"notices": [notice for kind in kinds for notice in islice(kind, _OF_A_KIND)]}


def of_failures(rows: RowsAt) -> Iterator[Notice]:
    """A notice for each group of like failures, the newest group first."""
    query = """SELECT failure, count(*), sum(fault = 'recorded'), max(first) FROM episodes
        WHERE failure NOTNULL GROUP BY 1 ORDER BY min(first) DESC"""
    for id, count, recorded, first in rows.store.rows(query):
        blame = "with no clear suspect"
        if fault := rows.store.listed(first)["fault"]:
            if rows.log.record(fault["index"]).content is None:
                continue  # an erasure made this group, out of failures that were known
            where = f"call to {_name(fault['tool'])}" if fault["tool"] else "step"
            team = f" of the team {_name(fault['team'])}" if fault["team"] else ""
            basis = "recorded" if recorded == count else "inferred"
            blame = (
                f"at a {where} by {_name(fault['agent'])}{team} (kind: {fault['kind']}; {basis})"
            )
        text, path = f"Group {id}: {counted(count, 'failure')} {blame}.", f"/episodes?failure={id}"
        yield Notice(id=f"failure/{id}", topic="failure", text=text, path=path, covers=[])


def of_changes(rows: RowsAt) -> Iterator[Notice]:
    """A notice for each flagged change.

    Changes by week come last, since a change of model or the like shows there too.
    """
    for by in get_args(Dimension):
        asked = CompareQuestion.model_construct(by=by, clock="event")
        yield from (_change(by, change) for change in compare(rows, asked)["changes"])


def _change(by: str, change: Change) -> Notice:
    what, form = _MEASURES[change["measure"]]
    before, after = (form.format(side["value"]) for side in (change["before"], change["after"]))
    old, new, day = (
        _name(change["from"]),
        _name(change["to"]),
        date.fromisoformat(change["at"][:10]),
    )
    text = f"{what} went from {before} with the {by} {old} to {after} with {new}."
    sort = f"change/{change['measure']}/{change['direction']}"
    week = day.toordinal() - day.weekday()
    id, page = f"{sort}/{by}/{change['from']}/{change['to']}", {by: change["to"]}
    if by == "week":
        text = f"{what} went from {before} to {after} since the week {change['to']}."
        id, page = f"{sort}/{week}", {"since": change["at"]}
    page |= {"clock": "event"} | ({"failed": "true"} if change["measure"] == "failure_rate" else {})
    # The week in which a change seems to begin moves a little as more runs come.
    near = [f"{sort}/{week + days}" for days in (-7, 0, 7)]
    return Notice(
        id=id, topic="change", text=text, path=f"/episodes?{urlencode(page)}", covers=near
    )


def of_waiting(rows: RowsAt) -> Iterator[Notice]:
    """A notice for each item that waits for a person. Uncertain runs that failed alike share
    one.
    """
    query = f"""SELECT kind, first, name, record, failure FROM waiting CROSS JOIN kept USING (first)
        CROSS JOIN episodes USING (first) WHERE {rows.is_waiting} ORDER BY place DESC"""
    alike = set()
    for kind, first, name, index, failure in rows.store.rows(query):
        id, text = f"{kind}/{index}", _WAITS[kind].format(_name(name))
        if kind == "concern":
            # The notice is the run's, so deciding one of its concerns does not make the rest news.
            id, text = f"{kind}/{first}", text + _concerns_in_words(rows.store.open_concerns(first))
        if kind != "uncertain" or not failure:
            yield Notice(
                id=id, topic=kind, text=text, path=f"/episodes/{quote(name, safe='')}", covers=[]
            )
        elif failure not in alike:
            alike.add(failure)
            path = f"/episodes?waiting=uncertain&failure={failure}"
            text += " Uncertain runs that fail alike get no further notice."
            yield Notice(id=f"{kind}/like/{failure}", topic=kind, text=text, path=path, covers=[])


def _concerns_in_words(concerns: Sequence[OpenConcern]) -> str:
    words = "".join(
        f" The run {meaning_of(concern['kind'])}"
        f" (kind: {concern['kind']}; it began with {_name(concern['agent'])})."
        for concern in concerns[:_CONCERNS_TOLD]
    )
    return words + " It has further concerns." * (len(concerns) > _CONCERNS_TOLD)


def _name(name: str | None) -> str:
    return '"' + _MARKUP.sub("_", name or "unnamed").replace('"', "'")[:100] + '"'
