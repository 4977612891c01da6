"""Counts how often a method names the labelled step, and how often it raises a false alarm."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.blame import cases, fitting
from benchmarks.blame.cases import Case
from benchmarks.planted import generate
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.attribution.fault.ranker import Weights
from deedlog_models.attribution.lineage import lineage
from deedlog_models.calls.effects import only_looks
from deedlog_models.episodes.content import is_given, said, text_of
from deedlog_models.episodes.model import Node
from deedlog_models.evaluation.intervals import wilson

Shares = dict[str, tuple[int, int]]
_ID = re.compile(r'"((?=\w*\d)[a-z_]+_\d+|[A-Z0-9]{3,6})"')


class Pick(NamedTuple):
    steps: list[Node]
    stated: float | None = None  # the confidence in the first
    kind: str = ""  # of the first; a weak suspect has the kind `place to read`


def _turns(case: Case) -> list[Node]:
    return [it for it in case.inquiry.episode.of_type("message") if not is_given(it) and said(it)]


def _wordiest(case: Case) -> Pick:
    totals: Counter[str | None] = Counter()
    for turn in _turns(case):
        totals[turn.event.agent] += len(said(turn))
    return Pick([it for it in _turns(case) if it.event.agent == totals.most_common(1)[0][0]])


def _changes(case: Case) -> Pick:
    calls = case.inquiry.episode.actions
    return Pick([it for it in calls if not (it.failed or only_looks(it.event.name))])


TRIVIAL: dict[str, Callable[[Case], Pick]] = {
    "the first turns": lambda case: Pick(_turns(case)),
    "the last turns": lambda case: Pick(_turns(case)[::-1]),
    "the wordiest agent's first turns": _wordiest,
    "the first changes": _changes,
}


def ranked(case: Case, weights: Weights | None = None) -> Pick:
    suspects = case.search.suspects(weights)
    stated = suspects[0].confidence
    kind = "place to read" if suspects[0].is_weak else suspects[0].kind
    return Pick([suspect.step for suspect in suspects], 1 if stated is None else stated, kind)


def cross_validate(found: Sequence[Case], labelled: Sequence[tuple[Case, float]]) -> list[Pick]:
    """Each case under weights that were fitted without any run of its question."""
    weights = {
        question: fitting.fit([each for each in labelled if each[0].question != question])
        for question in {case.question for case in found}
    }
    return [ranked(case, weights[case.question]) for case in found]


def hits(found: Sequence[Case], picks: Sequence[Pick]) -> list[int]:
    """How often the agent was right, the step was first, and it was among the first three."""
    pairs = [(case, pick.steps) for case, pick in zip(found, picks, strict=True) if pick.steps]
    return [
        sum(steps[0].event.agent == case.agent for case, steps in pairs),
        *(
            sum(case.step in [it.place for it in steps[:n]] for case, steps in pairs)
            for n in (1, 3)
        ),
    ]


def rates(found: Sequence[Case], picks: Sequence[Pick]) -> list[str]:
    shares = (wilson(count, len(found)) for count in hits(found, picks))
    stated = [each.stated for each in picks if each.stated is not None]
    cells = [f"{it['value']:.0%} ({it['low']:.0%} to {it['high']:.0%})" for it in shares]
    return [*cells, f"{mean(stated):.0%}" if stated else ""]


def calibration(found: Sequence[Case], picks: Sequence[Pick]) -> Iterator[list[str]]:
    """For each kind of first suspect, its cases, how often it was right, and its stated odds."""
    for kind, count in Counter(pick.kind for pick in picks).most_common():
        pairs = [(case, pick) for case, pick in zip(found, picks, strict=True) if pick.kind == kind]
        right = sum(case.step == pick.steps[0].place for case, pick in pairs)
        stated = mean(pick.stated or 0 for _, pick in pairs)
        yield [kind, str(count), f"{right / count:.0%}", f"{stated:.0%}"]


def generated(seeds: Iterable[int]) -> Shares:
    marks: dict[str, list[bool]] = defaultdict(list)
    for run in map(generate, seeds):
        case = cases.planted(run)
        inquiry, cone = case.inquiry, case.inquiry.cone
        if run.fault:
            where = f"trace-{run.trace_ids[run.fault.trace]}", case.agent
            named = [(it.step.event.episode, it.step.event.agent) for it in inquiry.suspects[:1]]
            marks["Generated faults whose source is named"].append(named == [where])
        else:
            marks["Generated sound runs with an altered value"].append(bool(cone.flow.altered))
        if is_linked := len(cone.episodes) > 1:
            marks["Generated links that are false"].append(not run.linked)
        if run.linked:
            marks["Generated handovers that are linked"].append(is_linked)
    return {name: (sum(found), len(found)) for name, found in sorted(marks.items())}


def airline(data: Path) -> Shares:
    """No run of tau-bench reads what another wrote, so every link among them is false."""
    runs = cases.airline_runs(data)
    episodes = cases.episodes_of(runs)
    marks: dict[str, list[bool]] = defaultdict(list)
    for name, run in zip(episodes.names(), runs, strict=True):
        episode, cone = episodes.get(name), Inquiry(episodes, name).cone
        if run["reward"]:
            marks["tau-bench's successes with an altered value"].append(bool(cone.flow.altered))
            marks["tau-bench's successes with a link"].append(len(cone.episodes) > 1)
        texts = [(node.id, text_of(node.data).casefold()) for node in episode.nodes.values()]
        given = json.dumps([call.data.get("input") for call in episode.actions])
        for id in set(_ID.findall(given)):
            alone = re.compile(rf"(?<![^\W_]){id.casefold()}(?![^\W_])")
            first = next(event for event, text in texts if alone.search(text))
            source = lineage(episodes, name, id)["source"]["event"]
            marks["tau-bench's ids whose source a plain search confirms"].append(source == first)
    return {name: (sum(found), len(found)) for name, found in sorted(marks.items())}
