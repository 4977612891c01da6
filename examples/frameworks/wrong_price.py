"""A LangGraph team whose pricer misreads a total, so that its biller's refund fails.

`../wrong-price.json` is the trace that it sends, without the stack of the exception.
"""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_team import model, traced


@tool
def find_order(order: str) -> str:
    """Find an order."""
    return f"{order}: one kettle, paid 38.90 EUR"


@tool
def refund(order: str, euros: float) -> str:
    """Pay an order back."""
    if euros > 38.90:
        raise ValueError("a refund cannot be more than was paid")
    return f"{order} is paid back"


pricer = create_agent(
    model(("find_order", {"order": "K-5207"}), "The customer is owed 389.00 EUR for K-5207."),
    [find_order],
    name="pricer",
)
biller = create_agent(
    model(("refund", {"order": "K-5207", "euros": 389.0}), "The refund did not go through."),
    [refund],
    middleware=[ToolRetryMiddleware(max_retries=0)],  # tells the model of the error
    name="biller",
)
graph = StateGraph(MessagesState).add_node(pricer).add_node(biller)
graph.add_edge(START, "pricer").add_edge("pricer", "biller")

if __name__ == "__main__":
    traced(graph.compile(name="refunds"), "Please refund my kettle, order K-5207.")
