"""Every service at once, beside release 2: native events, traces, chats and a heavy run."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from benchmarks import real_chats, rig, spans, traffic
from benchmarks.measuring import (
    Row,
    Sizes,
    descendants,
    disk_bytes,
    median_ms,
    peak_mb,
    proportional_mb,
    seconds,
)
from benchmarks.releases import RELEASE_2, Deployed, deployed
from benchmarks.workload import (
    EPISODE_EVENTS,
    episode_name,
    events,
    logs_run,
    messages,
    numeric_events,
)
from deedlog.errors import NotFound
from deedlog.log import Selection
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_services.formats.spans.span import Span

_STRIDE = 500
_LAG = 2000  # how many records the slowest follower may be behind, and still be keeping up
_TIMED_TURNS = 5


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    goal: tuple[Literal["≥", "≤"], float] | None = None


def _beside_release_2(
    measure: Callable[[Path, Path], Iterator[Figure]], scratch: Path
) -> list[Row]:
    old = {figure.what: figure.value for figure in measure(scratch / "old", RELEASE_2)}
    return [
        Row(what, value, unit, ("release 2", old[what]) if what in old else None, goal)
        for what, value, unit, goal in measure(scratch / "new", rig.ROOT)
    ]


def _shares(cpu: Counter[str], count: int) -> Iterator[Figure]:
    return (
        Figure(f"– {name}", 1000 * spent / count, "CPU-ms") for name, spent in cpu.most_common()
    )


def _disk(folder: Path) -> int:
    return Folder(folder).database.stat().st_size + disk_bytes(folder / "projections")


def _sustain(up: Deployed, start: int, stop: int, brief: str = "notes") -> float:
    began = time.perf_counter()
    for at in range(start, stop, _STRIDE):
        rig.feed(up.nats, messages(events(at, min(at + _STRIDE, stop), brief), 100))
        up.come_within(_LAG)
    if (steps := up.settle()) < stop // EPISODE_EVENTS * (EPISODE_EVENTS - 2):
        raise RuntimeError(f"the graph has only {steps} steps of {stop} events")
    return (stop - start) / (time.perf_counter() - began)


def native(sizes: Sizes, scratch: Path) -> list[Row]:
    count = sizes.backlog

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        starts = []
        for turn in range(sizes.rounds):
            with deployed(folder.with_name(f"{folder.name}-{turn}"), source) as up:
                starts.append(up.start_seconds)
        yield Figure("From `deedlog up` to ready", median(starts), "s")
        with deployed(folder, source) as up:
            yield Figure("Memory, idle", sum(map(proportional_mb, descendants())), "MB")
            before = up.cpu()
            yield Figure("Native events, sustained", _sustain(up, 0, count), "events/s")
            cpu = up.cpu() - before
            yield Figure("Memory, peaks summed", sum(map(peak_mb, descendants())), "MB")
        with deployed(folder.with_name(f"{folder.name}-context"), source) as up:
            before = up.cpu()
            _sustain(up, 0, count // 2, "context")
            embedding = 1000 * (up.cpu() - before).total() / (count // 2)
        yield Figure(
            "CPU for each event, with 160 tokens to embed for each run", embedding, "CPU-ms"
        )
        yield Figure("Disk for each event", _disk(folder) / count, "bytes")
        yield Figure("CPU for each event", 1000 * cpu.total() / count, "CPU-ms")
        yield from _shares(cpu, count)

    return _beside_release_2(measure, scratch)


def numeric(sizes: Sizes, scratch: Path) -> list[Row]:
    count = sizes.backlog // 2

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        with deployed(folder, source) as up:
            before = up.cpu()
            for at in range(0, count, _STRIDE):
                rig.feed(up.nats, messages(numeric_events(at, min(at + _STRIDE, count)), 100))
                up.come_within(_LAG)
            up.settle()
            cpu = up.cpu() - before
        yield Figure("CPU for each event full of figures", 1000 * cpu.total() / count, "CPU-ms")
        yield from _shares(cpu, count)

    return _beside_release_2(measure, scratch)


def beside_a_heavy_run(sizes: Sizes, scratch: Path) -> list[Row]:
    def wait_for_answers(up: Deployed, name: str) -> None:
        small = [{**made, "episode": name} for made in logs_run(name, 0)]
        up.client.publish([small[0], small[1], small[-1]])
        up.client.evaluation(name)
        up.client.attribution(name)
        up.client.packet(name)
        list(up.client.episodes())

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        with deployed(folder, source) as up:
            idle = [seconds(wait_for_answers, up, f"idle-{number}") for number in range(6)]
            began = time.perf_counter()
            up.client.publish(logs_run("heavy", sizes.kilobytes / 1000))
            time.sleep(0.5)  # so that its analysis has begun
            beside = [seconds(wait_for_answers, up, f"beside-{number}") for number in range(3)]
            up.come_within(0)
            yield Figure("A small run's answers, idle", median(idle[1:]), "s")
            yield Figure("A small run's answers beside a heavy run, at worst", max(beside), "s")
            yield Figure("Until the heavy run is concluded", time.perf_counter() - began, "s")
            yield Figure("Its attribution then", seconds(up.client.attribution, "heavy"), "s")

    return _beside_release_2(measure, scratch)


def _export(up: Deployed, body: bytes) -> None:
    headers = {"Content-Type": "application/x-protobuf"}
    up.client.request("POST", "/v1/traces", content=body, headers=headers)


def small_traces(sizes: Sizes, scratch: Path) -> list[Row]:
    count = sizes.runs * traffic.RUN_SPANS
    first = traffic.small_run(sizes.runs)  # not timed: it has code loaded and tables made
    sent = [span for number in range(sizes.runs) for span in traffic.small_run(number)]
    bodies = [traffic.request(sent[at : at + spans.BATCH]) for at in range(0, count, spans.BATCH)]

    def until_blamed(up: Deployed, number: int) -> None:
        _export(up, traffic.request(traffic.small_run(number)))
        for _ in range(1000):
            with suppress(NotFound):
                if up.client.attribution(f"trace-{episode_name(number)}", assume_bad=True)["fault"]:
                    return
            time.sleep(0.05)
        raise TimeoutError("no fault was named")

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        with deployed(folder, source) as up:
            _export(up, traffic.request(first))
            up.settle()
            before, began = up.cpu(), time.perf_counter()
            for body in bodies:
                _export(up, body)
            up.settle()
            yield Figure(
                "Small traces, the whole way", count / (time.perf_counter() - began), "spans/s"
            )
            cpu = up.cpu() - before
            failing = range(5 * sizes.runs, 5 * (sizes.runs + sizes.rounds), 5)
            waits = [seconds(until_blamed, up, number) for number in failing]
        yield Figure("From a run's last span to its fault", median(waits), "s")
        yield Figure("Disk for each span", _disk(folder) / count, "bytes")
        yield Figure("CPU for each span", 1000 * cpu.total() / count, "CPU-ms")
        yield from _shares(cpu, count)

    rows = _beside_release_2(measure, scratch)
    stored = (
        "Arize Phoenix stores",
        spans.phoenix_rate(scratch, traffic.request(first), bodies, count),
    )
    return [Row(rows[0].what, rows[0].value, "spans/s", stored, ("≥", 3)), *rows]


def chats_as_traces(sizes: Sizes, scratch: Path) -> list[Row]:
    chats = real_chats.load(sizes.chats)
    if not chats:
        print("real-chats is left out: DEEDLOG_TEST_DATA names no tau-bench", file=sys.stderr)
        return []
    traces = [list(real_chats.trace(number, chat)) for number, chat in enumerate(chats)]
    count = sum(map(len, traces))

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        with deployed(folder, source) as up:
            _export(up, traffic.request(traffic.small_run(10**6)))  # it has the code loaded
            up.settle()
            before = up.cpu()
            for trace in traces:
                _export(up, traffic.request(trace))
            up.settle()
            cpu = up.cpu() - before
        yield Figure(
            "The log of the real chats", Folder(folder).database.stat().st_size / 1e6, "MB"
        )
        yield Figure("That log with the followers' files", _disk(folder) / 1e6, "MB")
        yield Figure("CPU for each span of them", 1000 * cpu.total() / count, "CPU-ms")
        yield from _shares(cpu, count)

    return _beside_release_2(measure, scratch)


def long_chat(sizes: Sizes, scratch: Path) -> list[Row]:
    turns = list(traffic.chat(sizes.turns))
    short, long = sizes.turns // 10, sizes.turns

    def one_turn(up: Deployed, at: int) -> Counter[str]:
        before = up.cpu()
        _export(up, traffic.request([turns[at]]))
        up.client.post("/v1/traces/episodes", {"traces": [turns[at].trace_id.hex()]})
        bridge = (up.cpu() - before)["bridge"]  # before it idles
        up.come_within(0)
        return Counter(bridge=bridge, all=(up.cpu() - before).total())

    def measure(folder: Path, source: Path) -> Iterator[Figure]:
        with deployed(folder, source) as up:
            costs, sent = {}, 0
            for stop in (short, long):
                start = max(sent, stop - _TIMED_TURNS)
                for at in range(sent, start, 20):
                    _export(up, traffic.request(turns[at : min(at + 20, start)]))
                up.come_within(0)
                costs[stop], sent = [one_turn(up, at) for at in range(start, stop)], stop
        for who, words in (("bridge", "the bridge"), ("all", "every service")):
            for stop, each in costs.items():
                cost = 1000 * median(it[who] for it in each)
                yield Figure(f"Turn {stop} of a chat, in {words}", cost, "CPU-ms")
        yield Figure(f"Disk for its {long} turns", _disk(folder) / 1e6, "MB")

    early, late, *_ = rows = _beside_release_2(measure, scratch)
    log = Reader(Folder(scratch / "new").database)
    held = [it.index for it in log.scan(Selection(content=False)) if it.event.type == "span"]
    reading = [
        median_ms(lambda index: Span.of(log.record(index)), held[:stop][-_TIMED_TURNS:])
        for stop in (short, long)
    ]
    what, baseline = f"{late.what}, less reading its span", early.value - reading[0]
    return [
        Row(what, late.value - reading[1], late.unit, (f"turn {short}", baseline), ("≤", 3)),
        *rows,
    ]


def growing(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    """The rate of the last events before each size."""
    rates, sent = [], 0
    with deployed(scratch / "data") as up:
        for size in (sizes.records // 10, sizes.records):
            start = max(sent, size - sizes.backlog)
            if start > sent:
                _sustain(up, sent, start)
            rates.append(_sustain(up, start, sent := size))
    small = f"at {sizes.records // 10:,}", rates[0]
    yield Row(f"Sustained at {sizes.records:,} events", rates[1], "events/s", small, ("≥", 0.8))
