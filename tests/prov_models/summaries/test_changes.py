import random
from math import comb

import pytest

from deedlog_models.evaluation.intervals import Moments
from deedlog_models.summaries import changes
from deedlog_models.summaries.changes import Sample, failing


def sample(name, runs):
    """Each run is whether it failed, and how long it took."""
    took = Moments(len(runs), sum(it for _, it in runs), sum(it * it for _, it in runs))
    moments = dict.fromkeys(("tokens", "cost_usd", "seconds"), took)
    return Sample(
        name, name, {"failure_rate": failing(sum(it for it, _ in runs), len(runs)), **moments}
    )


def flagged(runs):
    weeks = [sample(str(at), runs[at : at + 28]) for at in range(0, len(runs), 28)]
    models = [sample("old", runs[:60]), sample("new", runs[60:])]
    return changes.between_labels(models) + changes.over_time(weeks)


def month(dice, rates, slower=1):
    halves = zip(rates, (1, slower), strict=True)
    return [
        (dice.random() < rate, by * dice.lognormvariate(0, 1))
        for rate, by in halves
        for _ in range(60)
    ]


@pytest.mark.parametrize(
    "table", [(6, 60, 24, 60), (0, 8, 8, 8), (3, 10, 3, 10), (90, 100, 2, 7), (0, 5, 0, 9)]
)
def test_fishers_test_agrees_with_counting_every_table(table):
    a, n, b, m = table
    chances = [comb(n, k) * comb(m, a + b - k) / comb(n + m, a + b) for k in range(a + b + 1)]
    exact = min(1, 2 * min(sum(chances[: a + 1]), sum(chances[a:])))
    assert changes.fisher(failing(a, n), failing(b, m)) == pytest.approx(exact)


@pytest.mark.parametrize("rate", [0.1, 0.25, 0.5])
def test_few_months_with_no_change_raise_a_flag_even_if_one_looks_every_day(rate):
    dice = random.Random(rate)
    months = [month(dice, (rate, rate)) for _ in range(400)]
    assert sum(any(flagged(runs[:at]) for at in range(4, 121, 4)) for runs in months) < 0.05 * 400


def test_most_months_with_a_change_raise_one():
    dice = random.Random(0)
    found = [{it["measure"] for it in flagged(month(dice, (0.1, 0.4), 6))} for _ in range(200)]
    assert sum("failure_rate" in each for each in found) > 0.8 * 200
    assert sum("seconds" in each for each in found) > 0.5 * 200


def test_a_rise_and_the_fall_after_it_are_both_found():
    weeks = [
        sample(f"w{at}", [(n < bad, 1) for n in range(100)])
        for at, bad in enumerate([5, 5, 5, 50, 50, 5])
    ]
    found = [(it["to"], it["direction"]) for it in changes.over_time(weeks)]
    assert found == [("w3", "up"), ("w5", "down")]
