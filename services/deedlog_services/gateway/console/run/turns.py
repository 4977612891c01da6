"""An episode's steps as a conversation, and along its time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog.format import times
from deedlog_models.episodes.model import EpisodeGraph, Node, total
from deedlog_models.summaries import prices
from deedlog_services.gateway.console.run.marks import MOST, Marked, marked
from deedlog_services.pages.passages import Conversation, Passage

_TURNS, _CHARACTERS = 400, 800_000  # of one part of a conversation


class Spent(NamedTuple):
    """What a step or a run took. A time is its sender's."""

    began: datetime | None
    seconds: float | None
    tokens: tuple[float | None, float | None]  # in and out
    cost: float | None
    is_estimated: bool
    models: list[str]


class Spending:
    def __init__(self, episode: EpisodeGraph) -> None:
        self._episode = episode
        self._estimates = prices.estimates(episode)
        nodes = [node for node in (episode.start, *episode.steps, episode.end) if node]
        moments = [each for node in nodes for each in _moments(node)]
        self.began, self.ended = min(moments, default=None), max(moments, default=None)
        self.seconds = (max(moments) - min(moments)).total_seconds() if moments[1:] else None

    def of(self, node: Node) -> Spent:
        moments, usage = _moments(node), node.event.usage
        seconds = (moments[1] - moments[0]).total_seconds() if moments[1:] else None
        tokens = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
        guessed, model = self._estimates.get(node.id), prices.model_of(node)
        cost = total([usage.cost_usd if usage else None, guessed])
        began = moments[0] if moments else None
        return Spent(began, seconds, tokens, cost, guessed is not None, [model] if model else [])

    @property
    def whole(self) -> Spent:
        usage, guessed = self._episode.usage, total(self._estimates.values())
        tokens = usage.get("input_tokens"), usage.get("output_tokens")
        models = filter(None, dict.fromkeys(map(prices.model_of, self._episode.steps)))
        cost = total([usage.get("cost_usd"), guessed])
        return Spent(self.began, self.seconds, tokens, cost, guessed is not None, list(models))

    def offset(self, spent: Spent) -> float | None:
        return (spent.began - self.began).total_seconds() if spent.began and self.began else None


def _moments(node: Node) -> list[datetime]:
    return [times.parse(each) for each in (node.event.started, node.event.time) if each]


@dataclass(frozen=True)
class Part:
    """One of the pages that an episode's steps take."""

    number: int
    count: int
    nodes: Sequence[Node]

    @classmethod
    def chosen(
        cls, parts: Sequence[Sequence[Node]], number: int | None, step: str | None
    ) -> "Part":
        holding = (at for at, it in enumerate(parts, 1) if any(node.id == step for node in it))
        number = min(number or next(holding, 1), len(parts) or 1)
        return cls(number, len(parts) or 1, parts[number - 1] if parts else ())


class Turns:
    def __init__(self, nodes: Sequence[Node], quotes: Sequence[Quote]) -> None:
        self._nodes = nodes
        self._quotes: dict[tuple[str, str], list[tuple[int, Quote]]] = defaultdict(list)
        for number, quote in enumerate(quotes):
            self._quotes[quote["episode"], quote["event"]].append((number, quote))
        conversation = Conversation()
        self._passages: dict[str, list[Passage]] = {}
        for node in nodes:
            own = (
                it for _, it in self._quotes[node.place] if it["at"].startswith(("/in", "/text"))
            )
            keep = [each.get("value") or each["text"] for each in own]
            type, agent = node.event.type, node.event.agent
            self._passages[node.id] = conversation.passages(type, agent, node.data, keep)

    def parts(self) -> Iterator[list[Node]]:
        part, room = list[Node](), _CHARACTERS
        for node in self._nodes:
            size = sum(min(len(each.text), MOST) + 200 for each in self._passages[node.id])
            if part and (len(part) == _TURNS or size > room):
                yield part
                part, room = [], _CHARACTERS
            part.append(node)
            room -= size
        yield part

    def of(self, node: Node) -> list[Marked]:
        return marked(self._passages[node.id], self._quotes[node.place])
