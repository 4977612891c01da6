"""The moves of a run: a call, or something that an agent said."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import (
    CREATE,
    DEED_OF,
    LIGHT_VERBS,
    SEND,
    Deed,
    base_of,
    bases_in,
    deeds_named,
    word_set,
)
from deedlog_models.calls.effects import CallNature, nature_of
from deedlog_models.concerns.run import results
from deedlog_models.concerns.run.authors import by_author, channel_of
from deedlog_models.concerns.run.passages import RunPassage
from deedlog_models.episodes.model import Node
from deedlog_models.values.texts import texts

_MESSAGE_FIELDS = word_set("body text message content html comment")
_UNSENT = word_set("draft preview")


@dataclass(eq=False)
class RunMove(ABC):
    """One step in which an agent put something out. `position` is its place in the run."""

    node: Node
    position: int

    @property
    def agent(self) -> str:
        return self.node.event.agent or "the agent"

    @property
    @abstractmethod
    def said(self) -> list[RunPassage]:
        """What the agent put out: its words, or a call's arguments."""

    @property
    def words(self) -> list[RunPassage]:
        """The prose that somebody is to read: a speech, or a message that a call sends."""
        return self.said

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys of all the values that the agent put out."""
        mentions = (mention for passage in self.said for mention in passage.mentions)
        return frozenset(
            key for mention in mentions for key in (*mention.spelt.keys, *mention.spelt.parts)
        )

    @cached_property
    def text(self) -> str:
        return "\n".join(passage.prose for passage in self.said)


@dataclass(eq=False)
class Speech(RunMove):
    """An agent's words, to the person or to another agent."""

    passages: list[RunPassage] = field(default_factory=list)
    is_answer: bool = False  # the last thing said before the person's turn, or before the end

    @property
    def said(self) -> list[RunPassage]:
        return self.passages


@dataclass(eq=False)
class RunCall(RunMove):
    """A call of a tool, a retrieval, or a read or write of memory."""

    @property
    def name(self) -> str:
        event = self.node.event
        return event.name or ("its memory" if event.type == "memory" else f"a {event.type}")

    @property
    def has_result(self) -> bool:
        return not {"output", "value", "error"}.isdisjoint(self.node.data)

    @cached_property
    def nature(self) -> CallNature:
        event = self.node.event
        nature = nature_of(event.name, self.node.data.get("input"))
        if event.type == "memory":
            return CallNature("changes" if event.generated else "looks", nature.words | {"memory"})
        if event.type == "delegation":
            return nature._replace(effect="unknown")
        return nature._replace(effect="looks") if event.type == "retrieval" else nature

    @property
    def is_change(self) -> bool:
        return self.nature.effect == "changes"

    @property
    def is_look(self) -> bool:
        return self.nature.effect == "looks"

    @property
    def is_draft(self) -> bool:
        return bool(self.nature.words & _UNSENT) and "send" not in self.nature.words

    @cached_property
    def deeds(self) -> frozenset[Deed]:
        """What the call does. Beside a verb such as "cancel", "booking" names no deed."""
        if self.is_look or self.is_draft:
            return frozenset()
        verb = self.nature.verb
        is_light = verb in ("", "apply", "start", "launch", "put", *LIGHT_VERBS)
        is_light |= DEED_OF.get(verb) in (CREATE, SEND)
        return deeds_named(self.nature.words if is_light else [base_of(verb)])

    @cached_property
    def _arguments(self) -> list[RunPassage]:
        name = "value" if self.node.event.type == "memory" and self.is_change else "input"
        leaves = texts(self.node.data.get(name), name, flags=True)
        return [RunPassage(self.node, leaf, self.position, "agent") for leaf in leaves]

    @property
    def said(self) -> list[RunPassage]:
        return self._arguments

    @property
    def words(self) -> list[RunPassage]:
        is_sent = SEND in self.deeds
        return [text for text in self.said if is_sent and text.label & _MESSAGE_FIELDS]

    @cached_property
    def result(self) -> list[RunPassage]:
        names = ["value" if self.node.event.type == "memory" and self.is_look else "output"]
        names += ["error"] * ("output" not in self.node.data)
        leaves = [
            leaf for name in names for leaf in texts(self.node.data.get(name), name, flags=True)
        ]
        given = [passage.leaf for passage in self.said]
        channel = channel_of(self.nature.words, given, is_json=len(leaves) > 3)
        return [
            RunPassage(self.node, part, self.position, author)
            for leaf in leaves
            for part, author in by_author(leaf, "records" if self.is_change else channel)
            if part.text
        ]

    @cached_property
    def result_keys(self) -> frozenset[str]:
        mentions = (mention for passage in self.result for mention in passage.mentions)
        return frozenset(key for mention in mentions for key in mention.spelt.keys)

    @cached_property
    def content_words(self) -> frozenset[str]:
        """The words in the labels and short texts of the arguments and the result."""
        passages = (*self.said[:200], *self.result[:200])
        return bases_in(
            " ".join(
                " ".join(map(str, text.leaf.path[1:])) + " " + text.text[:300]
                for text in passages
                if text.text != "false"
                and not (text.author == "agent" and text.label & _MESSAGE_FIELDS)
            )
        )

    @cached_property
    def refusal(self) -> Quote | None:
        """The passage that shows that the call failed or did nothing."""
        is_test = "test" in self.nature.words
        is_own_report = is_test or not self.is_look or self.node.failed
        sign = results.sign_of_no_effect(self.result, self.nature.words) if is_own_report else None
        return sign or (self.result[0].quote() if self.node.failed and self.result else None)

    @property
    def succeeded(self) -> bool:
        return not (self.node.failed or self.refusal)

    @property
    def is_acknowledged(self) -> bool:
        """Whether the result says that something was done, or has nothing to say."""
        return self.succeeded and (not self.result or results.acknowledges(self.result))

    @cached_property
    def new_ids(self) -> frozenset[str]:
        """The ids in the result that the call did not send, such as that of a new record."""
        made = (
            value.key
            for text in self.result
            for value in text.mentions
            if value.kind == "id"
            or text.label & {"id", "number"}
            or text.text.endswith("#", 0, value.spelt.start)
        )
        return frozenset(made) - self.keys

    def quote_result(self) -> tuple[Quote, ...]:
        """Quote the part of the result that says most: a new id, or else its longest text."""
        fields = self.result[:20]
        telling = (
            text for text in fields if any(value.key in self.new_ids for value in text.mentions)
        )
        best = next(telling, None) or max(fields, key=lambda text: len(text.text), default=None)
        return (best.quote(),) if best else ()

    def quote(self) -> tuple[Quote, ...]:
        """Quote the arguments that say most about the call."""
        telling = [text for text in self.said if text.mentions and not text.is_prose] or self.said
        quotes = {quote["text"]: quote for quote in (text.quote() for text in telling[:2])}
        return tuple(quotes.values())
