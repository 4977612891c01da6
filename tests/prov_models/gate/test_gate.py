import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import Misconfigured, VerificationFailed
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.gate.agreement import agreement, common
from deedlog_models.packets.facts import in_words
from deedlog_models.questions import Proposal
from deedlog_services.explainer.packets import read_policy
from deedlog_services.gateway.console.records import inspect
from tests.prov_models.attribution.runs import log_of
from tests.prov_models.packets.runs import (
    FAILING,
    TERMS,
    VIOLATION,
    cohort,
    plan,
    review,
    sound,
    tool,
)


def failed(facts):
    return [check["name"] for check in facts["gate"]["checks"] if check["passed"] is False]


def check(facts, name):
    return next(each for each in facts["gate"]["checks"] if each["name"] == name)


def test_a_sound_episode_passes_every_check_that_applies(packets):
    gate = packets.run(sound("e"))["gate"]
    assert gate["passed"]
    assert {c["name"]: c["passed"] for c in gate["checks"]} == dict.fromkeys(FAILING, True) | {
        "parity": None
    }


@pytest.mark.parametrize("name", FAILING)
def test_each_check_has_an_episode_that_fails_it_alone(packets, name):
    facts = packets.run(FAILING[name])
    assert failed(facts) == [name]
    assert facts["gate"]["passed"] == (name == "parity")


@pytest.mark.parametrize("name", FAILING)
def test_the_policy_decides_whether_a_check_blocks_and_its_digest_is_recorded(packets, name):
    policy = f'[{name}]\nmode = "{"block" if name == "parity" else "warn"}"\n'
    packets.configure(policy)
    facts = packets.run(FAILING[name])
    assert (failed(facts), facts["gate"]["passed"]) == ([name], name != "parity")
    assert facts["gate"]["policy"] == sha256(policy.encode()).hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_is_read_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "gate.toml").write_bytes("[parity]\r\nthreshold = 1\r\n".encode(encoding))
    assert read_policy(path).rules.parity.threshold == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[parityy]", "no check 'parityy'"),
        ("[integrity]\nthreshold = 1", "no setting 'threshold' of integrity"),
        ('[parity]\nmode = "off"', "'block' or 'warn'"),
        ("[plan_agreement]\nthreshold = 80", "less than or equal to 1"),
        ("[parity]\nthreshold = nan", "parity.threshold"),
        ("parity: warn", "not TOML"),
        ("[parity]\nmode = “warn”", r"line 2.* where it has '.u201c'"),
        ("[parity]\nthreshold\xa0= 1", r"where it has '.xa0'"),
        ('[parity]\nthreshold = "5%"', "a number from 0 to 1, without quotes"),
        ('parity = "warn"', "'parity' should be one table"),
        ('[completeness]\nfields = "intent"', "should be a list"),
        ("[completeness]\nfields = []", "could never fail"),
        pytest.param("[parity]\nmin_group = " + "9" * 5000, "too long", id="digits"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="depth"),
    ],
)
def test_a_bad_policy_is_refused_by_its_cause(tmp_path, text, cause):
    (path := tmp_path / "gate.toml").write_bytes(text.encode())
    with pytest.raises(Misconfigured, match=cause):
        read_policy(path)


@given(st.text("abc", max_size=9), st.text("abcd", max_size=9))
def test_the_common_subsequence_is_that_of_the_usual_table(planned, executed):
    row = [0] * (len(planned) + 1)
    for done in executed:
        above = row[:]
        for at, step in enumerate(planned):
            row[at + 1] = above[at] + 1 if step == done else max(row[at], above[at + 1])
    assert common(planned, executed) == (row[-1], row.index(row[-1]))


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("p:abcde x.a x.b x.c x.d", (4, 5, 4)),
        ("p:abc x.c x.b x.a", (1, 3, 3)),
        ("p:abcd x.a p:yz x.y x.z", (3, 3, 3)),  # a replan
        ("p:abc x.a p:ayc x.y x.c", (3, 3, 3)),  # that repeats what is done
        ("p:abc x.a p:abc x.a x.b x.c", (4, 4, 4)),  # or starts again
        ("p:abcd x.a q:y x.y", (2, 2, 2)),  # by another planner
        ("p:abcd p.a x.b x:yd x.y z.d", (4, 4, 4)),  # of a team's plan that its planner began
        ("p:abcd p.a x.b", (2, 4, 2)),
        ("x:ab y:cd x.a y.c y.d x.b", (4, 4, 4)),  # side by side
        ("x:ab y:cd x.a y.c y.d", (3, 4, 3)),
        ("x.a x.b p:ab", (0, 0, 2)),  # a plan after the fact
        ("p:ab", (0, 2, 0)),
    ],
)
def test_agreement_follows_replans(story, expected):
    events = [
        plan(at, *word[2:], agent=word[0]) if word[1] == ":" else tool(at, word[2:], word[0])
        for at, word in enumerate(story.split())
    ]
    assert agreement(Episodes(log_of(*events)).get("e"))[:3] == expected


@pytest.mark.parametrize("halt", ["call_declined", "call_stopped"])
@pytest.mark.parametrize(
    ("calls", "expected"),
    [("aBbc", (3, 3, 3)), ("aXbc", (3, 3, 3)), ("aBc", (2, 2, 2)), ("aBB", (1, 2, 1))],
)
def test_a_declined_or_stopped_call_neither_follows_nor_leaves_the_plan(halt, calls, expected):
    """A capital letter is a call that was declined or stopped."""
    halted = {"status": "error", "error_type": halt}
    steps = [
        tool(at, name.lower(), **(halted if name.isupper() else {}))
        for at, name in enumerate(calls)
    ]
    assert agreement(Episodes(log_of(plan("p", *"abc"), *steps)).get("e"))[:3] == expected


def test_checks_that_do_not_apply_say_so(packets):
    facts = packets.run(sound("e", plan=None, look=None, pay=None, decide={"cites": None}))
    unapplied = [c["name"] for c in facts["gate"]["checks"] if c["passed"] is None]
    assert unapplied == ["plan_agreement", "citation_faithfulness", "parity"]
    assert facts["gate"]["passed"]


def test_completeness_does_not_pass_where_it_had_nothing_to_look_at(packets):
    packets.configure('[completeness]\nfields = ["tool_io"]')
    assert check(packets.run(sound("e", look=None, pay=None)), "completeness")["passed"] is None


def test_a_citation_of_another_version_is_not_faithful(packets):
    facts = packets.run(sound("e", decide={"cites": [TERMS | {"sha256": "1" * 64}]}))
    assert (failed(facts), check(facts, "citation_faithfulness")["value"]) == (
        ["citation_faithfulness"],
        0,
    )


def test_an_override_resolves_a_violation_in_the_next_packet(packets):
    assert not packets.run(sound("e", VIOLATION))["gate"]["passed"]
    assert not packets.run([review("e", "a", "appeal", parents=["rule"])])["gate"]["passed"]
    assert packets.run([review("e", "o", "override", status="ok", parents=["rule"])])["gate"][
        "passed"
    ]


@pytest.mark.parametrize(
    ("north", "south", "passed", "words"),
    [((3, 0), (0, 3), None, "Too few to tell"), ((16, 4), (13, 6), True, "14 of 20 to 16 of 20")],
)
def test_parity_needs_enough_outcomes_and_allows_a_gap_on_the_threshold(
    packets, north, south, passed, words
):
    others = [*cohort("t", "north", *north), *cohort("t", "south", *south)]
    gate = packets.run([*others, *sound("e", task="t", cohort="south")])["gate"]
    parity = check({"gate": in_words(gate)}, "parity")
    assert parity["passed"] is passed
    assert words in parity["detail"]


def test_parity_follows_later_reviews_and_names_no_cohort(packets):
    assert failed(packets.run(FAILING["parity"])) == ["parity"]
    packets.publish([review(f"loan-south-{n}", "r", status="ok") for n in range(10, 20)])
    facts = packets.run(sound("later", task="loan", cohort="south"))
    assert check(facts, "parity")["value"] == 0
    assert "south" not in str(facts)


@pytest.mark.parametrize(
    ("change", "id", "fault"),
    [
        ("content = CAST('{}' AS BLOB)", "look", "content"),
        ("content = NULL, salt = NULL", "look", "content"),
        ("leaf = CAST(replace(CAST(leaf AS TEXT), 'biller', 'nobody') AS BLOB)", "look", "chain"),
        (
            "leaf = CAST(replace(CAST(leaf AS TEXT), 'biller', 'nobody') AS BLOB)",
            "pay",
            "signature",
        ),
        ("leaf = CAST(replace(CAST(leaf AS TEXT), 'error', 'ok') AS BLOB)", "end", "checkpoint"),
    ],
)
def test_integrity_finds_a_record_that_was_changed_on_disk(packets, change, id, fault):
    *first, pay, end = sound("e", status="error")
    packets.publish([*first, sign_event(pay, SigningKey(), packets.key.name), end])
    assert packets.maker.provisional("e")["gate"]["passed"]
    alter(packets, change, id)
    integrity = check(packets.maker.provisional("e"), "integrity")
    assert integrity["passed"] is False
    assert fault in integrity["figures"]["faults"]


@pytest.mark.parametrize("change", ["content = CAST('{}' AS BLOB)", "content = NULL, salt = NULL"])
@pytest.mark.parametrize("events", [sound("e"), FAILING["integrity"]])
def test_content_that_was_changed_after_its_packet_is_not_shown(packets, events, change):
    packets.run([each | {"episode": "e"} for each in events])
    alter(packets, change, "look")
    with pytest.raises(VerificationFailed, match="deedlog audit"):
        packets.view("e")


def test_the_console_does_not_call_content_erased_that_was_deleted_on_disk(packets):
    packets.publish(sound("e"))
    assert inspect(packets.log, packets.log.find("e", "look"), None).damage is None
    alter(packets, "content = NULL, salt = NULL", "look")
    assert "no erasure" in inspect(packets.log, packets.log.find("e", "look"), None).damage


def alter(packets, change, id):
    table = "leaves" if change.startswith("leaf") else "contents"
    with closing(sqlite3.connect(packets.folder.database)) as db, db:
        db.execute(f"UPDATE {table} SET {change} WHERE idx = ?", [packets.log.find("e", id).index])


def test_a_proposal_is_judged_with_what_it_cites(packets):
    packets.publish(sound("e", end=None))
    assert packets.maker.release("e", Proposal(cites=[TERMS]))[0]["gate"]["passed"]
    facts, event = packets.maker.release("e", Proposal(output="secret", cites=["doc:made-up"]))
    assert failed(facts) == ["citation_faithfulness"]
    assert "secret" not in str(event["facts"])
    assert event["quotes"] == [{"episode": "e", "head": facts["head"]}]


def test_a_packet_stays_small_and_is_made_once(packets):
    crowd = [tool(n, "t", agent=f"{n:03}" + "𝒜" * 253) for n in range(200)]
    facts = packets.run(sound("e", *crowd, status="error"))
    assert (len(facts["attribution"]["agents"]), facts["attribution"]["other_agents"]) == (12, 190)
    assert packets.maker.due("e") is None
