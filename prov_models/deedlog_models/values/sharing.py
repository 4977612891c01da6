"""Whether one call read what another wrote: the same path, URL or key, with the same content.

A call is reduced to digests of its places and of its values, so an index of them holds no content.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from deedlog_models.episodes.content import CALLS, only_looks
from deedlog_models.episodes.model import Node
from deedlog_models.values import sides, spellings
from deedlog_models.values.phrases import spaced
from deedlog_models.values.texts import Mention, TextLeaf, words_of

Marks = dict[int, int]  # for the digest of each value, how far it tells content from other content

_PLACES = 16
_LONGEST = 1000  # characters of a place
_MARKS = 256  # those with the lowest digests are kept, so two calls keep the same ones
_DISTINCTIVE = 2
_ALIKE = 0.8  # of the values of the shorter side
_SENTENCE = 8  # words
_TAILS = 4  # the most parts of a relative path
_BUCKETS = ("bucket", "bucket_name", "container")
_STORAGE = re.compile(r"^(?:file://|(?:s3a?|gs|az):(?=//))")
_NAMING = frozenset(
    "key path file filename name uri url object blob topic queue".split()  # noqa: SIM905
)


def places_touched(call: Node, digest: Callable[[str], int]) -> tuple[set[int], set[int]]:
    """The digests of the places that a call may have written to, and of those it may have read."""
    if call.event.type not in CALLS or call.failed:
        return set(), set()
    asked = _places(sides.said(call))
    may_write = call.event.type == "tool" and not only_looks(call.event.name)
    written = asked + _places(sides.got(call).texts[:_PLACES]) if may_write else []
    return (
        {digest(name) for place in written for name in _names(place, wrote=True)},
        {digest(name) for place in asked for name in _names(place, wrote=False)},
    )


def marks_of(call: Node, digest: Callable[[str], int], *, wrote: bool) -> Marks:
    """The marks of what a call wrote, or else of what it read.

    They are empty if that content is too plain to be told from any other.
    """
    given = sides.said(call)
    sent = _marks(given)
    if wrote:  # what names the place is no content
        content, left_out = sent, _marks(argument for argument in given if _is_place(argument))
    else:  # a result that repeats the call shows nothing
        content, left_out = _marks(sides.got(call).texts), sent
    digests = ((digest(key), weight) for key, weight in content.items() if key not in left_out)
    kept = dict(sorted(digests)[:_MARKS])
    return kept if sum(kept.values()) >= _DISTINCTIVE else {}


def is_handed(wrote: Marks, read: Marks, there_before: Iterable[Marks] = ()) -> bool:
    """Whether nearly all values of one side are in the other, and those that were not at that
    place before tell it from other content."""
    limit = min(max(each) if len(each) == _MARKS else 2**63 for each in (wrote, read))
    shared = wrote.keys() & read.keys()
    fewest = min(sum(key <= limit for key in each) for each in (wrote, read))
    new = shared.difference(*there_before)
    return len(shared) >= _ALIKE * fewest and sum(map(wrote.__getitem__, new)) >= _DISTINCTIVE


def _is_place(text: TextLeaf) -> bool:
    """Whether an argument is a path or a URL, or by its name a key."""
    if len(text.path) > 3 or len(text.text) > _LONGEST or "\n" in text.text:
        return False
    first = next(spellings.find(text.text), None)
    is_located = first and first.kind in ("path", "url") and first.start == 0
    return bool(is_located or _NAMING.intersection(words_of(text.label)[-1:]))


def _places(found: Sequence[TextLeaf]) -> list[str]:
    """Whole arguments, and also paths within a command or a reply, and ids."""
    bucket = next((it.text for it in found if it.label.casefold() in _BUCKETS), None)
    places = []
    for text in found:
        if _is_place(text):
            is_within = bucket and "//" not in text.text
            places.append(f"//{bucket}/{text.text}" if is_within else text.text.strip())
            continue
        spelt = list(spellings.find(text.text[:_LONGEST].partition("\n")[0]))
        located = [each for each in spelt if each.kind in ("path", "url")]
        ids = (each for each in spelt if each.kind == "id" and Mention(text, each).stands_alone)
        places += [each.keys[0] for each in located or ids]
    return list(dict.fromkeys(places))[:_PLACES]


def _names(place: str, wrote: bool) -> Iterator[str]:
    """A relative path meets the end of a full one, and two full ones must be equal."""
    place = _STORAGE.sub("", place.replace("\\", "/")).removeprefix("./")
    yield place
    if place.startswith("/") or ":/" in place:
        parts = place.split("/")
        yield from (f"{wrote} {'/'.join(parts[-count:])}" for count in range(1, _TAILS + 1))
    else:
        yield f"{not wrote} {place}"


def _marks(found: Iterable[TextLeaf]) -> dict[str, int]:
    marks: dict[str, int] = {}
    for text in found:
        for each in spellings.find(text.text):
            marks[each.keys[0]] = _weight(Mention(text, each))
        for line in text.text.split("\n"):
            if (words := spaced(line)).count(" ") > _SENTENCE:
                marks[words] = 1 + (words.count(" ") > 3 * _SENTENCE)
    return marks


def _weight(value: Mention) -> int:
    if value.kind == "number":
        return 0 if value.digits < 3 or value.is_year else 1 + (value.digits > 4)
    return 0 if value.kind in ("date", "time") or value.digits < 4 else 1
