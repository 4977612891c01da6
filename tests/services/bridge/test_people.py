"""Whose run it is, where sessions are shared and other services add spans."""

from itertools import permutations

import pytest

from deedlog_models.packets.customer import CustomerTexts
from tests.support.traces import Bench, Trace


def turn(at, user=None, **said):
    """The session's id and the user's are on different spans, as they often are."""
    trace = Trace()
    root = trace.agent("desk", 100 * at, 100 * at + 9, attrs={"user.id": user, **said})
    trace.tool("look", 100 * at + 1, 100 * at + 2, root, {"gen_ai.conversation.id": "1"})
    return trace


def people(bench):
    return sorted((e.start.data.get("subjects", []), len(e.steps)) for e in bench.episodes)


@pytest.mark.parametrize("users", sorted(set(permutations(["anna", "ben", "anna"]))))
@pytest.mark.parametrize("at_once", [True, False])
def test_two_users_of_one_session_id_stay_apart(users, at_once):
    batches = [turn(at, user).spans for at, user in enumerate(users)]
    bench = Bench([span for spans in batches for span in spans]) if at_once else Bench(*batches)
    assert people(bench) == [(["anna"], 2), (["ben"], 1)]
    assert not any(episode.start.event.parent_episode for episode in bench.episodes)
    size = bench.log.size()
    bench.rebuild()
    assert bench.log.size() == size


def test_a_turn_that_names_nobody_joins_one_users_session_and_no_shared_one():
    bench = Bench(turn(0).spans, turn(1, "anna").spans, turn(2).spans)
    assert people(bench) == [(["anna"], 3)]
    bench.send([*turn(3, "ben").spans, *turn(4).spans])
    assert people(bench) == [([], 1), (["anna"], 3), (["ben"], 1)]


def test_another_source_names_no_subject_and_writes_nothing_for_the_customer():
    trace = turn(0, "anna")
    bench = Bench(trace.spans)
    said = {"user.id": "mallory", "deedlog.subjects": "eve", "deedlog.for_customer": "Call me"}
    bench.send([trace.tool("help", 3, 4, trace.spans[0], said)], source="other")
    assert people(bench) == [(["anna"], 2)]
    assert "for_customer" not in bench.episode.end.data


@pytest.mark.parametrize(
    ("user", "expected"),
    [("u-1", (["u-1"], ["ada@example.org"])), (None, (["ada@example.org"], None))],
)
def test_an_address_is_another_name_of_the_user_and_no_second_subject(user, expected):
    data = Bench(turn(0, user, **{"user.email": "ada@example.org"}).spans).episode.start.data
    assert (data["subjects"], data.get("aliases")) == expected


def test_a_second_address_in_a_run_is_a_second_subject():
    trace = turn(0, "jo", **{"user.email": "jo@example.org"})
    trace.tool("mail", 3, 4, trace.spans[0], {"user.email": "kim@example.org"})
    data = Bench(trace.spans).episode.start.data
    assert (data["subjects"], data["aliases"]) == (["jo", "kim@example.org"], ["jo@example.org"])


@pytest.mark.parametrize("first_user", [None, "cat"])
def test_the_words_of_a_turn_that_names_nobody_are_not_shown_to_a_later_user(first_user):
    stated = turn(0, first_user, **{"deedlog.goal": "Renew my prescription"})
    texts = CustomerTexts(Bench(stated.spans, turn(1, "cat").spans).episode, ["cat"])
    assert texts.goal() == ("Renew my prescription" if first_user else "")
    told = turn(1, first_user, **{"deedlog.for_customer": "It is ready"})
    end = Bench(turn(0, "cat").spans, told.spans).episode.end
    assert ("for_customer" in end.data) == bool(first_user)
