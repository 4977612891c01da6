"""What one recorded tool call costs the agent's thread, beside one OpenTelemetry SDK span.

Both sides get the same name, input and output, and both hand over to a background thread. The
Recorder's sends to a real ledger; OpenTelemetry's exporter throws its spans away. The figure is the
CPU time of the calling thread, the median of several rounds.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, thread_microseconds
from benchmarks.workload import CALL_INPUT, CALL_OUTPUT
from deedlog import recorded
from deedlog_services.demo.stage import fresh_ledger

ROUNDS = 7


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    def block() -> None:
        with biller.tool("issue_refund", CALL_INPUT) as call:
            call.output = CALL_OUTPUT

    @recorded
    def issue_refund(order: int, reason: str) -> object:
        return CALL_OUTPUT

    ways = {"a `with` block": block, "a decorator": lambda: issue_refund(**CALL_INPUT)}
    times: dict[str, list[float]] = {name: [] for name in ways}
    with fresh_ledger(scratch, ["ledger"]) as stage, stage.recorder.episode() as episode:
        with episode.agent("biller", role="executor", team="support") as biller:
            for _ in range(ROUNDS):
                for name, work in ways.items():
                    times[name].append(thread_microseconds(work, sizes.calls))
                    stage.recorder.flush(rig.PATIENCE)
        episode.end("ok")
    span = ("an OpenTelemetry span", rig.ask_peer("span", ROUNDS, sizes.calls))
    for name, each in times.items():
        yield Row(f"Recording a tool call in {name}", median(each), "µs", span, ("≤", 2))
