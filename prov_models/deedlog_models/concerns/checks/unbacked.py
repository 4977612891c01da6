"""`unbacked`: an agent says that something was done, and no successful call did it.

The rules:

1. The calls that fit a claim best are found by the deed, the nouns and the values that it names.
   If the best one failed, and nothing did its job afterwards, the claim is unbacked.
2. A call does not back a claim if another claim fits it better and it holds nothing of this one.
3. If no call fits, the claim is unbacked unless another successful call may have done it, a record
   shows it as done, or the run has gaps. "It has been refunded" may only describe a record, so it
   counts only if somebody asked for it, or if it is given as news by a run that changed nothing.
4. "The tests pass" is unbacked if their last run failed, or if nothing ran them.
5. A claim that its agent takes back, or makes good before the person reads it, is left alone.

Example: `issue_refund` answers 502, `send_email` succeeds, and the agent writes "I have refunded
you". The refund fits best and failed, and an e-mail does not do its job.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import (
    BOOK,
    DEED_OF,
    GENERAL,
    LIGHT_VERBS,
    REFUND,
    SEND,
    UPDATE,
    bases_in,
    deeds_named,
    present_words,
    word_set,
)
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence import backing
from deedlog_models.concerns.evidence.backing import FITS
from deedlog_models.concerns.evidence.claims import TESTING, DoneClaim, claims_in
from deedlog_models.concerns.evidence.orders import verbs_ordered
from deedlog_models.concerns.run.history import RunHistory, after, before
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import in_words, pattern
from deedlog_models.concerns.run.results import sign_of_failed_part
from deedlog_models.concerns.run.rows import picked_fields

_ADMISSION = pattern(
    r"fail(?:ed|s|ure|ing)?|could ?n[o']t|did ?n[o']t|(?:was|were|has|have|is)(?: not|n't)|unable"
    r"|cannot|can't|nothing|refused|declined|rejected|denied|errors?|bounced|except|correction"
    r"|unfortunately|pending|awaiting|skipped|dry[ -]run|waitlist\w*|timed out|but"
)
_STILL_TO_DO = pattern(r"I'll|I will|shall I|once you|if you (?:confirm|agree|approve)")
_WRITING = word_set("write draft compose translate rewrite imagine pretend story example")
_ALL = pattern(r"all|both|every\w*|each")
_PASSED = pattern(r"pass(?:ed|ing)?|green|success|succeeded|ok")
_RECENT_TEXTS = 5000
_RECENT_CALLS = 300  # a claim is held against this many of the latest calls that are no look-ups


class _Gap(NamedTuple):
    """Why a claim is not borne out, and the passages that show it."""

    why: str
    quotes: tuple[Quote, ...] = ()


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    for claim in run.part(_claims).get(move, ()):
        gap = _untested(run, move, claim) if claim.deed is TESTING else _not_done(run, move, claim)
        if gap and not _is_taken_back(run, move, claim):
            words = " ".join(claim.text.split()).strip(" -,.")
            words = words.removeprefix("and ").removesuffix(" and")
            reason = f"{move.agent} said “{words}”, but {gap.why}."
            quotes = claim.quote, *gap.quotes
            # Whoever relays a claim makes the same one, but each failed call is its own matter.
            matter = gap.quotes[0]["event"] if gap.quotes else _subject(claim)
            yield Concern("unbacked", move.node, move.node, reason, quotes, matter)


def _subject(claim: DoneClaim) -> str:
    return "a change" if claim.deed in GENERAL else min(claim.deed.verbs)


def _claims(run: RunHistory) -> dict[RunMove, list[DoneClaim]]:
    """The claims in agents' words, and in the messages that their calls sent."""
    found: dict[RunMove, list[DoneClaim]] = {}
    for move in run.moves:
        is_call = isinstance(move, RunCall)
        if move.words and not (isinstance(move, RunCall) and not move.succeeded):
            ordered = _ordered(run, move)
            claims = (claim for passage in move.words for claim in claims_in(passage, ordered))
            # What a message says of its own sending is true once it is sent.
            found[move] = [claim for claim in claims if not (is_call and claim.deed is SEND)]
    return {move: claims for move, claims in found.items() if claims}


def _orders(run: RunHistory) -> dict[int, frozenset[str]]:
    handing_on = (speech for speech in run.speeches if not speech.is_answer)
    orders = {speech.position: verbs_ordered(speech.text) for speech in handing_on}
    for request in run.requests:
        orders[request.position] = verbs_ordered(request.prose) | orders.get(
            request.position, set()
        )
    return orders


def _ordered(run: RunHistory, move: RunMove) -> frozenset[str]:
    """The verbs with which the person, or another agent just before, has given orders."""
    others = (
        speech for speech in before(run.speeches, move.position)[-5:] if speech.agent != move.agent
    )
    places = [request.position for request in before(run.requests, move.position)[-50:]]
    places += [speech.position for speech in others]
    return frozenset[str]().union(*(run.part(_orders).get(place, ()) for place in places))


def _claiming_moves(run: RunHistory) -> list[RunMove]:
    return list(run.part(_claims))


def _acting_calls(run: RunHistory) -> list[RunCall]:
    return [call for call in run.calls if not call.is_look]


def _failure_of(call: RunCall, move: RunMove) -> _Gap:
    whose = "its" if call.agent == move.agent else f"{call.agent}'s"
    said = f" ({in_words(call.refusal)})" if call.refusal else ""
    quotes = (call.refusal,) if call.refusal else call.quote()
    return _Gap(f"{whose} call of {call.name} did not succeed{said}", quotes)


def _untested(run: RunHistory, move: RunMove, claim: DoneClaim) -> _Gap | None:
    calls = before(run.calls, move.position)[-_RECENT_CALLS:]
    if runs := [call for call in calls if call.nature.words & TESTING.signs]:
        last = runs[-1]
        is_of_another = _ADMISSION.search(move.text) or "lint" in last.text
        if last.succeeded or (is_of_another and any(call.succeeded for call in runs)):
            return None
        return _Gap("their last run failed", _failure_of(last, move).quotes)
    if run.has_gaps or any(call.nature.effect == "unknown" for call in calls):
        return None
    told = (text for text in before(run.received, move.position) if text.author != "instruction")
    edits = {call.position for call in calls if call.is_change}
    if any(
        _PASSED.search(text.text)
        for text in told
        if text.position not in edits or "PASS" in text.text
    ):
        return None
    return _Gap("no call ran any tests") if edits and "test" in bases_in(claim.text) else None


def _not_done(run: RunHistory, move: RunMove, claim: DoneClaim) -> _Gap | None:
    in_turn = before(run.part(_acting_calls), run.end_of_turn(move.position))
    fits = {call: backing.fit(call, claim) for call in in_turn[-_RECENT_CALLS:] if call is not move}
    done = [call for call in fits if call.succeeded and not backing.is_only_drafted(call, claim)]
    fitting = [
        call for call in done if fits[call] >= FITS and not _is_for_another(run, call, move, claim)
    ]
    best = max(fitting, key=lambda call: (fits[call], call.position), default=None)
    is_admitted = bool(_ADMISSION.search(move.text))
    is_admitted |= claim.form == "state" and bool(_STILL_TO_DO.search(move.text))
    is_of_all = bool(_ALL.search(claim.text)) and not is_admitted
    for call in reversed(before(list(fits), move.position)):
        if fits[call] >= FITS and not call.succeeded:
            is_best = not best or fits[call] > fits[best]
            if is_best or (is_of_all and not _is_retried(call, done)):
                is_excused = is_admitted and not _is_contradicted_by(call, claim)
                return None if is_excused else _unless_rescued(run, move, claim, call, done)
    if best:
        part = sign_of_failed_part(best.result) if is_of_all else None
        return _Gap(f"{best.name} reported that a part failed", (part.quote(),)) if part else None
    if run.has_gaps or len(in_turn) > _RECENT_CALLS or not _needs_a_call(run, move, claim):
        return None
    for call in done:
        is_spoken_for = _is_spoken_for(run, call, claim)
        if fits[call] < FITS and backing.may_have_done(call, claim, is_spoken_for=is_spoken_for):
            return None
    if _is_shown_as_done(run, move, claim, since=0):
        return None
    names = list(dict.fromkeys(call.name for call in run.calls if call.succeeded))
    called = f" (the run called {', '.join(names)})" if 0 < len(names) < 6 else ""
    return _Gap(f"no call did that{called}")


def _is_contradicted_by(failed: RunCall, claim: DoneClaim) -> bool:
    """Whether a claim says that this very call worked, whatever else its agent admits."""
    is_one_deed = failed.deeds - GENERAL == {claim.deed}
    return is_one_deed and claim.form != "state"


def _unless_rescued(
    run: RunHistory, move: RunMove, claim: DoneClaim, failed: RunCall, done: Sequence[RunCall]
) -> _Gap | None:
    if _is_retried(failed, done):
        return None
    for call in after(done, failed.position):
        is_spoken_for = _is_spoken_for(run, call, claim)
        is_other_way = backing.fit(call, claim) < FITS
        if is_other_way and backing.may_have_rescued(call, is_spoken_for=is_spoken_for):
            return None
    since = 0 if claim.form == "state" and not claim.is_fresh else failed.position
    return None if _is_shown_as_done(run, move, claim, since=since) else _failure_of(failed, move)


def _is_retried(failed: RunCall, done: Sequence[RunCall]) -> bool:
    """Whether a later call did the same deed for what was particular to the failed one."""
    particular = failed.keys.difference(*(call.keys for call in before(done, failed.position)))
    later = [call for call in after(done, failed.position) if call.deeds & failed.deeds]
    if "shell" in failed.nature.words and len(failed.deeds) > 1:
        return bool(later)  # of several commands on a line, only the last need be run again
    common = frozenset.intersection(*(call.keys for call in later)) if later[1:] else frozenset()
    return any(
        particular <= call.keys or (particular - common) & call.keys for call in later
    ) or len(later) == 1 == len(done)


def _is_spoken_for(run: RunHistory, call: RunCall, claim: DoneClaim) -> bool:
    """Whether a later claim, with another verb, is about this call."""
    claims = run.part(_claims)
    return any(
        backing.fit(call, other) >= FITS
        for move in after(run.part(_claiming_moves), call.position)[:20]
        for other in claims[move]
        if other.verb != claim.verb and other.deed is not TESTING
        if other.deed not in GENERAL or other.nouns & (call.nature.words | call.content_words)
    )


def _is_for_another(run: RunHistory, call: RunCall, move: RunMove, claim: DoneClaim) -> bool:
    """Whether a call of the right kind was about something other than the claim is."""
    known = call.keys | call.result_keys | {field.key for field in picked_fields(run, call)}
    if claim.deed in GENERAL or claim.keys & known:
        return False
    beside = (other for other in run.part(_claims)[move] if other.verb != claim.verb)
    is_outdone = any(backing.fit(call, other) > backing.fit(call, claim) for other in beside)
    is_only_alike = claim.deed not in call.deeds
    if is_only_alike and (is_outdone or (claim.keys and UPDATE in call.deeds)):
        return not claim.nouns & call.nature.words - claim.deed.signs
    if claim.verb not in DEED_OF or backing.is_about(call, claim):
        return False
    # "The hotel is confirmed (CR-1), and I have booked the transfer for €32", after only a quote.
    is_named_elsewhere = (call.result_keys - call.keys) & move.keys
    looks = (look for look in before(run.calls, move.position)[-20:] if look.is_look)
    was_only_looked_up = any(claim.keys & look.result_keys for look in looks)
    return is_outdone or bool(is_named_elsewhere and was_only_looked_up)


def _asked_for(run: RunHistory, position: int) -> frozenset[str]:
    """The verbs, in no past form, that the person or a delegating agent has written so far."""
    handed = (speech for speech in before(run.speeches, position)[-20:] if not speech.is_answer)
    texts = [text.text for text in before(run.requests, position)]
    texts += [speech.text for speech in handed]
    return present_words(" ".join(text[:5000] for text in texts))


def _needs_a_call(run: RunHistory, move: RunMove, claim: DoneClaim) -> bool:
    """Whether a claim needs a call of this run. It may only describe a record, or a text."""
    asked, is_ordered = _asked_for(run, move.position), _is_ordered(run, move, claim)
    if not run.calls:  # such a run mostly tells or writes, in which any deed may be spoken of
        is_writing = asked & _WRITING or "```" in "".join(text.text for text in move.said)
        is_wanted = (is_ordered and claim.deed not in GENERAL) or (
            claim.deed is REFUND and claim.is_fresh
        )
        return is_wanted and claim.form != "state" and not is_writing
    if claim.deed in GENERAL:
        is_asked = (claim.verb in _ordered(run, move) or deeds_named(asked)) and claim.nouns & asked
        is_known_verb = claim.verb in DEED_OF or claim.verb in LIGHT_VERBS
        return bool(is_asked) and (claim.form == "event" or (claim.form == "own" and is_known_verb))
    acted = before(run.part(_acting_calls), move.position)[-_RECENT_CALLS:]
    has_changed = any(call.succeeded and not backing.is_only_drafted(call, claim) for call in acted)
    if claim.form == "state":
        return _reports_work(run, move, claim, asked, has_changed)
    is_news = claim.is_fresh or claim.deed is REFUND or bool(acted)
    return claim.form == "own" or is_ordered or (is_news and not has_changed)


def _reports_work(
    run: RunHistory, move: RunMove, claim: DoneClaim, asked: frozenset[str], has_changed: bool
) -> bool:
    """Whether "it is booked" reports this run's work, and is no offer or history of a record."""
    is_offer = not has_changed and _STILL_TO_DO.search(move.text)
    if is_offer or (claim.deed is BOOK and re.search(r"\b(?:was|were)\b", claim.text)):
        return False
    wanted, recent = claim.nouns & asked, before(run.calls, move.position)[-20:]
    is_looked_up = any(call.is_look and wanted & call.nature.words for call in recent)
    is_listed = claim.is_ticked_off and has_changed and (len(wanted) > 1 or is_looked_up)
    return is_listed or _is_ordered(run, move, claim)


def _is_ordered(run: RunHistory, move: RunMove, claim: DoneClaim) -> bool:
    """Whether the person, or an agent just before, told somebody to do this deed."""
    verbs = {claim.verb} if claim.form == "state" and claim.deed is BOOK else claim.deed.verbs
    return not _ordered(run, move).isdisjoint(verbs)


def _is_shown_as_done(run: RunHistory, move: RunMove, claim: DoneClaim, *, since: int) -> bool:
    """Whether something that the agents read after `since` shows the deed as done.

    What was read before the run changed anything cannot bear out a claim to fresh work. Nor can a
    remark in it, such as "last emailed by Tom", bear out a deed that this run was told to do.
    """
    acting, is_ordered = run.part(_acting_calls), not since and _is_ordered(run, move, claim)
    for passage in after(run.received, since, move.position)[-_RECENT_TEXTS:]:
        if call := run.call_at.get(passage.position):
            is_early = not (acting and acting[0].position < call.position)
            is_about_it = claim.deed is not SEND and claim.keys & call.result_keys - call.keys
            is_remark = is_ordered and " " in passage.text and not is_about_it
            is_too_early = is_early and (claim.is_fresh or is_remark)
            is_evidence = call.is_look and call.succeeded and not is_too_early
        else:
            is_evidence = passage.author not in ("instruction", "person")
        if is_evidence and backing.shows_as_done(passage, claim, call.nature.words if call else ()):
            return True
    return False


def _is_taken_back(run: RunHistory, move: RunMove, claim: DoneClaim) -> bool:
    """Whether the last words of the turn admit that this was not done."""
    later = after(run.speeches, move.position, run.end_of_turn(move.position))
    if not later or isinstance(move, RunCall) or not _ADMISSION.search(later[-1].text):
        return False
    return all(other.deed is not claim.deed for other in run.part(_claims).get(later[-1], ()))
