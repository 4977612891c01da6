"""What steps consumed. A figure is reported, estimated or unknown, and says which."""

from collections.abc import Sequence
from typing import Literal, cast

from deedlog.answers.gate import Amount, Factors, Resources
from deedlog_models.episodes.model import Node, reported, total

UNITS = {
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost_usd": "Cost (USD)",
    "energy_wh": "Energy (Wh)",
    "carbon_g": "Carbon (g)",
}
NO_FACTORS = Factors(wh_per_1k_tokens=None, carbon_g_per_kwh=None)


def resources(steps: Sequence[Node], end: Node | None, factors: Factors) -> Resources:
    """Total the steps' usage. Unreported energy and carbon are estimated from `factors`."""
    found = {}
    for name in UNITS:
        value, partial = reported(name, steps, end)
        found[name] = _amount(value, "reported", partial)
    if found["energy_wh"]["value"] is None:
        tokens = [found["input_tokens"], found["output_tokens"]]
        found["energy_wh"] = _estimate(tokens, factors["wh_per_1k_tokens"])
    if found["carbon_g"]["value"] is None:
        found["carbon_g"] = _estimate([found["energy_wh"]], factors["carbon_g_per_kwh"])
    actions = sum(step.event.type == "tool" and not step.is_halted for step in steps)
    return cast(Resources, {"steps": len(steps), "actions": actions, **found, "factors": factors})


def _estimate(parts: Sequence[Amount], per_thousand: float | None) -> Amount:
    known = total(part["value"] for part in parts)
    value = None if per_thousand is None or known is None else total([known / 1000 * per_thousand])
    return _amount(
        value, "estimated", any(part["partial"] or part["value"] is None for part in parts)
    )


def _amount(value: float | None, how: Literal["reported", "estimated"], partial: bool) -> Amount:
    known = value is not None
    return {"value": value, "basis": how if known else "unknown", "partial": partial and known}
