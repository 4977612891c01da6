"""A LangGraph team: triage looks an order up and hands over to billing, whose first refund fails.

The models are scripted, so it needs no API key. With `deedlog up` running:

    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 python langgraph_team.py
"""

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def model(*turns):
    """A model that gives these turns in order: a text, or a tool's name and arguments."""
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    replies = (
        AIMessage(turn, usage_metadata=usage)
        if isinstance(turn, str)
        else AIMessage(
            "",
            tool_calls=[{"id": f"{turn[0]}-{number}", "name": turn[0], "args": turn[1]}],
            usage_metadata=usage,
        )
        for number, turn in enumerate(turns)
    )
    return Scripted(messages=replies)


@tool
def find_order(order: int) -> str:
    """Find an order."""
    return f"order {order}: a kettle, 30 EUR, reported broken"


@tool
def transfer_to_billing() -> Command:
    """Hand the customer over to billing."""
    return Command(goto="billing", graph=Command.PARENT)


outages = [ConnectionError("the bank did not answer")]


@tool
def refund(order: int, euros: int) -> str:
    """Pay an order back."""
    if outages:
        raise outages.pop()
    return f"{euros} EUR paid back for order {order}"


@wrap_tool_call
def tell_the_model(request, handler):
    try:
        return handler(request)
    except ConnectionError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


def team():
    pay = ("refund", {"order": 17, "euros": 30})
    triage = create_agent(
        model(("find_order", {"order": 17}), ("transfer_to_billing", {})),
        [find_order, transfer_to_billing],
        name="triage",
    )
    billing = create_agent(
        model(pay, pay, "You will get 30 EUR back."),
        [refund],
        middleware=[tell_the_model],
        name="billing",
    )
    graph = StateGraph(MessagesState)
    graph.add_node(triage, destinations=("billing",)).add_node(billing).add_edge(START, "triage")
    return graph.compile(name="support")


def traced(graph, request):
    provider = TracerProvider(resource=Resource.create({"service.name": "langgraph-example"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    LangChainInstrumentor().instrument(tracer_provider=provider)

    result = graph.invoke({"messages": [("user", request)]})
    print(result["messages"][-1].content)
    provider.shutdown()


if __name__ == "__main__":
    traced(team(), "My kettle, order 17, came broken.")
