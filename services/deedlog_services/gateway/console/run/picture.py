"""An episode's steps as boxes in lanes, and what is to be said of each step in any view."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from deedlog_models.episodes.model import EpisodeGraph, Node
from deedlog_models.episodes.reviews import unanswered, verdicts
from deedlog_services.gateway.console.swimlanes import Box, Edge, Lane, Picture, draw
from deedlog_services.gateway.console.wording import gist

BANDS = {"episode.started": "Started", "episode.ended": "Ended"}
_NOTE_FIELDS = ("text", "reason", "rationale", "error", "goal", "output", "value", "input")

Found = dict[str, Any]


class StepTags:
    """What the record and the attribution say of each step."""

    def __init__(
        self,
        episode: EpisodeGraph,
        fault: Found | None,
        path: list[Found],
        concerns: Sequence[Found] = (),
    ) -> None:
        self._concerns = {concern["index"]: "concern began" for concern in concerns}
        self._concerns |= {concern["seen"]["index"]: "concern" for concern in concerns}
        self.episode, self.path = episode, path
        self._fault = fault if fault and fault["episode"] == episode.name else None
        self._on_path = {step["event"] for step in path if step["episode"] == episode.name}
        judged = verdicts(episode)
        self.rejections = {id: unanswered(episode, reviews) for id, reviews in judged.items()}

    def of(self, node: Node) -> tuple[tuple[str, ...], str | None]:
        """A step's CSS styles, and a tag such as "failed" that says the same in a word."""
        has_failed, tag = node.failed and not node.halt, node.halt
        styles = ["path"] * (node.id in self._on_path) + ["failed"] * has_failed
        if has_failed and node.event.type not in BANDS:
            tag = "failed" + "?" * ("status" in node.event.inferred)
        if recovery := self.episode.recoveries.get(node.id):
            styles.append("recovered")
            tag = "recovered?" if recovery.inferred else "recovered"
        if node.is_step and self.rejections.get(node.id):
            styles, tag = [*styles, "failed"], "rejected"
        if node.index in self._concerns:
            styles, tag = [*styles, "suspect"], tag or self._concerns[node.index]
        if self._fault and self._fault["event"] == node.id:
            tag = "fault" if self._fault["basis"] == "recorded" else "suspect"
            styles.append(tag)
        return tuple(dict.fromkeys(styles)), tag


def picture(standing: StepTags, nodes: Sequence[Node], href: Callable[[str], str]) -> Picture:
    """Draw steps as swimlanes. `href` gives the address that a step's id links to."""
    boxes = [_box(node, href(node.id), *standing.of(node)) for node in nodes]
    return draw(boxes, _edges(standing.episode, nodes, standing.path))


def _box(node: Node, href: str, styles: tuple[str, ...], tag: str | None) -> Box:
    event, (agent, role, team) = node.event, node.party
    if event.type in BANDS:
        lane, title, note = None, BANDS[event.type], _short_note(node)
        title += f": {event.status}{'?' * ('status' in event.inferred)}" if event.status else ""
    else:
        lane = Lane(agent or "", team, role)
        title = f"→ {', '.join(event.to)}" if event.to else event.name or event.type
        says = event.error_type or _short_note(node)
        note = says if title == event.type else " · ".join(filter(None, (event.type, says)))
    return Box(node.id, lane, title, note, href, styles, tag, node.index)


def _short_note(node: Node) -> str:
    if node.record.content is None:
        return "content erased"
    if node.event.steps and node.event.type == "plan":
        return gist(", ".join(node.event.steps), 80)
    values = (node.data.get(key) for key in _NOTE_FIELDS)
    limit = 160 if node.event.type in BANDS else 80
    return next((gist(value, limit) for value in values if value not in (None, "")), "")


def _edges(episode: EpisodeGraph, nodes: Sequence[Node], path: list[Found]) -> Iterator[Edge]:
    hops = {
        (cause["event"], effect["event"])
        for cause, effect in pairwise(path)
        if cause["episode"] == effect["episode"] == episode.name
    }
    for node in nodes:
        for link in node.links:
            if link.to.episode == episode.name:
                yield Edge(link.to.id, node.id, link.inferred, (link.to.id, node.id) in hops)
