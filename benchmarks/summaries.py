"""What each question across episodes costs, at two sizes of one ledger.

A run has ten records: eight events of three agents in two teams, an evaluation and a packet. One in
five fails, and one in ten has a goal like no other. The conclusions of the first runs are real, and
later runs repeat their figures.
"""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, disk_bytes
from benchmarks.workload import episode_name
from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog.log import Selection, about
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer
from deedlog_models import questions as q
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.gate.making import PacketBuilder
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.packets.resources import NO_FACTORS
from deedlog_services.runtime.process import collect_seldom
from deedlog_services.summaries.answers import lists, notices, parties, report, trends
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.projection import RECORDS_AT_ONCE, update_rows
from deedlog_services.summaries.store import RowStore

_RECORDS, _KINDS = 10, 10
_BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
READS: dict[str, tuple[Callable[..., Any], Any]] = {
    "A page of 100 episodes": (lists.episodes, q.ListQuestion(reverse=True)),
    "A rare filter": (lists.episodes, q.ListQuestion(team="sales", outcome="unknown")),
    "`attribute --level team`": (parties.across, q.AcrossQuestion(level="team")),
    "`attribute --level agent` for a period": (
        parties.across,
        q.AcrossQuestion(since="2026-01-02", clock="event"),
    ),
    "Reliability by task": (parties.reliability, q.AboutReliability()),
    "Reliability by agent": (parties.reliability, q.AboutReliability(level="agent")),
    "Readiness": (parties.readiness, q.ReadinessQuestion()),
    "The report": (report.figures, q.ReportScope()),
    "The report for a team": (report.figures, q.ReportScope(team="sales")),
    "Retirement's totals": (report.totals, q.EmptyQuestion()),
    "`failures`": (trends.failures, q.FailuresQuestion(clock="event")),
    "`compare --by week`": (trends.compare, q.CompareQuestion(by="week", clock="event")),
    "`inbox`": (lists.inbox, q.InboxQuestion()),
    "Prometheus's figures": (lists.by_team, q.EmptyQuestion()),
    "Looking for news": (notices.latest, q.EmptyQuestion()),
}


def run(number: int) -> list[dict[str, Any]]:
    def word(of: int) -> str:
        return "".join(chr(ord("g") + int(digit)) for digit in str(of))

    failed, began = number % 5 == 0, _BEGAN + timedelta(minutes=5 * number)
    goal = f"Refund ORD-{number}, a {word(number if number % 10 == 1 else number % 50)}"
    events: list[dict[str, Any]] = [{"type": "episode.started", "data": {"goal": goal}}]
    for at, (agent, team) in enumerate(
        [("triage", "desk"), ("clerk", "sales"), ("biller", "sales")]
    ):
        who = {"agent": agent, "role": f"role-{at}", "team": team}
        used = {"input_tokens": 400 + number % 311, "output_tokens": 90}
        said = {"input": {"order": f"ORD-{number}"}, "output": "done"}
        events.append(
            who | {"type": "model", "name": ("gpt-4o", "gpt-4.1")[number // 999 % 2], "usage": used}
        )
        events.append(who | {"type": "tool", "name": f"tool-{at}-{number % 4}", "data": said})
    events[3] |= {"type": "delegation", "to": ["biller"]}
    if failed:
        events[-1] |= {"status": "error", "data": {"error": f"{word(number % 97)} timed out"}}
    events.append({"type": "episode.ended", "status": "error" if failed else "ok"})
    return [
        event
        | {
            "episode": episode_name(number),
            "id": f"e{at}",
            "time": str(began + timedelta(seconds=at)),
        }
        for at, event in enumerate(events)
    ]


class _Ledger:
    def __init__(self, folder: Folder, writer: Writer) -> None:
        self.log, self.runs = Reader(folder.database), _KINDS
        self._writer = writer
        self._keys = {"evaluation": folder.key("evaluator"), "packet": folder.key("explainer")}
        self._concluded = []
        maker = PacketBuilder(self.log, self.log.proof, GatePolicy.parse(), NO_FACTORS)
        for name, events in ((episode_name(n), run(n)) for n in range(_KINDS)):
            rig.append(writer, events)
            episode = Episodes(self.log).get(name)
            evaluation = evaluation_event(self.log, episode, ThresholdHistory(self.log), None)
            rig.append(writer, [self._signed(evaluation)])
            rig.append(writer, [self._signed(packet := maker.due(name) or {})])
            self._concluded.append((evaluation, packet))

    def grow(self, runs: int) -> None:
        first = self.log.size() - self.runs * _RECORDS
        more = (self._with_conclusions(n, first + n * _RECORDS + 7) for n in range(self.runs, runs))
        rig.append(self._writer, (event for events in more for event in events))
        self.runs = runs

    def _with_conclusions(self, number: int, head: int) -> Iterator[dict[str, Any]]:
        yield from run(number)
        name = episode_name(number)
        for event in self._concluded[number % _KINDS]:
            facts = event["facts"] | {"head": head, "as_of": head}
            if "evaluation" in facts:
                facts["evaluation"] = facts["evaluation"] | {"index": head + 1}
            own = {"episode": about(name), "evidence": [{"episode": name, "head": head}]}
            yield self._signed(event | own | {"facts": facts})

    def _signed(self, event: dict[str, Any]) -> dict[str, Any]:
        return dict(sign_event(event, self._keys[event["type"]], self._writer.charter.origin))


def _cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _follow(store: RowStore, log: Reader, start: int) -> None:
    def fail(index: int) -> None:
        raise RuntimeError(f"record {index} was passed over")

    for at in range(start, log.size(), RECORDS_AT_ONCE):
        records = log.scan(Selection(at, at + RECORDS_AT_ONCE, content=False))
        update_rows(store, log, list(records), fail)


def _walk(log: Reader, runs: int) -> None:
    episodes = Episodes(log, content=False)
    for name in islice(episodes.names(), runs):
        episodes.get(name)


def _answer(read: Callable[..., Any], known: RowsAt, asked: Any) -> bytes:
    return strictjson.dumps(read(known, asked))


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    collect_seldom()
    (kept := scratch / "rows").mkdir()
    folder, store = Folder(scratch / "data"), RowStore(kept / "rows.db")
    with Writer(folder, "main") as writer:
        ledger = _Ledger(folder, writer)
        for records, goal in ((sizes.records // 10, 0.3), (sizes.records, 2)):
            before, summed_up_to = ledger.runs, ledger.log.size()
            ledger.grow(records // _RECORDS)
            making = _cpu(partial(_follow, store, ledger.log, summed_up_to)) / (
                ledger.runs - before
            )
            known = RowsAt(store, ledger.log.at(), "")
            if (
                report.figures(known, q.ReportScope())["gates"]["checks"][0]["failed"]
                != ledger.runs
            ):
                raise RuntimeError("the rows do not hold every run's packet")
            for what, (read, asked) in READS.items():
                taken = median(
                    _cpu(partial(_answer, read, known, asked)) for _ in range(sizes.rounds)
                )
                yield Row(f"{what}, at {records:,} records", taken, "CPU-s", goal=("≤", goal))
            walk = _cpu(partial(_walk, ledger.log, ledger.runs))
            slowest = _cpu(partial(report.figures, known, q.ReportScope(team="sales")))
            yield Row(
                "The report for a team",
                slowest,
                "CPU-s",
                ("assembling each episode", walk),
                ("faster", 10),
            )
            yield Row(
                "Making a row",
                1000 * making,
                "CPU-ms",
                ("assembling its episode", 1000 * walk / ledger.runs),
            )
    yield Row("The rows' disk, a run", disk_bytes(kept) / ledger.runs, "bytes")
