"""`loop`: an agent repeats a call to no effect, and the task is not finished.

The rules:

1. Calls repeat if they have the same tool, nearly the same arguments and the same result, apart
   from times and request ids.
2. A loop has four or more. Waiting is patient work, so for a result that says "pending" or "try
   again" it has six, unless the run ends with no answer.
3. It is no loop if the run then gets on with a look-up or a change, or if its last words are an
   answer, and not a giving up or a "still working on it".
4. It began with the agent that kept asking for the call, or else with the caller.

Example: `track_parcel` gives "no scan yet" twelve times, and the run ends with no answer.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.calls.deeds import SEND, bases_in, word_set
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.run.history import RunHistory, after
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import pattern

_FEWEST, _FEWEST_WHEN_WAITING = 4, 6
_WAITS = word_set("sleep wait think todo")
_VOLATILE = word_set("request trace timestamp time elapsed duration took latency attempt at ms")
_TIMES = re.compile(r"\b\d{1,9}(?:\.\d{1,9})? ?m?s\b|\d\d[:_-]\d\d[:_]\d\d\S*|\breq[_-]\w+")
_WAITING = pattern(
    r"pending|running|queued|processing|in[ _]progress|building|provisioning|try again|retry\w*"
    r"|unavailable|rate[ _]limit\w*|429|50[234]|time[d ]?\s?out"
)
_UNFINISHED = pattern(
    r"could ?n[o']t|unable|not able|(?:was|were|have|has|did)(?: not|n't)|cannot|can't|still"
    r"|let me|I'll|will|I'm (?:going|trying|working)|trying|again"
    r"|max(?:imum)? (?:\w+ )?(?:iterations|steps|turns)|(?:iteration|step|turn|recursion"
    r"|time) limit|ran out|stopped|gave up|no luck|sorry|one moment|keeps?|not yet|(?:I'm|I am|am"
    r"|we're|we are|is|are) (?:\w+ )?\w+ing|in progress|under ?way|shortly|(?:^|(?<=\. ))\w+ing"
)


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    calls = run.part(_repeats).get(move)
    if not calls or not run.has_ended:
        return
    first, last = calls[0], calls[-1]
    later_calls = after(run.calls, last.position)
    if any(call.succeeded and call.is_change and SEND not in call.deeds for call in later_calls):
        return
    series = {call for repeats in run.part(_repeats).values() for call in repeats}
    if any(call.succeeded and call.is_look and call not in series for call in later_calls):
        return
    last_words = after(run.speeches, last.position)[-1:]
    if last_words and last.succeeded and not _UNFINISHED.search(last_words[0].text):
        is_from_result = last_words[0].keys & last.result_keys - last.keys
        if is_from_result or len(calls) < _FEWEST_WHEN_WAITING:
            return
    is_waiting = any(_WAITING.search(text.text[:500]) for text in last.result[:20])
    if last_words and is_waiting and len(calls) < _FEWEST_WHEN_WAITING:
        return
    ending = "without finishing the task" if last_words else "with no answer"
    reason = (
        f"{last.agent} called {last.name} {len(calls)} times and got the same result each time. "
        f"The run ended {ending}."
    )
    quotes = (*first.quote()[:1], *first.quote_result(), *last.quote_result())
    quotes += tuple(text.quote() for speech in last_words for text in speech.said[:1])
    yield Concern("loop", _driver(run, calls).node, last.node, reason, quotes, "a loop")


def _repeats(run: RunHistory) -> dict[RunMove, list[RunCall]]:
    """The series of repeated calls, by the last of each."""
    by_name: dict[str, list[RunCall]] = defaultdict(list)
    for call in run.calls:
        by_name[call.name].append(call)
    series: dict[object, list[RunCall]] = defaultdict(list)
    for calls in by_name.values():
        for call in calls if len(calls) >= _FEWEST else ():
            is_effective = call.is_change and call.is_acknowledged
            if call.has_result and not is_effective and not call.nature.words & _WAITS:
                series[call.name, _outcome(call)].append(call)
    alike = (
        [call for call in calls if _is_alike(call, calls[-1])]
        for calls in series.values()
        if len(calls) >= _FEWEST
    )
    return {calls[-1]: calls for calls in alike if len(calls) >= _FEWEST}


def _outcome(call: RunCall) -> tuple[str, ...]:
    sent = {text.text for text in call.said}
    lasting = (text for text in call.result if not text.label & _VOLATILE and text.text not in sent)
    return tuple(_TIMES.sub("", text.text) for text in lasting)


def _is_alike(call: RunCall, other: RunCall) -> bool:
    if call.text == other.text:
        return True
    words, other_words = bases_in(call.text), bases_in(other.text)
    return call.keys == other.keys and len(words & other_words) >= 0.7 * len(words | other_words)


def _driver(run: RunHistory, calls: list[RunCall]) -> RunMove:
    """The step at which the repeating began: another agent's request, if one came before each."""
    requests = [
        [
            speech
            for speech in after(run.speeches, one.position, two.position)
            if speech.agent != two.agent
        ]
        for one, two in itertools.pairwise(calls)
    ]
    return requests[0][-1] if all(requests) else calls[1]
