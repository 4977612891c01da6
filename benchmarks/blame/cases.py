"""Failed runs with the step at fault. Each goes through the importer, which sees no label.

Who&When's runs and labels are by Zhang et al. (2025), and tau-bench's runs by Yao et al. (2024).
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.planted import Run
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.attribution.fault.search import FaultSearch
from deedlog_models.calls.effects import only_looks
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.questions import EpisodeOptions
from deedlog_models.values import spellings
from deedlog_services.importer import read_log


@dataclass(frozen=True)
class Case:
    inquiry: Inquiry
    question: str  # the cases of one question are held out together
    agent: str | None
    step: EventRef | None
    among: str = ""  # a pattern of the features of which a labelled step must have had one

    def could_be(self, features: Iterable[str]) -> bool:
        """A fit on other steps too would learn how the labels were made, not where faults lie."""
        return not self.among or any(re.search(self.among, each) for each in features)

    @cached_property
    def search(self) -> FaultSearch:
        assert self.inquiry.search, "every case is a failure"
        return self.inquiry.search


def episodes_of(*documents: Any) -> Episodes:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.json") for number in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            path.write_text(json.dumps(document))
        return Episodes(read_log(*paths))


def teams(data: Path) -> Iterator[Case]:
    for path in sorted(data.glob("who-and-when/*.json")):
        labels, episodes = json.loads(path.read_bytes()), Episodes(read_log(path))
        name = next(episodes.names())
        step = EventRef(name, f"m{labels['mistake_step']}")
        yield Case(Inquiry(episodes, name), labels["question"], labels["mistake_agent"], step)


def airline_runs(data: Path) -> list[dict[str, Any]]:
    return list(json.loads((data / "tau-bench/gpt-4o-airline.json").read_bytes()))


def airline(data: Path, *, with_successes: bool) -> Iterator[Case]:
    """The label is the first successful change that the reference lacks, if there is one. So the
    method is not shown the reference. It may be shown the task's successful trials."""
    runs = airline_runs(data)
    hidden = [{key: each for key, each in run.items() if key != "info"} for run in runs]
    for task in dict.fromkeys(run["task_id"] for run in runs):
        trials = [at for at, run in enumerate(runs) if run["task_id"] == task]
        passed = [hidden[at] for at in trials if runs[at]["reward"]] * with_successes
        for at in (each for each in trials if not runs[each]["reward"]):
            episodes = episodes_of([*passed, hidden[at]])
            episode = episodes.get(list(episodes.names())[-1])
            due = [(it["name"], it["kwargs"]) for it in runs[at]["info"]["task"]["actions"]]
            strays = (it for it in episode.actions if _is_stray(it, due))
            step = next((each.place for each in strays), None)
            yield Case(Inquiry(episodes, episode.name), f"task {task}", "assistant", step, "change")


def _is_stray(call: Node, due: list[tuple[str, Any]]) -> bool:
    name = call.event.name or ""
    changes = not (call.failed or only_looks(name) or name.startswith("transfer"))
    return changes and (name, call.data.get("input")) not in due


def planted(run: Run) -> Case:
    """A quiet fault is asked about as bad. The label is the agent's first use of the value."""
    episodes, fault = episodes_of(*run.traces), run.fault
    names = [f"trace-{id}" for id in run.trace_ids]
    asked = EpisodeOptions.model_validate({"assume_bad": bool(fault and not fault.is_seen)})
    inquiry = Inquiry(episodes, names[-1], asked)
    if fault is None:
        return Case(inquiry, names[-1], None, None)
    own = [it for it in episodes.get(names[fault.trace]).steps if it.event.agent == fault.agent]
    keys = {key for each in spellings.find(fault.wrong or "") for key in each.keys}
    said = (it for it in own if keys & {each.value.key for each in inquiry.cone.flow.said(it)})
    step = next(said if fault.wrong else (it for it in reversed(own) if it.failed), None)
    return Case(inquiry, names[-1], fault.agent, step and step.place)
