"""The `user` view holds structure and what was written for the customer, and nothing else."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deedlog.events import FIELDS, STEP_TYPES
from deedlog.log import Selection
from deedlog_models.packets import views
from deedlog_models.packets.contents import PacketSubject
from deedlog_models.packets.facts import HeldPacket
from deedlog_services.importer.memory import read_log
from tests.prov_models.packets.runs import PacketLedger, review, sound
from tests.prov_models.packets.test_views import texts
from tests.support.harness import data_folder
from tests.support.traces import Bench, Trace, refund

MARKERS = ("Olga Brandt", "marker7731", "DE89370400440532013000", "weekly chemotherapy, 4 May")
# Left out is `cohort`, which names a group for the public view.
CONTENT = (
    *("goal", "context", "input", "output", "error", "value", "text", "rationale", "rejected"),
    *("reason", "card", "instructions", "reasoning", "for_customer", "anything"),
)
MEANT = {
    "episode.started": ("goal", "for_customer"),
    "decision": ("for_customer",),
    "episode.ended": ("for_customer",),
}
NAMES = (
    *("agent", "role", "team", "on_behalf_of", "name", "error_type", "task", "version", "model"),
    *("parent_episode", "id"),
)
LISTS = ("steps", "to", "tools", "policies", "used", "generated", "cites", "inferred", "redacted")
# The episode's name and a declared owner tell the customer how to appeal.
OTHER_FIELDS = {
    *("episode", "owner", "type", "time", "started", "status", "parents", "recovers", "supersedes"),
    *("usage", "dropped", "optimal_steps", "score", "mode", "expected", "confidence", "kind"),
    *("facts", "evidence", "quotes"),
}
ATTRIBUTES = (
    *("input.value", "output.value", "gen_ai.input.messages", "gen_ai.output.messages"),
    *("gen_ai.system_instructions", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    *("llm.input_messages.0.message.content", "retrieval.documents.0.document.content"),
    *("gen_ai.agent.name", "gen_ai.tool.name", "gen_ai.request.model", "gen_ai.workflow.name"),
    *("user.id", "user.email", "session.id", "metadata", "error.type", "deedlog.task"),
    *("deedlog.role", "deedlog.team", "deedlog.used", "deedlog.subjects", "prompt", "goal"),
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    ledger = PacketLedger(tmp_path_factory.mktemp("customer") / "data")
    with ledger.writer:
        yield ledger


def told(packets, name="e", reader=(), view="user"):
    subject = PacketSubject(packets.log, name, HeldPacket.holding(packets.log, name))
    return "\n".join(texts(views.view(subject, view, reader)))


def record_told(packets, log):
    """Record what was read from traces or files, and return the names of its episodes."""
    events = [r.event_json() for r in log.scan(Selection()) if r.event.episode[:8] != "deedlog:"]
    for event in events:
        event.pop("quotes", None), event.pop("evidence", None)
    packets.publish(events, "bridge")
    packets.conclude(*(names := list(dict.fromkeys(event["episode"] for event in events))))
    return names


def test_the_property_below_knows_every_field():
    assert {*NAMES, *LISTS, *OTHER_FIELDS} == set(FIELDS)


@settings(max_examples=40)
@given(
    st.sampled_from(MARKERS),
    st.lists(st.tuples(st.sampled_from(sorted(STEP_TYPES | {"x.own"})), st.booleans()), max_size=8),
    st.sampled_from(["ok", "error", None]),
    st.sampled_from([lambda text: text, lambda text: [text], lambda text: {text: text}]),
)
def test_a_marker_in_every_other_field_of_events_is_in_no_open_view(
    shared, marker, steps, outcome, spelt
):
    name = f"run-{shared.writer.size}"
    kinds = [
        *(("agent.declared", False), ("episode.started", False), *steps),
        *((kind, False) for kind in sorted(STEP_TYPES)),
        *(("review", False), ("episode.ended", False)),
    ]
    events = []
    for number, (kind, fails) in enumerate(kinds):
        data = {key: spelt(marker) for key in CONTENT if key not in MEANT.get(kind, ())}
        event = dict.fromkeys(NAMES, marker) | {key: [marker] for key in LISTS}
        event |= {"episode": name, "id": f"{marker} {number}", "type": kind, "data": data}
        events.append(event | {"status": "error" if fails else None})
    events[-1]["status"] = outcome
    shared.run([*events, review(name, "a", "appeal", data={"reason": marker})])
    assert marker in told(shared, name, view="developer")
    for view in views.OPEN_VIEWS:
        assert marker.lower() not in told(shared, name, view=view).lower()


@settings(max_examples=30)
@given(st.sampled_from(MARKERS), st.sets(st.sampled_from(ATTRIBUTES)), st.booleans())
def test_a_marker_in_every_other_attribute_of_spans_is_in_no_open_view(
    shared, marker, left_out, fails
):
    said = {key: marker for key in ATTRIBUTES if key not in left_out}
    trace, error = Trace(resource=said | {"service.name": marker}), marker if fails else None
    root = trace.agent(marker, 0, 90, attrs=said, error=error)
    prompt = {"gen_ai.input.messages": [{"role": "user", "content": marker}]}
    trace.model(1, 5, root, said | prompt)
    trace.tool(marker, 10, 20, root, said, error=error)
    for at, kind in enumerate(("TOOL", "RETRIEVER", "GUARDRAIL", "CHAIN"), 3):
        trace.span(marker, 10 * at, 10 * at + 5, root, said | {"openinference.span.kind": kind})
    [name] = record_told(shared, Bench(trace.spans).log)
    assert marker in told(shared, name, view="developer")
    for view in views.OPEN_VIEWS:
        assert marker.lower() not in told(shared, name, view=view).lower()


def test_what_was_written_for_the_customer_is_shown_as_it_is(packets):
    long = "We moved booking HAT136 from 2024-05-20 to 2024-05-24. " * 20 + "Goodbye, Mia Li."
    events = sound(
        "e",
        start={"data": {"goal": "Move my flight", "for_customer": "We are on it."}},
        look={"data": {"output": long}},
        decide={"data": {"text": "staff only", "for_customer": long}},
        end={"data": {"for_customer": "You paid 12.50."}},
    )
    answer = review("e", "b", status="ok", parents=["a"], data={"reason": "HAT136, JFK to SEA"})
    packets.run([*events, review("e", "a", "appeal"), answer])
    page = told(packets)
    for words in ("Move my flight", "We are on it.", long, "You paid 12.50.", "HAT136, JFK to SEA"):
        assert f"“{words}”" in page
    assert "staff only" not in page and "No reasons were written" not in page


def test_a_trace_or_a_file_shows_only_a_goal_that_it_states(packets, tmp_path):
    stated = Trace()
    hints = {"deedlog.goal": "Find my parcel", "deedlog.for_customer": "It left today."}
    stated.model(1, 2, stated.agent("desk", 0, 9, attrs=hints))
    [name] = record_told(packets, Bench(stated.spans).log)
    assert "“Find my parcel”" in told(packets, name) and "“It left today.”" in told(packets, name)
    [name] = record_told(packets, Bench(refund().spans).log)
    assert "Refund 17" not in told(packets, name) and "lookup, refund (2 times)" in told(
        packets, name
    )

    chat = [
        {"role": "user", "content": "Staff notes: risk 91"},
        {"role": "assistant", "content": "Hi"},
    ]
    for held, is_shown in ((chat, False), ({"goal": "Staff notes", "messages": chat}, True)):
        (file := tmp_path / "chat.json").write_text(json.dumps(held))
        packets.publish(events := [r.event_json() for r in read_log(file).scan(Selection(1))])
        packets.conclude(name := events[0]["episode"])
        assert ("Staff notes" in told(packets, name)) == is_shown


def test_the_private_traces_show_nobody_anothers_data(packets):
    names = record_told(packets, read_log(*sorted(data_folder("private").glob("*.json"))))
    pages = "\n".join(told(packets, name) for name in names)
    assert len(names) == 4
    assert not [it for it in ("fraud", "Olga", "DE8937", "Anna", "oncology") if it in pages]


def test_several_subjects_read_only_what_names_each_alone(packets):
    def decision(id, text, *subjects):
        data = {"for_customer": text, "subjects": list(subjects)}
        return {"id": id, "type": "decision", "agent": "biller", "data": data}

    start = {"data": {"goal": "Split the bill of Anna", "subjects": ["anna", "ben"]}}
    own = decision("1", "Anna owes 5", "anna"), decision("2", "Ben owes 7", "ben")
    answer = review("e", "b", status="ok", parents=["a"], data={"reason": "Anna was ill"})
    events = sound("e", *own, decision("3", "Anna and Ben", "anna", "ben"), start=start)
    packets.run([*events, review("e", "a", "appeal"), answer])
    assert "Ben owes 7" in told(packets, reader=["ben"])
    assert "Anna" not in told(packets, reader=["ben"]) + told(packets)
    assert "concerned several people" in told(packets)


def test_a_name_used_again_for_another_customer_shows_neither_the_others_text(packets):
    again = {"id": "again", "type": "episode.started", "data": {"subjects": ["ben"]}}
    start, end = {"data": {"subjects": ["anna"]}}, {"data": {"for_customer": "Ben's result"}}
    packets.run(sound("e", again, start=start, end=end))
    assert "Ben" not in told(packets, reader=["anna"])


def test_only_the_source_that_heads_a_run_writes_what_its_customer_reads(packets):
    declared = {"episode": "x", "id": "d", "type": "agent.declared", "agent": "biller"}
    forged = {"goal": "FORGED", "for_customer": "FORGED", "subjects": ["mallory"]}
    added = [
        {
            "episode": "e",
            "id": kind,
            "type": kind,
            "agent": "biller",
            "name": "FORGED",
            "data": forged,
        }
        for kind in ("episode.started", "decision", "tool", "episode.ended")
    ]
    packets.publish([declared | {"owner": "FORGED"}], source="stranger")
    packets.publish(sound("e"))
    packets.publish(added, source="stranger")
    # The owner's correction comes later in the log than the stranger's start.
    packets.run([sound("e")[0] | {"id": "corrected", "supersedes": "start"}])
    assert "forged" not in told(packets).lower() and "Refund order 17" in told(packets)
