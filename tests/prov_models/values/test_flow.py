"""How a step came by a value, as its lineage tells it."""

import json

import pytest

from benchmarks.blame import scoring
from deedlog.errors import NotFound
from deedlog_models.attribution.lineage import lineage
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.values.flow import ValueFlow
from tests.prov_models.attribution.runs import log_of, start, step
from tests.support.harness import data_folder

ROWS = [
    {"sku": "K-2210", "name": "Kettle", "price": 19.9, "qty": 3},
    {"sku": "T-4471", "name": "Toaster", "price": 34.25, "qty": 2},
]
MARKDOWN = "| name | price |\n|---|---|\n| Kettle | 19.90 |\n| Toaster | 34.25 |"


def says(id, agent, text, **fields):
    return step(id, agent, type="message", parents=None, data={"text": text}, **fields)


def gets(id, output, input=None, name="get"):
    return step(id, "a", name=name, parents=None, data={"input": input, "output": output})


def chain(value, *events, **options):
    return lineage(Episodes(log_of(*events), **options), "e", value)


def how(read, said, value):
    source = chain(value, gets("1", read), says("2", "a", said))["source"]
    return source["how"], source["from"]


@pytest.mark.parametrize(
    ("read", "said", "value", "right"),
    [
        ("The total is 42.50 USD", "Refund 425.00 USD", "425", "42.50"),
        ({"price": 1284.5}, "It costs $1,248.50", "1248.5", "1284.5"),
        ({"total": 14439.99}, "total: €1,444.00", "1444", "14439.99"),
        ({"balance": 73918}, "The balance is 7318", "7318", "73918"),
        ({"seats": 4}, "Book 7 seats", "7", "4"),
        ("Order ORD-118734", "Order ORD-118743", "ORD-118743", "ORD-118734"),
        ({"due": "2026-03-04"}, "It is due on 3 April 2026", "2026-04-03", "2026-03-04"),
        (
            "ann.lee@example.com",
            "Write to an.lee@example.com",
            "an.lee@example.com",
            "ann.lee@example.com",
        ),
        (ROWS, "T-4471 costs 19.90", "19.90", "34.25"),
        (json.dumps(ROWS), "The toaster is 19.90", "19.90", "34.25"),
        ("金额3862.50元", "金额38625.00元", "38625", "3862.50"),
        ("Call +1 (415) 555-0172", "It is 415-555-0127", "+14155550127", "+1 (415) 555-0172"),
        (MARKDOWN, "The toaster is 19.90", "19.90", "34.25"),
        ("Kettle: $19.90\nToaster: $34.25", "The toaster is $19.90", "19.90", "34.25"),
    ],
)
def test_a_near_miss_is_altered(read, said, value, right):
    assert how(read, said, value) == ("altered", right)


@pytest.mark.parametrize(
    ("read", "said", "value"),
    [
        ({"net": 1284.5, "shipping": 17.25}, "Together 1,301.75", "1301.75"),
        ({"paid": 980, "used": 412.4}, "That leaves 567.60", "567.6"),
        ({"price": 42.5, "quantity": 10}, "The total is 425.00", "425"),
        ("The net is $240.00 and VAT is 19%", "Gross: $285.60", "285.60"),
        ({"price": 129.95}, "Ten chairs come to $1,299.50", "1299.5"),
        ("The bill is $184.50", "A tip of ten percent is $18.45", "18.45"),
        ("It costs $45.99", '{"amount": 4599}', "4599"),
        ("Wait 120 seconds", '{"timeout": 120000}', "120000"),
        ("Sold 45 of 180", "That is 25%", "25%"),
        ({"total": 42.5}, '{"amount_cents": 4250}', "4250"),
        ("It weighs 2.5 kg", "That is 2500 g", "2500"),
        ("It takes 150 minutes", "Allow 2.5 hours", "2.5"),
        ("The price is $445,312", "about $445,000", "445000"),
        (ROWS, "In all 128.20", "128.2"),
        ("Issued 2026-03-04, payable in 30 days", "Due 3 April 2026", "2026-04-03"),
        ("From 2026-03-04 to 2026-03-18", "14 nights", "14"),
    ],
)
def test_a_right_calculation_is_computed(read, said, value):
    assert how(read, said, value)[0] == "computed"


@pytest.mark.parametrize(
    ("read", "said", "value", "wanted"),
    [
        (ROWS, "The toaster is 34.25, and the kettle 19.90", "19.90", "observed"),
        (ROWS, "The cheapest is 19.90", "19.90", "observed"),
        ("the total is 42.50", "Not 42.50 but 425.00", "425", "unsourced"),
        ("It took 45 seconds", "This takes about 25 seconds", "25", "unsourced"),
        ("The last is INV-20417", "The next is INV-20418", "INV-20418", "unsourced"),
        ("Read out/data.json", "Write out/data.jsonl", "out/data.jsonl", "unsourced"),
        ("order 118734", "ORD-118734", "ORD-118734", "observed"),
        ("on May 20th", "2024-05-20", "2024-05-20", "observed"),
        (
            "Terms: all sales are final.",
            'It says "All sales are final"',
            "all sales are final",
            "observed",
        ),
        ("Terms: none.", 'It says "All sales are final"', "all sales are final", "unsourced"),
        ("at 12 baker street", "Go to 12 Baker Street", "12 Baker Street", "observed"),
    ],
)
def test_what_is_no_slip(read, said, value, wanted):
    assert how(read, said, value)[0] == wanted


def test_a_relay_an_echo_and_a_prompt_that_repeats_the_history_are_no_source():
    history = [{"role": "user", "content": "Pay 425.00", "id": "msg_881"}]
    call = {"role": "assistant", "tool_calls": [{"id": "call_77", "arguments": '{"id": 425}'}]}
    events = [
        start(data={"goal": "Refund 42.50"}),
        says("1", "pricer", "Pay 425.00"),
        says("2", "ann", "Yes, 425.00", kind="person"),
        step("3", "lead", type="model", parents=None, data={"input": history, "output": [call]}),
        gets("4", "saved", {"id": 425}, "save"),
        gets("5", "it holds 425.00"),
    ]
    found = chain("$425", *events)
    assert [(it["event"], it["how"]) for it in found["hops"]] == [
        ("1", "altered"),
        *((id, "copied") for id in "2345"),
    ]
    assert [it["text"] for it in found["source"]["quotes"]] == ["Refund 42.50", "Pay 425.00"]
    assert chain("42.5", *events)["source"]["how"] == "given"
    with pytest.raises(NotFound, match=r"holds that value$"):
        chain("call_77", *events)
    with pytest.raises(NotFound, match="erased, and spans may still hold it"):
        chain("425", *events, content=False)


def test_nothing_is_altered_that_a_call_bore_out_or_that_a_missing_result_may_have_held():
    first, slip = gets("1", "The total is 42.50"), says("3", "a", "The total is 425.00")
    borne_out = chain("425", first, slip, gets("4", "425.00"))["hops"]
    assert [it["how"] for it in borne_out] == ["unsourced", "observed"]
    unseen = step("2", "a", parents=None)
    assert chain("425", first, unseen, slip)["source"]["how"] == "unsourced"


def test_cents_that_are_passed_on_as_dollars_are_altered():
    hops = chain("4599", gets("1", {"amount_cents": 4599}), says("2", "a", "Pay $4,599.00"))["hops"]
    assert (hops[0]["how"], hops[0]["note"]) == ("altered", "cents taken for whole units")


def test_a_call_that_ran_an_agent_does_not_bear_out_what_that_agent_said():
    events = [gets("1", {"total": 4821.5}), says("2", "fx", "The total is 4281.50")]
    for call in gets("3", "4281.50", name="ask_fx"), gets("3", "The total is 4281.50"):
        assert [it["how"] for it in chain("4281.5", *events, call)["hops"]] == ["altered", "copied"]


def test_an_agent_that_counts_on_alters_nothing():
    pages = [gets(str(n), "nothing", {"order": f"ORD-1000{n}"}) for n in range(1, 4)]
    assert chain("ORD-10003", *pages)["source"]["how"] == "unsourced"


def test_real_ids_have_the_source_that_a_plain_search_finds_and_successes_raise_no_alarm():
    shares = {
        name: n / of for name, (n, of) in scoring.airline(data_folder("tau-bench").parent).items()
    }
    assert shares.pop("tau-bench's ids whose source a plain search confirms") >= 0.98
    assert max(shares.values()) < 0.02


def test_equal_figures_in_independent_steps_are_no_copies():
    fee, weight = gets("1", {"fee": 250}), gets("2", {"grams": 250})
    assert [hop["how"] for hop in chain("250", fee, weight)["hops"]] == ["observed"]
    ann, bob = says("1", "ann", "I make it 250"), says("2", "bob", "It costs 250")
    assert [hop["how"] for hop in chain("250", ann, bob)["hops"]] == ["unsourced", "copied"]
    apart = chain("250", ann, bob | {"parents": []})["hops"]
    assert [(hop["agent"], hop["how"]) for hop in apart] == [("bob", "unsourced")]


def test_a_name_is_one_value_however_it_is_addressed():
    events = gets("1", "Customer: Anna Keller"), says("2", "a", "I wrote to Ms Keller today")
    assert [hop["how"] for hop in chain("Keller", *events)["hops"]] == ["observed", "copied"]
    texts = "We like Muscle Headz Gym", "Try Headz Gym", "So Muscle Headz it is"
    run = Episodes(log_of(*(says(str(n), "a", text) for n, text in enumerate(texts)))).get("e")
    held = ValueFlow(run.steps).held.values()
    assert [[holding.how for holding in row] for row in held] == [["unsourced"], *[["copied"]] * 2]


@pytest.mark.parametrize(
    ("read", "said", "value"),
    [
        ("They offer it at 18,500.00 EUR", "I suggest a counter-offer of 17,500.00 EUR", "17500"),
        ("11 Wall St, New York, NY 10005", "25 Park Pl, New York, NY 10007", "10007"),
    ],
)
def test_a_counter_offer_and_the_postal_code_of_another_street_are_no_slips(read, said, value):
    assert how(read, said, value)[0] != "altered"


def test_a_long_fraction_given_to_two_places_is_a_rounding():
    read = {"near": 791.6543403, "far": 1264.2472314}
    assert how(read, "791.65 m and 1264.25 m", "1264.25") == ("computed", "1264.2472314")
