"""What each agent, role, team and tool did in one episode, and whether the episode is a failure."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from deedlog.answers.episodes import Blamed
from deedlog.events import Usage
from deedlog_models.attribution.answer import Inquiry, is_an_answer
from deedlog_models.attribution.cone import Cone, gather
from deedlog_models.attribution.fault.harms import Harm, find_harms
from deedlog_models.attribution.fault.suspects import Suspect, where
from deedlog_models.attribution.patterns import patterns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import complaint
from deedlog_models.episodes.gists import digest, gist
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node, total
from deedlog_models.parts import pick
from deedlog_models.questions import DEFAULT_DEPTH
from deedlog_models.summaries.counts import Counts
from deedlog_models.summaries.handoffs import handoffs

UNCLEAR = "unclear"  # the group of the failures that have no clear suspect
_MESSAGE_CHARACTERS = 2000  # characters of a message


class Blame(NamedTuple):
    """The group of failures that an episode belongs to, and who its fault is counted against."""

    group: str
    fault: Blamed | None
    at_fault: list[tuple[str, str]]  # the keys of the agent, role, team and tool
    named_by_judge: list[tuple[str, str]]

    def add_to(self, counts: Counts) -> None:
        for key in self.named_by_judge:
            counts.add(*key, named_by_judge=1)
        for key in self.at_fault if self.fault else ():
            basis = self.fault and self.fault["basis"]
            counts.rows[key] |= {"involved": 1, "failures_originated": 1, f"originated_{basis}": 1}


def count_conduct(
    counts: Counts, episodes: Episodes, episode: EpisodeGraph, costs: Mapping[str, float | None]
) -> list[Harm]:
    """Add to `counts` what each party did, and return the harms among the episode's own steps.

    A lookup that rightly found nothing is no harm. `costs` are the estimates for its steps.
    """
    for step in episode.steps:
        usage = step.event.usage or Usage()
        spent = {"tokens": total([usage.input_tokens, usage.output_tokens])}
        spent |= {"cost_usd": usage.cost_usd, "cost_usd_estimated": costs.get(step.id)}
        for key in _keys(step):
            counts.add(*key, steps=1, errors=step.is_failure or None, **spent)
            counts.rows[key] |= {"episodes": 1, "involved": episode.is_finished}
    cone = gather(episodes, episode, {step.place: False for step in episode.steps}, DEFAULT_DEPTH)
    harms = find_harms(episodes, cone)
    for step, figures in _flow(cone, harms) if harms else ():
        for key in _keys(step):
            counts.add(*key, **figures)
    _count_interplay(counts, episodes, episode)
    own_harms = (harm for place, harm in harms.items() if place.episode == episode.name)
    return [harm for harm in own_harms if not is_an_answer(cone, harm)]


def may_have_failed(episode: EpisodeGraph, own_harms: Sequence[Harm]) -> bool:
    """Whether the episode's fault must be searched for, to tell if it counts as a failure."""
    has_signs = episode.outcome == "error" or (episode.outcome != "ok" and bool(own_harms))
    return episode.is_finished and has_signs


def blame(episodes: Episodes, name: str, own_harms: Sequence[Harm]) -> Blame | None:
    """Search for the fault of an episode that `may_have_failed`. None if it did not fail."""
    inquiry = Inquiry(episodes, name)
    if not (inquiry.trouble or any(harm.recovery is None for harm in own_harms)):
        return None
    opinion = inquiry.held_opinion() if inquiry.suspects else None
    chosen = episodes.node(opinion.choices[0].step) if opinion else None
    named_by_judge = _keys(chosen) if chosen else []
    # A step that is named for want of any real sign is counted against nobody.
    if not inquiry.suspects or (fault := inquiry.suspects[0]).is_weak:
        return Blame(UNCLEAR, None, [], named_by_judge)
    blamed = pick(Blamed, {**where(fault.step), "kind": fault.kind, "basis": fault.basis})
    return Blame(_group(fault, blamed), blamed, _keys(fault.step), named_by_judge)


def _keys(step: Node) -> list[tuple[str, str]]:
    """The rows that a step counts in."""
    keys = [(level, name or "") for level, name in step.party._asdict().items()]
    return keys + [("tool", step.event.name or "")] * (step.event.type == "tool")


def _group(fault: Suspect, blamed: Blamed) -> str:
    """The id of a fault's group: a digest of its party, tool, kind and the gist of its error."""
    step = fault.step
    # A traceback's frames differ with each release, and it names its cause last.
    text = complaint(step).strip() if step.failed else ""
    text = text.rpartition("\n")[2] if text.startswith("Traceback") else text
    said = gist(f"{step.event.error_type or ''} {text[:_MESSAGE_CHARACTERS]}")
    return digest(json.dumps([*step.party, blamed["tool"], blamed["kind"], said]))


def _count_interplay(counts: Counts, episodes: Episodes, episode: EpisodeGraph) -> None:
    for giver, taker, type in handoffs(episodes, episode):
        for way in zip(giver._fields, giver, taker, strict=True):
            counts.add("handoff", *way, **{f"{type}s": 1})
    for found in patterns(episode):
        kind, agents = found["kind"], found["agents"]
        agents = sorted(agents, key=str) if kind == "handoff loop" else agents
        key = "pattern", kind, found.get("settled_by"), json.dumps(agents)
        counts.add(*key, count=1)
        counts.example(*key, index=found["evidence"][0])


def _flow(cone: Cone, harms: dict[EventRef, Harm]) -> Iterator[tuple[Node, dict[str, int]]]:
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
    carried: dict[EventRef, int] = {}
    closed = 0
    for place, node in cone.nodes.items():
        mended = repairs.get(node.index, 0)
        incoming = mended
        for parent in cone.inputs[place]:
            incoming |= carried[parent] & ~closed
        closed |= mended
        carried[place] = incoming & ~mended | bit.get(place, 0)
        if node.is_step and place.episode == cone.home.name:
            yield (
                node,
                {
                    "bad_input": bool(incoming),
                    "recoveries": mended.bit_count(),
                    "recoveries_inferred": (mended & guessed).bit_count(),
                    "repaired": bool(mended) and place not in harms,
                    "harmed": not incoming and place in harms,
                },
            )
