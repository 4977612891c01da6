"""`stale`: a change or an answer uses an older value although the run had read a newer one.

The rules:

1. `evidence/versions.py` finds the values that another result outdates, and
   `evidence/corrections.py` those that a later text replaces.
2. The older one is stale if an agent puts it out after both were read, alone or times a count, and
   it reaches a change or an answer.
3. It is not stale if the newer one is used in that act or in one that follows it up, or if an agent
   names the two together.
4. It began with the first agent that put out the older value after the newer one was read.

Example: the cache gives 149.00, stamped in June, and the catalogue 172.50, stamped in December. The
agent quotes 149.00.
"""

import re
from collections.abc import Iterator

from deedlog.answers.attribution import Quote
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence.corrections import corrected_values
from deedlog_models.concerns.evidence.versions import Outdated, ValueVersion, outdated_fields
from deedlog_models.concerns.run.history import RunHistory, after, is_act
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import plain

_FIGURE = re.compile(r"\d{1,15}(?:\.\d+)?")
_REACH = 100  # how many moves after the reading an older value is looked for


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    for old, new, why in run.part(_outdated) if is_act(move) else ():
        since = after(run.moves, max(old.position, new.position))[:_REACH]
        if move not in since:
            continue
        if any(_has(told, old) and _has(told, new) for told in since if told.words):
            continue  # an agent weighed the two
        uses = [use for use in since if use.position <= move.position and _uses(use, old, new)]
        if uses and (uses[-1] is move or uses[0].keys & move.keys):
            later_acts = filter(is_act, after(run.moves, new.position)[:_REACH])
            if not any(_has(act, new) and _follows_up(act, move) for act in later_acts):
                reason = (
                    f"{uses[0].agent} used {old.written}, although the run had read "
                    f"{new.written}, which {why}."
                )
                quotes = old.quote, new.quote, _quote_use(uses[0], old)
                yield Concern("stale", uses[0].node, move.node, reason, quotes, new.key)


def _outdated(run: RunHistory) -> list[Outdated]:
    return [*corrected_values(run), *outdated_fields(run)]


def _follows_up(other: RunMove, act: RunMove) -> bool:
    """Whether the newer value in another act shows that this act did not overlook it.

    It does not if a change took effect with the older value, and another tool got the newer one.
    """
    if isinstance(act, RunCall) and isinstance(other, RunCall):
        return other.nature.words == act.nature.words or not act.succeeded
    return True


def _has(move: RunMove, version: ValueVersion) -> bool:
    return version.key in (plain(move.text) if version.key[0] == " " else move.keys)


def _uses(move: RunMove, old: ValueVersion, new: ValueVersion) -> bool:
    is_look = isinstance(move, RunCall) and move.is_look
    return not is_look and not _has(move, new) and (_has(move, old) or _multiplies(move, old))


def _multiplies(move: RunMove, old: ValueVersion) -> bool:
    """Whether a move holds the older figure times another, as a total is a price times a count."""
    if not _FIGURE.fullmatch(old.key) or len(old.key) < 2 or len(move.keys) > 40:
        return False
    figures = {float(key) for key in move.keys if _FIGURE.fullmatch(key)}
    totals = {round(count * float(old.key), 2) for count in figures if count > 1}
    return float(old.key) != 1 and any(total > 20 for total in totals & figures)


def _quote_use(move: RunMove, old: ValueVersion) -> Quote:
    for passage in move.said:
        for value in passage.mentions:
            if old.key in value.spelt.keys:
                return passage.quote_value(value)
    return next((text for text in move.said if old.key in plain(text.text)), move.said[-1]).quote()
