"""Counts what a log holds for a period, in one pass, with one episode in memory at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from deedlog.errors import InvalidInput
from deedlog.events import REQUESTS, Name
from deedlog.format import times
from deedlog.format.acts import Erasure, facts_of
from deedlog.format.charter import Charter
from deedlog.format.erasures import erased_by, erasures
from deedlog.log import Log, Selection, Tag
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph
from prov_models.evaluation import cohorts
from prov_models.evaluation.intervals import wilson
from prov_models.packets.facts import Factors, Packet
from prov_models.packets.readiness import is_person
from prov_models.packets.resources import LARGEST, UNITS, resources

Json = dict[str, Any]
MAX_LISTED = 200
_Bound = Annotated[str, AfterValidator(times.bound)]


class ReportScope(BaseModel):
    # A misspelt filter that was passed over would give the report of another scope.
    model_config = ConfigDict(extra="forbid")

    since: _Bound | None = Field(None, description="Recorded at or after this time.")
    until: _Bound | None = Field(None, description="Recorded before this time.")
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
        task = episode.start.event.task if episode.start else None
        return self.task in (None, task) and (self.team is None or self.team in teams)


class Survey:
    """An episode belongs to the period of its first record, and a review to that of its own.

    Outcomes, gate results and what is still open are as of the log's present size.
    """

    def __init__(self, log: Log, scope: ReportScope) -> None:
        self._episodes = Episodes(log, content=False)
        self._log = log = self._episodes.log
        self._scope = scope
        self._start = log.index_at(scope.since) if scope.since else 0
        self._stop = log.index_at(scope.until) if scope.until else log.size()

    def episodes(self) -> Iterator[EpisodeGraph]:
        firsts = self._log.scan(Selection(self._start, self._stop, firsts=True, content=False))
        found = (self._episodes.get(record.event.episode) for record in firsts)
        return filter(self._scope.holds, found)

    def figures(self) -> Json:
        tally = _Tally(self._log)
        for episode in self.episodes():
            tally.add(episode)
        charter = Charter.read(self._log)
        return {
            "scope": self._scope.model_dump() | {"start": self._start, "stop": self._stop},
            **tally.to_json(self._scope.min_group),
            **self._reviews(tally.volume["reviewed"]),
            "erasures": self._erasures(),
            "keeping": {"retention_seconds": charter.retention, "holds": len(charter.holds)},
        }

    def _reviews(self, reviewed: int) -> Json:
        """Requests from before the period count too while they are open."""
        reviews = self._log.scan(Selection(0, self._stop, tag=Tag.type("review"), content=False))
        names = dict.fromkeys(
            record.event.episode
            for record in reviews
            if record.index >= self._start or record.event.name in REQUESTS
        )
        kinds: Counter[str] = Counter()
        requests: dict[str, list[Json]] = {name: [] for name in REQUESTS}
        by_people = 0
        for episode in filter(self._scope.holds, map(self._episodes.get, names)):
            waiting = {node.id for node in episode.open_requests}
            for node in (each for each in episode.of_type("review") if each.index < self._stop):
                kind, is_open = node.event.name or "review", node.id in waiting
                if within := node.index >= self._start:
                    kinds[kind] += 1
                    by_people += is_person(node) and kind not in REQUESTS
                if kind in REQUESTS and (within or is_open):
                    where = {"episode": episode.name, "event": node.id, "index": node.index}
                    when = {"recorded_at": node.record.header.recorded_at, "open": is_open}
                    requests[kind].append(where | when)

        def summary(kind: str) -> Json:
            found = sorted(requests[kind], key=lambda each: (not each["open"], each["index"]))
            counts = {"filed": kinds[kind], "open": sum(each["open"] for each in found)}
            return counts | {"listed": found[:MAX_LISTED], "omitted": len(found[MAX_LISTED:])}

        others = {kind: count for kind, count in kinds.most_common() if kind not in REQUESTS}
        oversight = {"reviews": others, "by_people": by_people, "episodes_reviewed": reviewed}
        return {"oversight": oversight} | {f"{kind}s": summary(kind) for kind in REQUESTS}

    def _erasures(self) -> Json:
        """Of the whole ledger, since one erasure may span teams and tasks."""
        acts: Counter[str] = Counter()
        records: Counter[str] = Counter()
        for record in erasures(self._log.at(self._stop), self._start):
            cause = facts_of(record.event, Erasure).cause
            acts[cause] += 1
            records[cause] += erased_by(record.event).count()
        causes = [
            {"cause": each, "erasures": acts[each], "records": records[each]} for each in acts
        ]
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
        for each in Packet.recorded(self._log, episode.name):
            if each.facts.kind == "release":
                self._gates["released" if each.facts.gate.passed else "refused"] += 1
        packet = Packet.holding(self._log, episode.name)
        if packet and packet.facts.head == episode.head:
            self._add_gate(episode.name, packet)
            used = packet.facts.resources
        else:
            used = resources(episode.steps, episode.end, Factors())
        for name, totals in self._amounts.items():
            amount = getattr(used, name)
            self._bases[name].update([amount.basis, *["partial"] * amount.partial])
            if amount.value is not None:
                totals[amount.basis] = min(totals[amount.basis] + amount.value, LARGEST)

    def _add_gate(self, name: str, packet: Packet) -> None:
        gate = packet.facts.gate
        self._gates["passed" if gate.passed else "failed"] += 1
        self._policies[gate.policy] += 1
        for check in gate.checks:
            failure = "warned" if check.mode == "warn" else "failed"
            result = {True: "passed", None: "not_applicable", False: failure}[check.passed]
            self._checks[check.name][result] += 1
        if not gate.passed and len(self._failed) < MAX_LISTED:
            checks = [c.name for c in gate.checks if c.passed is False and c.mode == "block"]
            index = packet.record and packet.record.index
            self._failed.append({"episode": name, "index": index, "checks": checks})

    def to_json(self, min_group: int) -> Json:
        outcomes = ("ok", "error", "unknown")
        counted = ("episodes", "finished", "records", "signed", "steps", "dropped")
        found = cohorts.groups(self._cohorts.elements())
        large = [group for group in found if group.n >= min_group]
        results = ("passed", "warned", "failed", "not_applicable")
        return {
            "volume": _counts(self.volume, *counted)
            | {
                "outcomes": _counts(sum(self._days.values(), Counter()), *outcomes),
                "days": [{"day": d} | _counts(n, *outcomes) for d, n in self._days.items()],
            },
            "gates": _counts(self._gates, "passed", "failed", "released", "refused")
            | {
                "checks": [{"name": c} | _counts(n, *results) for c, n in self._checks.items()],
                "policies": dict(self._policies),
                "listed": self._failed,
            },
            "parity": {
                "gap": cohorts.gap(large),
                "cohorts": [
                    {"name": g.cohort, "ok": g.ok} | wilson(g.ok, g.n).to_json() for g in large
                ],
                "too_few": len(found) - len(large),
            },
            "resources": {
                name: {basis: total if bases[basis] else None for basis, total in totals.items()}
                | {"episodes": _counts(bases, "reported", "estimated", "unknown", "partial")}
                for (name, totals), bases in zip(
                    self._amounts.items(), self._bases.values(), strict=True
                )
            },
        }


def _counts(counts: Counter[str], *names: str) -> Json:
    return {name: counts[name] for name in names}
