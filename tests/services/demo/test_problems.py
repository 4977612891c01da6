"""The problems and their check, with no ledger."""

from dataclasses import replace

import pytest

from deedlog_services.demo.problems import FAULTS, generate, violations
from deedlog_services.demo.tools import ToolError, Workbench

PROBLEMS = generate(120)


def follow_the_plan(problem):
    bench = Workbench(problem)
    for step in problem.steps:
        bench.call(step)
    return bench.delivery


def test_a_seed_gives_the_same_problems_of_five_to_eight_steps():
    assert generate(120) == PROBLEMS != generate(120, seed=1)
    assert {len(problem.steps) for problem in PROBLEMS} == {5, 6, 7, 8}


def test_the_faults_rotate_by_blocks_of_twelve():
    for block in range(10):
        faults = {problem.fault for problem in PROBLEMS[12 * block : 12 * block + 12]}
        assert faults - {None} == {FAULTS[block % 4]}


def test_the_plan_solves_a_sound_problem_and_meets_the_fault_of_any_other():
    for problem in PROBLEMS:
        if problem.fault is None:
            assert violations(problem, follow_the_plan(problem)) == {}
        else:
            with pytest.raises(ToolError) as raised:
                follow_the_plan(problem)
            assert raised.value.kind == problem.fault


def test_the_check_catches_each_kind_of_bad_delivery():
    problem = next(each for each in PROBLEMS if each.fault is None and each.trade.care)
    good = follow_the_plan(problem)
    for change, kind in [
        ({"tours": (good.tours[0][1:],)}, "stops_missed"),
        ({"departure": good.departure + 120}, "late_arrival"),
        ({"kg": good.capacity + 1}, "bad_load"),
        ({"care": ()}, "bad_load"),
        ({"fees": problem.budget}, "over_budget"),
    ]:
        assert list(violations(problem, replace(good, **change))) == [kind]
