"""The `user` view: an outcome in plain words, built from an allow-list.

Of content it shows only the goal, what plans and decisions say of themselves, and why an appeal
was answered as it was. A value from a tool or from memory may have been copied into those, so such
values are masked.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from deedlog.answers.attribution import POSITIONS
from deedlog.answers.packets import Plain, Saying
from deedlog.io.text import counted
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.content import final_answer
from prov_models.episodes.grounds import decided
from prov_models.episodes.model import EpisodeGraph, Node, is_person, is_verdict
from prov_models.episodes.reviews import lifted_in, overturns
from prov_models.packets.contents import PacketSubject
from prov_models.packets.masks import Masks

_SHOWN = 12
_CHARACTERS = 600
_REASONS = {
    "plan": {"rationale": "The plan was chosen because", "rejected": "Considered and turned down"},
    "decision": {"text": "It was decided", "rejected": "Considered and turned down"},
}
_SUMMARY = {
    "ok": "The task was completed.",
    "error": "The task did not succeed.",
    "unknown": "The work is over, but nobody has recorded whether it succeeded.",
}
_DECIDED = "The system came to an answer. That does not mean that your request was granted."
_REFUSAL = re.compile(
    r"\b(?:can ?not|can['’]t|won['’]t|unable|sorry|unfortunately|denied|deny|declin|refus|reject"
    r"|ineligible|not (?:eligible|able|allowed|possible|approved))",
    re.IGNORECASE,
)
_LIKELY = 0.5  # a guess with lower odds is not offered as the cause
_DOUBTS = {
    "completeness": "Parts of what happened were not recorded, or have been erased.",
    "integrity": "Some evidence does not match its recorded fingerprint.",
    "plan_agreement": "The work departed from its plan.",
    "citation_faithfulness": "The result cites sources that were not looked up.",
    "policy_violations": "A rule was broken, and that has not been resolved.",
    "parity": "Tasks succeed more often for some groups of people than for others.",
}


def plain(subject: PacketSubject) -> Plain:
    episode, facts = subject.episode, subject.packet.facts
    summary = (
        _SUMMARY[facts["outcome"]] if episode.is_finished else "The work has not finished yet."
    )
    if summary == _SUMMARY["ok"] and _may_have_refused(episode):
        summary = _DECIDED
    if episode.verdict and episode.verdict is not episode.end:
        whose = "A person's review" if is_person(episode.verdict) else "A review"
        summary += f" {whose} decided this."
    elif decided(episode)["outcome_basis"] == "rule":
        summary += " This follows from a rule that the operator set, and not from a review."
    elif episode.verdict and _is_guess(episode.verdict):
        summary += " This is a guess from how it ended, not a finding."
    return {
        "episode": episode.name,
        "agent": subject.agent,
        "outcome": facts["outcome"],
        "summary": _says(summary, *filter(None, [episode.verdict or episode.end])),
        "why": list(_why(subject)),
        "how": list(_how(subject)),
        "meaning": list(_meaning(subject)),
        "appeal": list(_appeal(subject)),
    }


def _may_have_refused(episode: EpisodeGraph) -> bool:
    """A run that rightly says no has succeeded, but not for whoever asked."""
    if episode.end and episode.end.failed:  # so a reviewer has made it a success
        return False
    stopped = any(it.failed for it in episode.of_type("policy"))
    _, answer = final_answer(episode)
    return bool(episode.of_type("decision") or stopped or _REFUSAL.search(answer))


def _says(text: str, *nodes: Node) -> Saying:
    return {"text": text, "records": [node.index for node in nodes[:_SHOWN]]}


def _why(subject: PacketSubject) -> Iterator[Saying]:
    start = subject.episode.start
    goal = _goal(subject.episode)
    if start and goal:
        yield _says(f"The request was: “{goal[:_CHARACTERS]}{_more(goal)}”", start)
    reasons = [
        (node, label, text[: 4 * _CHARACTERS])
        for node in subject.of_type(*_REASONS)
        for key, label in _REASONS[node.event.type].items()
        if (text := _words(node.data.get(key)))
    ][-_SHOWN:]
    masks = Masks(subject, goal, [text for *_, text in reasons])
    for node, label, said in reasons:
        text = masks.over(said)
        yield _says(f"{label}: “{text[:_CHARACTERS]}{_more(text)}”", node)
    if any(record.content is None for record in subject.episode.records):
        yield _says("Some details have been erased, and can no longer be shown.")
    elif not reasons:
        yield _says("The system did not record its reasons.")
    attribution = subject.packet.facts["attribution"]
    if fault := attribution and attribution["fault"]:
        tool = fault["tool"]
        where = f"at the step “{_spoken(tool)}”" if tool else "at one of the steps"
        earlier = " of an earlier task" * (fault["episode"] != subject.episode.name)
        text = f"The record shows that something went wrong {where}{earlier}."
        is_weak = POSITIONS.issuperset(fault["signals"]) or (fault.get("confidence") or 0) < _LIKELY
        if fault["basis"] == "inferred" and is_weak:
            yield _says("The record does not show where the trouble began.")
            return
        if fault["basis"] == "inferred" or "status" in fault["guessed"]:
            text = f"The trouble may have begun {where}{earlier}. This is a guess, not a finding."
        yield {"text": text, "records": [fault["index"]]}


def _how(subject: PacketSubject) -> Iterator[Saying]:
    steps, calls = subject.steps, subject.of_type("tool")
    agents = counted(len({step.event.agent for step in steps}), "participant")
    yield _says(f"The work took {counted(len(steps), 'step')}, by {agents}.", *steps)
    if names := Counter(_spoken(call.event.name or "an unnamed tool") for call in calls):
        listed = [name + f" ({n} times)" * (n > 1) for name, n in names.items()]
        rest = f", and {len(listed) - _SHOWN} more" * (len(listed) > _SHOWN)
        yield _says(f"These actions were tried: {', '.join(listed[:_SHOWN])}{rest}.", *calls)
    if failed := [step for step in steps if step.is_failure]:
        fixes = [subject.episode.recoveries.get(step.id) for step in failed]
        kinds = Counter(
            "not put right" if not fix else "apparently got past" if fix.inferred else "put right"
            for fix in fixes
        )
        ends = ", ".join(f"{count} {words}" for words, count in kinds.items())
        ran = "apparently ran" if any(map(_is_guess, failed)) else "ran"
        yield _says(f"{counted(len(failed), 'step')} {ran} into a problem: {ends}.", *failed)
    verdicts = [node for node in subject.episode.of_type("review") if node.is_verdict]
    against = sum(node.failed for node in verdicts) or "none"
    reviewed = f"It has had {counted(len(verdicts), 'review')}, of which {against} found fault."
    if lifted := len(lifted_in(subject.episode).intersection(it.index for it in verdicts)):
        reviewed += f" {lifted} of those {'was' if lifted == 1 else 'were'} taken back."
    people = sum(map(is_person, verdicts))
    reviewed += f" {people} came from a person." if people else " None is recorded as a person's."
    others = [each for each in subject.episode.mentions if is_verdict(each.event)]
    if verdicts or not others:
        yield _says(reviewed if verdicts else "No review of it is recorded.", *verdicts)
    if others:
        against = sum(each.event.status == "error" for each in others) or "none"
        held = counted(len(others), "review")
        text = f"Another task holds {held} of it, of which {against} found fault."
        yield {"text": text, "records": [each.index for each in others]}


def _meaning(subject: PacketSubject) -> Iterator[Saying]:
    gate, record = subject.packet.facts["gate"], subject.packet.record
    if record is None:
        yield _says("Nothing is final until the work has finished.")
        return
    said = ["Its record passed the required automatic checks. That does not prove it right."]
    if not gate["passed"]:
        said = ["It did not pass the automatic checks. Ask for a review before you rely on it."]
    if subject.packet.facts["outcome"] == "error":
        said.insert(0, "What was asked for may not have been done, or not done properly.")
    failed = (check["name"] for check in gate["checks"] if check["passed"] is False)
    said += [_DOUBTS[name] for name in failed if name in _DOUBTS]
    yield from (Saying(text=text, records=[record.index]) for text in said)
    if (sure := subject.confidence) and sure.event.confidence is not None:
        about = "the result" if sure is subject.episode.end else "one of its decisions"
        share = f"{100 * sure.event.confidence:g}%"
        yield _says(f"The system put its own confidence in {about} at {share}.", sure)


def _appeal(subject: PacketSubject) -> Iterator[Saying]:
    episode = subject.episode
    appeals = [it for it in episode.of_type("review") if it.event.name == "appeal"][-_SHOWN:]
    answers = {it.id: episode.answers[it.place] for it in appeals if it.place in episode.answers}
    why = {id: _words(it.data.get("reason"))[: 4 * _CHARACTERS] for id, it in answers.items()}
    masks = Masks(subject, _goal(episode), list(filter(None, why.values())))
    for appeal in appeals:
        made = f"An appeal made on {_day(appeal)}"
        if not (answer := answers.get(appeal.id)):
            yield _says(f"{made} is still open.", appeal)
            continue
        text = masks.over(why[appeal.id])
        reason = f"The reason given: “{text[:_CHARACTERS]}{_more(text)}”"
        if not text:
            is_erased = answer.record.content is None
            reason = "The reason has been erased." if is_erased else "No reason was recorded."
        yield _says(f"{made} {_ruling(subject, answer)} {reason}", appeal, answer)
    declared = (step.declaration.event for step in subject.steps if step.declaration)
    owners = ", ".join(list(dict.fromkeys(each.owner for each in declared if each.owner))[:3])
    whom = "whoever gave you this result" + f", or those responsible: {owners}" * bool(owners)
    yield _says(f"If you think that this is wrong, you can appeal. Contact {whom}.")
    yield _says(f"Give the reference “{episode.name}”, and say what you think is wrong.")
    yield _says("Once your appeal is recorded, it shows here as open until a review answers it.")


def _ruling(subject: PacketSubject, answer: Node) -> str:
    if not answer.is_verdict:
        return f"was answered on {_day(answer)}, with no verdict."
    before = Episodes(subject.log, content=False, size=answer.index).get(subject.episode.name)
    if overturns(answer.event.name, answer.event.status, before.outcome):
        return f"was granted on {_day(answer)}: the result was overturned."
    if answer.failed:
        return f"was answered on {_day(answer)}: the review confirmed that the task went wrong."
    return f"was turned down on {_day(answer)}: the result stands."


def _day(node: Node) -> str:
    return node.record.header.recorded_at[:10]


def _goal(episode: EpisodeGraph) -> str:
    return _words(episode.start.data.get("goal")) if episode.start else ""


def _is_guess(node: Node) -> bool:
    return "status" in node.event.inferred


def _words(value: Any) -> str:
    """Text, or a list of texts. Anything else is not plain words, and is left out."""
    texts = value if isinstance(value, list) else [value]
    return "; ".join(text for text in texts if isinstance(text, str)).strip()


def _more(text: str) -> str:
    return "…" * (len(text) > _CHARACTERS)


def _spoken(name: str) -> str:
    return name.replace("_", " ")
