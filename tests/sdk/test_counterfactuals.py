import random

import pytest

from deedlog.counterfactuals import Change, measure, shapley
from deedlog.errors import InvalidInput, NotFound
from tests.prov_models.attribution.runs import ask, end, failed, ids, step

A, B, C = (Change("tool", name, {"price": 1}) for name in "abc")


def effects(study):
    return [each.effect for each in study.effects]


def test_a_joint_cause_hides_from_single_changes_but_not_from_shapley_values():
    def replay(changes):
        return A in changes and B in changes

    assert effects(measure(replay, [A, B, C])) == [0, 0, 0]
    study = shapley(replay, [A, B, C])
    assert effects(study) == pytest.approx([0.5, 0.5, 0])
    assert (study.method, study.replays, study.effects[0].low) == ("exact shapley", 8, None)


def test_exact_values_of_the_glove_game():
    study = shapley(lambda changes: A in changes and len(changes) > 1, [A, B, C])
    assert effects(study) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


def test_many_changes_are_sampled_with_intervals_that_hold_the_exact_values():
    changes = [Change("agent", str(n)) for n in range(12)]
    study = shapley(lambda chosen: set(changes[:3]) <= set(chosen), changes, samples=200)
    assert (study.method, sum(effects(study))) == ("sampled shapley", pytest.approx(1))
    for at, each in enumerate(study.effects):
        assert each.low <= (at < 3) / 3 <= each.high
        assert (each.low > 0) == (at < 3)


def test_a_random_system_needs_many_runs_before_an_effect_is_clear():
    assert measure(lambda changes: A in changes, [A], runs=2).effects[0].low < 0
    chance = random.Random(1)
    study = measure(lambda changes: chance.random() < 0.2 + 0.6 * (A in changes), [A, B], runs=200)
    assert 0 < study.effects[0].low < 0.6 < study.effects[0].high
    assert study.effects[1].low < 0 < study.effects[1].high


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: measure(lambda _: None, [A]), "finite number"),
        (lambda: measure(lambda _: float("nan"), [A]), "finite number"),
        (lambda: measure(len, []), "at least one"),
        (lambda: measure(len, [A, A]), "the same part"),
        (lambda: measure(len, [A], runs=0), "'runs'"),
        (lambda: shapley(len, [A], samples=1), "'samples'"),
        (lambda: Change("model", "x"), "kind"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()


RUN = [
    step("a", "ann", type="memory", generated=[{"id": "note"}]),
    step("b", "bob", "a", cites=[{"id": "invented"}]),
    step("c", "cy", "b"),
    end("error", "c"),
]


@pytest.mark.parametrize("cause", [A, Change("memory", "note"), Change("agent", "ann")])
def test_a_recorded_measurement_outranks_inference_and_changes_nothing_else(cause):
    results = measure(lambda changes: cause in changes, [cause, B]).events("e", RUN, agent="lab")
    before, after = ask(*RUN), ask(*RUN, *results)
    assert (before["fault"]["event"], after["fault"]["event"]) == ("b", "a")
    assert (after["fault"]["basis"], after["fault"]["signals"]) == ("recorded", ["counterfactual"])
    assert ids(after["suspects"])[-1] == "b"
    assert (after["outcome"], after["agents"]) == (before["outcome"], before["agents"])


def test_an_unclear_measurement_blames_nobody():
    results = measure(lambda changes: A in changes, [A], runs=2).events("e", RUN, agent="lab")
    answer = ask(*RUN, *results)
    assert (answer["fault"]["event"], ids(answer["counterfactuals"])) == ("b", ["a"])


def test_a_measurement_decides_between_recorded_errors():
    run = [failed("a", "ann"), failed("b", "bob"), end("error", "a", "b")]
    results = measure(lambda changes: B in changes, [A, B]).events("e", run, agent="lab")
    assert ask(*run, *results)["fault"]["signals"] == ["error", "counterfactual"]
    assert ids(ask(*run, *results)["suspects"]) == ["b", "a"]


def test_a_change_of_something_that_the_episode_lacks_is_not_recorded():
    with pytest.raises(NotFound, match="no agent 'zed'"):
        measure(len, [Change("agent", "zed")]).events("e", RUN, agent="lab")
