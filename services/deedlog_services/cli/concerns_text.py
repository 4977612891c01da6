"""Concerns, for a person to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from deedlog_services.runtime.output import say

_SHOWN = 10


def counting(concerns: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The concerns that are held against a run: all but the dismissed ones."""
    return [concern for concern in concerns if concern["state"] != "dismissed"]


def print_concerns(concerns: Sequence[Mapping[str, Any]], episode: str) -> None:
    def place(step: Mapping[str, Any]) -> str:
        elsewhere = "" if step["episode"] == episode else f" in {step['episode']}"
        return f"{step['event']}{elsewhere}"

    for concern in concerns[:_SHOWN]:
        state, seen = concern["state"], concern["seen"]
        if concern["review"]:
            state += f" by {concern['review']['agent']}"
        say(f"\nConcern {concern['id']} (inferred; {state}): {concern['reason']}")
        if concern["state"] == "dismissed":
            continue
        team = f" (team {concern['team']})" if concern["team"] else ""
        began = f"It began with {concern['agent'] or 'the run'}{team} at {place(concern)}"
        shown = f", and showed at {place(seen)}" + f" by {seen['agent']}" * bool(seen["agent"])
        say(f"  {began}{shown * (seen['index'] != concern['index'])}.")
        for quote in concern["quotes"]:
            say(f"    {place(quote)} at {quote['at']}: {quote['text']}")
        if not concern["quotes"]:
            say("    Its passages have been erased or corrected.")
    if len(concerns) > _SHOWN:
        say(f"\nAnd {len(concerns) - _SHOWN:,} more concerns; see --json.")
