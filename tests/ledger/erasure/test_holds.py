import pytest

from deedlog.errors import Misconfigured
from deedlog.format import acts, times
from deedlog.format.erasures import erasures
from deedlog_ledger.erasure.planning import Expiry, plan_everything
from deedlog_services.cli.commands.lifecycle import parse_period
from tests.support.operator import files_with, start, step


def hold(operator, kind, episode="e"):
    if kind == "episode":
        return operator.enact(acts.Hold(kind=kind, episode=episode))
    if kind == "subject":
        return operator.enact(acts.Hold(kind=kind), subjects=["ann"])
    return operator.enact(acts.Hold(kind=kind, until=times.stamp()))


@pytest.mark.parametrize("kind", ["episode", "subject", "period"])
def test_the_writer_refuses_to_erase_what_is_held(operator, kind):
    named, unnamed = operator.put(operator.span("1", "t", "span"), operator.span("2", "t", "span"))
    covered = operator.put(start("e", subjects=["ann"]), operator.bridged(1, "e", "step", named))
    covered += [named, unnamed, *operator.put(operator.conclusion("c", "e", "conclusion"))]
    planned = operator.plan(episode="e")
    id = hold(operator, kind)
    operator.reopen()
    [free] = operator.put(step(1, "free", "free"))
    for index in [*covered, free - 1]:
        assert id in operator.refusal(operator.order(acts.Erasure(indexes=[(index, index)])))
    assert id in operator.refusal(operator.order(acts.Erasure(indexes=[], episodes=["e"])))
    assert not operator.plan(episode="e")
    assert operator.plan(subject="ann").extent.held.keys() >= set(covered[:2])
    operator.erase(record=free)
    assert operator.texts() == {"span", "step", "conclusion"}
    operator.enact(acts.Release(hold=id))
    operator.carry_out(planned)
    assert operator.texts() == set()


def test_a_held_subject_is_content_and_never_a_fact(operator):
    assert "data.subjects" in operator.refusal(operator.order(acts.Hold(kind="subject")))
    id = operator.enact(acts.Hold(kind="subject"), subjects=["SECRET"])
    operator.enact(acts.Release(hold=id))
    assert "no hold" in operator.refusal(operator.order(acts.Release(hold=id)))
    operator.erase(subject="SECRET")
    assert files_with(operator.folder.root, "SECRET") == []


def test_what_holds_spared_goes_when_the_last_is_released(operator):
    [index] = operator.put(step(1, "gone", "x"))
    operator.put(operator.conclusion("c", "e", "SECRET quote", [index, index]))
    first, second = hold(operator, "episode"), hold(operator, "episode")
    operator.erase(episode="gone")
    third = hold(operator, "episode", "gone")
    operator.put(step(2, "gone", "SECRET arrival"))
    operator.reopen()
    operator.enact(acts.Release(hold=first))
    assert operator.texts() == {"SECRET quote", "SECRET arrival"}
    operator.enact(acts.Release(hold=second))
    assert operator.texts() == {"SECRET arrival"}
    operator.enact(acts.Release(hold=third))
    assert files_with(operator.folder.root, "SECRET") == []


def test_a_start_stays_while_any_of_its_episode_is_held(operator):
    [index] = operator.put(start("e", subjects=["bob"], text="start"))
    operator.put(step(1, data={"subjects": ["ann"], "text": "held"}), step(2, text="free"))
    id = hold(operator, "subject")
    assert id in operator.refusal(operator.order(acts.Erasure(indexes=[(index, index)])))
    operator.erase(episode="e")
    assert operator.texts() == {"start", "held"}


def test_retention_takes_what_is_old_and_not_held(operator):
    operator.put(
        step(1, "old", "old"), step(1, text="held"), start("open", subjects=["x"], text="start")
    )
    hold(operator, "episode")
    cutoff = times.stamp()
    operator.put(step(1, "open", "young"))
    expiry = Expiry(operator.log)
    operator.carry_out(expiry.next(cutoff))
    assert operator.texts() == {"held", "start", "young"}
    operator.put(step(2, "old", "late"))
    assert "late" in operator.texts()
    operator.carry_out(expiry.next(times.stamp()))
    assert operator.texts() == {"held"}
    assert not expiry.next(times.stamp())
    assert not Expiry(operator.log).next(times.stamp())
    assert len(list(erasures(operator.log))) == 2


def test_a_retired_ledger_takes_no_events_but_can_still_erase(operator):
    operator.put(event := step(1, text="x"))
    retirement = acts.Retirement(data="erase", successor="next", totals={})
    _, refused = operator.send(operator.order(retirement, reason="why"), step(2))
    assert "retired" in refused.reason
    operator.reopen()
    assert "'next'" in operator.refusal(operator.conclusion("c", "e", "x"))
    assert "retired" in operator.refusal(operator.order(retirement))
    assert operator.send(event)[0].status == "duplicate"
    operator.carry_out(plan_everything(operator.log))
    assert operator.texts() == set()
    assert operator.log.record(2).data == {"reason": "why"}


def test_a_period_is_read_as_people_write_it():
    written = ["180d", "180 Days", "6mo", "1y", "2 weeks", "90s", "5 min", "1 second", "off"]
    days = [180, 180, 186, 366, 14]
    assert list(map(parse_period, written)) == [n * 86400 for n in days] + [90, 300, 1, None]
    for unclear in ("6m", "6ms", "180", "0d", "-1d", "1.5y", ""):
        with pytest.raises(Misconfigured, match="not a period"):
            parse_period(unclear)
