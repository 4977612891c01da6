"""Figures for each agent, role, team, tool or task: conduct, reliability and readiness."""

import json
from collections import Counter, defaultdict
from typing import Any

from deedlog.answers.attribution import AttributionAcross, Conduct, Handoffs, Recurring
from deedlog.answers.evaluation import Reliability
from deedlog.answers.reports import AgentReadiness, Readiness, Undeclared
from deedlog_models.attribution.answer import MAX_LISTED
from deedlog_models.episodes.model import acted
from deedlog_models.evaluation.intervals import Moments, wilson
from deedlog_models.evaluation.reliability import Trials
from deedlog_models.packets.readiness import KINDS
from deedlog_models.parts import Limits
from deedlog_models.questions import (
    AboutReliability,
    AcrossQuestion,
    EpisodeScope,
    ReadinessQuestion,
)
from deedlog_models.summaries.counts import Key
from deedlog_services.summaries.choosing import RowsAt, RowSelection, literal
from deedlog_services.summaries.store import column, parts_of, spelt

_EXAMPLES = 5
_OF_AN_AGENT = 200
_SPREADS = {
    f"{name}_{part}": sql.replace("#", f"{{{name}}}")
    for name in ("tokens", "cost_usd")
    for part, sql in (("n", "count(#)"), ("squares", "total(1.0 * # * #)"))
}


def across(rows: RowsAt, asked: AcrossQuestion) -> AttributionAcross:
    """Attribution across episodes: each party's conduct, the handoffs and recurring patterns."""
    chosen, complete = rows.choose(asked).newest(asked.max_records, "records")
    store, census, limited = rows.store, chosen.census(), Limits(MAX_LISTED)
    parties = store.sums((asked.level,), chosen.within, **_SPREADS)
    found = [_conduct(name or None, sums) for (name,), sums in parties.items()]
    found.sort(
        key=lambda conduct: (
            -conduct["failures_originated"],
            -conduct["steps"],
            conduct["name"] or "",
        )
    )
    handoff_sums = store.sums(
        ("handoff", "agent" if asked.level == "tool" else asked.level), chosen.within
    )
    handoffs: list[Handoffs] = [
        {
            "from": giver or None,
            "to": to or None,
            "delegations": counts["delegations"],
            "messages": counts["messages"],
        }
        for (giver, to), counts in sorted(
            handoff_sums.items(), key=lambda key_and_sums: -key_and_sums[1].total()
        )
    ]
    patterns = sorted(
        store.sums(("pattern",), chosen.within).items(),
        key=lambda key_and_sums: -key_and_sums[1]["count"],
    )
    blamed = sum(row["failures_originated"] for row in found)
    return {
        "level": asked.level,
        **census,
        "elsewhere": census["failures"] - census["unclear"] - blamed,
        "outcomes": chosen.outcomes(),
        "rows": limited("rows", found, 2 * MAX_LISTED),
        "handoffs": limited("handoffs", handoffs),
        "patterns": [_pattern(rows, chosen, *pattern) for pattern in limited("patterns", patterns)],
        "omitted": limited.omitted,
        "complete": complete,
        "oldest": chosen.select(f"min({chosen.clock})")[0][0],
    }


def _conduct(name: str | None, sums: Counter[str]) -> Conduct:
    def spread(of: str) -> Moments:
        return Moments(sums[f"{of}_n"], sums[of], sums[f"{of}_squares"])

    return {
        "name": name,
        "episodes": sums["episodes"],
        "steps": sums["steps"],
        "errors": sums["errors"],
        "failures_originated": sums["failures_originated"],
        "originated_recorded": sums["originated_recorded"],
        "originated_inferred": sums["originated_inferred"],
        "named_by_judge": sums["named_by_judge"],
        "fault_rate": wilson(sums["failures_originated"], sums["involved"]),
        "repair_rate": wilson(sums["repaired"], sums["bad_input"]),
        "harm_rate": wilson(sums["harmed"], sums["steps"] - sums["bad_input"]),
        "recoveries": sums["recoveries"],
        "recoveries_inferred": sums["recoveries_inferred"],
        "tokens": sums.get("tokens"),
        "tokens_per_episode": spread("tokens").estimate(),
        "cost_usd": sums.get("cost_usd"),
        "cost_usd_per_episode": spread("cost_usd").estimate(),
        "cost_usd_estimated": sums.get("cost_usd_estimated"),
    }


def _pattern(rows: RowsAt, chosen: RowSelection, key: Key, sums: Counter[str]) -> Recurring:
    kind, by, agents = key
    query = f"""SELECT {column("pattern", "example")} FROM counts WHERE key = ? AND {chosen.within}
        ORDER BY first DESC LIMIT {_EXAMPLES}"""
    latest = (
        rows.log.record(index).event
        for index in rows.store.column(query, rows.store.key_id(("pattern", *key)))
    )
    examples = [{"episode": event.episode, "event": event.id} for event in latest]
    return Recurring(
        kind=kind,
        agents=json.loads(agents),
        settled_by=by or None,
        count=sums["count"],
        examples=examples,
    )


def reliability(rows: RowsAt, asked: AboutReliability) -> Reliability:
    """One page of reliability rows, ordered by name. Only evaluated episodes count."""
    chosen = rows.choose(EpisodeScope.model_construct(task=asked.task)).also("evaluated")
    after = literal(asked.after or "")
    if asked.level in ("task", "all"):
        name = "task" if asked.level == "task" else "'all'"
        found = chosen.also(f"{name} > {after}").select(
            f"DISTINCT {name}", f"ORDER BY 1 LIMIT {asked.limit + 1}"
        )
        choices = {group: chosen.also(f"{name} = {literal(group)}") for (group,) in found}
    else:
        query = f"""SELECT path, id FROM keys WHERE path > ? AND path < ? AND EXISTS (
            SELECT 1 FROM counts WHERE key = id AND m0 AND EXISTS (
                SELECT 1 FROM {chosen.episodes} AND episodes.first = counts.first))
            ORDER BY path LIMIT ?"""
        bounds = spelt([asked.level, asked.after or ""]), f"{asked.level} ", asked.limit + 1
        choices = {
            parts_of(path)[1]: chosen.also(
                f"first IN (SELECT first FROM counts WHERE key = {id} AND m0)"
            )
            for path, id in rows.store.rows(query, bounds)
        }
    page = [_trials(choices[name]).to_json(name, asked.k) for name in list(choices)[: asked.limit]]
    more = page[-1]["name"] if len(choices) > asked.limit else None
    return {"level": asked.level, "rows": page, "next": more}


def _trials(chosen: RowSelection) -> Trials:
    found = Trials()
    for outcome, pei, certified, count in chosen.select(
        "outcome, pei, total(certified), count(*)", "GROUP BY 1, 2"
    ):
        found.outcomes[outcome] += count
        found.certified += int(certified)
        found.peis.update({} if pei is None else {pei: count})
    judged = chosen.also("+task NOTNULL", "outcome != 'unknown'").episodes
    tasks = f"SELECT sum(outcome = 'ok') AS hits, count(*) AS runs FROM {judged} GROUP BY +task"
    for hits, runs, count in chosen.store.rows(
        f"SELECT hits, runs, count(*) FROM ({tasks}) GROUP BY 1, 2"
    ):
        found.tasks[hits, runs] = count
    return found


def readiness(rows: RowsAt, asked: ReadinessQuestion) -> Readiness:
    """For each agent, what it really records, what it used undeclared, and its bad reads."""
    chosen, complete = rows.choose(asked.model_copy(update={"agent": None})).newest(asked.episodes)

    def sums(kind: str, **also: str) -> dict[str, list[tuple[Key, Counter[str]]]]:
        only = [asked.agent] if asked.agent else []
        found = defaultdict(list)
        for key, measures in rows.store.sums((kind, *only), chosen.within, **also).items():
            agent, *rest = (*only, *key)
            found[agent].append((tuple(rest), measures))
        return found

    used = sums("undeclared", earliest="min({example})")
    reads = sums("bad_read")
    agents = sums("readiness", latest="max({declaration})")
    return {
        "size": rows.log.size(),
        "episodes": chosen.census()["episodes"],
        "complete": complete,
        "agents": [
            _agent(rows, name, own, used[name], reads[name]) for name, [(_, own)] in agents.items()
        ],
    }


def _agent(
    rows: RowsAt,
    name: str,
    sums: Counter[str],
    used: list[tuple[Key, Counter[str]]],
    reads: list[tuple[Key, Any]],
) -> AgentReadiness:
    limited = Limits(_OF_AN_AGENT)
    chances = dict.fromkeys(KINDS, sums["episodes"]) | {"tool_io": sums["calls"]}
    undeclared = [
        Undeclared(
            kind=kind,
            name=what,
            uses=counts["uses"],
            example=acted(rows.log.record(counts["earliest"])),
        )
        for (kind, what), counts in limited(
            "undeclared", sorted(used, key=lambda key_and_sums: key_and_sums[1]["earliest"])
        )
    ]
    bad = sorted(
        (json.loads(read) for (read,), _ in reads), key=lambda bad_read: bad_read["read"]["index"]
    )
    return {
        "name": name,
        "declaration": sums.get("latest"),
        "episodes": sums["episodes"],
        "records": {kind: sums[kind] > 0 for kind in KINDS},
        "counts": {kind: {"recorded": sums[kind], "of": chances[kind]} for kind in KINDS},
        "undeclared": undeclared,
        "bad_reads": limited("bad_reads", bad),
        "omitted": sum(limited.omitted.values()),
    }
