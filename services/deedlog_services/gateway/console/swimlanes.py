"""Lays boxes out in lanes, one box to a row, and routes their links so that none crosses a box.

Time runs downwards. A lane is 100 units wide and is stretched to fit; heights are in pixels, and
match pictures.css. An inferred link never shares a stretch with a recorded one, which would hide
its dashes.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LANE, ROW = 100, 46
_HALF_WIDTH, _HALF_HEIGHT = 41, 17
_CORNER_X, _CORNER_Y = 3, 5

Point = tuple[float, float]


class Lane(NamedTuple):
    """A column of the picture. It is usually that of one agent in one team."""

    name: str
    team: str | None = None
    role: str | None = None
    is_agent: bool = True


@dataclass(frozen=True, slots=True)
class Box:
    """One step or artifact in the picture, which has a row to itself."""

    key: str
    lane: Lane | None  # None: across all lanes
    title: str
    note: str
    href: str | None
    styles: tuple[str, ...] = ()
    tag: str | None = None  # in words, whatever the styles say in colour
    index: int | None = None


@dataclass(frozen=True, slots=True)
class Edge:
    """A link between two boxes, given by their keys. `on_path` marks the path of a fault."""

    cause: str
    effect: str
    inferred: bool
    on_path: bool = False


@dataclass(frozen=True)
class Picture:
    """A finished layout, ready for a template to draw."""

    lanes: list[Lane]
    teams: list[tuple[str | None, int]]  # each with its number of lanes
    rows: list[tuple[int | None, Box]]  # each with its lane's number
    edges: list[tuple[Edge, str, tuple[int, int]]]  # each with its SVG path and its two rows

    @property
    def view_box(self) -> str:
        return f"0 0 {max(1, len(self.lanes)) * LANE} {len(self.rows) * ROW}"


def draw(boxes: Sequence[Box], edges: Iterable[Edge]) -> Picture:
    """Lay the boxes out in the order given, and route the edges that join two of them.

    An agent has a lane in each team that it acts for. A box with no team goes in the lane of the
    agent's first team.
    """
    given = [box.lane for box in boxes if box.lane]
    first_team = {lane.name: lane.team for lane in reversed(given) if lane.team}

    def key(lane: Lane) -> Lane:
        return lane._replace(team=lane.team or first_team.get(lane.name), role=None)

    roles = {key(lane): lane.role for lane in reversed(given) if lane.role}
    seen = dict.fromkeys(map(key, given))
    teams = Counter(lane.team for lane in seen)
    rank = {team: position for position, team in enumerate(teams)}
    column = {
        lane: position
        for position, lane in enumerate(sorted(seen, key=lambda lane: rank[lane.team]))
    }
    lanes = [lane._replace(role=roles.get(lane)) for lane in column]
    rows = [(column[key(box.lane)] if box.lane else None, box) for box in boxes]

    router = _Router([lane_number for lane_number, _ in rows])
    row_of = {box.key: row for row, box in enumerate(boxes)}
    drawn = []
    for edge in sorted(edges, key=lambda edge: edge.on_path):  # the path lies on top
        if edge.cause in row_of and edge.effect in row_of:
            ends = row_of[edge.cause], row_of[edge.effect]
            drawn.append((edge, _rounded_path(router.route(*ends, edge.inferred)), ends))
    return Picture(lanes, list(teams.items()), rows, drawn)


class _Router:
    """Finds a path for each edge that crosses no box."""

    def __init__(self, columns: list[int | None]) -> None:
        self._columns = columns
        self._rows: dict[int | None, list[int]] = defaultdict(list)
        for row, column in enumerate(columns):
            self._rows[column].append(row)

    def route(self, first: int, second: int, inferred: bool) -> list[Point]:
        """The corner points of a path between the boxes in two rows, from the upper one down."""
        top, bottom = sorted((first, second))
        upper, lower = self._columns[top], self._columns[bottom]
        start = upper if upper is not None else lower or 0
        end = lower if lower is not None else start
        x1, x2 = (start + 0.5) * LANE, (end + 0.5) * LANE
        y1, y2 = (top + 0.5) * ROW, (bottom + 0.5) * ROW
        offset = 7 if inferred else 0
        towards = 1 if end > start else -1
        if self._is_clear(end, top, bottom):
            if start == end:
                return [(x1 + offset, y1 + _HALF_HEIGHT), (x1 + offset, y2 - _HALF_HEIGHT)]
            x, y = x2 - towards * (16 + offset), y1 + 3 + offset
            return [(x1 + towards * _HALF_WIDTH, y), (x, y), (x, y2 - _HALF_HEIGHT)]
        if start != end and self._is_clear(start, top, bottom):
            x, y = x1 + towards * (28 + offset), y2 - 3 - offset
            return [(x, y1 + _HALF_HEIGHT), (x, y), (x2 - towards * _HALF_WIDTH, y)]
        # Down the margin of the upper box's lane, which no box reaches.
        x = x1 + towards * (_HALF_WIDTH + (8 if inferred else 3 + top % 2 * 2.5))
        out, back = y1 + 3 + offset, y2 - 3 - offset
        side = x2 + (_HALF_WIDTH if x > x2 else -_HALF_WIDTH)
        head = [(x1 + towards * _HALF_WIDTH, out), (x, out)]
        tail = [(x, back), (side, back)]
        return [
            *([(x, y1 + _HALF_HEIGHT)] if upper is None else head),
            *([(x, y2 - _HALF_HEIGHT)] if lower is None else tail),
        ]

    def _is_clear(self, column: int, top: int, bottom: int) -> bool:
        """Whether a lane has no box strictly between two rows."""
        rows = self._rows[column]
        return bisect_right(rows, top) >= bisect_left(rows, bottom)


def _rounded_path(points: list[Point]) -> str:
    """An SVG path through the points, with rounded corners."""

    def near(corner: Point, other: Point) -> str:
        x = corner[0] + max(-_CORNER_X, min(_CORNER_X, (other[0] - corner[0]) / 2))
        y = corner[1] + max(-_CORNER_Y, min(_CORNER_Y, (other[1] - corner[1]) / 2))
        return _svg_point((x, y))

    corners = (
        f"L{near(corner, before)}Q{_svg_point(corner)} {near(corner, after)}"
        for before, corner, after in zip(points, points[1:], points[2:], strict=False)
    )
    return f"M{_svg_point(points[0])}{''.join(corners)}L{_svg_point(points[-1])}"


def _svg_point(point: Point) -> str:
    return f"{point[0]:.8g},{point[1]:.8g}"
