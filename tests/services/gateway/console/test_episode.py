"""The episode page, as an overseer walks it."""

import json
import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from deedlog import verify_bundle
from tests.prov_models.attribution.runs import episode as named
from tests.prov_models.attribution.test_seen_and_began import refund
from tests.services.gateway.console import runs
from tests.support.harness import data_folder

PICTURE = "?view=picture"


def visit(page, ledger, episode, query=""):
    assert page.goto(f"{ledger.url}/episodes/{quote(episode, safe='')}{query}").status == 200


def box(page, index):
    return page.locator(f'.picture .box[data-record="{index}"]')


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return Path(download.value.path()).read_text()


def test_a_failure_names_the_fault_and_draws_its_path(demo, page):
    episode = next(demo.client.episodes(outcome="error"))
    name = episode["episode"]
    found = demo.client.attribution(name)
    fault = found["fault"]
    visit(page, demo, name, PICTURE)

    expect(page.locator("#fault")).to_contain_text(f"Suspected: {fault['agent']}")
    expect(page.locator("#answer")).to_contain_text(fault["reason"])
    expect(page.locator(".picture .teams th")).to_have_text(["dispatch", "fleet"])
    expect(page.locator(".picture .agents th > span")).to_have_text(episode["agents"])
    expect(box(page, fault["index"]).locator("em")).to_have_text("suspect")
    on_path = page.locator(".box.path").evaluate_all("all => all.map(box => +box.dataset.record)")
    assert on_path == [each["index"] for each in found["fault_path"]]
    assert page.locator(".links .path").count() == len(on_path) - 1
    lane = page.locator(".picture .agents th", has_text=fault["agent"]).bounding_box()
    drawn = box(page, fault["index"]).bounding_box()
    assert lane["x"] < drawn["x"] < drawn["x"] + drawn["width"] < lane["x"] + lane["width"]

    scores = demo.client.evaluation(name)
    expect(page.locator(".scores dt b")).to_have_text(
        [f"{scores[key]:.2f}" for key in ("pei", "frr", "ti")]
    )
    expect(page.locator("#evaluation")).to_contain_text(scores["reasons"][0])
    for check in demo.client.packet(name)["gate"]["checks"]:
        expect(page.locator("#gate")).to_contain_text(check["detail"])
    for level in ("agents", "roles", "teams"):
        row = page.locator("#shares tr", has=page.get_by_text(found[level][0]["name"], exact=True))
        expect(row).to_contain_text(f"{found[level][0]['share']:.0%}")
    expect(page.locator(".notice")).to_have_count(0)


def test_a_step_opens_by_mouse_by_keyboard_and_by_url(demo, page):
    name = demo.episodes[0]
    events = demo.client.episode(name)["events"]
    first, second = next(pair for pair in pairwise(events) if pair[0]["type"] == "tool")
    visit(page, demo, name, PICTURE)
    box(page, first["index"]).click()
    expect(page.locator("#record h2")).to_have_text(first["name"])
    assert json.loads(page.locator(".content .text").last.inner_text()) == first["data"]["output"]
    expect(page.locator("#signature")).to_contain_text("Unsigned")

    page.keyboard.press("ArrowDown")
    expect(page.locator("#record")).to_have_attribute("data-index", str(second["index"]))
    assert page.url.endswith(f"&step={second['id']}")
    page.keyboard.press("Tab")
    assert page.evaluate("!document.activeElement.matches('.box')")
    page.reload()
    expect(box(page, second["index"])).to_have_attribute("aria-current", "true")
    page.locator("#record dd").get_by_role("link", name=first["id"], exact=True).click()
    expect(page.locator("#record h2")).to_have_text(first["name"])

    page.locator("#evaluation .ref").click()
    expect(page.locator("#signature")).to_contain_text("Signed by Deedlog’s evaluator")


def test_a_success_is_explained_with_links_to_its_precedents(demo, page):
    def precedents(name):
        return demo.client.post("/v1/precedents", {"episode": name})["precedents"]

    smooth = (e["episode"] for e in demo.client.episodes(outcome="ok") if not e["failures"])
    name = next(filter(precedents, smooth))
    size = demo.client.settle()["size"]
    visit(page, demo, name)
    assert demo.client.settle()["size"] == size, "looking must record nothing"
    page.get_by_role("button", name="Explain, and record it").click()
    expect(page.locator("#explained")).to_contain_text(best := precedents(name)[0]["episode"])
    page.locator("#answer").get_by_role("link", name=best).click()
    expect(page.locator("h1")).to_have_text(best)


def test_the_evidence_downloads_and_the_views_open(demo, page):
    visit(page, demo, name := demo.episodes[1])
    assert verify_bundle(downloaded(page, "Download the bundle"), demo.client.key()).episode == name
    assert "prov:wasAssociatedWith" in downloaded(page, "turtle")
    for view in ("User", "Developer", "Auditor", "Regulator", "Public"):
        with page.expect_navigation() as opened:
            page.get_by_role("link", name=view, exact=True).click()
        answer = opened.value
        assert (answer.status, answer.headers["content-type"][:9]) == (200, "text/html")
        page.go_back()


def test_a_reviewer_flags_overrides_and_approves(demo, page):
    demo.publish(runs.short_run("reviewed"))
    visit(page, demo, "reviewed")
    for button, shown in (("Flag", "1 open request"), ("Override", "✕ error"), ("Approve", "✓ ok")):
        page.get_by_label("Reason").fill(f"{button} it")
        page.get_by_label("Your name").fill("ada")
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.locator("#outcome")).to_contain_text(shown)
    expect(page.locator("#outcome")).not_to_contain_text("open request")
    expect(page.locator("#verdict")).to_contain_text("ada’s verdict")
    reviews = [e for e in demo.client.episode("reviewed")["events"] if e["type"] == "review"]
    assert [(e["name"], e.get("status"), e["agent"], e["data"]["reason"]) for e in reviews] == [
        ("incident", None, "ada", "Flag it"),
        ("override", "error", "ada", "Override it"),
        ("approval", "ok", "ada", "Approve it"),
    ]


def test_a_wrong_value_shows_its_passages_and_odds_and_a_timeout_is_a_fault(demo, page):
    demo.publish([*named("slip", *refund()), *named("timeout", *refund(error="timed out"))])
    visit(page, demo, "slip")
    expect(page.locator("#fault")).to_contain_text("Suspected: pricer")
    expect(page.locator("#answer")).to_contain_text("% likely")
    expect(page.locator("#passages q")).to_contain_text(["42.50", "Refund 425.00", "425.0"])
    expect(page.locator("#seen")).to_contain_text("biller")
    visit(page, demo, "timeout")
    expect(page.locator("#fault")).to_contain_text("At fault: biller")


def test_a_real_run_shows_its_guesses_as_guesses(demo, page):
    [name] = demo.json("import", data_folder("who-and-when") / "generated-106.json")["episodes"]
    demo.client.settle()
    fault = demo.client.attribution(name)["fault"]
    visit(page, demo, name, PICTURE)
    expect(page.locator("#fault")).to_contain_text(f"Suspected: {fault['agent']}")
    expect(page.locator("#answer .basis.recorded")).to_have_count(0)
    expect(box(page, fault["index"])).to_have_css("border-top-style", "dashed")
    expect(page.locator(".links .recorded")).to_have_count(0)
    expect(page.locator(".links .path").first).to_have_css("stroke-dasharray", "3px, 3px")
    last = [e for e in demo.client.episode(name)["events"] if e["type"] == "message"][-1]
    box(page, last["index"]).click()
    expect(page.locator(".content .text").first).to_have_text(last["data"]["text"])


def test_a_failure_that_its_publisher_guessed_is_not_shown_as_recorded(demo, page):
    start, *rest = runs.short_run("guessed", "error")
    demo.publish([start, *(each | {"status": "error", "inferred": ["status"]} for each in rest)])
    visit(page, demo, "guessed", PICTURE)
    expect(page.locator("#fault")).to_contain_text("Suspected: worker")
    expect(page.locator(".box.suspect")).to_have_count(1)
    expect(page.locator("#outcome")).to_contain_text("inferred")
    expect(page.locator("#answer")).to_contain_text("the outcome is its publisher’s guess")


def test_markup_stays_text_and_values_stay_exact(demo, page):
    visit(page, demo, runs.HOSTILE, PICTURE)
    expect(page.locator("h1")).to_have_text(runs.HOSTILE)
    expect(page.locator("#fault > bdi")).to_have_text(runs.HTML)
    page.locator(".box").first.click()
    expect(page.locator("#record h2")).to_have_text("episode.started")
    page.locator(".box.fault").click()
    expect(page.locator(".content .text")).to_have_text(
        [runs.HTML, r"nul\u0000 lone\ud800 \u202eturned", str(runs.LARGE)]
    )
    page.reload()
    expect(page.locator("#record h2")).to_have_text(runs.HTML)
    assert page.locator("main :is(img, script)").count() == 0
    page.locator("#record dd a[href^='/lineage']").click()
    expect(page.locator(".box.subject b")).to_have_text(runs.HTML)
    assert page.evaluate("window.pwned") is None


def test_erased_content_shows_as_erased(demo, page):
    demo.publish(runs.short_run("forgotten", "error", output="Ada lives at 12 Elm Row"))
    visit(page, demo, "forgotten", f"{PICTURE}&step=work")
    expect(page.locator("#record")).to_contain_text("Elm Row")
    demo.client.post("/v1/erasures", {"episode": "forgotten", "reason": "asked"})
    page.reload()
    expect(page.locator("#record .erased")).to_have_text("Content erased")
    expect(page.locator("#record")).to_contain_text("Under the checkpoint")
    assert "Elm Row" not in page.content()


def test_an_episode_of_2000_steps_stays_usable(demo, page):
    receipts = demo.publish(runs.long_run("long", 2000))
    demo.client.settle()
    visit(page, demo, "long", PICTURE)
    assert page.locator(".box").count() == 2002
    page.locator(".picture").scroll_into_view_if_needed()
    expect(page.locator(".box.fault")).to_be_in_viewport()
    page.locator(".box.fault").focus()
    page.keyboard.press("End")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#record")).to_have_attribute("data-index", str(receipts[-2].index))
    expect(page.locator(".picture .agents th").first).to_be_in_viewport()
    # Even after 2,000 rows, the last link still ends on the last box.
    link = page.locator(".links .path").last.evaluate("it => it.getBoundingClientRect().bottom")
    assert abs(link - page.locator(".box").last.bounding_box()["y"]) < 3
    page.keyboard.press("f")
    expect(page).to_have_url(re.compile(r"step=e1000$"))


def test_a_longer_episode_is_drawn_in_parts(locked):
    locked.publish(runs.long_run("longer", 2600))
    for query, rows in (({}, 2500), ({"part": 2}, 102), ({"step": "e2599"}, 102)):
        text = locked.client.request(
            "GET", "/episodes/longer", params=query | {"view": "picture"}
        ).text
        assert text.count('class="box ') == rows


def test_what_was_not_understood_is_shown_as_text(demo, page):
    unread = [{"where": "message 3", "what": "the part '<b>odd</b>'"}]
    end = {"episode": "odd", "id": "end", "type": "episode.ended", "data": {"unread": unread}}
    demo.publish([{"episode": "odd", "id": "m", "type": "message", "agent": "a"}, end])
    demo.client.settle()
    visit(page, demo, "odd")
    expect(page.locator("#unread li")).to_have_text("the part '<b>odd</b>' (message 3)")
