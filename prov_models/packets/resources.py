"""What steps consumed. A figure is reported, estimated or unknown, and says which."""

from collections.abc import Sequence

from prov_models.episodes.model import Node
from prov_models.packets.facts import Amount, Factors, Resources

UNITS = {
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost_usd": "Cost (USD)",
    "energy_wh": "Energy (Wh)",
    "carbon_g": "Carbon (g)",
}
LARGEST = 1e308  # a sum of finite figures may overflow
_UNKNOWN = Amount(value=None, basis="unknown")


def resources(steps: Sequence[Node], end: Node | None, factors: Factors) -> Resources:
    """Each figure is the sum over the steps, or the end's own where no step gives it."""

    def reported(name: str) -> Amount:
        for nodes in (steps, [end] if end else []):
            figures = [(node, getattr(node.event.usage, name, None)) for node in nodes]
            if known := [figure for _, figure in figures if figure is not None]:
                silent = any(n.event.type == "model" for n, figure in figures if figure is None)
                return Amount(value=min(sum(known), LARGEST), basis="reported", partial=silent)
        return _UNKNOWN

    found = {name: reported(name) for name in UNITS}
    if found["energy_wh"].value is None:
        tokens = [found["input_tokens"], found["output_tokens"]]
        found["energy_wh"] = _estimate(tokens, factors.wh_per_1k_tokens)
    if found["carbon_g"].value is None:
        found["carbon_g"] = _estimate([found["energy_wh"]], factors.carbon_g_per_kwh)
    actions = sum(step.event.type == "tool" for step in steps)
    return Resources(steps=len(steps), actions=actions, factors=factors, **found)


def _estimate(parts: Sequence[Amount], per_thousand: float | None) -> Amount:
    known = [part.value for part in parts if part.value is not None]
    if per_thousand is None or not known:
        return _UNKNOWN
    partial = any(part.partial or part.value is None for part in parts)
    value = min(sum(known) / 1000 * per_thousand, LARGEST)
    return Amount(value=value, basis="estimated", partial=partial)
