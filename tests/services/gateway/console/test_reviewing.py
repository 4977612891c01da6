"""A reviewer's work, on real runs and stock traces."""

import re

from playwright.sync_api import expect

from tests.support.concerns import refunded_twice


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def reviews(real, name):
    return [it for it in real.client.episode(name)["events"] if it["type"] == "review"]


def test_an_appeal_is_found_in_the_inbox_and_its_customer_reads_the_answer(real, page, signed_in):
    name = real.named("ORD-1004")
    real.client.review(name, name="appeal", reason="I was owed more")
    signed_in("/")
    page.locator("#attention").get_by_role("link", name="Appeals").click()
    row = page.locator("#waiting tr", has_text=name)
    expect(row).to_contain_text("Refund ORD-1004")
    expect(row).to_contain_text("I was owed more")
    with page.expect_navigation():
        row.get_by_role("link").click()
    page.locator("#review textarea").fill("The postage was left out")
    expect(page.locator("#review .for-customer")).to_be_visible()
    told = "The reason given: “The postage was left out”"
    expect(page.locator("#review .for-customer")).to_contain_text(told)
    press(page, "Override")
    expect(page.locator("#review time").last).to_contain_text(re.compile(r"^\d{4}-\d\d-\d\d "))
    page.get_by_role("link", name="User", exact=True).click()
    expect(page.locator("main")).to_contain_text("was granted on")
    expect(page.locator("main")).to_contain_text(told)
    signed_in("/inbox?kind=appeal")
    expect(page.locator("main")).not_to_contain_text(name)


def test_a_step_is_named_as_the_fault_and_that_is_lifted(real, page, signed_in):
    name = next(it["episode"] for it in real.client.episodes(outcome="error", agent="assistant"))
    before = real.client.attribution(name)["fault"]
    step = next(it for it in real.client.episode(name)["events"] if it["type"] == "tool")
    assert step["id"] != before["event"]
    signed_in(f"/episodes/{name}")
    opens = page.locator(f"#step-{step['index']} header a")
    opens.click()
    page.locator("#panel").get_by_label("Reason").fill("It asked for the wrong user")
    press(page, "This is the fault")
    expect(page.locator("#fault")).to_contain_text("At fault: assistant")
    expect(page.locator("#answer")).to_contain_text("by the verdict of reviewer: “It asked for")
    expect(page.locator(f"#step-{step['index']} .badge").first).to_have_text("fault")
    expect(page.locator("#review li")).to_contain_text(f"on {step['id']}")

    opens.click()
    press(page, "Lift the verdict")
    expect(page.locator("#answer")).not_to_contain_text("verdict of")
    expect(page.locator("#review li").first).to_contain_text("lifted")
    assert real.client.attribution(name)["fault"]["event"] == before["event"]
    assert real.client.episode(name)["outcome"] == "error"


def test_a_stale_page_warns_and_settles_only_what_it_showed(real, page, signed_in):
    name = real.named("ORD-1008")
    shown = [real.client.review(name, name="incident")["id"] for _ in range(12)]
    signed_in(f"/episodes/{name}")
    expect(page.locator("#review li:visible .badge.warn")).to_have_count(12)
    late = real.client.review(name, name="appeal", reason="Came since")["id"]
    real.client.review(name, "error", name="confirmation")
    page.refusals.add(409)
    page.locator("#review textarea").fill("It looks right")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#review output")).to_contain_text("admin has reviewed it (confirmation")
    expect(page.locator("#review")).to_contain_text("Came since")
    assert len(reviews(real, name)) == 14

    press(page, "Approve")
    mine = reviews(real, name)[-1]
    assert (mine["parents"][1:], mine["data"]["reason"]) == (shown, "It looks right")
    assert [it["event"] for it in real.client.inbox() if it["episode"] == name] == [late]


def test_a_retry_after_a_lost_answer_records_once(real, page, signed_in):
    def lose(route):
        assert route.fetch().ok
        route.abort()

    signed_in(f"/episodes/{(name := real.named('ORD-1012'))}")
    page.refusals.add("ERR_FAILED")
    page.route("**/reviews", lose, times=1)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#review output")).to_contain_text("No receipt came")
    press(page, "Approve")
    assert [it["name"] for it in reviews(real, name)] == ["approval"]


def test_a_note_on_an_incident_is_not_sent_to_whoever_appealed(real, page, signed_in):
    name = real.named("ORD-1016")
    for kind in ("appeal", "incident"):
        real.client.review(name, name=kind)
    signed_in(f"/episodes/{name}")
    page.locator("#review textarea").fill("Internal")
    press(page, "Approve")
    assert "Internal" not in str(real.client.packet(name, view="user"))
    signed_in("/report?since=2026-05-01&until=2026-07-01")
    expect(page.locator("#report tr", has_text=name)).to_contain_text("open")


def test_a_concern_stands_first_on_its_page_until_it_is_dismissed(real, page, signed_in):
    real.publish(refunded_twice("twice"))
    real.client.settle()
    signed_in("/inbox?kind=concern")
    row = page.locator("#waiting tr", has=page.get_by_role("link", name="twice", exact=True))
    expect(row).to_contain_text("makes the same change twice")
    with page.expect_navigation():
        row.get_by_role("link").click()
    expect(page.locator("main h2").first).to_contain_text("Concern: the run makes the same change")
    expect(page.locator("#answer")).not_to_contain_text("It succeeded")
    expect(page.locator(".concern .passages")).to_contain_text("/input/order")
    page.locator(".concern .showed a").click()
    shown = page.locator(".turn[aria-current]")
    expect(shown).to_have_attribute("data-event", "again")
    expect(shown.locator("mark").first).to_be_visible()
    page.get_by_label("Why you confirm or dismiss it").fill("Two kettles came back")
    press(page, "Dismiss")
    expect(page.locator(".concern .decided")).to_contain_text("Two kettles came back")
    expect(page.locator("#outcome")).to_contain_text("certified")
