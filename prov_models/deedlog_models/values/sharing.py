"""Decides whether one call read what another wrote: the same place, with the same content.

A place is a path, a URL, a key, or an entry that a search of memory finds.
 A mark is the digest of a value or of a long line, with a weight
for how distinctive it is. A call is reduced to digests, so an index of calls holds no content.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from deedlog_models.calls.effects import MEMORY_WORDS, nature_of
from deedlog_models.episodes.content import CALLS
from deedlog_models.episodes.model import Node
from deedlog_models.values import sides, spellings
from deedlog_models.values.phrases import spaced
from deedlog_models.values.texts import Mention, TextLeaf, words_of

Marks = dict[int, int]  # each value's digest, and a weight for how distinctive the value is

_MAX_PLACES = 16
_LONGEST_PLACE = 1000  # in characters
_MAX_MARKS = 256  # the lowest digests are kept, so two calls keep the same ones
_DISTINCTIVE = 2  # the total weight at which marks tell content from other content
_MIN_OVERLAP = 0.8  # the share of the shorter side's marks that the other side must have
_SENTENCE_WORDS = 8  # a line of at least this many words is a mark
_MAX_TAIL_PARTS = 4  # the most parts of a relative path
_PROSE_WORDS = 24
_ENTRY_WORDS = 5
_LONG_ID = 10
_MAY_LOCATE = re.compile(r"[/\\]|\.\w")  # every path and URL holds one of these
_BUCKETS = ("bucket", "bucket_name", "container")
_STORAGE = re.compile(r"^(?:file://|(?:s3a?|gs|az):(?=//))")
_PLACE_LABELS = frozenset(
    "key path file filename name uri url object blob topic queue".split()  # noqa: SIM905
)


def places_touched(call: Node, digest: Callable[[str], int]) -> tuple[set[int], set[int]]:
    """The digests of the places that a call may have written to, and of those it may have read."""
    if call.event.type not in CALLS or call.failed:
        return set(), set()
    asked = _places(sides.said(call))
    nature = nature_of(call.event.name, call.data.get("input"))
    may_write = call.event.type == "tool" and nature.effect != "looks"
    written = asked + _places(sides.got(call).texts[:_MAX_PLACES]) if may_write else []
    if nature.words & MEMORY_WORDS:  # a search names no key, so each entry is its own place
        written += _entries(sides.said(call)) if may_write else []
        asked += _entries(sides.got(call).texts) if nature.effect != "changes" else []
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
    kept = dict(sorted(digests)[:_MAX_MARKS])
    return kept if sum(kept.values()) >= _DISTINCTIVE else {}


def is_handed(wrote: Marks, read: Marks, there_before: Iterable[Marks] = ()) -> bool:
    """Whether the content that was read is the content that was written.

    Most marks of the shorter side must be in the other. The shared marks must also be distinctive
    without those in `there_before`, which were at that place before the write.
    """
    limit = min(max(marks) if len(marks) == _MAX_MARKS else 2**63 for marks in (wrote, read))
    shared = wrote.keys() & read.keys()
    fewest = min(sum(key <= limit for key in marks) for marks in (wrote, read))
    new = shared.difference(*there_before)
    return len(shared) >= _MIN_OVERLAP * fewest and sum(map(wrote.__getitem__, new)) >= _DISTINCTIVE


def _is_place(text: TextLeaf) -> bool:
    """Whether an argument is a path or a URL, or has a name such as `key` or `topic`."""
    if len(text.path) > 3 or len(text.text) > _LONGEST_PLACE or "\n" in text.text:
        return False
    first = next(spellings.find(text.text), None) if _MAY_LOCATE.search(text.text) else None
    is_located = first and first.kind in ("path", "url") and first.start == 0
    return bool(is_located or _PLACE_LABELS.intersection(words_of(text.label)[-1:]))


def _places(leaves: Sequence[TextLeaf]) -> list[str]:
    """The places that texts name: whole arguments, paths and URLs in a text's first line, or else
    ids that stand alone."""
    bucket = next((leaf.text for leaf in leaves if leaf.label.casefold() in _BUCKETS), None)
    places = []
    for text in leaves:
        if _is_place(text):
            is_within = bucket and "//" not in text.text
            places.append(f"//{bucket}/{text.text}" if is_within else text.text.strip())
            continue
        line = text.text[:_LONGEST_PLACE].partition("\n")[0]
        if line.count(" ") > _PROSE_WORDS and not _MAY_LOCATE.search(line):
            continue  # no id stands alone in it either
        spelt = list(spellings.find(line))
        located = [value for value in spelt if value.kind in ("path", "url")]
        ids = (value for value in spelt if value.kind == "id" and Mention(text, value).stands_alone)
        places += [value.keys[0] for value in located or ids]
    return list(dict.fromkeys(places))[:_MAX_PLACES]


def _entries(leaves: Sequence[TextLeaf]) -> list[str]:
    """What tells entries of a memory apart: their sentences, and the long ids in them."""
    sentences = (part for text in leaves for part in re.split(r"[.!?]\s|\n", text.text[:5000]))
    entries = [words for part in sentences if (words := spaced(part)).count(" ") > _ENTRY_WORDS]
    values = (value for text in leaves for value in spellings.find(text.text[:5000]))
    ids = [value.keys[0] for value in values if value.kind in ("id", "email")]
    distinct = dict.fromkeys([*(id for id in ids if len(id) >= _LONG_ID), *entries])
    return [f"memory {entry}" for entry in distinct][: 4 * _MAX_PLACES]


def _names(place: str, wrote: bool) -> Iterator[str]:
    """The names under which a place is indexed. They are chosen so that a relative path matches the
    end of a full one, while two full paths match only if they are equal."""
    place = _STORAGE.sub("", place.replace("\\", "/")).removeprefix("./")
    yield place
    if place.startswith("/") or ":/" in place:
        parts = place.split("/")
        yield from (
            f"{wrote} {'/'.join(parts[-count:])}" for count in range(1, _MAX_TAIL_PARTS + 1)
        )
    else:
        yield f"{not wrote} {place}"


def _marks(leaves: Iterable[TextLeaf]) -> dict[str, int]:
    marks: dict[str, int] = {}
    for text in leaves:
        for spelt in spellings.find(text.text):
            marks[spelt.keys[0]] = _weight(Mention(text, spelt))
        for line in text.text.split("\n"):
            if (words := spaced(line)).count(" ") > _SENTENCE_WORDS:
                marks[words] = 1 + (words.count(" ") > 3 * _SENTENCE_WORDS)
    return marks


def _weight(value: Mention) -> int:
    if value.kind == "number":
        return 0 if value.digits < 3 or value.is_year else 1 + (value.digits > 4)
    if value.kind == "id" and sum(map(str.isdigit, value.key)) >= _LONG_ID:
        return _DISTINCTIVE  # such as an account's number
    return 0 if value.kind in ("date", "time") or value.digits < 4 else 1
