"""The `user` view: an outcome in plain words, for the customer.

It is built from the episode's structure, and from the texts that `customer.py` allows. No other
content is shown, whatever it looks like. Of the envelopes it shows the episode's name, and the
names of tools and of agents' owners as the source that heads the episode gave them.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from deedlog.answers.attribution import is_weak
from deedlog.answers.packets import Plain, Saying
from deedlog.format.concern_reviews import decision_in
from deedlog.io.text import counted
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import final_answer
from deedlog_models.episodes.grounds import decided
from deedlog_models.episodes.model import EpisodeGraph, Node, is_person, is_verdict
from deedlog_models.episodes.reviews import lifted_in, overturns
from deedlog_models.packets.contents import PacketSubject
from deedlog_models.packets.customer import FOR_CUSTOMER, CustomerTexts, is_function_name

_SHOWN = 12
_INTRODUCTIONS = {
    "episode.started": "At the start, you were told",
    "decision": "It was decided",
    "episode.ended": "The result",
}
_SUMMARY = {
    "ok": "The task was completed.",
    "error": "The task did not succeed.",
    "unknown": "The work is over, but nobody has recorded whether it succeeded.",
}
_REPORTED = "The task was recorded as completed."
_CONCERNS = {
    "confirmed": "A reviewer has confirmed that something went wrong in it.",
    "open": "An automatic check suggests that something went wrong in it, and no reviewer has "
    "decided whether that is so.",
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
    "policy_violations": "A check against the rules did not pass, and nobody has overruled that.",
    "parity": "Tasks succeed more often for some groups of people than for others.",
}


def plain(subject: PacketSubject, reader: Collection[str] = ()) -> Plain:
    episode, facts = subject.episode, subject.packet.facts
    texts = CustomerTexts(episode, reader)
    summary = (
        _SUMMARY[facts["outcome"]] if episode.is_finished else "The work has not finished yet."
    )
    if summary == _SUMMARY["ok"] and _may_have_refused(episode):
        summary = _DECIDED
    if episode.verdict and episode.verdict in _appeal_answers(episode):
        whose = "A person's review" if is_person(episode.verdict) else "A review"
        ruling = _ruling(subject, episode.verdict)
        summary = f"An appeal {ruling} {whose} decided this."
    elif episode.verdict and episode.verdict is not episode.end:
        whose = "A person's review" if is_person(episode.verdict) else "A review"
        summary += f" {whose} decided this."
    elif decided(episode)["outcome_basis"] == "rule":
        summary += " This follows from a rule that the operator set, and not from a review."
    elif episode.verdict and _is_guess(episode.verdict):
        summary += " This is a guess from how it ended, not a finding."
    states = _concern_states(subject)
    if doubt := next((words for state, words in _CONCERNS.items() if state in states), None):
        summary = f"{summary.replace(_SUMMARY['ok'], _REPORTED)} {doubt}"
    return {
        "episode": episode.name,
        "agent": subject.agent,
        "outcome": facts["outcome"],
        "summary": _says(summary, *filter(None, [episode.verdict or episode.end])),
        "why": [*_written_reasons(subject, texts), *_recorded_reasons(subject, texts)],
        "how": list(_how(subject, texts)),
        "meaning": list(_meaning(subject)),
        "appeal": list(_appeal(subject, texts)),
    }


def _concern_states(subject: PacketSubject) -> set[str]:
    return {concern["state"] for concern in subject.packet.facts.get("concerns", ())}


def _appeal_answers(episode: EpisodeGraph) -> list[Node]:
    appeals = (review for review in episode.of_type("review") if review.event.name == "appeal")
    return [episode.answers[appeal.place] for appeal in appeals if appeal.place in episode.answers]


def _may_have_refused(episode: EpisodeGraph) -> bool:
    """A run that rightly says no has succeeded, but not for whoever asked."""
    if episode.end and episode.end.failed:  # so a reviewer has made it a success
        return False
    stopped = any(check.failed for check in episode.of_type("policy"))
    _, answer = final_answer(episode)
    return bool(episode.of_type("decision") or stopped or _REFUSAL.search(answer))


def _says(text: str, *nodes: Node) -> Saying:
    return {"text": text, "records": [node.index for node in nodes[:_SHOWN]]}


def _written_reasons(subject: PacketSubject, texts: CustomerTexts) -> Iterator[Saying]:
    episode = subject.episode
    if episode.start and (goal := texts.goal()):
        yield _says(f"The request was: “{goal}”", episode.start)
    written = [
        _says(f"{_INTRODUCTIONS[node.event.type]}: “{text}”", node)
        for node in texts.carriers
        if not node.is_step or subject.agent in (None, node.event.agent)
        if (text := texts.text_of(node, FOR_CUSTOMER))
    ]
    yield from written
    if any(record.content is None for record in episode.records):
        yield _says("Some details have been erased, and can no longer be shown.")
    elif texts.has_several_subjects:
        yield _says("This work concerned several people, so what may be another's is not shown.")
    elif not written:
        yield _says("No reasons were written down for you. You can ask for them in an appeal.")


def _recorded_reasons(subject: PacketSubject, texts: CustomerTexts) -> Iterator[Saying]:
    """What the structure alone says of why it came out so."""
    episode = subject.episode
    if checks := subject.of_type("policy"):
        unmet = [check for check in checks if check.failed and check.id not in episode.recoveries]
        result = f"{len(unmet)} did not pass" if unmet else "none stood in its way"
        yield _says(
            f"It went through {counted(len(checks), 'check')} against the rules, and {result}.",
            *checks,
        )
    if decisions := subject.of_type("decision"):
        people = sum(map(is_person, decisions))
        by = f"{people} by a person" if people else "none recorded as a person's"
        yield _says(f"The work involved {counted(len(decisions), 'decision')}, {by}.", *decisions)
    attribution = subject.packet.facts["attribution"]
    if not (fault := attribution and attribution["fault"]):
        return
    confidence = fault.get("confidence") or 0
    is_unlikely = is_weak(fault["signals"], confidence) or confidence < _LIKELY
    step = next((call for call in episode.actions if call.index == fault["index"]), None)
    name = step and _action_name(step, texts)
    is_upstream = fault["episode"] != episode.name
    if fault["basis"] == "inferred" and is_unlikely:
        yield _says("The record does not show where the trouble began.")
        return
    indexes = [step.index for step in episode.steps]
    if name:
        where = f"at the step “{name}”"
    elif fault["index"] in indexes:
        where = f"at step {indexes.index(fault['index']) + 1} of {len(indexes)}"
    else:
        where = "in an earlier task" if is_upstream else "outside its steps"
    text = f"The record shows that something went wrong {where}."
    if fault["basis"] == "inferred" or "status" in fault["guessed"]:
        text = f"The trouble may have begun {where}. This is a guess, not a finding."
    yield {"text": text, "records": [fault["index"]]}


def _how(subject: PacketSubject, texts: CustomerTexts) -> Iterator[Saying]:
    steps, calls = subject.steps, subject.of_type("tool")
    agents = counted(len({step.event.agent for step in steps}), "participant")
    yield _says(f"The work took {counted(len(steps), 'step')}, by {agents}.", *steps)
    names = Counter(filter(None, (_action_name(call, texts) for call in calls)))
    if shown := list(names.items())[:_SHOWN]:
        listed = ", ".join(name + f" ({count} times)" * (count > 1) for name, count in shown)
        unnamed = len(calls) - sum(count for _, count in shown)
        rest = f", and {unnamed} more" if unnamed else ""
        yield _says(f"These actions were tried: {listed}{rest}.", *calls)
    elif calls:
        yield _says(f"It tried {counted(len(calls), 'action')}.", *calls)
    if failed := [step for step in steps if step.is_failure]:
        fixes = [subject.episode.recoveries.get(step.id) for step in failed]
        kinds = Counter(
            "not put right" if not fix else "apparently got past" if fix.inferred else "put right"
            for fix in fixes
        )
        ends = ", ".join(f"{count} {words}" for words, count in kinds.items())
        ran = "apparently ran" if any(map(_is_guess, failed)) else "ran"
        yield _says(f"{counted(len(failed), 'step')} {ran} into a problem: {ends}.", *failed)
    answers = {answer.index for answer in _appeal_answers(subject.episode)}  # told further down
    reviews = (node for node in subject.episode.of_type("review") if node.index not in answers)
    verdicts = [review for review in reviews if review.is_verdict]
    against = sum(node.failed for node in verdicts) or "none"
    reviewed = f"It has had {counted(len(verdicts), 'review')}, of which {against} found fault."
    if lifted := len(lifted_in(subject.episode).intersection(node.index for node in verdicts)):
        reviewed += f" {lifted} of those {'was' if lifted == 1 else 'were'} taken back."
    people = sum(map(is_person, verdicts))
    reviewed += f" {people} came from a person." if people else " None is recorded as a person's."
    others = [record for record in subject.episode.mentions if is_verdict(record.event)]
    decisions = [
        review for review in subject.episode.of_type("review") if decision_in(review.event)
    ]
    if decisions:
        yield _says("A reviewer has looked at what an automatic check had flagged.", *decisions)
    if verdicts or not (others or answers or decisions):
        yield _says(reviewed if verdicts else "No review of it is recorded.", *verdicts)
    if others:
        against = sum(review.event.status == "error" for review in others) or "none"
        held = counted(len(others), "review")
        text = f"Another task holds {held} of it, of which {against} found fault."
        yield {"text": text, "records": [review.index for review in others]}


def _meaning(subject: PacketSubject) -> Iterator[Saying]:
    gate, record = subject.packet.facts["gate"], subject.packet.record
    if record is None:
        yield _says("Nothing is final until the work has finished.")
        return
    said = ["Its record passed the required automatic checks. That does not prove it right."]
    if "confirmed" in _concern_states(subject):
        said = ["Do not rely on the result as it stands. You can ask for it to be put right."]
    elif not gate["passed"]:
        said = ["It did not pass the automatic checks. Ask for a review before you rely on it."]
    if subject.packet.facts["outcome"] == "error" or _concern_states(subject) & _CONCERNS.keys():
        said.insert(0, "What was asked for may not have been done, or not done properly.")
    failed = (check["name"] for check in gate["checks"] if check["passed"] is False)
    said += [_DOUBTS[name] for name in failed if name in _DOUBTS]
    yield from (Saying(text=text, records=[record.index]) for text in said)
    if (sure := subject.confidence) and sure.event.confidence is not None:
        about = "the result" if sure is subject.episode.end else "one of its decisions"
        share = f"{100 * sure.event.confidence:g}%"
        yield _says(f"The system put its own confidence in {about} at {share}.", sure)


def _appeal(subject: PacketSubject, texts: CustomerTexts) -> Iterator[Saying]:
    episode = subject.episode
    appeals = [review for review in episode.of_type("review") if review.event.name == "appeal"]
    for appeal in appeals[-_SHOWN:]:
        made = f"An appeal made on {_day(appeal)}"
        if answer := episode.answers.get(appeal.place):
            told = f"{made} {_ruling(subject, answer)} {_reason(answer, texts)}"
            yield _says(told, appeal, answer)
        else:
            yield _says(f"{made} is still open.", appeal)
    declarations = (step.declaration for step in subject.steps if step.declaration)
    declared = (record.event.owner for record in declarations if texts.is_from_head(record))
    owners = ", ".join(list(dict.fromkeys(filter(None, declared)))[:3])
    whom = "whoever gave you this result" + f", or those responsible: {owners}" * bool(owners)
    yield _says(f"If you think that this is wrong, you can appeal. Contact {whom}.")
    yield _says(f"Give the reference “{episode.name}”, and say what you think is wrong.")
    yield _says("Once your appeal is recorded, it shows here as open until a review answers it.")


def _reason(answer: Node, texts: CustomerTexts) -> str:
    if text := texts.text_of(answer, "reason"):
        return f"The reason given: “{text}”"
    if answer.record.content is None:
        return "The reason has been erased."
    if texts.has_several_subjects:
        return "Any reason is not shown here, since this work concerned several people."
    return "No reason was recorded."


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


def _is_guess(node: Node) -> bool:
    return "status" in node.event.inferred


def _action_name(call: Node, texts: CustomerTexts) -> str | None:
    """`issue_refund` and `issueRefund` are both "issue refund"."""
    name = call.event.name or ""
    if not (texts.is_from_head(call.record) and is_function_name(name)):
        return None
    return re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
