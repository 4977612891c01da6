"""Rows that followed a log, rows that were made at once, and a count by brute force all agree."""

import random
from contextlib import closing

import pytest

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog_models import questions as q
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import AccusedStep, HeldOpinion
from deedlog_models.episodes.model import EventRef
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_services.summaries.answers import lists, notices, parties, report, trends
from deedlog_services.summaries.store import RowStore
from tests.prov_models.attribution.runs import end, episode, failed, log_of, review, start, step
from tests.services.summaries import counting
from tests.support.month import DAY, refund
from tests.support.operator import Operator, files_with
from tests.support.rows import listed, names, rows_of
from tests.support.traces import Bench

ASKS = {
    "attribution": (parties.across, q.AcrossQuestion),
    "failures": (trends.failures, q.FailuresQuestion),
    "compare": (trends.compare, q.CompareQuestion),
    "report": (report.figures, q.ReportScope),
    "inbox": (lists.inbox, q.InboxQuestion),
    "readiness": (parties.readiness, q.ReadinessQuestion),
    "episodes": (lists.episodes, q.ListQuestion),
    "totals": (report.totals, q.EmptyQuestion),
    "notices": (notices.latest, q.EmptyQuestion),
}


def asking(rows):
    return lambda name, **asked: ASKS[name][0](rows, ASKS[name][1](**asked))


def tangle(dice):
    """Episodes that use, judge, repair and correct each other's steps, in no good order."""
    runs, events = [f"e{n}" for n in range(8)], []

    def somewhere():
        return {"episode": dice.choice(runs), "id": f"s{dice.randrange(4)}"}

    for name in runs:
        own = [
            start(
                task=dice.choice([None, "haul"]),
                data={"goal": f"Refund {name}", "cohort": dice.choice("ab")},
            )
        ]
        for at in range(4):
            fields = {"name": dice.choice(["get", "pay"]), "team": dice.choice([None, "x", "y"])}
            fields |= {
                "status": dice.choice(["ok", "ok", "error"]),
                "usage": {"input_tokens": at + 1},
            }
            fields |= {
                "data": {
                    "input": dice.choice("ij"),
                    "error": dice.choice(["timeout", "invalid id 7"]),
                }
            }
            version = {"id": "doc", "sha256": dice.choice("abc") * 64}
            extra = [
                {},
                {},
                {"recovers": [somewhere()]},
                {"used": [version]},
                {"generated": [version]},
                {"used": ["doc"]},
            ]
            parents = [f"s{at - 1}"] * bool(at) + [somewhere()] * (dice.random() < 0.25)
            own.append(step(f"s{at}", dice.choice("abc"), *parents, **fields, **dice.choice(extra)))
        own += [end(dice.choice(["ok", "error", None]))] * (dice.random() < 0.85)
        late = [
            review("r", "qa", dice.choice(["ok", "error"])),
            review("r", "qa", "error", somewhere()),
            review("ask", "ada", None, name="appeal"),
            step("fix", "a", somewhere(), supersedes=f"s{dice.randrange(4)}"),
            step("more", dice.choice("abc"), "s3", name="pay", data={"input": "i"}),
        ]
        own += {each["id"]: each for each in dice.sample(late, 2)}.values()
        began = dice.uniform(0, 12)
        events += [
            (began + at + dice.uniform(0, 1.5), it) for at, it in enumerate(episode(name, *own))
        ]
    return [event for _, event in sorted(events, key=lambda each: each[0])]


@pytest.mark.parametrize("seed", range(12))
def test_rows_follow_late_events_reviews_upstream_changes_and_erasure(tmp_path, seed):
    dice, store = random.Random(seed), RowStore()
    events = tangle(dice)
    with closing(Operator(tmp_path)) as ledger:
        while events:
            some = dice.choice([1, 1, 2, 6])
            ledger.put(*events[:some])
            if dice.random() < 0.05:
                ledger.erase(episode=events[0]["episode"])
            del events[:some]
            followed = rows_of(ledger.log, store)
            if dice.random() < 0.3 or not events:
                anew = asking(rows_of(ledger.log))
                assert [name for name in ASKS if asking(followed)(name) != anew(name)] == []
        counting.check(ledger.log, asking(followed), lambda **it: names(followed, **it))


def test_a_row_follows_an_evaluation_and_a_judges_opinion(tmp_path):
    store = RowStore()
    with closing(Operator(tmp_path)) as ledger:
        ledger.put(*episode("e", start(), failed("1", "a"), step("2", "b", "1"), end("error")))
        run = Episodes(ledger.log).get("e")
        opinion = HeldOpinion("judge", [AccusedStep(EventRef("e", "2"), "a guess")]).event(
            [], run, run.end
        )
        evaluation = evaluation_event(ledger.log, run, ThresholdHistory(ledger.log), None, [])
        rows_of(ledger.log, store)
        for event, key in ((evaluation, "evaluator"), (opinion, "explainer")):
            ledger.put(ledger.signed(event, key))
            followed = asking(rows_of(ledger.log, store))
            anew = asking(rows_of(ledger.log))
            assert [name for name in ASKS if followed(name) != anew(name)] == []
        assert sum(row["named_by_judge"] for row in followed("attribution")["rows"]) == 1


def test_an_erasure_leaves_nothing_that_was_made_from_content(tmp_path):
    told = {"goal": "Cancel my fertility treatment", "cohort": "over-sixties"}
    events = episode(
        "e", start(data=told), failed("1", "a", data={"error": "no such patient"}), end("error")
    )
    (folder := tmp_path / "rows").mkdir()
    with closing(Operator(tmp_path / "data")) as ledger, closing(RowStore(folder / "db")) as store:
        ledger.put(*events)
        [row] = listed(rows_of(ledger.log, store))
        made = row["task"], row["failure"], "over-sixties"
        assert all(files_with(folder, each) for each in made) and not files_with(
            tmp_path / "data", *made[:2]
        )
        ledger.erase(episode="e")
        [row] = listed(rows_of(ledger.log, store))
        assert row["task"] is None and row["failure"] and not files_with(folder, *made)


def test_figures_add_up():
    log = log_of(
        *episode("running", start(), failed("1", "a")),
        *episode("quiet", start(), step("1", "a", type="message"), end("error")),
        *episode("loud", start(), failed("1", "a"), end(None)),
        *episode("vetoed", start(), failed("1", "a", type="decision"), end("error")),
        *episode("mended", start(), failed("1", "a"), step("2", "a", recovers=["1"]), end(None)),
    )
    assert attribute(Episodes(log), "running")["fault"]
    ask = asking(rows := rows_of(log))
    answer = ask("attribution", level="tool")
    assert [answer[it] for it in ("episodes", "running", "failures", "unclear", "elsewhere")] == [
        5,
        1,
        3,
        1,
        1,
    ]
    assert ask("attribution")["rows"][0]["fault_rate"]["n"] == 4
    groups = {
        (it["clear"], it["agent"], it["tool"]): it["episodes"] for it in ask("failures")["groups"]
    }
    assert groups == {
        (False, None, None): ["quiet"],
        (True, "a", "do_1"): ["loud"],
        (True, "a", None): ["vetoed"],
    }
    assert names(rows, finished=False) == ["running"]


def test_groups_trends_and_both_clocks():
    errors = {0: "Timeout after 12 ms", 9: "Timeout after 7001 ms", 20: "Card 4242 was declined"}
    runs = {day: refund(day, day * DAY, tries=[errors.get(day)]) for day in (20, 9, 0, 3)}
    rows = rows_of(Bench(*(each.spans for each in runs.values())).log)
    late, declined = asking(rows)("failures", clock="event")["groups"]
    assert [(it["count"], it["new"]) for it in (late, declined)] == [(2, False), (1, True)]
    assert [it["count"] for it in late["trend"]] == [1, 0, 1, 0]
    assert (late["first"][:10], late["last"][:10]) == ("2026-05-28", "2026-06-06")
    period = {"since": "2026-05-30", "until": "2026-06-10"}
    assert names(rows, **period) == [] and names(rows, clock="event", **period) == [
        runs[3].name,
        runs[9].name,
    ]
    assert [it["new"] for it in asking(rows)("failures", clock="event", **period)["groups"]] == [
        False
    ]
    for reverse in (False, True):
        paged, after = [], None
        while not paged or after is not None:
            page = asking(rows)("episodes", clock="event", reverse=reverse, limit=1, after=after)
            paged, after = [*paged, page["episodes"][0]["episode"]], page["next"]
        assert paged == [runs[day].name for day in sorted(runs, reverse=reverse)]


def test_cost_is_estimated_only_where_none_was_reported_and_says_so():
    def call(name, model, **usage):
        used = {"input_tokens": 100_000, "output_tokens": 0} | usage
        return episode(
            name,
            start(),
            step("1", "a", type="model", name=model, usage=used, time="2025-06-01T00:00:00Z"),
            end("ok"),
        )

    log = log_of(
        *call("a", "gpt-4o"),
        *call("b", "openai/gpt-4o"),
        *call("c", "gpt-4.1", cost_usd=7),
        *call("d", "ours"),
    )
    rows = asking(rows_of(log))("compare")["rows"]
    assert {it["name"]: (it["cost_usd"], it["cost_basis"], it["unpriced"]) for it in rows} == {
        "gpt-4o": (0.25, "estimated", 0),
        "openai/gpt-4o": (0.25, "estimated", 0),
        "gpt-4.1": (7, "reported", 0),
        "ours": (None, "unknown", 1),
    }


def test_names_stay_names_and_extreme_figures_stay_json():
    odd = "x' OR 1=1 --/<!channel> @all"
    huge = {"input_tokens": 2**63 - 1, "cost_usd": 1e308}
    events = [
        event
        for name, year in (("a", "0001"), ("b", "9999"))
        for event in episode(
            name,
            start(task=odd),
            failed("1", odd, team=odd, usage=huge, time=f"{year}-01-01T00:00:00Z"),
            end("error"),
        )
    ]
    ask = asking(rows := rows_of(log_of(*events, *episode("c", step("1", "plain")))))
    path = "team/x%27%20OR%201%3D1%20--%2F%3C%21channel%3E%20%40all/errors"
    assert names(rows, team=odd, task=odd) == names(rows, counted=path) == ["a", "b"]
    assert not {*"<>@"} & {*ask("notices")["notices"][0]["text"]}
    for name in ASKS:
        strictjson.dumps(ask(name))
    assert (
        len(ask("compare", by="week", clock="event")["rows"]) == 3
        and ask("failures", clock="event")["trend_by"] == "week"
    )
    with pytest.raises(InvalidInput, match="team/NAME/MEASURE"):
        names(rows, counted="team/errors")
