"""Finds the runs that an erasure of a subject must take, from the spans that name that subject.

It does not rest on the bridge, which may be stopped or behind: a trace has its receipt before the
bridge has read it.
"""

from collections.abc import Iterable, Mapping
from contextlib import closing

from deedlog.log import TRACE_PREFIX, Log, Selection
from deedlog_ledger.erasure.citations import Citations
from deedlog_services.grouping.runs import RunGrouper


def runs_headed(log: Log, senders: Mapping[str, set[str]], *, is_bridge_behind: bool) -> set[str]:
    """The episodes and traces of each run that one of its naming `senders` heads.

    `senders` gives, by a trace's name in the log, the sources whose spans name the subject. With
    the bridge behind, all spans are read, since a turn that names nobody may belong to such a run.
    """
    citations, found = Citations(log), set[str]()
    with closing(RunGrouper()) as runs:
        read: Iterable[str | None] = [None] if is_bridge_behind and senders else senders
        for episode in read:
            runs.take(log.scan(Selection(episode=episode)))
        for name, sources in senders.items():
            trace = name.removeprefix(TRACE_PREFIX)
            if name in found or sources.isdisjoint(runs.heads(trace)):
                continue
            found |= {name, *citations.runs_in(name)}
            if is_bridge_behind:
                run = runs.run_of(trace)
                found.update(TRACE_PREFIX + joined for joined in run.traces)
                found.update(filter(None, [run.episode]))
    return found
