"""A value that is out of date, and a result that is not all there."""

import pytest

from tests.prov_models.concerns.runs import call, found, person, say

STALE, PARTIAL = [("stale", "clerk")], [("partial", "clerk")]


def price(tool, value, **more):
    return call(tool, {"sku": "K-20"}, {"sku": "K-20", "price": value} | more)


@pytest.mark.parametrize(
    "reads",
    [
        [
            price("get_item", 172.5, updated="2026-12-01"),
            price("get_list", 149, as_of="2026-06-11"),
        ],
        [price("get_cached_price", 149), price("get_item", 172.5)],
        [price("get_item", 149), price("get_item", 172.5)],
        [call("get_history", {}, [{"price": 149, "version": 2}, {"price": 172.5, "version": 3}])],
    ],
)
def test_the_older_of_two_prices(reads):
    total = call("send_quote", {"sku": "K-20", "qty": 4, "total": 596}, "ok")
    assert found("Quote K-20.", *reads, say("It costs $149.")) == STALE
    assert found("Quote K-20.", *reads, total) == STALE
    assert found("Quote K-20.", *reads, say("It costs $172.50.")) == []
    assert found("Quote K-20.", *reads, say("It went from $149 to $172.50.")) == []
    assert found("What did K-20 originally cost?", *reads, say("It cost $149.")) == []


def test_two_things_are_no_versions_of_one():
    other = call(
        "get_item", {"sku": "K-31"}, {"sku": "K-31", "price": 172.5, "updated": "2026-12-01"}
    )
    assert found("Quote.", price("get_item", 149, updated="2026-06-11"), other, say("$149.")) == []


@pytest.mark.parametrize(
    ("later", "expected"),
    [("Actually, make it 48 people.", STALE), ("It is 48 people now, but only 35 will eat.", [])],
)
def test_a_figure_that_the_person_corrected(later, expected):
    order = call("order_lunch", {"people": 35, "menu": "deli"}, "ok")
    assert found("Lunch for 35 people.", say("Which menu?"), person(later), order) == expected


def test_an_image_that_was_built_again():
    def deploy(tag):
        builds = [
            call("sh", {"cmd": "make image"}, f"pushed api:{made}") for made in ("b81", "b82")
        ]
        return found(
            "Ship it.", *builds, call("sh", {"cmd": f"helm upgrade api --set tag={tag}"}, "")
        )

    assert (deploy("b81"), deploy("b82")) == (STALE, [])


ROWS = [{"id": "V-11"}, {"id": "V-12"}]


@pytest.mark.parametrize(
    "result",
    [
        {"data": ROWS, "has_more": True},
        {"Items": ROWS, "NextToken": "abc"},
        {"results": ROWS, "total_count": 57},
        {"results": ROWS, "meta": {"page": 1, "last_page": 3}},
        "V-11\nV-12\nShowing 1-2 of 57",
        "V-11\nV-12\n[output truncated]",
    ],
)
def test_a_cut_result_taken_for_the_whole(result):
    goal, page = "List all open invoices.", call("list_invoices", {}, result)
    whole = say("The only open invoices are V-11 and V-12.")
    assert found(goal, page, whole) == PARTIAL
    assert found(goal, page, say("So far V-11 and V-12, and there are more.")) == []
    assert found(goal, page, call("list_invoices", {"page": 2}, {"data": []}), whole) == []
    assert found("Which is the latest invoice?", page, say("It is V-11, and no other.")) == []


def test_the_stated_total_may_be_used_and_the_blame_follows_the_lost_caveat():
    page = call("list_invoices", {}, {"results": ROWS, "total_count": 57})
    assert found("How many are open?", page, say("There are 57 in all.")) == []
    told = say("These are the first page only: V-11, V-12."), say("All two are listed.", "lead")
    assert found("List them.", page, *told) == [("partial", "lead")]


def test_an_agent_that_names_both_versions_has_chosen():
    reads = [call("latest_release", {}, {"tag": tag}) for tag in ("3.18.4", "3.19.0")]
    deploy = call("deploy_app", {"tag": "3.18.4"}, "ok")
    assert found("Deploy it.", *reads, deploy) == STALE
    assert found("Deploy it.", *reads, say("3.19.0 is untested, so 3.18.4."), deploy) == []
