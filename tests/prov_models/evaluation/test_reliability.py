import random
from collections import Counter
from itertools import combinations

import pytest

from deedlog_models.evaluation import intervals
from deedlog_models.evaluation.reliability import Trials, pass_k


def test_intervals_agree_with_published_values():
    rate = intervals.wilson(81, 263)  # Newcombe (1998), table II
    assert (rate["low"], rate["high"]) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (intervals.wilson(0, 20)["low"], intervals.wilson(20, 20)["high"]) == (0, 1)
    mean = intervals.mean(range(1, 12))  # its standard error is 1, and t(10) is 2.228
    assert (mean["low"], mean["value"], mean["high"]) == pytest.approx((3.772, 6, 8.228), abs=1e-3)
    assert intervals.wilson(0, 0)["value"] is intervals.mean([])["value"] is None
    assert intervals.mean([0.5])["low"] is intervals.mean([1, 1])["low"] is None


def test_the_interval_of_a_deviation_covers_the_truth():
    generator = random.Random(1)
    found = [intervals.deviation([generator.random() for _ in range(20)]) for _ in range(300)]
    assert sum(each["low"] <= 12**-0.5 <= each["high"] for each in found) >= 0.93 * 300
    assert max(each["high"] - each["low"] for each in found) < 0.4


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_pass_k_is_the_share_of_all_draws_that_succeed_throughout(k):
    draws = [all(draw) for draw in combinations([True] * 4 + [False] * 2, k)]
    found = pass_k([(4, 6)], k)
    assert found["low"] <= found["value"] <= found["high"]
    assert found["value"] == pytest.approx(sum(draws) / len(draws))
    assert pass_k([(k - 1, k - 1)], k)["value"] is None


def test_a_steady_team_and_an_erratic_one_with_one_mean_look_different():
    outcomes = Counter(ok=4, error=4)
    steady = Trials(outcomes, 0, Counter({0.7: 8}), Counter([(4, 4), (0, 4)])).to_json("a", 3)
    erratic = Trials(outcomes, 0, Counter({1.0: 4, 0.4: 4}), Counter({(2, 4): 2})).to_json("b", 3)
    assert steady["success_rate"] == erratic["success_rate"]
    assert steady["pei"]["value"] == pytest.approx(erratic["pei"]["value"])
    assert (steady["pass_k"][2]["value"], erratic["pass_k"][2]["value"]) == (0.5, 0)
    assert steady["pei_deviation"]["value"] == 0 < erratic["pei_deviation"]["low"]
