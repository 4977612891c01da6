"""From a figure to its episodes, on real runs and stock traces."""

import re

import pytest
from playwright.sync_api import expect

from tests.services.gateway.console import runs
from tests.services.gateway.console.test_pages import listed

_COUNTS = """all => all.map(it => [it.getAttribute("href"), it.textContent])"""
# A count of these is one of episodes; one of steps or tokens only leads to some.
_OF_OTHER_THINGS = re.compile(r"%2F(steps|errors|harmed|repaired|tokens|cost|deleg|messages)")


@pytest.mark.parametrize(
    "path",
    [
        *("/teams", "/teams?level=tool&team=SUPPORT&until=2026-06-20", "/failures", "/"),
        *("/compare", "/compare?by=week&since=2026-06-03T12:00:00Z"),
    ],
)
def test_every_count_leads_to_exactly_its_episodes(real, page, signed_in, path):
    real.client.settle()
    signed_in(path)
    links = page.locator("main :is(td, #census) a[href^='/episodes?']").evaluate_all(_COUNTS)
    unlinked = page.locator("main td.number").evaluate_all(
        "all => all.filter(it => !it.querySelector('a')).map(it => it.textContent.trim())"
    )
    assert links
    if not path.startswith("/compare"):  # which also gives means
        assert [it for it in unlinked if re.fullmatch(r"[1-9][\d,]*", it)] == []
    for address, words in dict(links).items():
        text = real.client.request("GET", address).text
        total = int(re.search(r'id="total">([\d,]+) episode', text)[1])
        count = re.match(r"\s*(?:[\d-]+: )?(\d+)(?:$| )", words)
        if count and not _OF_OTHER_THINGS.search(address):
            assert total == int(count[1]), address
        assert total, address


def test_a_list_goes_by_when_runs_happened_and_back_restores_it(real, page, signed_in):
    signed_in("/episodes")
    assert "issue_refund" in page.locator("#tools option").evaluate_all(
        "all => all.map(it => it.value)"
    )
    page.get_by_label("From (UTC)").fill("2026-05-28")
    page.get_by_label("Before").fill("2026-05-29")
    page.get_by_label("Agent", exact=True).fill("Clerk ")
    page.get_by_role("button", name="Find").click()
    expect(listed(page)).to_have_text([real.named("ORD-1000")])
    row = page.locator("#episodes tbody tr")
    expect(row).to_contain_text(re.compile(r"Refund ORD-1000.*2 s\s+≈\$0.0053\s+2026-05-28", re.S))

    page.get_by_label("Agent", exact=True).fill("nobody")
    page.get_by_role("button", name="Find").click()
    expect(page.locator(".notice")).to_contain_text("No agent is named")
    page.go_back()
    expect(page.get_by_label("Agent", exact=True)).to_have_value("clerk")
    expect(listed(page)).to_have_count(1)


def test_the_search_finds_agents_and_tools_and_pages_both_ways(real, page, signed_in):
    signed_in("/episodes?text=+websurfer")
    expect(listed(page)).to_have_text([real.named("Queen Anne")])
    expect(page.locator("#episodes .fault")).to_contain_text("no clear suspect")
    signed_in("/episodes?text=GET_USER")
    page.get_by_role("link", name="tool get_user_details").click()
    expect(listed(page).first).to_contain_text("airline")

    signed_in("/episodes?text=ORD-10&limit=10")
    pages = []
    for _ in range(2):
        pages.append(listed(page).all_inner_texts())
        with page.expect_navigation():
            page.get_by_role("link", name="Next page").click()
    assert not set(pages[0]) & set(pages[1])
    for earlier in reversed(pages):
        page.get_by_role("link", name="Previous page").click()
        expect(listed(page)).to_have_text(earlier)


def test_a_handoff_to_an_agent_of_another_episode_shows_its_team(real, page, signed_in):
    handing = runs.step("asks", "over", "delegation", "asker", team="desk", to=["a", "b", "c"])
    named = runs.step(
        "does-a", "w", agent="a", team="ay", parents=[{"episode": "asks", "id": "over"}]
    )
    start, work, end = runs.short_run("does-b")
    part = [start | {"parent_episode": "asks"}, work | {"agent": "b", "team": "bee"}, end]
    for events in (
        [handing],
        [named],
        part,
        [runs.step("staff", "c", "agent.declared", "c", team="sea")],
    ):
        real.publish(events)
        signed_in("/teams")
    for team in ("ay", "bee", "sea"):
        expect(page.locator("#handoffs")).to_contain_text(f"desk → {team}")
    page.locator("#handoffs tr", has_text="desk → bee").get_by_role("link").click()
    expect(listed(page)).to_have_text(["asks"])
    expect(page.locator("#only")).to_contain_text("with delegations from desk to bee")
