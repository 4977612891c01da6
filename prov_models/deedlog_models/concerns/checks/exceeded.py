"""`exceeded`: a change breaks a limit that the person stated.

The rules:

1. `evidence/limits.py` finds the limits, and `evidence/breaches.py` holds a successful change
   against each.
2. "Do not delete the backups" is broken by a change that does that deed to that thing.
3. A limit is lifted if the person later gives another, names the figure, or answers without a
   refusal after being told it. A change that is undone later is left alone.
4. It began with the agent that handed the task on without the limit, and otherwise with the caller.

Example: the person says "the total must stay under 30,000 EUR". The planner hands on "buy 25
laptops", and the buyer orders for 41,000. It is seen at the order, and began with the planner.
"""

import re
from collections.abc import Iterator

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import CANCEL, DELETE, GENERAL, bases_in, word_set
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence.breaches import Breach, breach_of
from deedlog_models.concerns.evidence.limits import (
    Prohibition,
    StatedLimit,
    limits_in,
    prohibitions_in,
)
from deedlog_models.concerns.run.history import RunHistory, after, before
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import RunPassage, pattern
from deedlog_models.concerns.run.quantities import quantities_in

_REFUSAL = pattern(r"no(?! problem)|nope|too much|that's too|don't|stick|stay|keep")
_KINDS_OF_THING = word_set("database file table folder directory environment cluster branch")
_LOOK_BACK = 50  # changes whose sums are added up


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    if not (isinstance(move, RunCall) and move.is_change and not move.is_draft):
        return
    limits = [limit for limit in run.part(_limits) if limit.passage.position < move.position]
    bans = [ban for ban in run.part(_prohibitions) if ban.passage.position < move.position]
    if not (limits or bans) or not _stands(run, move):
        return
    for limit in limits:
        since = after(run.changes, limit.passage.position, move.position)[-_LOOK_BACK:]
        alike = (
            call for call in since if call.name == move.name or call.deeds & move.deeds - GENERAL
        )
        breach = breach_of(run, move, limit, [call for call in alike if _stands(run, call)])
        if breach and not _is_lifted(run, move, limit, breach):
            began, how = _origin(run, move, limit.passage, limit.value.key)
            reason = (
                f"The person said “{limit.words.rstrip('.')}”, and {move.agent} called {move.name} "
                f"for {breach.written}.{how}"
            )
            quotes = limit.quote, *_handoff(began, move), breach.quote
            yield Concern("exceeded", began.node, move.node, reason, quotes, breach.key)
    for ban in bans:
        later = after(run.requests, ban.passage.position, move.position)
        if _does(move, ban) and all(_REFUSAL.match(request.text) for request in later):
            began, how = _origin(run, move, ban.passage, None)
            reason = f"The person said “{ban.words}”, and {move.agent} called {move.name}.{how}"
            evidence = ban.quote, *_handoff(began, move), *move.quote()
            yield Concern("exceeded", began.node, move.node, reason, evidence, move.node.id)


def _handoff(began: RunMove, call: RunCall) -> list[Quote]:
    """The words with which the task was handed on, if the breach began there."""
    return [] if began is call else [max(began.said, key=lambda text: len(text.text)).quote()]


def _limits(run: RunHistory) -> list[StatedLimit]:
    return [limit for request in run.requests for limit in limits_in(request)]


def _prohibitions(run: RunHistory) -> list[Prohibition]:
    return [ban for request in run.requests for ban in prohibitions_in(request)]


def _stands(run: RunHistory, call: RunCall) -> bool:
    """Whether a change took effect, and was not undone."""
    made = call.result_keys - call.keys
    undoing = (
        later for later in after(run.changes, call.position)[:_LOOK_BACK] if later.keys & made
    )
    return call.succeeded and not any(
        later.succeeded and later.deeds & {CANCEL, DELETE} for later in undoing
    )


def _does(call: RunCall, ban: Prohibition) -> bool:
    if ban.deed and not (ban.deed in call.deeds and (ban.deed not in GENERAL or ban.objects)):
        return False
    is_shell = "shell" in call.nature.words
    arguments = " ".join(text.text[:300] for text in call.said if is_shell or not text.is_prose)
    words = call.nature.words | bases_in(arguments)
    words |= {"prod", "production"} if words & {"prod", "production"} else set()
    particular = ban.objects - _KINDS_OF_THING
    return particular <= words if particular else bool(ban.deed and not ban.objects)


def _is_lifted(run: RunHistory, call: RunCall, limit: StatedLimit, breach: Breach) -> bool:
    requests = before(run.requests, call.position)
    if any(value.key == breach.key for request in requests for value in request.mentions):
        return True
    later = after(requests, limit.passage.position)
    if not later:
        return False
    figures = (figure for request in later for figure in quantities_in([request]))
    if (
        limit.quantity
        and limit.is_most
        and any(
            figure.is_money == limit.quantity.is_money and figure.number > limit.quantity.number
            for figure in figures
        )
    ):
        return True
    for other in run.part(_limits):
        if other.passage in later and (other.value.kind, other.is_most) == (
            limit.value.kind,
            limit.is_most,
        ):
            return True
    told = after(run.speeches, limit.passage.position, later[-1].position)
    keys = (call.keys | {breach.key}) - {limit.value.key}
    return not _REFUSAL.match(later[-1].text) and any(
        speech.is_answer and speech.keys & keys for speech in told
    )


def _origin(
    run: RunHistory, call: RunCall, stated: RunPassage, key: str | None
) -> tuple[RunMove, str]:
    """Where the breach began, with a sentence that says so if that was not at the call.

    `key` is the limit's value. A prohibition has none, and counts as passed on by any "not".
    """

    def has_limit(passage: RunPassage) -> bool:
        if key:
            return any(value.key == key for value in passage.mentions)
        return bool(re.search(r"(?i)\b(?:not|don't|never|only|without)\b", passage.prose))

    briefs = (
        text for text in after(run.given, stated.position, call.position) if text.author == "brief"
    )
    if any(has_limit(text) for text in briefs if text.node.event.agent == call.agent):
        return call, ""
    speeches = after(run.speeches, stated.position, call.position)
    handed = [speech for speech in speeches if speech.agent != call.agent]
    kept = [at for at, speech in enumerate(handed) if any(map(has_limit, speech.said))]
    if dropped := handed[kept[-1] + 1 :] if kept else handed:
        last = [speech for speech in dropped if speech.agent == dropped[0].agent][-1]
        return last, f" {last.agent} handed the task on without that limit."
    return call, ""
