"""Checks what an explanation says, sentence by sentence, against the ledger's own records.

It shares no logic with the evaluator or the explainer. It reads the text as a person would, and
works out every figure again from the events, which it first checks against a signed checkpoint.
A sentence that it does not know counts as unconfirmed. It knows episodes as the demo records
them: one publisher, a reference plan, explicit recoveries and no corrections.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from deedlog.errors import VerificationFailed
from deedlog.format.records import Record
from deedlog.proofs import verify_checkpoint
from deedlog.tlog.merkle import Frontier

Event = dict[str, Any]
_NAME, _FIGURE = r'"([^"]+)"', r"(\d+\.\d+)"
_TOOLS = r'("[^"]+"(?:, "[^"]+")*)'
_PRECEDENT = (
    rf"certified episode {_NAME} \(similarity {_FIGURE}, PEI {_FIGURE}, "
    rf"(?:FRR {_FIGURE}, )?TI {_FIGURE}\)"
)


class Evidence:
    def __init__(
        self,
        records: Iterable[Record],
        checkpoint: str,
        key: str,
        embed: Callable[[str], Any],
    ) -> None:
        self.embed = embed
        self.episodes: dict[str, list[Event]] = defaultdict(list)
        self.evaluations: dict[str, Event] = {}
        self.explanations: list[Event] = []
        tree = Frontier()
        for record in records:
            tree.append(record.hash)
            record.verify_content()
            event = record.statement | {"index": record.index, "data": record.data}
            self.episodes[event["episode"]].append(event)
            if event["type"] == "evaluation":
                self.evaluations[event["evidence"][0]["episode"]] = event
            elif event["type"] == "explanation":
                self.explanations.append(event)
        if tree.root != verify_checkpoint(checkpoint, key).root:
            raise VerificationFailed("the records are not those of the checkpoint")
        self.limits = self.episodes["deedlog:ledger"][0]["facts"]["thresholds"]

    def unconfirmed(self, explanation: Event) -> list[str]:
        """The sentences of an explanation that the records do not bear out."""
        about = explanation["evidence"][0]
        events = [e for e in self.episodes[about["episode"]] if e["index"] <= about["head"]]
        reading = _Reading(self, events, explanation["index"])
        sentences = re.split(r"(?<=\.) (?=[A-Z])", explanation["data"]["text"])
        return [sentence for sentence in sentences if not reading.confirms(sentence)]

    def similarity(self, one: list[Event], other: list[Event]) -> float:
        first, second = (self.embed(events[0]["data"]["goal"]) for events in (one, other))
        return float(first @ second / ((first @ first) * (second @ second)) ** 0.5)

    def precedents(self, events: list[Event], before: int) -> list[list[Event]]:
        """Every precedent that there was for an episode by then, found by exhaustive search."""
        return [
            self.episodes[name]
            for name in self.evaluations
            if name != events[0]["episode"] and self.is_certified(name, before)
            if self.similarity(events, self.episodes[name]) >= self.limits["similarity"]
        ]

    def is_certified(self, name: str, before: int) -> bool:
        """Whether the ledger had certified it by then, and its events show that it deserved it."""
        events, evaluation = self.episodes[name], self.evaluations.get(name)
        return bool(
            evaluation
            and evaluation["index"] < before
            and evaluation["facts"]["certified"]
            and outcome(events) == "ok"
            and pei(events) >= self.limits["pei"]
            and _ti(events) >= self.limits["ti"]
            and not _failed(events, "review")
        )


@dataclass
class _Reading:
    evidence: Evidence
    events: list[Event]  # of the episode explained, up to the head that the explanation names
    index: int
    failure: str | None = None  # the failure type and the precedent that the text has named so far
    cited: list[Event] | None = None

    def confirms(self, sentence: str) -> bool:
        last, own = self.events[-1], _tools(self.events)
        cited = None if self.cited is None else _tools(self.cited)
        checks: dict[str, Callable[..., object]] = {
            "Human oversight is recommended": lambda: True,  # advice, not a claim
            "It does not vouch for this run's steps": lambda: True,
            "This run ended in error": lambda: outcome(self.events) == "error",
            "A review of this run failed": lambda: _failed(self.events, "review"),
            "A retry has mended the failure": self._was_retried,
            "The plan turned tactical": lambda: last.get("mode") == "tactical",
            f"The policy {_NAME} was violated": lambda name: (
                last["name"] == name and _failed([last], "policy")
            ),
            f"A decision was taken with confidence {_FIGURE}": lambda figure: (
                last["type"] == "decision" and _agrees(figure, last["confidence"])
            ),
            f"The action {_NAME} is outside the plan": lambda name: (
                last["name"] == name and name not in _plans(self.events)[-1]["steps"]
            ),
            f"Running PEI fell from {_FIGURE} to {_FIGURE}": self._drifted,
            f"(?:Recovery has begun from|There was) a failure of type {_NAME}": self._has_failure,
            f"A similar task succeeded in {_PRECEDENT}": self._cites,
            f"On a similar task, {_PRECEDENT} met this type of failure": lambda *said: (
                self._cites(*said) and _recovery(self.cited or [], self._failure_type())
            ),
            f"It recovered using {_TOOLS}": lambda said: (
                _names(said) == _recovery(self.cited or [], self._failure_type())
            ),
            f"(?:It|As a guide for getting back on course, it) used {_TOOLS}": lambda said: (
                _names(said) == cited
            ),
            f"This run reuses its tool sequence: {_TOOLS}": lambda said: (
                _names(said) == cited == own
            ),
            f"So far this run follows its tool sequence: {_TOOLS}": lambda said: (
                _names(said) == cited and own == _names(said)[: len(own)]
            ),
            f"That run took a different course, using {_TOOLS}": lambda said: (
                _names(said) == cited != own
            ),
            "No certified precedent is similar enough to this task": lambda: not self._similar(),
            "No certified precedent recovered from this type of failure on a similar task": (
                lambda: not any(_recovery(each, self._failure_type()) for each in self._similar())
            ),
        }
        for pattern, check in checks.items():
            if found := re.fullmatch(pattern + r"\.", sentence):
                return bool(check(*found.groups()))
        return False

    def _failure_type(self) -> str | None:
        last = self.events[-1]
        return self.failure or (_kind(last) if _failed([last], "policy") else None)

    def _has_failure(self, kind: str) -> bool:
        self.failure = kind
        return kind in map(_kind, _failed(self.events, "tool", "policy"))

    def _was_retried(self) -> bool:
        """By the time of the explanation, which may be later than its head."""
        all_told = self.evidence.episodes[self.events[0]["episode"]]
        events = [each for each in all_told if each["index"] < self.index]
        kind = self.failure or _kind(self.events[-1])
        failed = {e["id"]: e["name"] for e in _failed(events, "tool") if _kind(e) == kind}
        return any(
            failed.get(id) == e.get("name")
            for e in _succeeded(events)
            for id in e.get("recovers", ())
        )

    def _drifted(self, peak: str, now: str) -> bool:
        running = _running_pei(self.events)
        return bool(running) and _agrees(peak, max(running)) and _agrees(now, running[-1])

    def _cites(self, name: str, similarity: str, said_pei: str, frr: str | None, ti: str) -> bool:
        evidence = self.evidence
        if name == self.events[0]["episode"] or not evidence.is_certified(name, self.index):
            return False
        self.cited = cited = evidence.episodes[name]
        cosine = evidence.similarity(self.events, cited)
        return (
            cosine >= evidence.limits["similarity"]
            and _agrees(similarity, cosine)
            and _agrees(said_pei, pei(cited))
            and _agrees(frr, _frr(cited))
            and _agrees(ti, _ti(cited))
        )

    def _similar(self) -> list[list[Event]]:
        return self.evidence.precedents(self.events, self.index)


def outcome(events: list[Event]) -> str | None:
    return next((e.get("status") for e in events[::-1] if e["type"] == "episode.ended"), None)


def pei(events: list[Event]) -> float:
    return min(1.0, len(events[0]["steps"]) / len(_tools(events)))


def _frr(events: list[Event]) -> float | None:
    failures = {event["id"] for event in _failed(events, "tool", "policy")}
    recovered = {id for event in _succeeded(events) for id in event.get("recovers", ())}
    return len(failures & recovered) / len(failures) if failures else None


def _ti(events: list[Event]) -> float:
    ids = {event["id"] for event in events}
    calls = [event for event in events if event["type"] == "tool"]
    sequence = [
        events[0]["type"] == "episode.started",
        any(event["type"] == "episode.ended" for event in events),
        all(parent in ids for event in events for parent in event.get("parents", ())),
        not any(event.get("dropped") for event in events),
    ]
    shown = ["input" in c["data"] and bool({"output", "error"} & set(c["data"])) for c in calls]
    facts = [bool(outcome(events)), "steps" in events[0], all("name" in call for call in calls)]
    return 1 + 4 * sum(sum(share) / len(share) for share in (sequence, shown, facts)) / 3


def _running_pei(events: list[Event]) -> list[float]:
    """After each action: those that took a step still left in a plan, over all so far."""
    latest: Counter[str] = Counter()
    own: dict[str | None, Counter[str]] = {}
    advanced, series = 0, []
    for event in events:
        if "steps" in event:
            latest = own[event.get("agent")] = Counter(event["steps"])
        elif event["type"] == "tool":
            plans = (own.get(event["agent"], latest), latest)
            left = next((plan for plan in plans if plan[event["name"]]), None)
            if left and event["status"] == "ok":
                left[event["name"]] -= 1
                advanced += 1
            series.append(advanced / (len(series) + 1))
    return series


def _recovery(events: list[Event], kind: str | None) -> list[str]:
    """The tools whose calls say that they recover the first failure of this kind."""
    for failure in _failed(events, "tool", "policy"):
        tools = [e["name"] for e in _succeeded(events) if failure["id"] in e.get("recovers", ())]
        if tools and _kind(failure) == kind:
            return tools
    return []


def _kind(failure: Event) -> str:
    return str(failure.get("error_type") or f"{failure['name']} failed")


def _failed(events: list[Event], *types: str) -> list[Event]:
    return [event for event in events if event["type"] in types and event.get("status") == "error"]


def _succeeded(events: list[Event]) -> list[Event]:
    return [event for event in events if event["type"] == "tool" and event["status"] == "ok"]


def _plans(events: list[Event]) -> list[Event]:
    return [event for event in events if "steps" in event]


def _tools(events: list[Event]) -> list[str]:
    return [event["name"] for event in events if event["type"] == "tool"]


def _names(quoted: str) -> list[str]:
    return re.findall(_NAME, quoted)


def _agrees(said: str | None, value: float | None) -> bool:
    if said is None or value is None:
        return said is value
    return abs(float(said) - value) <= 0.00501  # said to two decimals
