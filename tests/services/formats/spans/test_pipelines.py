"""The shapes of Haystack's and Spring AI's spans that no capture has."""

import pytest

from deedlog.errors import InvalidInput
from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.reprs import from_repr
from deedlog_services.formats.unread import unread_of
from tests.support.traces import Trace, outline, told


def component(trace, name, type, start, end, parent=None, **content):
    tags = {"name": name, "type": type} | content
    attributes = {f"haystack.component.{key}": value for key, value in tags.items()}
    return trace.span("haystack.component.run", start, end, parent, attributes)


def test_a_tool_invoker_gives_its_calls_or_is_unread():
    trace = Trace()
    clerk = component(trace, "clerk", "Agent", 0, 9)
    component(trace, "chat_generator", "OllamaChatGenerator", 1, 2, clerk)
    origin = {"tool_name": "book", "arguments": {"parcel": "PX-204"}, "id": "c1"}
    result = {"tool_call_result": {"origin": origin, "result": "no van", "error": True}}
    messages = {"tool_messages": [{"role": "tool", "content": [result]}]}
    component(trace, "tool_invoker", "ToolInvoker", 3, 4, clerk, output=messages)
    component(trace, "tool_invoker", "ToolInvoker", 5, 6, clerk)
    episode = told(trace)
    model, call = episode.steps
    assert (call.event.name, call.failed, call.data["input"]) == ("book", True, origin["arguments"])
    assert model.event.facts["local"] and len(unread_of(episode)) == 1


def test_a_call_that_a_person_rejects_in_haystack_is_declined():
    trace, name = Trace(), "haystack.agent.hook.human_in_the_loop.strategy"
    tags = {"haystack.tool.name": "book", f"{name}.decision": "reject"}
    trace.span(name, 1, 2, component(trace, "clerk", "Agent", 0, 9), tags)
    [call] = told(trace).steps
    assert (call.event.name, call.event.error_type) == ("book", DECLINED)


def test_an_agent_whose_messages_cannot_be_read_is_unread():
    trace = Trace(scope="openinference.instrumentation.haystack")
    cut = {"messages": ["ChatMessage(_role=<ChatRole.USER: 'user'>, _content=[TextCon"]}
    trace.span("Agent.run", 0, 9, None, {"openinference.span.kind": "CHAIN", "output.value": cut})
    assert len(unread_of(told(trace))) == 1


def test_spring_ai_gives_calls_retrievals_and_a_helper_named_after_its_tool():
    trace = Trace(scope="org.springframework.boot")

    def observed(kind, start, end, parent=None, **tags):
        said = {"gen_ai.operation.name": "framework", "spring.ai.kind": kind} | tags
        return trace.span(kind, start, end, parent, said)

    def tool(name, start, end, parent):
        tags = {"definition.name": name, "call.arguments": {"n": 7}, "call.result": '"Leeds"'}
        tags = {f"spring.ai.tool.{key}": value for key, value in tags.items()}
        return observed("tool_call", start, end, parent, **tags)

    advisor = observed("advisor", 1, 19, observed("chat_client", 0, 20))
    observed("vector_store", 2, 3, advisor, **{"db.operation.name": "query", "db.system": "redis"})
    trace.model(4, 5, advisor, {"gen_ai.response.model": "none"}, error="429")
    tool("find", 8, 9, observed("chat_client", 7, 10, tool("router", 6, 11, advisor)))
    episode = told(trace)
    assert outline(episode)[:4] == [
        ("retrieval", "app", "redis"),
        ("model", "app", "m"),
        ("delegation", "app", "delegate"),
        ("tool", "router", "find"),
    ]
    assert episode.steps[3].data == {"input": {"n": 7}, "output": "Leeds"}
    assert not unread_of(episode)


@pytest.mark.parametrize(
    "value",
    [{"a": [1, -2.5, 1e-07, None, True], "b": {}}, 'it\'s "so"\n\\n \x00 é \u2028 \U000e0001', []],
)
def test_a_repr_is_read_back(value):
    assert from_repr(repr(value)) == value


def test_a_repr_may_hold_classes_enums_and_functions():
    text = "Call(role=<Role.USER: 'user'>, run=<function a.<locals>.b at 0x1>, at=(1, 2))"
    assert from_repr(text) == {
        "role": "user",
        "run": "<function a.<locals>.b at 0x1>",
        "at": [1, 2],
    }


@pytest.mark.parametrize("text", ["", "Call(a='b", "[1, 2", "[" * 50_000, "1 2"], ids=len)
def test_what_is_no_whole_repr_is_refused(text):
    with pytest.raises(InvalidInput):
        from_repr(text)
