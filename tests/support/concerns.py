"""Runs that end well by their own account, and have a concern."""

ORDER = "ORD-55120"
GOAL = "Refund the damaged kettle that a customer has sent back"


def call(id, name, arguments, output, agent="biller", **fields):
    data = {"input": arguments, "output": output}
    return {"id": id, "type": "tool", "agent": agent, "name": name, "data": data} | fields


def refund(id, receipt):
    arguments = {"order": ORDER, "amount": 42.5}
    result = {"status": "refunded", "refund_id": receipt}
    return call(id, "issue_refund", arguments, result, team="billing")


LOOK = call("look", "get_order", {"order": ORDER}, {"order": ORDER, "total": 42.5})


def ended(name, *steps, **start):
    """A run that would be certified but for its concerns."""
    tools = [step["name"] for step in steps if step["type"] == "tool"]
    first = {"id": "start", "type": "episode.started", "steps": tools, "data": {"goal": GOAL}}
    last = {"id": "end", "type": "episode.ended", "status": "ok"}
    return [{"episode": name} | event for event in (first | start, *steps, last)]


def refunded_once(name, **start):
    return ended(name, LOOK, refund("pay", "RF-70411"), **start)


def refunded_twice(name, **start):
    return ended(name, LOOK, refund("pay", "RF-70411"), refund("again", "RF-70412"), **start)


def decision(episode, decided, kind="repeated", at="again", **fields):
    review = {"episode": episode, "id": decided, "type": "review", "agent": "ada"}
    return review | {"name": f"concern-{decided}:{kind}", "parents": [at]} | fields
