from itertools import permutations
from math import factorial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import InvalidInput, NotFound
from tests.prov_models.attribution.runs import ask, end, episode, failed, review, step

PARTIES = [("a", "r1", "t1"), ("a", "r2", "t1"), ("b", "r1", "t2"), ("c", "r2", "t2")]


@st.composite
def graphs(draw):
    size = draw(st.integers(1, 9))
    earlier = [
        st.sets(st.integers(0, n - 1), max_size=3) if n else st.just(()) for n in range(size)
    ]
    return [(draw(st.sampled_from(PARTIES)), draw(parents)) for parents in earlier]


@given(graphs())
def test_dependence_is_the_shapley_value_found_by_brute_force(graph):
    def runnable(present):
        can = set()
        for n, (party, parents) in enumerate(graph):
            if party in present and can.issuperset(parents):
                can.add(n)
        return len(can)

    expected = dict.fromkeys(PARTIES, 0)
    for order in permutations(PARTIES):
        for n, party in enumerate(order):
            gain = runnable(order[: n + 1]) - runnable(order[:n])
            expected[party] += gain / factorial(len(PARTIES)) / len(graph)

    steps = [
        step(n, agent, *parents, role=role, team=team)
        for n, ((agent, role, team), parents) in enumerate(graph)
    ]
    answer = ask(*steps, end("ok"))
    found = {(it["agent"], it["role"], it["team"]): it["dependence"] for it in answer["parties"]}
    assert dict.fromkeys(PARTIES, 0) | found == pytest.approx(expected)
    for at, level in enumerate(("agents", "roles", "teams")):
        assert sum(row["share"] for row in answer[level]) == pytest.approx(1)
        for row in answer[level]:
            members = [value for party, value in expected.items() if party[at] == row["name"]]
            assert row["dependence"] == pytest.approx(sum(members))


def test_work_outside_the_cone_counts_for_nothing_and_a_review_is_no_step():
    answer = ask(
        step("1", "a"),
        review("r", "checker", "ok", "1"),
        failed("aside", "idler", "1"),
        failed("2", "b", "r", team="t"),
        end("ok", "2"),
    )
    assert answer["agents"] == [
        {"name": "a", "steps": 1, "share": 0.5, "dependence": 0.75},
        {"name": "b", "steps": 1, "share": 0.5, "dependence": 0.25},
    ]
    assert [row["name"] for row in answer["teams"]] == [None, "t"]
    assert [(row["name"], row["failures"]) for row in answer["tools"]] == [("do_1", 0), ("do_2", 1)]


@pytest.mark.parametrize(("depth", "beyond"), [(0, ["3"]), (1, ["2"]), (3, ["0"]), (4, [])])
def test_the_cone_says_where_the_depth_cut_it(depth, beyond):
    names = ["0", "1", "2", "3", "e"]
    events = [
        step("s", f"agent{name}", episode=name, used=[f"doc{n}"], generated=[f"doc{n + 1}"])
        for n, name in enumerate(names)
    ]
    cone = ask(*events, end("ok"), depth=depth)["cone"]
    assert (cone["steps"], cone["cut"], cone["beyond"]) == (depth + 1, bool(beyond), beyond)


def test_an_artifact_is_a_target_wherever_it_was_produced():
    events = [
        *episode("up", step("w", "writer", generated=["brief"])),
        step("1", "a", used=["brief", "outside"], generated=["draft"]),
        step("2", "b", "1", generated=["draft", "1"]),
        step("3", "c", "2"),
    ]
    assert ask(*events, target="draft")["target"]["event"] == "2"
    assert ask(*events, target="1")["target"]["event"] == "1"
    assert ask(*events, artifact="1")["target"]["event"] == "2"
    assert [row["name"] for row in ask(*events, artifact="brief")["agents"]] == ["writer"]
    with pytest.raises(NotFound, match="no recorded step produced it"):
        ask(*events, target="outside")
    with pytest.raises(NotFound, match="no event or artifact 'nope'"):
        ask(*events, target="nope")
    with pytest.raises(InvalidInput, match="not both"):
        ask(*events, target="1", artifact="draft")


def test_episodes_that_name_one_another_in_a_cycle_still_add_up():
    answer = ask(
        failed("1", "a", {"episode": "other", "id": "2"}, "never-sent"),
        *episode("other", step("2", "b", {"episode": "e", "id": "1"})),
        end("error", "1"),
    )
    assert sum(row["dependence"] for row in answer["agents"]) == pytest.approx(1)
    assert answer["fault"]["event"] == "1"
    assert answer["missing"] == [{"episode": "e", "id": "never-sent"}]


def test_an_episode_without_steps_has_an_empty_answer():
    answer = ask(end("error"))
    assert (answer["agents"], answer["fault"], answer["accountability"]) == ([], None, None)


def test_a_chain_of_ten_thousand_steps_overflows_nothing():
    chain = [step(n, f"agent{n}", n - 1) for n in range(1, 10_000)]
    answer = ask(failed(0, "first"), *chain, end("error", 9_999))
    assert (answer["fault"]["agent"], answer["fault"]["path"]) == ("first", "recorded")
    assert len(answer["fault_path"]) + answer["omitted"]["fault_path"] == 10_001
    assert [answer["fault_path"][at]["event"] for at in (0, -1)] == ["0", "end"]
    assert sum(row["dependence"] for row in answer["agents"]) == pytest.approx(1)
