"""A locked ledger with no follower running."""

import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from deedlog_models.episodes.assembly import Episodes
from tests.services.gateway.console import runs
from tests.support.harness import Running, clean_env, eventually
from tests.support.tokens import revoke, token_for


@pytest.fixture(scope="module", autouse=True)
def episodes(locked):
    locked.publish(runs.short_run("secret", output="the marker"))


def log_in(page, ledger, token, path="/episodes/secret"):
    page.refusals.add(401)
    assert page.goto(ledger.url + path).status == 401
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_token_opens_the_page_that_was_asked_for(locked, page):
    page.refusals.add(401)
    page.goto(f"{locked.url}/episodes/secret")
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_have_text("Not let in: this token is unknown.")

    log_in(page, locked, f" {locked.tokens['auditor']} ")
    expect(page.locator("h1")).to_have_text("secret")
    [cookie] = page.context.cookies()
    assert (cookie["name"], cookie["httpOnly"], cookie["sameSite"]) == (
        "deedlog_token",
        True,
        "Lax",
    )
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("This ledger is locked")
    assert page.context.cookies() == []


def test_a_review_bears_the_tokens_name_and_ends_with_the_token(locked, page):
    locked.publish(runs.short_run("judged"))
    log_in(page, locked, token_for(locked.dir, "reviewer", "rita"), "/episodes/judged")
    with page.expect_navigation():
        page.get_by_role("button", name="Override").click()
    expect(page.locator("#verdict")).to_contain_text("rita’s verdict")
    revoke(locked.dir, "rita")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#review output")).to_contain_text("revoked")
    assert locked.client.episode("judged")["outcome"] == "error"


def test_a_viewer_is_led_to_its_views_and_sees_no_content(locked, page):
    page.refusals |= {403, 503}
    log_in(page, locked, locked.tokens["viewer"])
    assert "the marker" not in page.content()
    page.get_by_role("button", name="Open the user’s view").click()
    expect(page).to_have_url(f"{locked.url}/v1/episodes/secret/packet?view=user&format=html")


def test_another_site_cannot_log_anyone_in_or_out(locked):
    token, foreign = locked.tokens["auditor"], {"Sec-Fetch-Site": "cross-site"}
    with httpx.Client(base_url=locked.url, headers=foreign, trust_env=False) as http:
        assert http.post("/login", headers={"Authorization": f"Bearer {token}"}).status_code == 403
        cookie = {"Cookie": f"deedlog_token={token}"}
        assert http.post("/logout", headers=cookie).status_code == 403
        assert http.get("/episodes/secret", headers=cookie).status_code == 200


def test_pages_render_and_say_what_is_unavailable(locked, page):
    log_in(page, locked, locked.tokens["auditor"], "/")
    expect(page.locator(".notice").first).to_contain_text(
        "Unavailable: graph, evaluator, explainer"
    )
    for path, missing in {
        "/episodes/secret": ["Attribution", "The search for precedents", "The evaluation"],
        "/teams": [],  # the summaries are running
        "/lineage?artifact=any": ["The lineage"],
        "/query?name=findings": ["The result"],
    }.items():
        assert page.goto(locked.url + path).status == 200
        for what in missing:
            expect(page.locator("main")).to_contain_text(f"{what} is unavailable")
    page.goto(f"{locked.url}/episodes/secret")
    expect(page.locator("#steps")).to_contain_text("the marker")


def test_an_empty_ledger_shows_a_command_that_fills_it(tmp_path, page):
    token = token_for(tmp_path / "data", "admin")
    with Running(tmp_path / "data", "ledger,gateway,summaries") as ledger:
        log_in(page, ledger, token, "/")
        command = page.locator("#first-command").inner_text()
        env = clean_env(DEEDLOG_TOKEN=token, no_proxy="*")
        subprocess.run(command, shell=True, check=True, capture_output=True, env=env)
        page.get_by_role("link", name="Episodes 1").click()
        page.get_by_role("link", name="hello").click()
        expect(page.locator("#answer h2")).to_have_text("It has not ended")
        page.goto("about:blank")


def test_back_shows_nothing_after_logging_out(locked, page):
    log_in(page, locked, locked.tokens["auditor"])
    page.goto(f"{locked.url}/v1/episodes/secret")
    assert "the marker" in page.content()
    page.goto(f"{locked.url}/verify")
    with page.expect_navigation():
        page.get_by_role("button", name="Log out").click()
    page.go_back()
    assert page.go_back().status == 401 and "the marker" not in page.content()


def test_an_incident_on_a_run_that_never_ended_can_be_closed(locked, page):
    locked.publish(runs.short_run("endless", output="none")[:-1])
    locked.client.review("endless", name="incident")
    log_in(page, locked, locked.tokens["admin"], "/episodes/endless")
    page.locator("#review textarea").fill("It was looked into")
    page.get_by_role("button", name="Approve").click()
    eventually(lambda: not Episodes(locked.client.log).get("endless").open_requests, 30)
