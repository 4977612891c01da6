"""Episodes as DOT and Mermaid. Arrows run from cause to effect, and inferred ones are dashed."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from deedlog_models.episodes.model import EpisodeGraph, EventRef


class _Shape(NamedTuple):
    """A node of a diagram: its id, the lines of its label and its style."""

    id: str
    lines: tuple[str, ...]
    style: str  # a key of `_DOT` and of `_MERMAID`


_Arrow = tuple[str, str, bool]  # its cause, its effect, and whether it is inferred
_SHOWN = ("type", "name", "agent", "role", "team", "status")  # the fields in an event's box
_DOT = {
    "event": "",
    "failed": ', color="#b3261e", fontcolor="#b3261e"',
    "artifact": ", shape=ellipse",
    "outside": ", style=dashed",
}
_MERMAID = {
    "event": '["{}"]',
    "failed": '["{}"]:::failed',
    "artifact": '(["{}"])',
    "outside": '["{}"]:::outside',
}


def comment(mark: str, checkpoint: str) -> str:
    """The comment that names an export's checkpoint, with `mark` at the start of each line."""
    lines = ["Deedlog export, at this checkpoint:", *checkpoint.splitlines()]
    # Mermaid takes a mark with nothing after it for a node.
    return "".join(f"{mark} | {line}".rstrip() + "\n" for line in lines)


def _id(*names: str) -> str:
    return "n" + sha256("\n".join(names).encode()).hexdigest()[:16]


def _draw(episode: EpisodeGraph) -> tuple[list[_Shape], list[_Arrow]]:
    shapes: dict[str, _Shape] = {}
    arrows: dict[_Arrow, None] = {}

    def shape(names: tuple[str, ...], style: str, *lines: str | None) -> str:
        id = _id(episode.name, *names)
        shapes.setdefault(id, _Shape(id, tuple(filter(None, lines)), style))
        return id

    def event(place: EventRef) -> str:
        return shape(place, "outside", place.id, f"in {place.episode}")

    for node in episode.nodes.values():
        party = ", ".join(filter(None, node.party))
        what = " ".join(filter(None, (node.event.type, node.event.name)))
        style, status = (
            ("failed", "error") if node.failed and not node.halt else ("event", node.halt)
        )
        guessed = ", ".join(field for field in node.event.inferred if field in _SHOWN)
        lines = (f"{node.id}: {what}", party, status, guessed and f"inferred: {guessed}")
        here = shape(node.place, style, *lines)
        for link in node.links:
            if link.via != "artifact":
                arrows[event(link.to), here, link.inferred] = None
        for place in node.missing:
            gap = shape(place, "outside", place.id, f"missing from {place.episode}")
            arrows[gap, here, False] = None
        for use in node.uses:
            maker, name = use.producer, use.artifact.id
            version = shape((*(maker.to if maker else ("", "")), name), "artifact", name)
            arrows[version, here, bool(maker and maker.inferred)] = None
            if maker:
                arrows[event(maker.to), version, False] = None
        for made in node.event.generated:
            arrows[here, shape((*node.place, made.id), "artifact", made.id), False] = None
    return list(shapes.values()), list(arrows)


def _dot(episodes: Iterable[EpisodeGraph], checkpoint: str) -> Iterator[str]:
    def label(*lines: str) -> str:
        escaped = (re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in lines)
        return 'label="' + "\\n".join(escaped) + '"'

    yield comment("//", checkpoint) + "digraph deedlog {\n  node [shape=box];\n"
    for episode in episodes:
        shapes, arrows = _draw(episode)
        title = label(f"{episode.name}: {episode.outcome}")
        lines = [f"  subgraph cluster_{_id(episode.name)} {{", f"    {title};"]
        lines += [f"    {shape.id} [{label(*shape.lines)}{_DOT[shape.style]}];" for shape in shapes]
        lines += [
            f"    {cause} -> {effect}{' [style=dashed]' * inferred};"
            for cause, effect, inferred in arrows
        ]
        yield "\n".join(lines) + "\n  }\n"
    yield "}\n"


def _mermaid(episodes: Iterable[EpisodeGraph], checkpoint: str) -> Iterator[str]:
    def label(*lines: str) -> str:
        unsafe = re.compile(r"[^\w ,.-]|(?<![^\W_])_|_(?![^\W_])")
        return "<br>".join(unsafe.sub(lambda match: f"#{ord(match[0])};", line) for line in lines)

    yield "flowchart TD\n" + comment("%%", checkpoint)
    yield "  classDef failed stroke:#b3261e,color:#b3261e\n  classDef outside stroke-dasharray:4\n"
    for episode in episodes:
        shapes, arrows = _draw(episode)
        title = label(f"{episode.name}, {episode.outcome}")
        lines = [f'  subgraph {_id(episode.name)} ["{title}"]']
        lines += [
            f"    {shape.id}{_MERMAID[shape.style].format(label(*shape.lines))}" for shape in shapes
        ]
        lines += [
            f"    {cause} {'-.->' if inferred else '-->'} {effect}"
            for cause, effect, inferred in arrows
        ]
        yield "\n".join(lines) + "\n  end\n"


WRITERS = {"dot": _dot, "mermaid": _mermaid}
