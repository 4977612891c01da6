"""What waits for a person, and how they hear of it."""

import base64
import json
import os
import signal
from typing import get_args

import nats
import pytest

from deedlog.answers.trends import WaitKind
from deedlog.errors import Misconfigured
from deedlog.log import about
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.summaries.rows import blame_of, row_of
from deedlog_services.summaries.answers.notices import of_waiting
from deedlog_services.summaries.notify.targets import targets_of
from deedlog_services.summaries.notify.telling import TopicDebounce
from deedlog_services.summaries.settings import SummariesSettings
from tests.prov_models.evaluation.runs import GOAL, failed, run, tool
from tests.prov_models.packets.runs import VIOLATION, sound
from tests.support.concerns import LOOK, ORDER, call, decision, ended, refund, refunded_twice
from tests.support.harness import Running, eventually
from tests.support.receiver import receiver
from tests.support.rows import rows_of


def waiting(ledger):
    ledger.client.settle()
    return {(each["episode"], each["kind"]) for each in ledger.json("inbox")["waiting"]}


def test_each_kind_waits_until_someone_deals_with_it_and_is_told_through_a_restart(tmp_path):
    with receiver() as hook, receiver() as chat:
        hook.is_down = True
        urls = f"{hook.url}, json://127.0.0.1:{chat.server_port}/?+a=1,2"
        env = {"DEEDLOG_NOTIFY": urls, "DEEDLOG_NOTIFY_AFTER": 0}
        with Running(
            tmp_path / "data", "ledger,gateway,evaluator,explainer,summaries", env
        ) as ledger:
            client = ledger.client
            hook.key = base64.b64decode((ledger.dir / "access/notify.secret").read_text()[6:])
            ledger.publish([*sound("appealed"), *sound("blocked")])
            ledger.publish(run("unsure", {"type": "decision", "confidence": 0.1}, goal="Juggle"))
            ledger.publish(
                [
                    *run("silent", "load", outcome=None),
                    {"episode": "who", "id": "1", "type": "agent.declared", "agent": "a"},
                ]
            )
            ledger.publish(refunded_twice("twice"))
            asked = [client.review("appealed", name=it)["id"] for it in ("appeal", "incident")]
            assert not client.gate("blocked", cites=["doc:invented"])
            expected = {
                ("appealed", "appeal"),
                ("appealed", "incident"),
                ("blocked", "gate"),
                ("twice", "concern"),
                ("unsure", "uncertain"),
            }
            assert waiting(ledger) == expected
            client.set_thresholds(stale_after=0.01)
            assert waiting(ledger) == expected | {("silent", "stale")}
            assert [each["episode"] for each in client.episodes(waiting="stale")] == ["silent"]
            assert len(list(client.pages("/v1/inbox", "waiting", limit=2))) == 6

            eventually(lambda: len(chat.unsigned) >= 6 and hook.turned_away)
            assert any("/episodes/blocked" in each["message"] for each in chat.unsigned)
            os.kill(ledger.children()["summaries"], signal.SIGKILL)
            hook.is_down = False
            eventually(lambda: len(hook.messages) == 6)
            assert sorted(hook.topics()) == [
                f"deedlog.{kind}" for kind in sorted(get_args(WaitKind))
            ]
            told = json.dumps(hook.messages)
            assert "makes the same change twice" in told
            assert ORDER not in told
            assert set(hook.turned_away) <= set(hook.messages)
            assert str(hook.server_port) not in ledger.output.read_text().replace(ledger.url, "")

            client.review("appealed", "ok", name="approval", parents=asked)
            assert client.gate("blocked")
            client.review("unsure", "ok")
            client.review_concern("twice", "repeated", "confirmed")
            client.review("silent", "error")
            assert waiting(ledger) == set()


@pytest.mark.parametrize(("is_mended", "kinds"), [(True, []), (False, ["uncertain"])])
def test_a_run_that_mended_its_failures_waits_for_nobody(packets, is_mended, kinds):
    again = tool("run_tests") if is_mended else failed("run_tests", "AssertionError")
    packets.publish(run("e", failed("run_tests", "AssertionError"), "edit", again))
    facts = {"template": "uncertain", "trigger": "recovery", "failure_type": "AssertionError"}
    episode = Episodes(packets.log).get("e")
    doubt = {"episode": about("e"), "id": "x", "type": "explanation"}
    doubt |= {"facts": facts | {"head": episode.head, "event": "s2"}}
    packets.publish([doubt | {"evidence": [{"episode": "e", "head": episode.head}]}], "explainer")
    row = row_of(Episodes(packets.log), "e", None)
    assert [item["kind"] for item in row.waiting] == kinds


def notices_of(packets):
    return {notice["id"]: notice["text"] for notice in of_waiting(rows_of(packets.log))}


def test_deciding_one_concern_makes_no_news_of_the_others(packets):
    voucher = {"order": "ORD-90001", "amount": 7}
    more = [call(f"v{n}", "create_voucher", voucher, {"id": f"VO-9000{n}"}, "clerk") for n in "12"]
    packets.run(ended("e", LOOK, refund("pay", "RF-70411"), refund("again", "RF-70412"), *more))
    [(id, text)] = notices_of(packets).items()
    assert '"biller"' in text
    assert '"clerk"' in text
    packets.run([decision("e", "confirmed")])
    assert list(notices_of(packets)) == [id]


def test_a_blocked_run_keeps_its_place_until_a_packet_passes(packets):
    packets.run(sound("e", VIOLATION))
    [id] = notices_of(packets)
    late = {"episode": "e", "type": "belief", "agent": "biller", "data": {"text": "It is done."}}
    packets.publish([late | {"id": "late"}])
    assert list(notices_of(packets)) == [id]
    packets.conclude("e")
    assert list(notices_of(packets)) == [id]
    packets.run([late | {"id": "mend", "recovers": ["rule"]}])
    assert notices_of(packets) == {}


def test_a_lookup_that_found_nothing_makes_no_failure(packets):
    absent = tool("get_order", status="error", data={"input": "ORD-1", "error": "Not found"})
    for name, step in (("absent", absent), ("broken", failed("get_order"))):
        end = {"episode": name, "id": "end", "type": "episode.ended"}
        packets.publish([*run(name, step, outcome=None), end])
    assert blame_of(Episodes(packets.log), "absent") is None
    assert blame_of(Episodes(packets.log), "broken")


def test_an_explanation_made_without_memory_is_made_again_when_that_returns(tmp_path):
    with Running(tmp_path / "data", "ledger,gateway,evaluator") as ledger:
        ledger.publish(run("good", "load", optimal_steps=1))
        assert ledger.client.evaluation("good")["certified"]
    with Running(tmp_path / "data", "ledger,gateway,explainer,summaries") as ledger:
        ledger.publish(run("unsure", {"type": "decision", "confidence": 0.1}, outcome=None))
        assert ledger.client.explain("unsure")["memory"] == "unavailable"
        assert waiting(ledger) == {("unsure", "uncertain")}
    with Running(tmp_path / "data", "ledger,gateway,evaluator,explainer,summaries") as ledger:
        eventually(lambda: len(list(ledger.client.explanations("unsure"))) == 4)
        again = list(ledger.client.explanations("unsure"))[2:]
        assert sorted(
            (it["trigger"], it["memory"], it["precedents"][0]["episode"]) for it in again
        ) == [
            ("asked", "ready", "good"),
            ("confidence", "ready", "good"),
        ]
        assert waiting(ledger) == set()


async def test_the_summaries_answer_alone_and_on_the_bus_and_are_named_when_missing(tmp_path):
    with Running(tmp_path / "data") as ledger:
        ledger.publish(run("bad", failed("load"), outcome="error", goal=GOAL))
        assert "`deedlog serve summaries`" in ledger.cli("failures", status=2).stderr
    with Running(tmp_path / "data", "ledger,gateway,summaries") as ledger:
        assert ledger.client.failures()["groups"][0]["episodes"] == ["bad"]
        async with await nats.connect(ledger.nats) as bus:
            reply = await bus.request("deedlog.main.query.reliability", b"{}", 60)
        assert json.loads(reply.data) == {"level": "task", "rows": [], "next": None}


def test_a_topic_that_keeps_having_news_slows_down_and_one_that_rested_does_not():
    pace = TopicDebounce(5)
    assert [now for now in range(600) if pace.is_due(now)] == [5, 15, 35, 75, 155, 315]
    pace = TopicDebounce(5)
    assert [now for now in (*range(16), *range(500, 510)) if pace.is_due(now)] == [5, 15, 505]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"notify": "hooks.example/SECRET"}, "URL 1 of notify .no scheme. is not a URL"),
        ({"notify": "http://127.0.0.1/a,http:///SECRET"}, "URL 2 of notify .http. names no host"),
        ({"notify": "http://127.0.0.1/a", "notify_secret": "my SECRET word"}, "in base64"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_and_not_repeated(tmp_path, given, cause):
    with pytest.raises(Misconfigured, match=cause) as refusal:
        targets_of(SummariesSettings(dir=tmp_path, **given))
    assert "SECRET" not in str(refusal.value)
