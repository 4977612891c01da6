"""The pictures' geometry and the pages' figures, with no browser."""

import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from deedlog.format import times
from deedlog.format.records import Record
from ledger.folder import Folder
from ledger.sqlite.reader import Reader
from services.gateway.console import records, wording
from services.gateway.console.overview import over_time
from services.gateway.console.swimlanes import LANE, ROW, Box, Edge, Lane, draw
from tests.services.gateway.console import runs
from tests.support.logs import write_log

lanes = st.lists(st.integers(0, 4), min_size=2, max_size=12)


def picture(columns, inferred=False):
    """Every box linked to every later one."""
    boxes = [Box(str(row), Lane(f"agent {at}"), "", "", None) for row, at in enumerate(columns)]
    links = [(a.key, b.key) for row, a in enumerate(boxes) for b in boxes[row + 1 :]]
    return draw(boxes, [Edge(*link, inferred) for link in links])


def stretches(path):
    points = [(float(x), float(y)) for x, y in re.findall(r"([\d.]+),([\d.]+)", path)]
    return [(sorted((a[0], b[0])), sorted((a[1], b[1]))) for a, b in pairwise(points) if a != b]


@given(lanes, st.booleans())
def test_no_link_crosses_a_box(columns, inferred):
    drawn = picture(columns, inferred)
    centres = [((at + 0.5) * LANE, (row + 0.5) * ROW) for row, (at, _) in enumerate(drawn.rows)]
    for _, path, _ in drawn.edges:
        for (left, right), (top, bottom) in stretches(path):
            assert not any(
                left < x + 41 and right > x - 41 and top < y + 17 and bottom > y - 17
                for x, y in centres
            )


@given(lanes)
def test_a_recorded_link_never_hides_an_inferred_ones_dashes(columns):
    def lines(inferred):
        found = (
            each for _, path, _ in picture(columns, inferred).edges for each in stretches(path)
        )
        return {("x", x[0]) if x[0] == x[1] else ("y", y[0]) for x, y in found}

    assert lines(True).isdisjoint(lines(False))


def test_an_agent_has_one_lane_and_a_team_keeps_its_lanes_together():
    seen = [Lane("a"), Lane("b", "blue"), Lane("c", "red"), Lane("a", "red"), Lane("b", "red")]
    drawn = draw([Box(str(row), lane, "", "", None) for row, lane in enumerate(seen)], [])
    assert [lane.name for lane in drawn.lanes] == ["a", "c", "b"]
    assert drawn.teams == [("red", 2), ("blue", 1)]


@given(st.lists(st.integers(0, 10**9), min_size=1))
def test_the_chart_counts_every_episode_in_its_own_period(seconds):
    began = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=each) for each in seconds]
    rows = [{"began": times.stamp(at), "outcome": "ok", "certified": False} for at in began]
    bars = over_time(rows)
    assert len(bars) <= 30 and sum(bar.total for bar in bars) == len(began)
    for bar in bars:
        assert bar.total == sum(
            times.parse(bar.since) <= at < times.parse(bar.until) for at in began
        )


def test_figures_are_not_rounded_into_something_else():
    assert [wording.percent(x) for x in (0, 0.004, 0.996, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert wording.number(2**63 - 1) == "9,223,372,036,854,775,807"
    assert [wording.number(x) for x in (100.0, 0.25, 2e-8, 0.0)] == ["100", "0.25", "2e-08", "0"]


def test_a_damaged_record_is_not_vouched_for(tmp_path):
    write_log(tmp_path, runs.short_run("one", output="true"))
    log = Reader(Folder(tmp_path).database)
    sound = log.find("one", "work")
    assert records.inspect(log, sound, None).covered_by == log.size()
    for leaf, content in (
        (sound.leaf.replace(b"worker", b"walker"), sound.content),
        (sound.leaf, b"{}"),
    ):
        shown = records.inspect(log, Record(sound.index, leaf, sound.salt, content), None)
        assert shown.damage and shown.covered_by is None
