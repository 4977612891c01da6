"""Tells whether a step could have seen what an earlier one held, or ran independently of it."""

from deedlog_models.episodes.content import HISTORY, text_of
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.values.holdings import Holding

_WINDOW = 512  # events; whatever lies further back is taken to be in sight
_IN_WINDOW = (1 << _WINDOW) - 1


class Sight:
    """The recent ancestors of each event. Events must be added in causal order."""

    def __init__(self) -> None:
        self._position: dict[EventRef, int] = {}
        self._ancestors: dict[EventRef, int] = {}  # bit n stands for the event n places earlier
        self._prompt: tuple[Node | None, str] = None, ""

    def add(self, node: Node) -> None:
        at, ancestors = len(self._position), 1
        for link in node.links:
            if link.to in self._position and (distance := at - self._position[link.to]) < _WINDOW:
                ancestors |= self._ancestors[link.to] << distance
        self._position[node.place], self._ancestors[node.place] = at, ancestors & _IN_WINDOW

    def could_see(self, node: Node, holding: Holding) -> bool:
        """Whether the value was given to the run, was held by the same agent or by a step that this
        one depends on, or stands in this step's prompt."""
        holder = holding.node
        distance = self._position[node.place] - self._position[holder.place]
        return (
            holding.how == "given"
            or distance >= _WINDOW
            or bool(self._ancestors[node.place] >> distance & 1)
            or holder.event.agent == node.event.agent
            or holder.event.episode != node.event.episode
            or HISTORY in node.data
            or holding.value.written in self._prompt_of(node)
        )

    def _prompt_of(self, node: Node) -> str:
        if self._prompt[0] is not node:
            parts = [node.data.get("instructions"), node.data.get("input")]
            self._prompt = node, text_of(parts) if node.event.type == "model" else ""
        return self._prompt[1]
