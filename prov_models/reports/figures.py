"""Counts what a log holds for a period, in one pass, with one episode in memory at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Self, cast

from pydantic import BaseModel, ConfigDict, Field, model_validator

from deedlog.answers.gate import Amount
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
    PeriodFigures,
    Row,
    Volume,
)
from deedlog.errors import InvalidInput
from deedlog.events import REQUESTS, Name
from deedlog.format.acts import Erasure, facts_of
from deedlog.format.charter import Charter
from deedlog.format.erasures import erased_by, erasures
from deedlog.log import Log, Selection, Tag
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph, is_person, total
from prov_models.evaluation import cohorts
from prov_models.evaluation.intervals import wilson
from prov_models.packets.facts import HeldPacket
from prov_models.packets.resources import NO_FACTORS, UNITS, resources
from prov_models.questions import Bound

MAX_LISTED = 200


class ReportScope(BaseModel):
    # A misspelt filter that was passed over would give the report of another scope.
    model_config = ConfigDict(extra="forbid")

    since: Bound | None = Field(None, description="Recorded at or after this time.")
    until: Bound | None = Field(None, description="Recorded before this time.")
    team: Name | None = Field(None, description="Only episodes in which this team took part.")
    task: Name | None = None
    min_group: int = Field(20, ge=1, description="Smaller cohorts are too few to tell.")

    @model_validator(mode="after")
    def _begins_before_it_ends(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise InvalidInput("a period must begin before it ends, and its end is not part of it")
        return self

    def holds(self, episode: EpisodeGraph) -> bool:
        teams = (node.party.team for node in episode.nodes.values())
        return self.task in (None, episode.task) and (self.team is None or self.team in teams)


class Survey:
    """An episode belongs to the period of its first record, and a review to that of its own.

    Outcomes, gate results and what is still open are as of the log's present size.
    """

    def __init__(self, log: Log, scope: ReportScope) -> None:
        self._episodes = Episodes(log, content=False)
        self._log = log = self._episodes.log
        self._scope = scope
        self._start, self._stop = log.period(scope.since, scope.until)

    def episodes(self) -> Iterator[EpisodeGraph]:
        names = self._episodes.names(self._start, self._stop)
        return filter(self._scope.holds, map(self._episodes.get, names))

    def figures(self) -> PeriodFigures:
        tally = _Tally(self._log)
        for episode in self.episodes():
            tally.add(episode)
        charter = Charter.read(self._log)
        scope = {name: getattr(self._scope, name) for name in ReportScope.model_fields}
        oversight, filings = self._reviews(tally.volume["reviewed"])
        return {
            "scope": scope | {"start": self._start, "stop": self._stop},
            "volume": tally.counted(),
            "gates": tally.gates(),
            "parity": tally.parity(self._scope.min_group),
            "resources": tally.resources(),
            "oversight": oversight,
            "appeals": filings("appeal"),
            "incidents": filings("incident"),
            "erasures": self._erasures(),
            "keeping": {"retention_seconds": charter.retention, "holds": len(charter.holds)},
        }

    def _reviews(self, reviewed: int) -> tuple[Oversight, Callable[[str], Filings]]:
        """Requests from before the period count too while they are open."""
        reviews = self._log.scan(Selection(0, self._stop, tag=Tag.type("review"), content=False))
        names = dict.fromkeys(
            record.event.episode
            for record in reviews
            if record.index >= self._start or record.event.name in REQUESTS
        )
        kinds: Counter[str] = Counter()
        requests: dict[str, list[Filing]] = {name: [] for name in REQUESTS}
        by_people = 0
        for episode in filter(self._scope.holds, map(self._episodes.get, names)):
            waiting = {node.id for node in episode.open_requests}
            for node in (each for each in episode.of_type("review") if each.index < self._stop):
                kind, is_open = node.event.name or "review", node.id in waiting
                if within := node.index >= self._start:
                    kinds[kind] += 1
                    by_people += is_person(node) and kind not in REQUESTS
                if kind in REQUESTS and (within or is_open):
                    at = node.record.header.recorded_at
                    requests[kind].append({**node.located, "recorded_at": at, "open": is_open})

        def summary(kind: str) -> Filings:
            found = sorted(requests[kind], key=lambda each: (not each["open"], each["index"]))
            open, rest = sum(each["open"] for each in found), len(found[MAX_LISTED:])
            return Filings(filed=kinds[kind], open=open, listed=found[:MAX_LISTED], omitted=rest)

        others = {kind: count for kind, count in kinds.most_common() if kind not in REQUESTS}
        return {"reviews": others, "by_people": by_people, "episodes_reviewed": reviewed}, summary

    def _erasures(self) -> Erasures:
        """Of the whole ledger, since one erasure may span teams and tasks."""
        acts: Counter[str] = Counter()
        records: Counter[str] = Counter()
        for record in erasures(self._log.at(self._stop), self._start):
            cause = facts_of(record.event, Erasure).cause
            acts[cause] += 1
            records[cause] += erased_by(record.event).count()
        causes: list[Row] = [{"cause": c, "erasures": acts[c], "records": records[c]} for c in acts]
        return {"erasures": acts.total(), "records": records.total(), "causes": causes}


class _Tally:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.volume: Counter[str] = Counter()
        self._days: dict[str, Counter[str]] = defaultdict(Counter)
        self._gates: Counter[str] = Counter()
        self._checks: dict[str, Counter[str]] = defaultdict(Counter)
        self._policies: Counter[str] = Counter()
        self._failed: list[Json] = []
        self._cohorts: Counter[tuple[str | None, str]] = Counter()
        self._amounts = {name: {"reported": 0.0, "estimated": 0.0} for name in UNITS}
        self._bases: dict[str, Counter[str]] = {name: Counter() for name in UNITS}

    def add(self, episode: EpisodeGraph) -> None:
        records = episode.records
        self.volume.update(
            episodes=1,
            finished=int(bool(episode.end or episode.verdict)),
            records=len(records),
            signed=sum(record.header.signature is not None for record in records),
            steps=len(episode.steps),
            dropped=sum(record.event.dropped or 0 for record in records),
            reviewed=int(any(node.is_verdict for node in episode.nodes.values())),
        )
        self._days[records[0].header.recorded_at[:10]][episode.outcome] += 1
        start = self._log.record(episode.start.index) if episode.start else None
        self._cohorts[cohorts.cohort_of(start), episode.outcome] += 1
        for each in HeldPacket.recorded(self._log, episode.name):
            if each.facts["kind"] == "release":
                self._gates["released" if each.facts["gate"]["passed"] else "refused"] += 1
        packet = HeldPacket.holding(self._log, episode.name)
        if packet and packet.facts["head"] == episode.head:
            self._add_gate(episode.name, packet)
            used = packet.facts["resources"]
        else:
            used = resources(episode.steps, episode.end, NO_FACTORS)
        for name, totals in self._amounts.items():
            amount = cast(dict[str, Amount], used)[name]
            self._bases[name].update([amount["basis"], *["partial"] * amount["partial"]])
            if amount["value"] is not None:
                totals[amount["basis"]] = total([totals[amount["basis"]], amount["value"]]) or 0.0

    def _add_gate(self, name: str, packet: HeldPacket) -> None:
        gate = packet.facts["gate"]
        self._gates["passed" if gate["passed"] else "failed"] += 1
        self._policies[gate["policy"]] += 1
        for check in gate["checks"]:
            failure = "warned" if check["mode"] == "warn" else "failed"
            result = {True: "passed", None: "not_applicable", False: failure}[check["passed"]]
            self._checks[check["name"]][result] += 1
        if not gate["passed"] and len(self._failed) < MAX_LISTED:
            blocking = (check for check in gate["checks"] if check["mode"] == "block")
            checks = [check["name"] for check in blocking if check["passed"] is False]
            index = packet.record and packet.record.index
            self._failed.append({"episode": name, "index": index, "checks": checks})

    def counted(self) -> Volume:
        outcomes = ("ok", "error", "unknown")
        totals = ("episodes", "finished", "records", "signed", "steps", "dropped")
        found = _counts(self.volume, *totals)
        found["outcomes"] = _counts(sum(self._days.values(), Counter()), *outcomes)
        found["days"] = [{"day": day} | _counts(n, *outcomes) for day, n in self._days.items()]
        return cast(Volume, found)

    def gates(self) -> Gates:
        results = ("passed", "warned", "failed", "not_applicable")
        found = _counts(self._gates, "passed", "failed", "released", "refused")
        found["checks"] = [{"name": c} | _counts(n, *results) for c, n in self._checks.items()]
        return cast(Gates, found | {"policies": dict(self._policies), "listed": self._failed})

    def parity(self, min_group: int) -> Fairness:
        found = cohorts.groups(self._cohorts.elements())
        large = [group for group in found if group.n >= min_group]
        rates = [CohortRate(name=name, ok=ok, **wilson(ok, n)) for name, n, ok in large]
        return {"gap": cohorts.gap(large), "cohorts": rates, "too_few": len(found) - len(large)}

    def resources(self) -> dict[str, Consumed]:
        return {
            name: {
                "reported": self._amounts[name]["reported"] if bases["reported"] else None,
                "estimated": self._amounts[name]["estimated"] if bases["estimated"] else None,
                "episodes": _counts(bases, "reported", "estimated", "unknown", "partial"),
            }
            for name, bases in self._bases.items()
        }


def _counts(counts: Counter[str], *names: str) -> Json:
    return {name: counts[name] for name in names}
