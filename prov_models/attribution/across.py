"""Figures for each agent, role, team or tool over many episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from deedlog.answers.attribution import AttributionAcross, Conduct, Handoffs, Recurring
from deedlog.events import Usage
from deedlog.log import Selection, Tag
from prov_models.attribution.answer import MAX_LISTED, Inquiry
from prov_models.attribution.cone import Cone, gather
from prov_models.attribution.fault.harms import Harm, find_harms
from prov_models.attribution.patterns import patterns
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph, Node, Place, total
from prov_models.evaluation import intervals
from prov_models.parts import Limits
from prov_models.questions import DEFAULT_DEPTH, AcrossQuestion, Level

_EXAMPLES = 5


@dataclass
class _Row:
    counts: Counter[str] = field(default_factory=Counter)
    tokens: list[float] = field(default_factory=list)  # for each episode that reports any
    cost_usd: list[float] = field(default_factory=list)

    def to_json(self, name: str | None) -> Conduct:
        counts = self.counts
        originated = counts["recorded"] + counts["inferred"]
        return {
            "name": name,
            "episodes": counts["episodes"],
            "steps": counts["good in"] + counts["bad in"],
            "errors": counts["errors"],
            "failures_originated": originated,
            "originated_recorded": counts["recorded"],
            "originated_inferred": counts["inferred"],
            "named_by_judge": counts["judged"],
            "fault_rate": intervals.wilson(originated, counts["involved"]),
            "repair_rate": intervals.wilson(counts["repaired"], counts["bad in"]),
            "harm_rate": intervals.wilson(counts["harmed"], counts["good in"]),
            "recoveries": counts["recoveries"],
            "recoveries_inferred": counts["recoveries inferred"],
            "tokens": total(self.tokens),
            "tokens_per_episode": intervals.mean(self.tokens, lowest=0),
            "cost_usd": total(self.cost_usd),
            "cost_usd_per_episode": intervals.mean(self.cost_usd, lowest=0),
        }


def across(
    episodes: Episodes, asked: AcrossQuestion, now: datetime | None = None
) -> AttributionAcross:
    """The answer of `GET /v1/attribution`. It reads the newest episodes first."""
    survey = _Survey(asked.level)
    read, oldest, complete = 0, None, True
    for name in _names(episodes, asked):
        if read >= asked.max_records:
            complete = False
            break
        episode = episodes.get(name)
        read, oldest = read + len(episode.records), episode.records[0].header.recorded_at
        if asked.team is None or any(it.party.team == asked.team for it in episode.nodes.values()):
            survey.add(Inquiry(episodes, name, now=now))
    return survey.to_json(complete, oldest)


def _names(episodes: Episodes, asked: AcrossQuestion) -> Iterator[str]:
    log = episodes.log
    start, stop = log.period(asked.since, asked.until)
    if asked.task is None:
        firsts = log.scan(Selection(start, stop, firsts=True, reverse=True, content=False))
        yield from (record.event.episode for record in firsts)
        return
    seen = set()
    for record in log.scan(Selection(start, tag=Tag.task(asked.task), reverse=True, content=False)):
        name = record.event.episode
        first = log.first(Selection(episode=name, content=False))
        if name not in seen and first and start <= first.index < stop:
            seen.add(name)
            if episodes.get(name).task == asked.task:
                yield name


class _Survey:
    def __init__(self, level: Level) -> None:
        self._level = level
        self._rows: dict[str | None, _Row] = defaultdict(_Row)
        self._outcomes: Counter[str] = Counter()
        self._handoffs: dict[tuple[str | None, str | None], Counter[str]] = defaultdict(Counter)
        self._patterns: dict[tuple[Any, ...], Recurring] = {}

    def add(self, inquiry: Inquiry) -> None:
        episode = inquiry.episode
        self._outcomes[episode.outcome] += 1
        groups = defaultdict(list)
        for step in episode.steps:
            for name in self._names(step):
                groups[name].append(step)
        for name, steps in groups.items():
            self._add_steps(self._rows[name], steps)
        # A step that is named for want of any real sign is counted against nobody.
        for fault in inquiry.suspects[:1]:
            for name in self._names(fault.step) if not fault.is_weak else ():
                marks = [fault.basis] + ["involved"] * (name not in groups)
                self._rows[name].counts.update(marks)

        if inquiry.suspects and (opinion := inquiry.held_opinion()):
            chosen = inquiry.episodes.node(opinion.choices[0].step)
            for name in self._names(chosen) if chosen else ():
                self._rows[name].counts.update(judged=1)

        everything = {step.place: False for step in episode.steps}
        cone = gather(inquiry.episodes, episode, everything, DEFAULT_DEPTH)
        for step, marks in _flow(cone, find_harms(inquiry.episodes, cone)):
            for name in self._names(step):
                self._rows[name].counts.update(marks)
        self._add_handoffs(episode)
        self._add_patterns(episode)

    def _names(self, step: Node) -> list[str | None]:
        """The row that a step counts in, if any."""
        if self._level == "tool":
            return [step.event.name] if step.event.type == "tool" else []
        return [getattr(step.party, self._level)]

    def _add_steps(self, row: _Row, steps: list[Node]) -> None:
        row.counts.update(episodes=1, involved=1, errors=sum(step.is_failure for step in steps))
        usages = [step.event.usage or Usage() for step in steps]
        tokens = [figure for each in usages for figure in (each.input_tokens, each.output_tokens)]
        costs = [each.cost_usd for each in usages]
        for figure, totals in ((total(tokens), row.tokens), (total(costs), row.cost_usd)):
            totals += [] if figure is None else [figure]

    def _add_handoffs(self, episode: EpisodeGraph) -> None:
        level = "agent" if self._level == "tool" else self._level
        parties = {node.event.agent: node.party for node in episode.nodes.values()}
        for step in episode.steps:
            giver = getattr(step.party, level)
            if step.event.type in ("delegation", "message"):
                for to in dict.fromkeys(step.event.to):
                    taker = to if level == "agent" else getattr(parties.get(to), level, None)
                    self._handoffs[giver, taker][f"{step.event.type}s"] += 1

    def _add_patterns(self, episode: EpisodeGraph) -> None:
        for found in patterns(episode):
            kind, by, agents = found["kind"], found.get("settled_by"), found["agents"]
            agents = sorted(agents, key=str) if kind == "handoff loop" else agents
            new = Recurring(kind=kind, agents=agents, settled_by=by, count=0, examples=[])
            row = self._patterns.setdefault((kind, tuple(agents), by), new)
            row["count"] += 1
            if len(row["examples"]) < _EXAMPLES:
                row["examples"].append({"episode": found["episode"], "event": found["event"]})

    def to_json(self, complete: bool, oldest: str | None) -> AttributionAcross:
        rows = [row.to_json(name) for name, row in self._rows.items()]
        rows.sort(key=lambda it: (-it["failures_originated"], -it["steps"], it["name"] or ""))
        handoffs: list[Handoffs] = [
            {"from": giver, "to": to, "delegations": n["delegations"], "messages": n["messages"]}
            for (giver, to), n in sorted(self._handoffs.items(), key=lambda it: -it[1].total())
        ]
        found = sorted(self._patterns.values(), key=lambda it: -it["count"])
        most = Limits(MAX_LISTED)
        return {
            "level": self._level,
            "episodes": self._outcomes.total(),
            "outcomes": {name: self._outcomes[name] for name in ("ok", "error", "unknown")},
            "rows": most("rows", rows, 2 * MAX_LISTED),
            "handoffs": most("handoffs", handoffs),
            "patterns": most("patterns", found),
            "omitted": most.omitted,
            "complete": complete,
            "oldest": oldest,
        }


def _flow(cone: Cone, harms: dict[Place, Harm]) -> Iterator[tuple[Node, list[str]]]:
    """For each step of the episode: was its input bad, and did it repair that or do harm?

    Harm flows from a step to all that depends on it, until the step that recovers it.
    """
    bit = {place: 1 << at for at, place in enumerate(harms)}
    repairs: dict[int, int] = defaultdict(int)  # by the index of the repairing record
    guessed = 0
    for place, harm in harms.items():
        if harm.recovery:
            repairs[harm.recovery.by.index] |= bit[place]
            guessed |= bit[place] if harm.recovery.inferred else 0
    carried: dict[Place, int] = {}
    closed = 0
    for place, node in cone.nodes.items():
        mended = repairs.get(node.index, 0)
        incoming = mended
        for parent in cone.inputs[place]:
            incoming |= carried[parent] & ~closed
        closed |= mended
        carried[place] = incoming & ~mended | bit.get(place, 0)
        if node.is_step and place.episode == cone.home.name:
            marks = ["bad in" if incoming else "good in"] + ["recoveries"] * mended.bit_count()
            marks += ["recoveries inferred"] * (mended & guessed).bit_count()
            if mended and place not in harms:
                marks.append("repaired")
            elif not incoming and place in harms:
                marks.append("harmed")
            yield node, marks
