"""What finding and erasing cost, and what a past erasure costs each append, in one process."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, seconds
from benchmarks.workload import episode_name, events
from deedlog.format.statements import sign_event
from deedlog.log import Selection
from deedlog_ledger.erasure.planning import ErasureTarget, plan_erasure
from deedlog_ledger.erasure.search import SearchText, find
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    folder, size = Folder(scratch), sizes.erasable
    with Writer(folder, "main") as writer:
        log = Reader(folder.database)

        def append(start: int, stop: int) -> None:
            marked = enumerate(events(start, stop))
            rig.append(writer, (e | {"data": e["data"] | {"p": f"p{n % 2}"}} for n, e in marked))

        def erase(target: ErasureTarget) -> None:
            key, origin = folder.key("operator"), writer.charter.origin
            for batch in plan_erasure(log, target).batches("request"):
                rig.append(writer, (sign_event(act.event("bench"), key, origin) for act in batch))

        baseline = ("appending 1,000", seconds(append, 0, size) / size * 1000)
        for what, taken in {
            "Find one order": seconds(lambda: list(find(log, SearchText("order 7,"), Selection()))),
            "Erase one episode": seconds(erase, ErasureTarget(episode=episode_name(7))),
            "Append 1,000 after that": seconds(append, size, size + 5000) / 5,
            "Erase every other record": seconds(erase, ErasureTarget(matching="p1")),
        }.items():
            yield Row(f"{what}, at {size:,} records", taken, "s", baseline)
