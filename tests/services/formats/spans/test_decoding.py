import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import InvalidInput
from deedlog_services.formats.spans import otlp
from deedlog_services.formats.spans.protobuf import decode
from tests.support.traces import Bench, Trace, attributes, protobuf, request


def stored(**fields):
    return otlp.span_event(Trace().span("s", 0, 1, **fields))["data"]


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ({"stringValue": "a\x00b"}, "a\x00b"),
        ({"stringValue": "NaN"}, "NaN"),
        ({"doubleValue": "NaN"}, {"doubleValue": "NaN"}),
        ({"doubleValue": "-Infinity"}, {"doubleValue": "-Infinity"}),
        ({"doubleValue": 1}, 1.0),
        ({"intValue": "9007199254740993"}, 9007199254740993),
        ({"intValue": 0}, 0),
        ({"boolValue": False}, False),
        ({"bytesValue": "_wA"}, {"bytesValue": "/wA="}),
        ({}, None),
        ({"arrayValue": {}}, []),
        ({"kvlistValue": {"values": attributes({"a": (1, "b")})}}, {"a": [1, "b"]}),
        ({"kvlistValue": {"values": attributes({"a": 1}) * 2}}, {"kvlistValue": [["a", 1]] * 2}),
        (
            {"kvlistValue": {"values": attributes({"bytesValue": "AA=="})}},
            {"kvlistValue": [["bytesValue", "AA=="]]},
        ),
    ],
)
def test_a_value_is_kept_exactly_from_either_encoding(value, kept):
    span = Trace().span("s", 0, 1, attributes=[{"key": "v", "value": value}])
    for given_ in (request([span]), decode(protobuf([span]))):
        [event] = map(otlp.span_event, otlp.split(given_))
        assert repr(event["data"]["attributes"]["v"]) == repr(kept)


def test_half_a_surrogate_pair_and_names_for_enums_are_taken():
    data = stored(attrs={"v": "\ud83d"}, kind="SPAN_KIND_CLIENT", status={"code": "STATUS_CODE_OK"})
    assert (data["attributes"], data["kind"], data["status"]) == ({"v": "\ud83d"}, "client", "ok")


@pytest.mark.parametrize(
    "fields",
    [{"traceId": "0" * 32}, {"spanId": "abc"}, {"spanId": "z" * 16}, {"attributes": {"a": 1}}],
)
def test_a_malformed_span_is_refused_by_the_fields_name(fields):
    with pytest.raises(InvalidInput, match=next(iter(fields))):
        stored(**fields)


KEYS = """gen_ai.operation.name gen_ai.input.messages gen_ai.output.messages gen_ai.agent.name
gen_ai.tool.name gen_ai.tool.call.arguments gen_ai.usage.input_tokens gen_ai.prompt.0.role metadata
openinference.span.kind input.value output.value llm.input_messages.0.message.content baggage
traceloop.span.kind traceloop.entity.input traceloop.entity.output deedlog.used deedlog.roster
deedlog.subjects deedlog.optimal_steps deedlog.goal deedlog.episode deedlog.parent error.type
team_id agent_name graph.node.parent_id langgraph.command.goto_node""".split()  # noqa: SIM905
WORDS = st.sampled_from(
    """chat execute_tool invoke_agent agent_handoff AGENT TOOL LLM CHAIN transfer_to_a a user type
    messages role content parts data kwargs id source thread_id langgraph_node""".split()  # noqa: SIM905
)
JSON = st.recursive(
    WORDS | st.integers(-1, 9) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
SPANS = st.tuples(
    st.dictionaries(st.sampled_from(KEYS), JSON, max_size=5),
    st.sampled_from(["chat", "execute_tool", "invoke_agent", "invoke_workflow", None]),
    st.sampled_from(["langchain", "autogen", "pydantic-ai"]),
    st.integers(0, 6),
    st.integers(0, 9),
    st.sampled_from([None, "boom"]),
)


@given(st.lists(SPANS, max_size=6))
def test_any_spans_at_all_give_valid_events(spans):
    trace = Trace()
    for said, operation, scope, parent, start, error in spans:
        said = {"gen_ai.operation.name": operation} | said
        trace.span("s", start, 9, None, said, error, scope, parentSpanId=f"{parent:016x}")
    for episode in Bench(*([span] for span in trace.spans)).episodes:
        assert episode.end
        assert not [each for each in episode.findings if each.kind != "backward clock"]
