import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.events import Event
from deedlog.format import acts
from deedlog.format.erasures import Ranges, erased_in, erasures
from deedlog.log import Tag, tags
from deedlog.proofs import verify_proof
from deedlog_ledger.erasure import planning
from deedlog_ledger.sqlite.reader import Reader
from tests.support.harness import eventually
from tests.support.operator import files_with, readings_of, start, step

pairs = st.tuples(st.integers(0, 60), st.integers(0, 6)).map(lambda p: (p[0], p[0] + p[1]))


@given(st.lists(pairs), pairs)
def test_ranges_are_a_set_of_indexes(ranges, probe):
    expected = {index for first, last in ranges for index in range(first, last + 1)}
    built = Ranges()
    for each in ranges:
        built.add(*each)
    assert list(built.indexes()) == sorted(expected)
    assert list(built) == list(Ranges(ranges)) == list(Ranges.of(expected))
    assert built.overlaps(*probe) == any(probe[0] <= index <= probe[1] for index in expected)


@given(st.lists(st.integers(0, 2**62) | st.integers(0, 70_000), min_size=3, max_size=3).map(sorted))
def test_a_quoted_range_is_found_from_any_index_in_it(indexes):
    first, inside, last = indexes
    filed = tags(Event(episode="deedlog:x", id="1", type="span", quotes=[(first, last)]))
    assert len(filed) <= 2
    assert filed & Tag.cites(inside, inside)


def test_content_goes_and_its_proof_stays(operator):
    gone, _ = operator.put(event := step(1, text="SECRET"), step(2, text="kept"))
    leaf = operator.log.record(gone).leaf
    operator.erase(record=gone)
    record = operator.log.record(gone)
    assert (record.leaf, record.salt, record.content) == (leaf, None, None)
    verify_proof(str(operator.log.prove_inclusion(gone)), leaf, operator.pinned)
    again, other = operator.send(event, step(1, text="SECRET", name="changed"))
    assert (again.status, again.index, other.status) == ("duplicate", gone, "rejected")
    assert operator.texts() == {"kept"}
    assert files_with(operator.folder.root, "SECRET") == []
    assert not operator.plan(record=gone)


def test_quotes_are_followed_transitively_and_no_further(operator):
    first, second = operator.put(step(1, text="first"), step(2, text="second"))
    [direct] = operator.put(operator.conclusion("direct", "other", "direct", [second, second]))
    operator.put(
        operator.conclusion("indirect", "third", "indirect", [direct, direct]),
        operator.conclusion("by head", "other", "by head", {"episode": "e", "head": second}),
        operator.conclusion("early head", "e", "early head", {"episode": "e", "head": first}),
        operator.conclusion("neighbour", "e", "neighbour", [first, first]),
    )
    assert operator.erase(record=second).to_json()["count"] == 4
    assert operator.texts() == {"first", "early head", "neighbour"}
    assert len(list(erasures(operator.log))) == 1


def test_what_slips_in_between_a_plan_and_its_commit_goes_too(operator):
    [index] = operator.put(step(1, text="SECRET 1"))
    plan = operator.plan(episode="e")
    late = operator.put(
        step(2, text="SECRET 2"), operator.conclusion("c", "x", "SECRET 3", [index, index])
    )
    operator.carry_out(plan)
    assert files_with(operator.folder.root, "SECRET") == []
    asked, own = erasures(operator.log)
    assert (asked.event.facts["by"], own.event.facts["by"]) == ("tester", "ledger")
    assert list(erased_in([own]).indexes()) == late


@pytest.mark.parametrize("restart", [False, True])
def test_late_content_is_erased_on_arrival_and_accounted_for(operator, restart):
    _, single = operator.put(step(1, text="x"), step(1, "other", text="x"))
    operator.erase(episode="e")
    operator.erase(record=single)
    if restart:
        operator.reopen()
    late = operator.put(
        step(2, text="SECRET"),
        operator.conclusion("about", "e", "SECRET"),
        operator.conclusion("range", "third", "SECRET", [single, single]),
        operator.conclusion("head", "third", "SECRET", {"episode": "other", "head": single}),
    )
    assert list(erased_in(erasures(operator.log, late[-1])).indexes()) == late
    operator.put(step(2, "other", text="kept"), step(3))
    assert operator.texts() == {"kept"}
    assert files_with(operator.folder.root, "SECRET") == []


def test_content_in_the_same_commit_as_its_erasure_is_erased(operator):
    operator.put(step(1, text="x"))
    [[act]] = operator.plan(episode="e").batches("request")
    operator.put(step(2, text="SECRET"), operator.order(act), step(3, text="SECRET"))
    assert operator.texts() == set()


def test_an_episode_takes_its_spans_and_a_trace_that_is_only_its_own(operator):
    own, _, mine, theirs, _ = operator.put(
        operator.span("1", "own", "own named"),
        operator.span("2", "own", "own unnamed"),
        operator.span("1", "shared", "shared mine"),
        operator.span("2", "shared", "shared theirs"),
        operator.span("3", "shared", "shared unnamed"),
    )
    operator.put(
        operator.bridged(1, "e", "one", own),
        operator.bridged(2, "e", "two", mine),
        operator.bridged(1, "other", "other", theirs),
        operator.conclusion("c", "e", "conclusion"),
    )
    assert operator.erase(episode="e").to_json()["shared_traces"] == ["deedlog:trace:shared"]
    _, new = operator.put(
        operator.span("3", "own", "late in own"), operator.span("1", "new", "late in new")
    )
    operator.put(operator.bridged(3, "e", "late", new))
    assert operator.texts() == {"shared theirs", "shared unnamed", "other"}
    operator.erase(episode="other")
    assert operator.texts() == set()


def test_a_record_takes_the_span_that_it_was_made_from(operator):
    spans = operator.put(operator.span("1", "t", "span 1"), operator.span("2", "t", "span 2"))
    first, _ = operator.put(*(operator.bridged(n, "e", f"step {n}", spans[n - 1]) for n in (1, 2)))
    operator.erase(record=first)
    assert operator.texts() == {"span 2", "step 2"}


def test_a_subject_on_a_start_covers_the_episode(operator):
    operator.put(
        step(1, "hers", "before its start"),
        start("hers", subjects=["ann", "bob"]),
        step(1, "mixed", data={"text": "about her", "subjects": "ann"}),
        step(2, "mixed", "about nobody"),
        start("annes", subjects=["anne"], text="another person"),
    )
    operator.erase(subject="ann")
    operator.put(step(2, "hers", "late"))
    assert operator.texts() == {"about nobody", "another person"}


def test_a_start_with_subjects_goes_only_with_all_that_it_covers(operator):
    index, _ = operator.put(start("e", subjects=["ann"], goal="order 17"), step(1, text="covered"))
    assert operator.plan(matching="ORDER 17").to_json()["count"] == 2
    operator.enact(acts.Erasure(indexes=[(index, index)]))
    assert operator.texts() == set()


def test_a_preview_changes_nothing_and_gives_the_content(operator):
    operator.put(step("ann-1", data={"subjects": ["ann"]}), step(2, text="other"))
    shown = operator.plan(subject="ann").to_json(content=True)
    assert [each["data"] for each in shown["records"]] == [{"subjects": ["ann"]}]
    assert (shown["envelopes"], operator.writer.size) == ([(1, 1)], 3)


def test_an_erasure_cannot_name_the_future(operator):
    assert "no record 1" in operator.refusal(operator.order(acts.Erasure(indexes=[(0, 1)])))


def test_a_long_list_is_split_over_records_and_commits(operator, monkeypatch):
    monkeypatch.setattr(planning, "BATCH", 2000)
    names = [f"{n:0250}" for n in range(150)]
    operator.put(*(step(n, text="kept" if n % 2 else "SECRET") for n in range(5000)))
    operator.put(*(start(name, subjects=["SECRET"]) for name in names))
    operator.erase(matching="secret")
    facts = [each.event.facts for each in erasures(operator.log)]
    assert {each["by"] for each in facts} == {"tester"}
    assert sorted(name for each in facts for name in each["episodes"]) == names
    assert operator.texts() == {"kept"}


def test_no_stale_copy_is_left_in_any_file_at_scale(operator):
    """Rows of every size, erased in rounds between appends, beside a reader that stays open."""
    rng, alive = random.Random(7), {}
    for round in range(8):
        batch = []
        for count in range(round * 600, (round + 1) * 600):
            repeats = rng.choice([1, 5, 30, 100, 330, 380, 420, 800])
            batch.append(step(count, f"e{count % 40}", f"<{count:08}>" * repeats, name="n" * 200))
        alive |= dict(zip(operator.put(*batch), (each["id"] for each in batch), strict=True))
        chosen = rng.sample(sorted(alive), 350)
        operator.enact(acts.Erasure(indexes=list(Ranges.of(chosen))))
        for index in chosen:
            del alive[index]
        assert operator.log.size() == operator.writer.size
    files = [path.read_bytes() for path in operator.folder.root.rglob("*") if path.is_file()]
    readings = (reading for content in files for reading in readings_of(content))
    found = {int(n) for reading in readings for n in set(re.findall(rb"<(\d{8})>", reading))}
    assert found <= set(alive.values())
    assert len(found) > 0.99 * len(alive)  # a short one may lie across two pages


def test_a_reader_in_a_transaction_delays_the_scrub_but_no_append(operator):
    [index] = operator.put(step(1, text="SECRET"))
    with (reader := Reader(operator.folder.database)).snapshot():
        reader.size()
        operator.erase(record=index)
        operator.put(step(2))
        assert operator.folder.unscrubbed.exists()
        assert files_with(operator.folder.root, "SECRET") != []
    eventually(lambda: not operator.folder.unscrubbed.exists())
    assert files_with(operator.folder.root, "SECRET") == []


def test_following_quotes_reads_only_what_lies_near(operator):
    indexes = operator.put(*(step(n, f"e{n}", "x") for n in range(600)))
    operator.put(
        *(operator.conclusion("c", f"e{n}", "x", [at, at]) for n, at in enumerate(indexes))
    )
    rows = []
    operator.log.db.row_factory = lambda _, row: rows.append(row) or row
    assert operator.plan(record=indexes[300]).to_json()["count"] == 2
    assert len(rows) < 50
