"""The pages around the episode: overview, list, teams, lineage and SPARQL."""

import csv
import re
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tests.services.gateway.console import runs
from tests.services.gateway.console.test_episode import downloaded

EVERY_PAGE = (
    *("/", "/episodes", "/episodes/delivery-003", f"/episodes/{quote(runs.HOSTILE, safe='')}"),
    *("/teams?level=agent", "/lineage", f"/lineage?artifact={quote(runs.HTML)}"),
    *("/query?name=responsible", "/verify", "/records/0"),
    *("/inbox", "/failures", "/compare", "/report", "/episodes/delivery-003?view=timeline"),
)


def listed(page):
    return page.locator("#episodes tbody th > a")


def test_the_overview_leads_with_what_waits_and_says_when_it_is_not_live(demo, page):
    size = demo.client.settle()["size"]
    page.goto(demo.url)
    expect(page.locator("#size")).to_have_text(f"{size:,}")
    expect(page.locator("#checkpoint")).to_contain_text(demo.client.checkpoint().split("\n")[2])
    expect(page.locator("#followers .badge")).to_have_text(["✓ up to date"] * 4)
    assert page.locator(".chart rect.certified").count() and page.locator(".chart .error").count()
    expect(page.locator("main .card").first).to_contain_text("Needs attention")
    made = page.locator(".explanation time").evaluate_all("all => all.map(it => it.dateTime)")
    assert len(made) > 1 and made == sorted(made, reverse=True)

    page.locator("h1").select_text()
    demo.client.publish([runs.step("live", "bad", "tol"), runs.step("live", "good")])
    expect(page.locator("#liveness")).to_contain_text("Paused")
    page.evaluate("getSelection().empty()")
    expect(page.locator("#rejections")).to_contain_text("unknown type 'tol'")
    expect(page.locator("#size")).not_to_have_text(f"{size:,}")


def test_episodes_are_found_filtered_and_paged_by_url(demo, page):
    def names(**filters):
        return [
            each["episode"] for each in demo.client.episodes(reverse=True, clock="event", **filters)
        ]

    page.goto(f"{demo.url}/episodes")
    page.get_by_label("Outcome").select_option("error")
    page.get_by_label("Team").fill(" FLEET ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{demo.url}/episodes?outcome=error&team=+FLEET+")
    expect(listed(page)).to_have_text(failed := names(outcome="error", team="fleet"))

    page.keyboard.press("/")
    page.keyboard.type("WINDOW\n")
    expect(page).to_have_url(re.compile("text=WINDOW"))
    matching = [each["episode"] for each in demo.client.find("window")]
    expect(listed(page)).to_have_text([name for name in matching if name in failed])
    assert 0 < listed(page).count() < len(matching)
    page.goto(f"{demo.url}/episodes?text=vaccines")
    expect(listed(page)).to_have_text(names(task="delivery-vaccines")[::-1])

    page.goto(f"{demo.url}/episodes?role=router&limit=5")
    expect(listed(page)).to_have_text(demo.episodes[::-1][:5])
    page.get_by_role("link", name="Next page").click()
    expect(listed(page)).to_have_text(demo.episodes[::-1][5:])
    page.get_by_role("link", name="Previous page").click()
    expect(listed(page)).to_have_text(demo.episodes[::-1][:5])
    page.goto(f"{demo.url}/episodes?certified=true&agent=fleet-loader&since=2000-01-01")
    expect(listed(page)).to_have_text(names(certified=True, agent="fleet-loader"))
    page.goto(f"{demo.url}/episodes?until=2000-01-01")
    expect(page.locator(".empty")).to_have_text("No episode matches.")


def test_teams_show_figures_handoffs_and_reliability(demo, page):
    page.goto(f"{demo.url}/teams")
    fleet = next(r for r in demo.client.attribution_across("team")["rows"] if r["name"] == "fleet")
    cells = page.locator("#figures tr", has_text="fleet").locator("td").all_inner_texts()
    assert cells[:3] == [str(fleet[key]) for key in ("episodes", "steps", "errors")]
    expect(page.locator("#handoffs")).to_contain_text("dispatch → fleet")
    expect(page.locator("#reliability")).to_contain_text("delivery-bread")
    page.get_by_role("link", name="By agent").click()
    expect(page.locator("#handoffs")).to_contain_text("dispatch-router → fleet-loader")
    assert f"'{runs.FORMULA}" in [
        row[0] for row in csv.reader(downloaded(page, "CSV").split("\n")) if row
    ]


def test_lineage_is_a_picture_that_leads_both_ways(demo, page):
    artifact = f"{demo.episodes[1]}/route"
    page.goto(f"{demo.url}/lineage")
    page.get_by_label("Artifact").fill(artifact)
    page.keyboard.press("Enter")
    for forward in (False, True):
        if forward:
            page.get_by_role("link", name="Reached").click()
        traced = demo.client.lineage(artifact, forward=forward)
        expect(page.locator(".box")).to_have_count(len(traced["events"] + traced["versions"]))
        expect(page.locator(".links path")).to_have_count(len(traced["links"]))
        expect(page.locator(".box").nth(0 if forward else -1)).to_contain_text(artifact)
    page.locator(".box", has_text="load_van").first.click()
    expect(page.locator(".turn[aria-current] code").first).to_have_text("load_van")


def test_sparql_runs_named_and_edited_queries(demo, page):
    page.goto(f"{demo.url}/query")
    page.get_by_role("link", name="tool-failures").click()
    expect(page.locator("#results tbody tr").first).to_be_visible()

    def run(query):
        page.get_by_label("Query", exact=True).fill(query)
        with page.expect_navigation():
            page.keyboard.press("Control+Enter")

    run(
        f"SELECT ?name ({runs.LARGE} AS ?n) {{ ?agent rdfs:label ?name "
        'FILTER (STRSTARTS(?name, "=")) } LIMIT 1'
    )
    expect(page.locator("#results td")).to_have_text([runs.FORMULA, str(runs.LARGE)])
    assert downloaded(page, "Download CSV").split() == ["name,n", f"'{runs.FORMULA},{runs.LARGE}"]
    run("ASK { ?s ?p ?o }")
    expect(page.locator("#results")).to_have_text("Yes")
    run("CONSTRUCT WHERE { ?s dl:id ?id } LIMIT 1")
    expect(page.locator("#results pre")).to_contain_text("dl:id")
    run("SELECT </textarea>")
    expect(page.locator(".notice")).to_contain_text("is not valid SPARQL")
    expect(page.get_by_label("Query", exact=True)).to_have_value("SELECT </textarea>")


def test_every_page_fits_a_phone_in_the_dark_and_runs_no_markup(demo, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in EVERY_PAGE:
        policy = page.goto(demo.url + path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        # Only what scrolls by itself may reach past the screen.
        outside = page.evaluate(
            """[...document.querySelectorAll("main *")]
                .filter(it => !it.closest(".scroll, .picture") && it.checkVisibility())
                .filter(it => it.getBoundingClientRect().right > innerWidth).length"""
        )
        assert (outside, page.locator("main :is(img, script)").count()) == (0, 0), path
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")
    page.goto(f"{demo.url}/episodes/delivery-003?view=picture")
    page.locator(".box", has_text="fetch_orders").last.click()
    expect(page.locator("#record h2", has_text="fetch_orders")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/episodes/nothing", 404, "no episode"),
        ("/episodes/deedlog:ledger", 404, "no episode"),
        ("/episodes/delivery-001?step=nothing", 404, "no event"),
        ("/episodes/delivery-001?target=nothing", 200, "Attribution cannot be shown"),
        ("/episodes/delivery-001?assume_bad=true&part=9", 200, "assume that the result is bad"),
        ("/episodes/%FF", 400, "UTF-8"),
        ("/episodes?since=yesterday", 400, "yesterday"),
        ("/episodes?outcome=fine", 400, "outcome"),
        ("/episodes?since=2026-02-01&until=2026-01-01", 400, "the dates are reversed"),
        ("/episodes?team=flee", 200, "No team is named"),
        ("/episodes?counted=team/x", 400, "MEASURE"),
        ("/episodes/delivery-001/value?value=918273", 200, "holds that value"),
        ("/report?since=2026-02-01&until=2026-02-01", 200, "the dates are equal"),
        ("/query?name=responsible&query=ASK+{}&artifact=a", 200, "no variable ?artifact"),
        ("/records/999999999", 404, "no record"),
        ("/teams?level=planet", 400, "level"),
        ("/teams?since=soon", 200, "soon"),
        ("/lineage?artifact=nothing", 200, "no event used"),
        ("/lineage?artifact=..", 400, "no URL can carry"),
        ("/query?name=nothing", 404, "nothing"),
        ("/static/..%2Fapi.py", 404, "no such file"),
    ],
)
def test_a_wrong_address_gets_a_page_that_names_the_cause(demo, path, status, words):
    answer = httpx.get(demo.url + path, trust_env=False, timeout=90)
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
    assert words in answer.text
