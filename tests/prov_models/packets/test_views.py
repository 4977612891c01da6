import copy
import os

import pytest
from jsonschema import ValidationError
from markdown_it import MarkdownIt

from deedlog.bundles import verify_bundle
from deedlog.errors import NotFound, VerificationFailed
from deedlog.format import strictjson
from deedlog.log import Selection
from deedlog.verify.packets import verify_packet
from deedlog_ledger.custody.bundling import make_bundle
from deedlog_models.packets.public import suppressed
from deedlog_models.questions import ReadinessQuestion, ReportScope
from deedlog_models.reports.requirements import requirements
from deedlog_services.importer.memory import read_log
from deedlog_services.pages import blocks, packet_layout
from deedlog_services.summaries.answers.parties import readiness
from deedlog_services.summaries.answers.report import figures
from tests.prov_models.packets.runs import FAILING, MARKER, VIOLATION, cohort, review, sound, tool
from tests.support.harness import data_folder
from tests.support.rows import rows_of

VIEWS = ("user", "developer", "auditor", "regulator", "public")


def shown(packets, name, view, agent=None):
    found = packets.view(name, view, agent)
    if view == "auditor":
        found = make_bundle(packets.folder, packets.log, [name], members=found)
    return strictjson.loads(strictjson.dumps(found))


def texts(view):
    page = packet_layout.page(view)
    return strictjson.dumps(view).decode(), page.markdown(), page.html()


@pytest.mark.parametrize("agent", [None, "biller"])
@pytest.mark.parametrize("view", VIEWS)
def test_tool_io_and_memory_reach_only_developers_and_auditors(packets, validator, view, agent):
    failure = {"status": "error", "error_type": MARKER, "data": {"input": MARKER, "error": MARKER}}
    leaky = {"note": {"generated": [MARKER]}, "pay": failure} if view != "regulator" else {}
    reasons = {"data": {"reason": MARKER}}
    packets.publish(cohort("t", "north", 12, 12))
    packets.conclude(*(f"t-north-{n}" for n in range(24)))
    events = sound("e", VIOLATION | reasons, status="error", cohort="north", **leaky)
    packets.run([*events, review("e", "a", "appeal", **reasons)])
    validator.validate(found := shown(packets, "e", view, agent))
    assert {MARKER in text for text in texts(found)} == {view in ("developer", "auditor")}


def test_the_user_is_told_why_how_and_where_an_appeal_stands(packets):
    declared = {"episode": "setup", "id": 1, "type": "agent.declared", "agent": "biller"}
    packets.run([declared | {"owner": "Billing"}, *sound("e"), review("e", "a", "appeal")])
    text = texts(packets.view("e", "user"))[2]
    for words in ("Refund order 17", "1 decision", "ask for them in an appeal", "issue refund"):
        assert words in text
    assert "confidence in one of its decisions at 90%" in text
    assert "is still open" in text and "responsible: Billing" in text
    packets.run([review("e", "o", "override", status="error", parents=["a", "end"])])
    text = texts(packets.view("e", "user"))[2]
    assert "the result was overturned. A review decided this." in text
    assert "found fault" not in text and "does not mean that your request" not in text


@pytest.mark.parametrize("guessed", [True, False])
def test_what_a_publisher_guessed_is_shown_as_a_guess(packets, validator, guessed):
    marks = {"status": "error", "inferred": ["status", "agent", "time"] * guessed}
    packets.run(sound("e", pay=marks, end=marks))
    doubts = {
        "user": ["a guess from how it ended", "may have begun", "apparently ran into"],
        "developer": ["error?", "biller?", "error by its publisher's guess"],
        "auditor": ["error?", "biller?"],
        "regulator": ["error by its publisher's guess", "agent and status: its publisher's guess"],
    }
    for name, phrases in doubts.items():
        validator.validate(view := shown(packets, "e", name))
        assert {each in texts(view)[1] for each in phrases} == {guessed}
    assert verify_packet(verify_bundle(shown(packets, "e", "auditor"), packets.key)).record


def test_a_persons_review_is_told_from_a_programs(packets):
    def told():
        report = figures(rows_of(packets.log), ReportScope())
        views = [texts(packets.view("e", view))[1] for view in ("user", "regulator")]
        return report["oversight"]["by_people"], *views

    packets.run([*sound("e"), review("e", "r", status="ok")])
    people, user, regulator = told()
    assert people == 0 and "None is recorded as a person's" in user and "person" not in regulator
    packets.run([review("e", "p", status="ok", kind="person")])
    people, user, regulator = told()
    assert people == 1 and "A person's review decided" in user and "ada (a person)" in regulator


def test_the_report_points_to_altered_evidence_and_to_a_gap_between_cohorts(packets):
    def missing():
        return [
            w
            for row in requirements(figures(rows_of(packets.log), ReportScope()))
            for w in row["missing"]
        ]

    expected = {
        "integrity": "A hash or signature does not match in 1 episode.",
        "parity": "The gap between cohorts was past its threshold for 1 episode.",
    }
    for check, words in expected.items():
        assert words not in missing()
        packets.run(FAILING[check])
        assert words in missing()


def test_the_report_counts_a_reviewed_run_as_having_no_end(packets):
    packets.run(sound("whole"))
    packets.run([*sound("cut", end=None), review("cut", "r", status="ok")])
    found = figures(rows_of(packets.log), ReportScope())
    assert (found["volume"]["finished"], found["volume"]["ended"]) == (2, 1)
    missing = [words for row in requirements(found) for words in row["missing"]]
    assert any("1 episode" in words and " end" in words for words in missing)


def test_a_figure_keeps_its_cents_and_is_not_rounded_up_to_a_threshold():
    figures = [0.7996, 123.456, 999.9, 22000.0]
    assert blocks.shown(figures) == "0.7996, 123.46, 999.90, 22,000"


def test_the_public_view_counts_a_corrected_cohort(packets):
    events = cohort("t", "north", 10, 10)
    fix = {"id": "fix", "supersedes": "s", "data": {"cohort": "south"}}
    packets.publish([*events, *(each | fix for each in events if each["id"] == "s")])
    packets.conclude(*dict.fromkeys(each["episode"] for each in events))
    assert [g["name"] for g in packets.view("t-north-0", "public")["packet"]["cohorts"]] == [
        "south"
    ]


def test_the_public_view_hides_small_groups(packets):
    packets.run(sound("private-name", cohort="rare"))
    assert packets.view("private-name", "public")["packet"]["episodes"] is None
    packets.publish(events := [*cohort("t", "north", 15, 15), *cohort("t", "south", 11, 1)])
    packets.conclude(*dict.fromkeys(each["episode"] for each in events))
    found = packets.view("private-name", "public")
    assert found["packet"]["outcomes"] == {"ok": 27, "error": 16, "unknown": 0}
    assert found["packet"]["cohorts"] == [{"name": "north", "episodes": 30, "ok": 15, "error": 15}]
    assert not [w for w in ("rare", "private-name", "biller") if w in "".join(texts(found))]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((50, 20, 10), (50, 20, 10)), ((50, 20, 1), (50, None, None)), ((50, 2, 1), (None,) * 3)],
)
def test_no_small_count_follows_from_the_total(counts, expected):
    assert tuple(suppressed(dict(zip("abc", counts, strict=True)), *"abc").values()) == expected


def test_an_agents_packet_holds_its_steps_and_links_to_the_others(packets):
    packets.publish(sound("up/stream"))
    packets.run(sound("e", look={"used": ["memory:up/stream"]}))
    packet = packets.view("e", agent="biller")["packet"]
    assert [step["id"] for step in packet["trace"]] == ["look", "note", "decide", "pay"]
    assert packet["resources"]["steps"] == 4
    assert packet["links"]["team"] == "/v1/episodes/e/packet"
    assert packet["links"]["agents"][1]["after"] == ["planner"]
    assert [each["packet"] for each in packet["links"]["upstream"]] == [
        "/v1/episodes/up%2Fstream/packet"
    ]
    with pytest.raises(NotFound, match="took no part"):
        packets.view("e", agent="nobody")


def test_resources_are_reported_estimated_or_unknown(packets):
    assert packets.run(sound("bare"))["resources"]["energy_wh"]["basis"] == "unknown"
    packets.configure(wh_per_1k_tokens=0.5, carbon_g_per_kwh=400)
    used = packets.run(sound("e", {"id": "m", "type": "model", "agent": "biller"}))["resources"]
    assert (used["cost_usd"]["value"], used["cost_usd"]["basis"]) == (None, "unknown")
    assert (used["energy_wh"]["value"], used["energy_wh"]["basis"]) == (1, "estimated")
    assert (used["carbon_g"]["value"], used["carbon_g"]["partial"]) == (0.4, True)
    used = packets.run(sound("metered", pay={"usage": {"energy_wh": 10}}))["resources"]
    assert (used["energy_wh"]["basis"], used["carbon_g"]["value"]) == ("reported", 4)
    assert (
        packets.run(sound("silent", find={"usage": None}))["resources"]["carbon_g"]["value"] is None
    )


@pytest.mark.parametrize("view", VIEWS[:4])
def test_recorded_text_stays_text(packets, view):
    odd = "<script>a</script> [b](http://c) ![d](e) `f` | *g*"
    events = sound(
        odd, tool(odd, odd, agent=odd), start={"data": {"goal": f"{odd}\n# h\x1b\ud800"}}
    )
    packets.run(events)
    _, markdown, html = texts(shown(packets, odd, view))
    for page in (html, MarkdownIt().enable("table").render(markdown)):
        assert "&lt;script&gt;a&lt;/script&gt; [b](http://c) ![d](e) `f` | *g*" in page
        assert not [tag for tag in ("<script", "<a ", "<img", "<em", "\x1b") if tag in page]
        assert page.count("<h1") == 1 and page.encode()


LIES = {
    "gate": lambda view: view["gate"].update(passed=True),
    "check": lambda view: view["gate"]["checks"][4].update(passed=True),
    "verdict": lambda view: view["packet"]["outcome"].update(status="error"),
    "score": lambda view: view["packet"]["outcome"]["evaluation"].update(ti=1),
    "resources": lambda view: view["packet"]["resources"].update(steps=1),
    "agent": lambda view: view["packet"]["trace"][2].update(agent="planner"),
    "content": lambda view: view["packet"]["trace"][2].update(data={"output": "none"}),
    "record": lambda view: view["packet"]["trace"][2].update(record=999),
    "left out": lambda view: view["packet"]["trace"].pop(),
    "hidden status": lambda view: view["packet"]["trace"][-1].pop("status"),
    "time": lambda view: view["packet"]["signature"].update(recorded_at="2020"),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_packet_that_differs_from_its_records_fails_even_if_the_ledger_signed_it(packets, lie):
    packets.run(sound("e", VIOLATION))
    honest = shown(packets, "e", "auditor")
    packet = verify_packet(verify_bundle(honest, packets.key))
    assert (packet.gate_passed, packet.claims, packet.later) == (False, 10, 0)
    LIES[lie](edited := copy.deepcopy(honest))
    with pytest.raises(VerificationFailed, match="not what the ledger signed"):
        verify_bundle(edited, packets.key)
    LIES[lie](members := packets.view("e", "auditor"))
    signed = verify_bundle(
        make_bundle(packets.folder, packets.log, ["e"], members=members), packets.key
    )
    with pytest.raises(VerificationFailed, match="the packet"):
        verify_packet(signed)


def test_the_schema_refuses_a_packet_that_lacks_a_part(packets, validator):
    packets.run(sound("e"))
    view = packets.view("e")
    for part in view["packet"]:
        with pytest.raises(ValidationError):
            validator.validate(
                view | {"packet": {k: v for k, v in view["packet"].items() if k != part}}
            )


def test_readiness_shows_what_is_recorded_undeclared_and_read_in_error(packets):
    declared = {"episode": "setup", "id": 1, "type": "agent.declared", "agent": "biller"}
    read = {"id": "read", "type": "memory", "agent": "planner", "used": ["memory:first"]}
    packets.publish([declared | {"tools": ["look_up_order"]}, *sound("first")])
    packets.publish(sound("second", read, look={"data": None}))

    def agents():
        return readiness(rows_of(packets.log), ReadinessQuestion())["agents"]

    biller, planner = agents()
    assert [kind for kind, has in biller["records"].items() if not has] == ["plans", "policies"]
    assert biller["counts"]["tool_io"] == {"recorded": 3, "of": 4}
    assert [(each["name"], each["uses"]) for each in biller["undeclared"]] == [("issue_refund", 2)]
    assert (planner["declaration"], planner["bad_reads"]) == (None, [])
    for id, parents, status, judged in [
        (1, ["note"], "error", ["step"]),
        (2, ["note"], "ok", []),
        (3, [], "error", ["episode"]),
    ]:
        packets.publish([review("first", id, status=status, parents=parents)])
        assert [each["judged"] for each in agents()[1]["bad_reads"]] == judged


@pytest.mark.parametrize(
    ("folder", "pattern", "least"),
    [("tau-bench", "*.json", 200), ("who-and-when", "*.json", 56), ("otlp", "*.otlp.json", 9)],
)
def test_packets_of_real_runs_fit_the_schema_and_verify(packets, validator, folder, pattern, least):
    imported = read_log(*sorted(data_folder(folder).glob(pattern))).scan(Selection())
    events = [
        record.event_json() | dict.fromkeys(("evidence", "quotes", "facts"))
        for record in imported
        if not record.event.episode.startswith("deedlog:")
    ]
    packets.publish(events)
    names = list(dict.fromkeys(each["episode"] for each in events))
    assert len(names) >= least
    names = names[:: 1 if os.environ.get("DEEDLOG_TEST_THOROUGH") else 1 + least // 50]
    packets.conclude(*names)
    for number, name in enumerate(names):
        validator.validate(view := shown(packets, name, "auditor"))
        packet = verify_packet(verify_bundle(strictjson.dumps(view), packets.key))
        assert packet.record and packet.claims
        other = shown(packets, name, VIEWS[number % len(VIEWS)])
        validator.validate(other)
        assert all(texts(other))
