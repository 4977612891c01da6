"""What auditors and customers do, on a locked ledger behind TLS."""

import csv
import re
from pathlib import Path

from playwright.sync_api import expect

from deedlog import verify_bundle
from tests.services.gateway.console import runs
from tests.services.gateway.console.test_locked import log_in


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.suggested_filename, Path(started.value.path())


def test_the_report_has_a_form_a_date_and_a_way_back(real, page, signed_in):
    signed_in("/")
    page.get_by_role("link", name="Report").click()
    page.get_by_label("From (UTC)").fill("2026-06-01")
    page.get_by_label("Before").fill("2026-06-08")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#as-of")).to_contain_text(re.compile(r"as of \d{4}-.* records"))
    expect(page.locator("#report dd").first).to_have_text("7 (0 ok, 0 error, 7 unknown)")
    assert page.locator("#report .bar svg").first.bounding_box()["width"] > 10
    page.get_by_role("link", name="Open it to print").click()
    expect(page.locator(".sub").first).to_contain_text("to before 2026-06-08 UTC. As of")
    page.get_by_role("link", name="The report's form").click()
    expect(page.get_by_label("Before")).to_have_value("2026-06-08")


def test_a_link_to_a_packet_gives_pages_and_never_json(real, page):
    name = real.named("K-5207")
    page.refusals |= {400, 403, 404}
    log_in(
        page, real, real.tokens["reviewer"], f"/v1/episodes/{name}/packet?view=auditor&format=html"
    )
    assert page.context.cookies()[0]["secure"]
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 900})  # a sheet of A4, within its margins
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator(".entry", has_text="38.90").first).not_to_contain_text('"role"')
    assert page.locator(".entry dd").first.bounding_box()["width"] > 450
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    page.emulate_media(media="screen")
    page.get_by_role("link", name="The episode").click()
    expect(page.locator("h1")).to_have_text(name)

    for path in ("/v1/episodes/mistyped/packet", "/v1/report?since=never", "/v1/reprot"):
        answer = page.goto(real.url + path)
        assert answer.status in (400, 404) and "text/html" in answer.headers["content-type"]
        expect(page.get_by_role("link", name="Find an episode")).to_be_visible()
    page.goto(f"data:text/html,<a href='{real.url}/v1/report?format=html'>in a mail</a>")
    page.get_by_role("link").click()
    page.get_by_role("link", name="Open it").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("This ledger is locked")


def test_a_customer_sees_no_green_over_a_refusal_and_no_weak_guess(real, page):
    start, work, end = runs.short_run("loan")
    real.publish([start, work | {"type": "decision", "data": {"text": "Declined"}}, end])
    log_in(page, real, real.tokens["viewer"], "/v1/episodes/loan/packet?view=user&format=html")
    expect(page.locator(".box")).to_have_class("box plain")
    expect(page.locator(".box")).to_contain_text("does not mean that your request was granted")
    for text, words in (("Queen Anne", "does not show where"), ("K-5207", "may have begun")):
        page.goto(f"{real.url}/v1/episodes/{real.named(text)}/packet?view=user&format=html")
        expect(page.locator("main")).to_contain_text(words)


def test_sparql_marks_a_mistake_and_keeps_both_an_edit_and_a_parameter(real, page, signed_in):
    signed_in("/query?name=steps-by-agent")
    editor = page.get_by_label("Query", exact=True)
    editor.fill(sound := editor.input_value().replace("?steps", "?taken"))
    page.get_by_label("Agent").fill("WebSurfer")
    for button in ("Run", "Narrow"):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.locator("#results th")).to_contain_text(["agent", "taken"])
        expect(page.locator("#results tbody tr")).to_contain_text(["WebSurfer"])
        expect(page.locator("#results tbody tr")).to_have_count(1)
    editor.fill(sound.replace("dl:episode", "log:episode"))
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".notice")).to_contain_text(
        "at line 4, column 50, the prefix 'log:' is unknown"
    )
    expect(page.locator("#mistake mark")).to_have_text("log:episode")


def test_lineage_lists_every_decision_however_little_is_drawn(real, page, signed_in):
    events = [runs.step("policy", "wrote", generated=["handbook"])]
    for n in range(600):
        who = {"team": f"team-{n % 50}", "used": ["handbook"]}
        events.append(runs.step(f"case-{n}", "ruling", "decision", f"judge-{n % 90}", **who))
    real.publish(events)
    signed_in("/lineage?artifact=handbook&forward=true")
    expect(page.locator(".notice")).to_contain_text("The lists have all")
    for place, count in (("#decisions tbody tr", 600), ("#agents a", 90), ("#teams a", 50)):
        expect(page.locator(place)).to_have_count(count)
    name, file = download(page, "CSV")
    rows = list(csv.DictReader(file.read_text().splitlines()))
    decided = {row["episode"] for row in rows if row["type"] == "decision"}
    assert (name, len(decided)) == ("handbook.reached.csv", 600)


def test_lineage_shows_a_declined_call_as_declined_and_not_as_failed(real, page, signed_in):
    tried = {"used": ["invoice"], "status": "error"}
    real.publish(
        [
            runs.step("asked", "pay", error_type="call_declined", **tried),
            runs.step("broke", "pay", error_type="Timeout", **tried),
        ]
    )
    signed_in("/lineage?artifact=invoice&forward=true")
    expect(page.locator(".box", has_text="asked")).to_contain_text("declined")
    expect(page.locator(".box.failed")).to_contain_text(["broke"])
    expect(page.locator(".box.failed")).to_have_count(1)


def test_a_bundle_with_its_causes_verifies_and_a_failed_download_says_so(real, page, signed_in):
    start, work, end = runs.short_run("effect")
    real.publish(
        [runs.step("root", "w"), start, work | {"parents": [{"episode": "root", "id": "w"}]}, end]
    )
    signed_in("/episodes/effect")
    assert download(page, "turtle")[0] == "effect.ttl"
    name, file = download(page, "With its causes")
    assert name == "effect.with-causes.bundle.json"
    assert verify_bundle(file.read_text(), real.client.key()).episode == "effect"

    page.refusals.add(401)
    page.context.clear_cookies()
    page.get_by_role("link", name="Download the bundle").click()
    expect(page.locator("#evidence output")).to_contain_text("was not downloaded: this ledger is")

    log_in(page, real, real.tokens["viewer"], "/verify")
    expect(page.locator("#verify")).to_contain_text("deedlog key")
    page.get_by_label("verifier key").fill(real.client.key())
    page.locator("#bundle").set_input_files(file)
    expect(page.locator("#result")).to_contain_text("“effect” and of 1 more")
    shown = set(page.locator("#verified td:nth-child(2)").all_inner_texts())
    assert shown >= {"effect", "about effect", "root"}
