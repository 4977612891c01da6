"""Attributions, for a person to read: the answer first, then what it rests on."""

from collections.abc import Mapping, Sequence
from typing import Any

from deedlog.answers.attribution import NOTHING_SINGLED_OUT
from deedlog.io.text import counted
from deedlog_services.cli.concerns_text import counting, print_concerns
from deedlog_services.runtime.output import cell, print_rows, print_table, say

Answer = Mapping[str, Any]

_SHOWN = 5
_PLACES_SHOWN = 3
_PATH_SHOWN = 12
_SIGNED = {
    "agent": "signed with its registered key",
    "relayed": "signed by a relay, not by the agent",
    "unregistered": "signed with a key that is not registered for it",
}
_TROUBLES = {
    "assumed": "; the result is assumed to be bad",
    "failure": "; a failure in it was never repaired",
    "died": "; it went silent without ending",
    "open": "; it has not ended, and may still be running",
    "target": "; the target is bad",
}


def print_attribution(answer: Answer) -> None:
    target = answer["target"]
    say(f"{answer['episode']}: outcome {answer['outcome']}{_TROUBLES.get(answer['trouble'], '')}.")
    if target["artifact"]:
        say(f"Target: {target['artifact']}, produced by {_place(target, answer)}.")
    elif target["event"]:
        say(f"Target: {target['event']}.")
    print_fault(answer)
    _print_errors(answer)
    if answer["accountability"]:
        _print_accountability(answer["accountability"], answer)
    _print_contribution(answer)
    _print_patterns(answer["patterns"])


def _place(found: Answer, answer: Answer) -> str:
    elsewhere = found["episode"] != answer["episode"]
    return f"{found['event']} in {found['episode']}" if elsewhere else str(found["event"])


def _who(found: Answer, key: str = "agent") -> str:
    facts = [f"{name} {found[name]}" for name in ("role", "team") if found[name]]
    facts += ["a person"] * (found.get("kind") == "person")
    return f"{found[key]} ({', '.join(facts)})" if facts else str(found[key])


def _more(count: int) -> None:
    if count > 0:
        say(f"  and {count:,} more; see --json")


def _chance(share: float) -> str:
    """A probability as a percentage. No guess is shown as certain, or as impossible."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def _print_quotes(quotes: Sequence[Answer], answer: Answer) -> None:
    for quote in quotes:
        say(f"    {_place(quote, answer)} at {quote['at']}: {' '.join(quote['text'].split())}")


def _print_seen(answer: Answer) -> None:
    if (seen := answer["seen"]) and seen["index"] != (answer["fault"] or {}).get("index"):
        say(f"\nSeen ({seen['basis']}): {_who(seen)}, at {_place(seen, answer)}")
        say(f"  {seen['reason']}")
        if seen["detail"] and seen["detail"] not in seen["reason"]:
            say(f"  Detail: {seen['detail']}")


def print_fault(answer: Answer) -> None:
    print_concerns(answer["concerns"], answer["episode"])
    say()
    if not (fault := answer["fault"]):
        say(answer["note"])
        _print_seen(answer)
        for altered in answer["altered"][:_SHOWN]:
            say(
                f"But {altered['agent']} may have altered a value at {_place(altered, answer)}:"
                f" read {altered['from']}, passed on {altered['value']}."
            )
        if answer["trouble"] in (None, "open") and not counting(answer["concerns"]):
            say("If you know that it is bad, ask again with --assume-bad.")
        return
    if fault["weak"]:
        _print_places(answer)
    else:
        _print_suspects(answer)
    if judge := answer.get("judge"):
        say(f"\nJudge: {judge['note']}")
    if answer["cone"].get("linked") is False:
        say(
            "\nLinks between episodes are still being inferred, so a cause upstream may be missing."
        )


def _print_places(answer: Answer) -> None:
    say(f"{NOTHING_SINGLED_OUT} Places to read, the likeliest first:")
    for place in answer["suspects"][:_PLACES_SHOWN]:
        reason = place["reason"].removeprefix(NOTHING_SINGLED_OUT).strip()
        say(f"  {reason}" + f" (in {place['episode']})" * (place["episode"] != answer["episode"]))
        _print_quotes(place["quotes"][:_PLACES_SHOWN], answer)
    _more(len(answer["suspects"]) - _PLACES_SHOWN)
    _print_seen(answer)


def _print_suspects(answer: Answer) -> None:
    fault = answer["fault"]
    title = "Fault (recorded)" if fault["basis"] == "recorded" else "Suspect (inferred, not proven)"
    likely = "" if fault["confidence"] is None else f"; {_chance(fault['confidence'])} likely"
    say(f"{title}: {_who(fault)}, at {_place(fault, answer)}{likely}")
    is_told = any(concern["reason"] == fault["reason"] for concern in answer["concerns"])
    say("  This is where a concern above began." if is_told else f"  {fault['reason']}")
    if fault["detail"] and fault["detail"] not in fault["reason"]:
        say(f"  Detail: {fault['detail']}")
    if "concern" not in fault["signals"]:  # its passages stand above
        told = f"{fault['reason']} {fault['detail']}"
        new = [
            quote for quote in fault["quotes"] if " ".join(quote["text"].split())[:200] not in told
        ]
        _print_quotes(fault["quotes"] if fault["kind"] in ("altered", "invented") else new, answer)
    say(f"  Records: {cell(fault['evidence'])}")
    hops = [_place(hop, answer) for hop in answer["fault_path"]]
    if len(hops) > _PATH_SHOWN:
        hops[_PATH_SHOWN // 2 : -_PATH_SHOWN // 2] = ["..."]
    say(f"  Path ({fault['path']}): {' > '.join(hops)}")
    _print_seen(answer)
    if others := answer["suspects"][1:]:
        say("\nOther suspects:")
        for suspect in others[:_SHOWN]:
            odds = "" if suspect["confidence"] is None else f", {_chance(suspect['confidence'])}"
            say(f"  {suspect['basis']}{odds}: {suspect['reason']}")
        _more(len(others) - _SHOWN)
    for level, rows in answer["odds"].items() if fault["confidence"] is not None else ():
        if len(rows) > 1 and (named := [row for row in rows if row["confidence"] >= 0.01]):
            shares = (f"{row['name'] or 'none'} {_chance(row['confidence'])}" for row in named)
            say(f"By {level.removesuffix('s')}: {', '.join(shares)}")


def print_lineage(answer: Answer, episode: str) -> None:
    here = {"episode": episode}
    for hop in (*answer["hops"], *answer["became"]):
        how = hop["how"]
        if how in ("computed", "altered"):
            how += f" from {hop['from']} ({hop['note']})"
        say(f"{hop['agent'] or hop['type']}, at {_place(hop, here)}: {hop['value']}, {how}")
        _print_quotes(hop["quotes"], here)
    _more(answer["omitted"].get("hops", 0))
    say("\nThe passages are on record. How each step came by the value is inferred from them.")


def print_agreement(answer: Answer) -> None:
    _print_step_agreement(answer)
    if answer["concerns"]:
        say("\nConcerns that reviewers have decided:")
        rows = [
            row | {"confirmed_rate": rate_of(row["confirmed_rate"])} for row in answer["concerns"]
        ]
        print_rows(
            rows, "kind confirmed dismissed confirmed_rate", confirmed_rate="share confirmed"
        )
    if not answer["complete"]:
        say("Older reviews were not read; raise --limit for more.")


def _print_step_agreement(answer: Answer) -> None:
    if not answer["episodes"]:
        return say("No reviewer has rejected a step of an episode that had ended.")
    say(f"Reviewers rejected a step of {counted(answer['episodes'], 'episode')}. Until then:")
    say(f"  that step was the first suspect in {rate_of(answer['step'])}")
    say(f"  it was among the first three in {rate_of(answer['step_in_three'])}")
    say(f"  the first suspect was its agent in {rate_of(answer['agent'])}")
    if answer["confidence"] is not None:
        say(f"  the stated confidence was {answer['confidence']:.0%} on average")
    if answer["missed"]:
        say(f"Missed: {cell(answer['missed'])}")


def _print_errors(answer: Answer) -> None:
    if recovered := answer["recovered"]:
        say("\nRecovered:")
        for harm in recovered[:_SHOWN]:
            by = f"{harm['by']['agent']} at {_place(harm['by'], answer)}"
            say(f"  {_harm(harm, answer)}, by {by} ({harm['how']}; {harm['basis']})")
        _more(len(recovered) - _SHOWN + answer["omitted"].get("recovered", 0))
    if (unrecovered := answer["unrecovered"]) and (not answer["fault"] or answer["fault"]["weak"]):
        say("\nNever repaired:")
        for harm in unrecovered[:_SHOWN]:
            say(f"  {_harm(harm, answer)}")
        _more(len(unrecovered) - _SHOWN + answer["omitted"].get("unrecovered", 0))


def _harm(harm: Answer, answer: Answer) -> str:
    return f"{harm['agent']}'s {harm['tool'] or harm['type']} at {_place(harm, answer)}"


def _print_accountability(found: Answer, answer: Answer) -> None:
    say(f"\nAccountability for {_place(found, answer)}:")
    declared = [f"{name} {found[name]}" for name in ("owner", "version") if found[name]]
    signed = _SIGNED.get(found["authorship"], "not signed")
    if found["relayed_for"]:
        signed += f" (from the source {found['relayed_for']})"
    say(f"  Done by {_who(found)}; {', '.join(declared) or 'no declared owner'}; {signed}.")
    for link in found["chain"]:
        verb = "was asked by" if link["via"] == "delegation" else "acted for"
        source = f"{link['basis']}, {_place(link, answer)}"
        say(f"  {link['agent']} {verb} {_who(link['principal'], 'name')} [{source}].")
    if found["chain_cut"]:
        say("  The chain goes on; ask again about its last delegation.")
    for approval in found["approvals"]:
        say(f"  {approval['by']} approved {approval['of']} [{_place(approval, answer)}].")
    for choice in found["alternatives"][:_SHOWN]:
        chosen = f" chose {choice['chosen']!r} and" if choice["chosen"] else ""
        rejected = ", ".join(map(repr, choice["rejected"]))
        why = f" Why: {choice['rationale']}" if choice["rationale"] else ""
        say(f"  At {_place(choice, answer)}, {choice['agent']}{chosen} rejected {rejected}.{why}")


def _print_contribution(answer: Answer) -> None:
    cone = answer["cone"]
    say(f"\nContribution to the {cone['steps']:,} steps behind the target (this is not blame):")
    rows = [
        (level, row["name"], row["steps"], f"{row['share']:.0%}", f"{row['dependence']:.0%}")
        for level in ("agent", "role", "team")
        if any(row["name"] for row in answer[f"{level}s"])
        for row in answer[f"{level}s"]
    ]
    if rows:
        print_table(("level", "name", "steps", "share", "dependence"), rows)
    if answer["tools"]:
        say()
        print_rows(answer["tools"], "name steps failures", name="tool", steps="calls")
    if cone["cut"]:
        say(f"Cut at depth {cone['depth']}; it also depends on {cell(cone['beyond'][:_SHOWN])}.")
    if missing := [_place(event, answer) for event in answer["missing"][:_SHOWN]]:
        say(f"It also depends on events that the ledger does not hold: {cell(missing)}.")
    if cone["erased"]:
        say(f"The content of {cone['erased']:,} of these steps is erased.")


def _print_patterns(patterns: Sequence[Answer]) -> None:
    if patterns:
        say("\nTeam patterns:")
    for pattern in patterns[: 2 * _SHOWN]:
        example = pattern.get("examples", [pattern])[0]
        count = f"{pattern['count']:,} in all, such as " if "count" in pattern else ""
        who = cell(pattern["agents"])
        if pattern["kind"] == "disagreement":
            who += f"; settled by {pattern.get('settled_by') or 'nobody'}"
        say(f"  {pattern['kind']}: {who} ({count}{example['event']} in {example['episode']})")
    _more(len(patterns) - 2 * _SHOWN)


def census(answer: Answer) -> str:
    """One line on how many episodes failed, have no clear suspect, or are still running."""
    said = f"Failures: {answer['failures']:,}, of which {answer['unclear']:,} with no clear suspect"
    said += f" and {answer['elsewhere']:,} that began at no tool" if answer.get("elsewhere") else ""
    if answer["concerned"]:
        said += f". With a concern, counted apart: {answer['concerned']:,}"
    return f"{said}. Still running, and not counted as failures: {answer['running']:,}."


def print_across(answer: Answer) -> None:
    if not answer["episodes"]:
        say("No episodes.")
    else:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in answer["outcomes"].items())
        say(f"Episodes: {answer['episodes']:,} ({outcomes}). Brackets hold 95% intervals.")
        say(census(answer) + "\n")
        headings = (answer["level"], "episodes", "recorded faults", "inferred", "fault rate")
        more = ("repair rate", "harm rate", "recoveries", "tokens", "cost (USD)")
        print_table((*headings, *more), map(_row, answer["rows"]))
        _more(answer["omitted"].get("rows", 0))
    if handoffs := answer["handoffs"]:
        say()
        print_rows(handoffs[:20], "from to delegations messages")
        _more(len(handoffs) - 20)
    _print_patterns(answer["patterns"])
    if not answer["complete"]:
        say(f"\nOnly episodes since {answer['oldest']} were read; raise --max-records for more.")


_COSTS = {"cost_usd": "{:.4f}", "cost_usd_estimated": "{:.4f} estimated"}


def _row(row: Answer) -> list[object]:
    counts = ("name", "episodes", "originated_recorded", "originated_inferred")
    guessed = row["recoveries_inferred"]
    rates = (row[name] for name in ("fault_rate", "repair_rate", "harm_rate"))
    return [
        *(row[name] for name in counts),
        *map(rate_of, rates),
        f"{row['recoveries']} ({guessed} inferred)" if guessed else row["recoveries"],
        row["tokens"],
        " + ".join(form.format(row[name]) for name, form in _COSTS.items() if row[name] is not None)
        or None,
    ]


def rate_of(rate: Answer) -> str | None:
    """A rate with its sample size and interval, or None if the sample is empty."""
    if not rate["n"]:
        return None
    return f"{rate['value']:.0%} of {rate['n']:,} [{rate['low']:.0%}, {rate['high']:.0%}]"
