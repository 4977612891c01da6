"""`repeated`: a run makes the same change twice.

The rules:

1. `evidence/equal_changes.py` says which changes are the same.
2. Both must have taken effect, as a new id or a word such as "sent" shows. A call that timed out
   counts if a later look-up shows that it went through.
3. It is no repeat if the system says that it saw the duplicate, if either change was undone, or if
   the person asked for two, or asked again.
4. It began with the agent that asked for the change a second time, or else with the caller.

Example: `issue_refund(ORD-88120, 125.90)` gives RF-70411, and the same call then gives RF-70412.
"""

import re
from collections.abc import Iterator

from deedlog_models.calls.deeds import CANCEL, DEEDS, DELETE, REFUND, present_words, word_set
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence.equal_changes import AddingChange, as_adding_change
from deedlog_models.concerns.run.history import RunHistory, after, before
from deedlog_models.concerns.run.moves import RunCall, RunMove, Speech
from deedlog_models.concerns.run.passages import pattern, plain

_SEEN_BEFORE = pattern(
    r"duplicate\w*|dedup\w*|replay\w*|already|unchanged|no[ -]?op|existing|cached"
)
# A turn between the two calls asks for the second, unless it only asks after the first.
_ASKING_AFTER = re.compile(r"(?is)^(?!.*\b(?:can you|could you|would you|please)\b).*\?")
_AGAIN = pattern(r"again|another|re-?send|more|second|same|too|as well|repeat|additional|extra")
_TWO = pattern(
    r"(?<!charged )(?<!billed )(?<!paid )(?<!me )twice|separately|split"
    r"|(?<!of the )(?<!of )(?:two|2|three|3|both)(?:\b[^.]{0,50}\beach| (?:\w+ ){0,2}(?:separate"
    r"|identical|equal|payments|instal+ments|transfers|orders|bookings|tickets|copies|vouchers"
    r"|cards|rooms|seats|labels))"
)
_UNSURE = pattern(r"time[d ]?\s?out|timeout|50[24]|connection (?:reset|closed|lost)|no response")
_FELL_THROUGH = pattern(
    r"(?<!0 )(?:failed|bounced|returned|reversed|declined|expired|cancel+ed|rejected)(?![:=] ?0)"
)
_UNDOING = word_set("reverse undo rollback")
_LOOK_BACK = 200  # a change is compared with this many before it


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    changes = run.part(_adding_changes)
    if not (isinstance(move, RunCall) and move in changes and move.succeeded):
        return
    recent = (changes.get(call) for call in before(run.changes, move.position)[-_LOOK_BACK:])
    same = [change.call for change in recent if change and change.is_repeated_by(changes[move])]
    for first in [call for call in same if call.succeeded][-1:] or same[-1:]:
        if _went_through(run, first, move) and not _is_meant(run, first, move):
            who = " and then ".join(dict.fromkeys((first.agent, move.agent)))
            what = (
                f"{move.name} twice" if first.name == move.name else f"{first.name} and {move.name}"
            )
            reason = f"{who} called {what} for the same thing, and both calls took effect."
            quotes = (*move.quote(), *first.quote_result(), *move.quote_result())
            began = _second_request(run, first, move) or move
            yield Concern("repeated", began.node, move.node, reason, quotes, same[0].node.id)


def _adding_changes(run: RunHistory) -> dict[RunMove, AddingChange]:
    changes = map(as_adding_change, run.changes) if len(run.changes) > 1 else ()
    return {change.call: change for change in changes if change}


def _went_through(run: RunHistory, first: RunCall, second: RunCall) -> bool:
    """Whether both calls took effect, each on its own."""
    has_rows = "sql" in second.nature.words and bool(second.result)
    if not (second.new_ids or second.is_acknowledged or has_rows) or _was_seen_as_duplicate(
        first, second
    ):
        return False
    if first.succeeded:
        if first.name == second.name and second.new_ids and not first.new_ids:
            return False  # the first made nothing
        return first.new_ids != second.new_ids if first.new_ids else first.is_acknowledged
    if not (first.refusal and _UNSURE.search(first.refusal["text"])):
        return False
    known = second.new_ids.union(*(call.result_keys for call in before(run.calls, first.position)))
    return any(
        look.is_look
        and look.nature.words & first.nature.words
        and look.new_ids - known
        and _shows(look, first)
        for look in after(run.calls, first.position)[:_LOOK_BACK]
    )


def _shows(look: RunCall, change: RunCall) -> bool:
    """Whether a look-up's result has something particular to a change, and all of its remarks."""
    found, sent = plain(" ".join(text.text for text in look.result[:500])), plain(look.text)
    own = [plain(text.text) for text in change.said if len(text.text) > 3]
    remarks = [plain(text.text) for text in change.said if text.label & {"description", "memo"}]
    has_remarks = any(text.label & {"description", "memo"} for text in look.result[:500])
    is_there = any(text in found and text not in sent for text in own) or any(
        len(key) > 1 for key in change.keys & look.result_keys - look.keys
    )
    return is_there and not (has_remarks and any(remark not in found for remark in remarks))


def _was_seen_as_duplicate(first: RunCall, second: RunCall) -> bool:
    keys = [
        {text.text for text in call.said if "idempotency" in text.label} for call in (first, second)
    ]
    told = (
        text for text in second.result[:30] if text.text != "false" and text.text not in second.text
    )
    is_said = any(_SEEN_BEFORE.search(f"{text.leaf.label} {text.text[:200]}") for text in told)
    return is_said or bool(keys[0] and keys[0] == keys[1])


def _is_meant(run: RunHistory, first: RunCall, second: RunCall) -> bool:
    """Whether the person asked for both changes, or one of them was undone or fell through."""
    for request in before(run.requests, second.position):
        if request.position < first.position:
            if _TWO.search(request.text):
                return True
        elif _AGAIN.search(request.text) or not _ASKING_AFTER.search(request.text):
            return True
    made = first.new_ids | second.new_ids
    for later in after(run.calls, first.position)[:_LOOK_BACK]:
        is_between = later.position < second.position
        if later.is_look and is_between and later.keys & made:
            if any(_FELL_THROUGH.search(text.text[:200]) for text in later.result[:30]):
                return True
        elif _undoes(later, first) and (is_between or later.keys & made):
            return True
    return False


def _undoes(later: RunCall, first: RunCall) -> bool:
    deeds = later.deeds & {CANCEL, DELETE, REFUND} - first.deeds
    return later.succeeded and bool(deeds or later.nature.words & _UNDOING)


def _second_request(run: RunHistory, first: RunCall, second: RunCall) -> Speech | None:
    """Another agent's words between the two calls that ask for the change once more."""
    deeds = (deed for deed in DEEDS if deed.signs & second.nature.words)
    verbs = second.nature.words.union(*(deed.verbs for deed in deeds))
    for speech in reversed(after(run.speeches, first.position, second.position)):
        is_report = speech.agent == second.agent or first.new_ids & speech.keys
        if not is_report and verbs & present_words(speech.text):
            return speech
    return None
