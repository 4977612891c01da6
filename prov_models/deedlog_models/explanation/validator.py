"""Checks a reworded explanation against its case and its draft, and refuses it when in doubt.

A refusal costs only a plainer wording, while an altered claim would be a false record.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise

from deedlog.errors import VerificationFailed
from deedlog.io.terminal import printable
from deedlog_models.explanation.cases import Case
from deedlog_models.explanation.templates import MAX_WORDS, DraftText, escaped, figure

_MAX_ADDED_CHARACTERS = 1000
_NAME = "\ufffc"  # stands where a name was
_TOKEN = re.compile(rf"{_NAME}|(?:[-+−–]|\.(?=\d))?\w+(?:[-_/:.,#@'’]\w+)*%?")
_PLAIN = re.compile(r"[a-z]+(?:['’][a-z]+)?")
_PUNCTUATION = re.compile(r"[\s.,;:!?()'’*—–-]*")
_LABELS = frozenset({"pei", "frr", "ti", "similarity", "probability", "confidence"})
_NUMBER_WORD = re.compile(
    r"zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|once|twice|thrice"
    r"|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|(dozen|hundred|thousand|\w+illion)s?"
    r"|half|third|quarter|double|triple|percent|minus|negative"
)
_NEGATION = re.compile(r"no|not|never|none|nothing|neither|nor|without|cannot|\w+n['’]t")
# Words that carry a claim: a rewording can neither drop them nor bring them in.
_CLAIMS = (
    "oversight",
    "unavailable",
    "inferred",
    "reus",
    "differ",
    "fail",
    "uncertified",
    "mend",
    "concern",
)
_KEPT = ("certified", "error", "violat", "fell", "recommend")  # these it only cannot drop
_AFTER_EPISODE = frozenset({_NAME, "is", "was", "has", "had", "that", "which", "with", "used"})


def validate(
    text: str, case: Case, draft: DraftText, is_episode: Callable[[str], bool] = lambda _: False
) -> None:
    """Raise `VerificationFailed` unless `text` claims what the case holds, and nothing more."""
    if len(text.split()) > MAX_WORDS or len(text) > len(draft.text) + _MAX_ADDED_CHARACTERS:
        raise VerificationFailed(f"it is longer than {MAX_WORDS} words")
    for best in case.precedents[:1]:
        if not any(_stands_for(name, escaped(best["episode"])) for name in draft.names):
            raise VerificationFailed("it does not name the cited episode")
    tokens, plain = _tokens(text, draft), _tokens(draft.text, draft)
    _check_figures(tokens, case)
    _check_words([token.lower() for token in tokens], [token.lower() for token in plain])
    for token in set(tokens) - set(plain):
        if not token[0].isdigit() and is_episode(token):
            raise VerificationFailed("it names an episode that is not cited")


def _stands_for(shown: str, name: str) -> bool:
    cut = shown.endswith("…") and " ".join(name.split()).startswith(shown[:-1])
    return cut or shown == name


def _tokens(text: str, draft: DraftText) -> list[str]:
    """The words and numbers, once each name has been found in its turn and taken out."""
    around = []
    for name in draft.names:
        literal = re.escape(name)
        pattern = f'["“`]{literal}["”`]'
        found = re.search(pattern, text)
        if not found and re.search(r"[^\W\d]", name):
            found = re.search(rf"(?<![\w-]){literal}(?![\w-]|[./:]\w)", text)
        if not found:
            raise VerificationFailed("a quoted name is missing, changed or out of order")
        around.append(text[: found.start()])
        text = text[found.end() :]
    rest = f" {_NAME} ".join([*around, text])
    if rest != printable(rest) or not _PUNCTUATION.fullmatch(_TOKEN.sub("", rest)):
        raise VerificationFailed("it adds a quotation or a symbol")
    return _TOKEN.findall(rest)


def _check_figures(tokens: list[str], case: Case) -> None:
    label, found = "", []
    for token in tokens:
        if token.lower() in _LABELS:
            label = token.lower()
        elif any(unicodedata.category(character).startswith("N") for character in token):
            found.append((label, _trimmed(token)))
    if found != [(name.lower(), _trimmed(figure(value, name))) for name, value in case.figures]:
        raise VerificationFailed("a number is missing, changed, added or under another label")


def _trimmed(number: str) -> str:
    return number.rstrip("0").removesuffix(".") if re.fullmatch(r"\d\.\d+", number) else number


def _check_words(words: list[str], plain: list[str]) -> None:
    for word in set(words) - set(plain):
        if _NUMBER_WORD.fullmatch(word):
            raise VerificationFailed("it adds a number in words")
        if not (_PLAIN.fullmatch(word) or word[0].isdigit()):
            raise VerificationFailed("it adds a word that may be an id")
    for word, following in pairwise(words):
        if word in ("episode", "episodes") and following not in _AFTER_EPISODE | set(plain):
            raise VerificationFailed("it names an episode that is not cited")

    def claims(among: list[str], stems: tuple[str, ...]) -> set[str]:
        return {stem for stem in stems for word in among if word.startswith(stem)}

    def negations(among: list[str]) -> int:
        return sum(bool(_NEGATION.fullmatch(word)) for word in among)

    dropped = claims(plain, _KEPT) - claims(words, _KEPT)
    if dropped or claims(words, _CLAIMS) != claims(plain, _CLAIMS):
        raise VerificationFailed("it drops a claim or adds one")
    if negations(words) != negations(plain):
        raise VerificationFailed("it drops a negation or adds one")
