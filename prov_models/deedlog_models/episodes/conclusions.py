"""The conclusions that the explainer records beside explanations: links, and a judge's opinions.

They have the type `explanation` and a name, since that is a type which every ledger lets the
explainer's key write, and every verifier accepts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, Self, cast

from deedlog.answers.attribution import Opinion
from deedlog.events import Event, Head
from deedlog.format.records import Record
from deedlog.format.strictjson import given
from deedlog.log import Log, Selection, about
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node

LINK, OPINION = "link", "opinion"
_METHOD = 1


def kind_of(event: Event) -> str:
    """The kind of an event: its type or, for an `explanation` with a name, that name."""
    return event.name if event.name and event.type == "explanation" else event.type


def subject_of(record: Record) -> str | None:
    """The episode that a record is a conclusion about, if it is a conclusion."""
    event = record.event
    if kind_of(event) not in ("evaluation", "explanation", "packet", LINK, OPINION):
        return None
    cited = (citation.episode for citation in event.evidence if isinstance(citation, Head))
    return next((name for name in cited if about(name) == event.episode), None)


def link_event(reader: tuple[int, EventRef], writer: tuple[int, EventRef]) -> dict[str, Any]:
    """Build the event that records that one call read what another wrote.

    Each end is a record's index and place. Both are listed as `parents`, so the link is found from
    either episode.
    """
    (read, here), (wrote, _) = reader, writer
    return {
        "episode": about(here.episode),
        "id": f"{LINK}-v{_METHOD}-{read}-{wrote}",
        "type": "explanation",
        "name": LINK,
        "parents": [reader[1]._asdict(), writer[1]._asdict()],
        "inferred": ["parents"],
        "facts": {"method": _METHOD},
        "evidence": [{"episode": here.episode, "head": read}, [wrote, wrote]],
    }


def ends_of(link: Record) -> tuple[EventRef, EventRef]:
    """The call that read, and the call that wrote."""
    reader, writer = (EventRef(ref.episode or "", ref.id) for ref in link.event.parents or ())
    return reader, writer


class AccusedStep(NamedTuple):
    """A step that a model holds to be at fault, with the model's reason."""

    step: EventRef
    reason: str | None  # None once it is erased


@dataclass(frozen=True)
class HeldOpinion:
    """A model's choices of the step at fault. Its reasons are content, and the steps are not."""

    model: str
    choices: list[AccusedStep]
    index: int | None = None

    @classmethod
    def of(cls, record: Record) -> Self:
        facts = record.event.facts or {}
        reasons = record.data.get("reasons") or [None] * len(facts["choices"])
        choices = map(AccusedStep, (EventRef(*choice) for choice in facts["choices"]), reasons)
        return cls(facts["model"], list(choices), record.index)

    @classmethod
    def find(cls, log: Log, event: dict[str, Any]) -> Self | None:
        return cls.of(record) if (record := log.find(event["episode"], event["id"])) else None

    @classmethod
    def recorded(cls, log: Log, episode: EpisodeGraph, target: Node | None) -> Iterator[Self]:
        """The recorded opinions on this target at the episode's current head, the latest first."""
        later = Selection(episode.head, episode=about(episode.name), reverse=True, content=False)
        for record in log.scan(later):
            facts = record.event.facts or {}
            asked = facts.get("head"), facts.get("target")
            if kind_of(record.event) == OPINION and asked == (episode.head, _index(target)):
                yield cls.of(log.record(record.index))

    def event(
        self, read: Iterable[EpisodeGraph], episode: EpisodeGraph, target: Node | None
    ) -> dict[str, Any]:
        """Build the event that records this opinion.

        It quotes every episode that the model read, so it is erased with any part of those.
        """
        heads = {graph.name: graph.head for graph in (episode, *read)}
        cited = [{"episode": name, "head": head} for name, head in heads.items()]
        model = sha256(self.model.encode()).hexdigest()[:12]
        facts = {"method": _METHOD, "model": self.model, "head": episode.head}
        return {
            "episode": about(episode.name),
            "id": f"{OPINION}-v{_METHOD}-{episode.head}-{_index(target)}-{model}",
            "type": "explanation",
            "name": OPINION,
            "facts": facts
            | {"target": _index(target), "choices": [choice.step for choice in self.choices]},
            "evidence": cited[:1],
            "quotes": cited,
            "data": {"reasons": [choice.reason for choice in self.choices]},
        }

    def to_json(self, *, used: bool, content: bool = True) -> Opinion:
        choices = [
            {"episode": step.episode, "event": step.id}
            | ({"opinion": reason} if content and reason is not None else {})
            for step, reason in self.choices
        ]
        note = f"In the opinion of the model {self.model}, {self.choices[0].step.id} is at fault."
        found = {"model": self.model, "used": used, "note": note, "choices": choices}
        return cast(Opinion, found | choices[0] | given(index=self.index))


def _index(target: Node | None) -> int | None:
    return target.index if target else None
