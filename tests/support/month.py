"""A month of stock traces: refunds, with a change of model half-way. None has an annotation."""

import random

from tests.support.traces import Trace

DAY = 86_400_000
MODELS = ("gpt-4o", "gpt-4o-mini")
RESULT, ARGUMENTS = "gen_ai.tool.call.result", "gen_ai.tool.call.arguments"


def said(role, text):
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]


def refund(number, at=0, model=MODELS[0], tries=(None,), extra=(), goal="Refund {}", **events):
    """Each of `tries` is the error of one call to issue_refund, or None for one that works."""
    order = f"ORD-{1000 + number}"
    trace = Trace({"service.name": "shop", "service.namespace": "support"})
    asked = {"gen_ai.input.messages": said("user", goal.format(order))}
    answer = said("assistant", "Sorry, that did not work." if tries[-1] else "It is refunded.")
    trace.root = trace.agent(
        "clerk",
        at,
        at + 2000 + number % 7 * 50,
        attrs=asked | {"gen_ai.output.messages": answer},
        **events,
    )

    def think(start, output):
        told = {"gen_ai.request.model": model, "gen_ai.usage.output_tokens": 40 + number % 9}
        told |= asked | {"gen_ai.output.messages": output}
        return trace.model(at + start, at + start + 300, trace.root, told, tokens=900 + number % 50)

    think(10, said("assistant", "I will look it up."))
    for place, name in enumerate(("lookup_order", *extra)):
        found = {ARGUMENTS: {"order": order}, RESULT: {"order": order, "status": "delivered"}}
        trace.lookup = trace.tool(
            name, at + 400 + 10 * place, at + 405 + 10 * place, trace.root, found
        )
    for place, error in enumerate(tries):
        made = {ARGUMENTS: {"order": order}, RESULT: None if error else {"refunded": True}}
        began = at + 600 + 100 * place
        trace.tool("issue_refund", began, began + 50, trace.root, made, error=error)
    trace.answer = think(1500, answer)
    trace.name, trace.has_failed = f"trace-{trace.id}", bool(tries[-1])
    return trace


def month(failures=(6, 24), seed=0):
    """120 runs over 30 days, with so many failures among the 60 of each model."""
    dice = random.Random(seed)
    failing = {
        60 * half + at for half, n in enumerate(failures) for at in dice.sample(range(60), n)
    }
    traces = []
    for number in range(120):
        error = f"Timeout after {dice.randrange(3000, 9000)} ms for ORD-{1000 + number}"
        error += f" (request {dice.randbytes(8).hex()}7)"
        tries = [error if number in failing else None]
        traces.append(refund(number, number * DAY // 4, MODELS[number // 60], tries))
    return traces
