"""Reading a run: real saved runs and stock traces, on a locked ledger behind TLS."""

import json
import re

from playwright.sync_api import expect

from tests.services.gateway.console import runs
from tests.support.harness import data_folder
from tests.support.month import said
from tests.support.traces import Trace, request


def test_a_long_real_run_reads_whole_in_order_with_its_evidence_in_view(real, page, signed_in):
    signed_in(f"/episodes/{real.named('Queen Anne')}")
    history = json.loads((data_folder("who-and-when") / "magentic-30.json").read_text())["history"]
    shown = page.locator(".turn[data-event^='m'] .text").evaluate_all(
        """all => all.map(it => {
            const copy = it.cloneNode(true);
            for (const each of copy.querySelectorAll("summary")) each.remove();
            return copy.textContent;
        })"""
    )
    assert [it.split() for it in shown] == [it["content"].split() for it in history]
    assert page.locator(".turns").bounding_box()["width"] > 1200
    expect(page.locator("#final")).to_contain_text("FINAL ANSWER: 445000")
    expect(page.locator("#fault")).to_have_text("Nothing in the record singles out a step.")
    expect(page.locator("#places > p")).to_have_count(3)
    expect(page.locator("#began, .turn.suspect")).to_have_count(0)

    page.locator("#passages li", has_text="445,000").get_by_role("link").click()
    expect(mark := page.locator("#steps mark", has_text="445,000")).to_be_in_viewport()
    page.reload()
    expect(mark).to_be_in_viewport()
    page.locator("#final data", has_text="445000").click()
    expect(page.locator(".hops li").first).to_contain_text("WebSurfer got it from")
    expect(mark.locator("data")).to_have_class("followed")


def test_a_wrong_value_in_a_stock_trace_is_followed_to_its_source(real, page, signed_in):
    signed_in(f"/episodes/{real.named('K-5207')}")
    expect(page.locator("#began")).to_contain_text("pricer")
    expect(page.locator("#seen")).to_contain_text("biller")
    expect(page.locator("#passages mark")).to_contain_text(["38.90", "389.00"])
    page.locator(".turn.failed mark data").first.click()
    hops = page.locator(".hops li")
    expect(hops.first).to_contain_text("pricer altered it, from 38.90 to 389.00")
    expect(hops.last).to_contain_text("biller repeated it")
    hops.first.locator("data", has_text="38.90").click()
    expect(hops.first).to_contain_text("pricer got it from a call")
    expect(hops.last).to_contain_text("altered it")
    page.reload()
    expect(page.locator("#record h2")).to_have_text("38.90")


def test_prompts_are_messages_and_their_history_is_folded(real, page, signed_in):
    traced = {it["episode"] for it in real.client.find("ORD-1187")}
    assert len(traced) == 2
    for name in traced:
        signed_in(f"/episodes/{name}")
        steps = page.locator("#steps")
        expect(steps).not_to_contain_text('"role"')
        expect(steps.get_by_text("You are the pricer.")).to_have_count(1)
        call = page.locator(".turn", has=page.locator("header code", has_text="lookup_order"))
        expect(call.locator("h4")).to_have_text(["arguments", "result"])
        page.locator(".repeats a").last.click()
        expect(page.locator("#record .passage h4").first).to_have_text("system")
        expect(page.locator("#record .repeats")).to_have_count(0)


def test_the_timeline_gives_times_models_tokens_and_cost(real, page, signed_in):
    name = real.named("ORD-1000")
    signed_in(f"/episodes/{name}")
    expect(page.locator("#head")).to_contain_text(re.compile(r"gpt-4o\s+2 s\s+1,800 tokens in"))
    page.get_by_role("link", name="Timeline").click()
    first = page.locator(".timeline tbody tr").first
    expect(first.locator(".number")).to_have_text(["10 ms", "300 ms", "900", "40", "≈$0.0027"])
    bars = page.locator(".timeline rect").evaluate_all("all => all.map(it => it.x.baseVal.value)")
    assert bars == sorted(set(bars)) and len(bars) == 4


def test_a_long_chat_shows_each_message_once_even_a_second_yes(real, page, signed_in):
    trace, history = Trace({"service.name": "chat"}), said("system", "Be brief.")
    for turn in range(30):
        history, reply = history + said("user", "yes"), said("assistant", f"Reply {turn}.")
        told = {"gen_ai.input.messages": history, "gen_ai.output.messages": reply}
        trace.model(100 * turn, 100 * turn + 50, None, told)
        history = history + reply
    real.client.post("/v1/traces", request(trace.spans))
    real.client.settle()
    signed_in(f"/episodes/trace-{trace.id}")
    texts = page.locator(".turn:has(.passage h4:text-is('assistant')) .text").all_inner_texts()
    assert [it for it in texts if it != "yes"] == ["Be brief.", *(f"Reply {n}." for n in range(30))]
    assert texts.count("yes") >= 29


def test_nothing_is_skipped_or_cut_without_a_way_on(real, page, signed_in):
    long = "filler " * 22_000 + "the very end"
    outputs = {"zero": 0, "no": False, "long": long}
    real.publish([runs.step("odd", id, name=id, data={"output": it}) for id, it in outputs.items()])
    signed_in("/episodes/odd?view=picture")
    expect(page.locator(".box small")).to_contain_text(["tool · 0", "tool · false"])
    page.get_by_role("link", name="Conversation").click()
    expect(page.locator(".turn .text")).to_contain_text(["0", "false"])
    page.get_by_role("link", name="the whole record").click()
    expect(page.locator("#record .text")).to_have_text(long)


def test_an_open_episode_refreshes_and_an_erased_one_leads_to_its_erasure(real, page, signed_in):
    start, work, end = runs.short_run("growing", output="a secret")
    real.publish(
        [
            start,
            runs.step("cause", "made"),
            work | {"parents": [{"episode": "cause", "id": "made"}]},
        ]
    )
    signed_in("/episodes/growing")
    page.get_by_label("Reason").fill("half a thought")
    real.publish([end])
    expect(page.locator("#outcome")).to_contain_text("✓ ok")
    expect(page.locator("#liveness")).to_have_count(0)
    expect(page.get_by_label("Reason")).to_have_value("half a thought")

    real.client.post("/v1/erasures", {"episode": "growing", "reason": "asked"})
    page.reload()
    expect(page.locator("#outcome")).to_contain_text("erased")
    page.get_by_role("link", name="the erasure").click()
    expect(page.locator("#record h2")).to_have_text("ledger.erasure")
    expect(page.locator("#elsewhere")).to_contain_text("no step of the episode")


def test_a_fault_in_another_episode_says_whose_record_it_is(real, page, signed_in):
    start, work, end = runs.short_run("downstream", "error")
    broken = runs.step("upstream", "broke", status="error")
    real.publish([broken, start, work | {"parents": [{"episode": "upstream", "id": "broke"}]}, end])
    signed_in("/episodes/downstream")
    page.locator("#answer .ref").first.click()
    expect(page.locator("#elsewhere")).to_contain_text("another episode: broke in upstream")
