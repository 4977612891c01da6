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

_MAX_TURNS, _MAX_CHARACTERS = 400, 800_000  # of one part of a conversation


class Spent(NamedTuple):
    """The time, tokens and cost of a step or a run. Times are by the sender's clock."""

    began: datetime | None
    seconds: float | None
    tokens: tuple[float | None, float | None]  # in and out
    cost: float | None
    is_estimated: bool
    models: list[str]


class Spending:
    """Works out the time, tokens and cost of an episode and of each of its steps."""

    def __init__(self, episode: EpisodeGraph) -> None:
        self._episode = episode
        self._estimates = prices.estimates(episode)
        nodes = [node for node in (episode.start, *episode.steps, episode.end) if node]
        moments = [moment for node in nodes for moment in _moments(node)]
        self.began, self.ended = min(moments, default=None), max(moments, default=None)
        self.seconds = (max(moments) - min(moments)).total_seconds() if moments[1:] else None

    def of(self, node: Node) -> Spent:
        """What one step took. Its cost includes any estimate made from its model's prices."""
        moments, usage = _moments(node), node.event.usage
        seconds = (moments[1] - moments[0]).total_seconds() if moments[1:] else None
        tokens = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
        estimate, model = self._estimates.get(node.id), prices.model_of(node)
        cost = total([usage.cost_usd if usage else None, estimate])
        began = moments[0] if moments else None
        return Spent(began, seconds, tokens, cost, estimate is not None, [model] if model else [])

    @property
    def whole(self) -> Spent:
        """What the whole episode took."""
        usage, estimate = self._episode.usage, total(self._estimates.values())
        tokens = usage.get("input_tokens"), usage.get("output_tokens")
        models = filter(None, dict.fromkeys(map(prices.model_of, self._episode.steps)))
        cost = total([usage.get("cost_usd"), estimate])
        return Spent(self.began, self.seconds, tokens, cost, estimate is not None, list(models))

    def offset(self, spent: Spent) -> float | None:
        """How many seconds after the episode's beginning a step began, if both are known."""
        return (spent.began - self.began).total_seconds() if spent.began and self.began else None


def _moments(node: Node) -> list[datetime]:
    return [times.parse(stamp) for stamp in (node.event.started, node.event.time) if stamp]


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
        """The part with this `number`, or else the one that holds `step`, or else the first."""
        holding = (
            position
            for position, nodes in enumerate(parts, 1)
            if any(node.id == step for node in nodes)
        )
        number = min(number or next(holding, 1), len(parts) or 1)
        return cls(number, len(parts) or 1, parts[number - 1] if parts else ())


class Turns:
    """An episode's steps as the turns of a conversation, with the quoted evidence marked."""

    def __init__(self, nodes: Sequence[Node], quotes: Sequence[Quote]) -> None:
        self._nodes = nodes
        self._quotes: dict[tuple[str, str], list[tuple[int, Quote]]] = defaultdict(list)
        for number, quote in enumerate(quotes):
            self._quotes[quote["episode"], quote["event"]].append((number, quote))
        conversation = Conversation()
        self._passages: dict[str, list[Passage]] = {}
        for node in nodes:
            prompt_quotes = (
                quote
                for _, quote in self._quotes[node.place]
                if quote["at"].startswith(("/in", "/text"))
            )
            keep = [quote.get("value") or quote["text"] for quote in prompt_quotes]
            type, agent = node.event.type, node.event.agent
            self._passages[node.id] = conversation.passages(type, agent, node.data, keep)

    def parts(self) -> Iterator[list[Node]]:
        """Split the steps into pages, each limited in its number of turns and of characters."""
        part, room = list[Node](), _MAX_CHARACTERS
        for node in self._nodes:
            size = sum(min(len(passage.text), MOST) + 200 for passage in self._passages[node.id])
            if part and (len(part) == _MAX_TURNS or size > room):
                yield part
                part, room = [], _MAX_CHARACTERS
            part.append(node)
            room -= size
        yield part

    def of(self, node: Node) -> list[Marked]:
        """One step's passages, with their values and evidence marked."""
        return marked(self._passages[node.id], self._quotes[node.place])
