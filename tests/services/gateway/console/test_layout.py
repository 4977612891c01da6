"""The pictures' geometry and the pages' figures, with no browser."""

import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from deedlog.format import times
from deedlog.format.records import Record
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_services.gateway.console import records, wording
from deedlog_services.gateway.console.overview import over_time
from deedlog_services.gateway.console.run.marks import marked
from deedlog_services.gateway.console.swimlanes import LANE, ROW, Box, Edge, Lane, draw
from deedlog_services.pages.passages import Passage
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


def test_an_agent_has_a_lane_in_each_of_its_teams_and_a_team_keeps_its_lanes_together():
    seen = [Lane("a"), Lane("b", "blue"), Lane("c", "red"), Lane("a", "red"), Lane("b", "red")]
    drawn = draw([Box(str(row), lane, "", "", None) for row, lane in enumerate(seen)], [])
    assert [lane.name for lane in drawn.lanes] == ["a", "c", "b", "b"]
    assert drawn.teams == [("red", 3), ("blue", 1)]
    assert [column for column, _ in drawn.rows] == [0, 3, 1, 0, 2]


@given(st.lists(st.integers(0, 10**9), min_size=1))
def test_the_chart_counts_every_episode_in_its_own_period(seconds):
    began = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=each) for each in seconds]
    rows = [{"began": times.stamp(at), "outcome": "ok", "certified": False} for at in began]
    bars = over_time(rows)
    assert len(bars) <= 30 and sum(bar.total for bar in bars) == len(began)
    assert [it.is_partial for it in over_time(rows, True)] == [it is bars[0] for it in bars]
    for bar in bars:
        assert bar.total == sum(
            times.parse(bar.since) <= at < times.parse(bar.until) for at in began
        )


def test_figures_are_not_rounded_into_something_else():
    assert [wording.percent(x) for x in (0, 0.004, 0.996, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert wording.number(2**63 - 1) == "9,223,372,036,854,775,807"
    assert [wording.number(x) for x in (100.0, 0.25, 2e-8, 0.0)] == ["100", "0.25", "2e-08", "0"]
    assert [wording.dollars(x) for x in (0, 0.000086, 1234.5)] == [
        "$0.00",
        "$0.000086",
        "$1,234.50",
    ]
    spans = [wording.lasting(x) for x in (0.0004, 0.25, 4.431, 59.99, 7300)]
    assert spans == ["<1 ms", "250 ms", "4.43 s", "1 min 0 s", "2 h 1 min"]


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


@given(
    st.lists(
        st.sampled_from(["word ", "\n", "1,840.50 ", "x" * 300, "a line\n" * 40]), max_size=60
    ),
    st.lists(st.integers(0, 60), max_size=3),
    st.sampled_from(["prose", "data", "prompt"]),
)
def test_folding_loses_no_character_and_hides_no_evidence(bits, places, style):
    for number, at in enumerate(places):
        bits.insert(at, f" owed 7{number}.25 EUR ")
    text = "".join(bits)
    quotes = [(n, {"text": f"owed 7{n}.25 EUR", "value": f"7{n}.25"}) for n in range(len(places))]
    [found] = marked([Passage("", text, style)], quotes)
    assert "".join(it.text for each in found.stretches for it in each.pieces) == text.rstrip()
    shown = (it for each in found.stretches if not each.folded for it in each.pieces)
    assert {it.quotes: it.text for it in shown if it.quotes} == {
        (n,): q["value"] for n, q in quotes
    }
