"""Episodes for the tests of evaluation, memory and explanation."""

GOAL = "Deliver twelve pallets from the depot to the harbour before noon"


def tool(name, **fields):
    return {"type": "tool", "name": name, "data": {"input": name, "output": "done"}} | fields


def failed(name, error_type="timeout", **fields):
    return tool(name, status="error", error_type=error_type, **fields)


def plan(*steps, **fields):
    return {"type": "plan", "steps": list(steps)} | fields


def review(status, id="review", **fields):
    return {"id": id, "type": "review", "agent": "judge", "status": status} | fields


def run(episode, *given, goal=GOAL, outcome="ok", **start):
    """Steps are `s1`, `s2`, ...; a string is a tool's name. With `outcome` None it stays open."""
    events = [{"id": "start", "type": "episode.started", "data": {"goal": goal}} | start]
    for number, step in enumerate(given, 1):
        step = tool(step) if isinstance(step, str) else step
        events.append({"id": f"s{number}", "agent": "driver"} | step)
    if outcome:
        events.append({"id": "end", "type": "episode.ended", "status": outcome})
    return within(episode, *events)


def within(episode, *events):
    return [{"episode": episode} | event for event in events]
