"""Whether a call failed on a mistyped id, which the next call of its tool got right.

`get_order("W-4821")` finds nothing, and `get_order("W-4812")` follows. That is a correction if:

- the error says that there is no such thing;
- one id differs, by one character or by two that are swapped, and the other arguments are equal;
- nothing that the agent was given names both, which would make them two things to do.

Ids that count up or down by one are what a loop would try. They are a correction only if the agent
was given the second and not the first.
"""

import re
from collections.abc import Iterable

from deedlog_models.episodes.aims import CallAim
from deedlog_models.episodes.content import CALLS, complaint, text_of
from deedlog_models.episodes.model import Node

_SHORTEST_ID, _CHARACTERS_READ = 4, 50_000
_NO_SUCH_THING = re.compile(
    r"not[ _]?found|no such|(?:does ?n.t|does ?not) ?exist|(?:could ?n.t|could not|cannot) find"
    r"|\bno \w+ (?:found|with|matches)|\b404\b|KeyError|ENOENT"
    r"|(?:unknown|invalid) (?!error|exception)(?:\w+[ _])?(?:id|number|order|user|account|sku)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d{1,18}")


def mends_a_typo(failure: Node, aim: CallAim, later: CallAim, before: Iterable[Node]) -> bool:
    """Whether `later` is the failed call with its id put right. `before` led up to the failure."""
    if aim.command or aim.arguments.keys() != later.arguments.keys():
        return False
    changed = [key for key, value in aim.arguments.items() if later.arguments[key] != value]
    if len(changed) != 1 or changed[0] not in aim.objects:
        return False
    wrong, right = aim.arguments[changed[0]], later.arguments[changed[0]]
    error = f"{failure.event.error_type or ''} {complaint(failure)[:400]}"
    if not (_is_near_miss(wrong, right) and _NO_SUCH_THING.search(error)):
        return False
    named = {(f" {wrong} " in words, f" {right} " in words) for words in map(_given_words, before)}
    if (True, True) in named:
        return False
    return not _counts_on(wrong, right) or ((False, True) in named and (True, False) not in named)


def _is_near_miss(one: str, other: str) -> bool:
    one, other = one.replace(" ", ""), other.replace(" ", "")
    if max(len(one), len(other)) < _SHORTEST_ID:
        return False
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    shared = next(differing, min(len(one), len(other)))
    one, other = one[shared:], other[shared:]
    is_swap = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return is_swap or one[1:] in (other[1:], other) or one == other[1:]


def _counts_on(one: str, other: str) -> bool:
    numbers = zip(_NUMBER.findall(one), _NUMBER.findall(other), strict=False)
    return any(abs(int(first) - int(second)) == 1 for first, second in numbers)


def _given_words(node: Node) -> str:
    """The words of a goal, a user's message or a call's result, each between spaces."""
    if node.event.type in CALLS:
        given = None if node.failed else node.data.get("output")
    else:
        given = node.data.get("text" if node.data.get("role") == "user" else "goal")
    return f" {' '.join(_WORD.findall(text_of(given)[:_CHARACTERS_READ].casefold()))} "
