"""Whether a later call sets out to achieve what a failed call did, by names and arguments alone.

Two calls have one aim if their tools do one job, and they do it to the same object:

- `refund(order="A-17", amount=425)` and `refund(order="A-17", amount=42.5)` have.
- `refund(order="A-17")` and `refund(order="A-18")` have not, nor has `send_email(order="A-17")`.
- Two patches have not if they change different files, however alike the changes are.
- `get_rate("USD")` and `fetch_rate_backup("USD")` have.
- The commands `pytest tests/test_dates.py` and `pytest -q` have, but not the other way round.

Where it is in doubt they have not, since a failure that is wrongly called recovered is hidden.
"""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from deedlog_models.episodes.content import text_of

_CHARACTERS_READ = 4000
_INNER_OBJECTS_READ = 16
_PATCHED_FILE = re.compile(
    r"^(?:\*{3} (?:Add|Update|Delete) File:|\+{3}) (?!/dev/null)([^\t\n]+)", re.MULTILINE
)
_FILE_NAME = re.compile(r".*/[^/.]+\.\w{1,8}")
_NAME_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])|[^\W_]+")
_WORD = re.compile(r"[^\W_]+")
# Words of a tool's name that tell which way it does its job, and not which job.
_WAYS = re.compile(
    r"backup|fallback|primary|secondary|alt|alternat(?:e|ive)|legacy|mirror|replica|cached?|live"
    r"|retry|again|manual(?:ly)?|direct|v\d+|api|tool|via|from|with|using|provider|service"
    r"|google|bing|brave|duckduckgo|ddg|tavily|serper|exa|web|stripe|paypal|adyen|smtp|sendgrid"
)
_SYNONYMS = dict.fromkeys(("fetch", "read", "load", "lookup", "retrieve", "download"), "get")
_SYNONYMS |= dict.fromkeys(("issue", "make", "process"), "create")
# The last words of the names of arguments that say what a call acts on, and of those that do not.
_OBJECT_WORDS = re.compile(
    r"(?:id|uuid|number|no|ref|reference|code|key|sku|name|path|file|filename|url|uri|to|recipient"
    r"|email|iban|account|order|invoice|ticket|card|item|product|table|city|location|symbol)s?"
)
_OWNER_WORDS = frozenset(
    {"user", "customer", "client", "tenant", "project", "workspace", "session"}
)
_MEANS_WORDS = frozenset(
    {"method", "idempotency", "request", "currency", "api", "version", "reason"}
)
_VERB_KEYS = ("action", "operation", "op", "command", "method")
_STATEMENTS = ("select ", "insert ", "update ", "delete ")
_SHORT_WORDS = 12
_SUM_WORDS = frozenset({"amount", "total", "price", "quantity", "qty"})
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w#@./-]{3,64}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|command|\bexec\b", re.IGNORECASE)
_LAUNCHERS = re.compile(r"\w+=.*|sudo|env|time|npx|uv|uvx|poetry|run|(?:ba|z)?sh|python[\d.]*")
_CHECKERS = re.compile(r"pytest|unittest|jest|vitest|mocha|rspec|phpunit|tox|mypy|ruff|eslint|tsc")
_NO_REAL_RUN = re.compile(r"\|\| *(?:true|:|echo)|--(?:help|version|collect-only|dry-run|co)\b")


@dataclass(frozen=True)
class CallAim:
    """What a call sets out to do. Only calls with an equal `job` need to be compared."""

    job: Hashable
    arguments: Mapping[str, str]  # each as its plain words
    objects: Mapping[str, str]  # the arguments that say what it acts on
    inner_objects: frozenset[tuple[str, str]]  # those named inside an argument, each by its key
    words: frozenset[str]
    command: "_Command | None"

    def is_met_by(self, later: "CallAim") -> bool:
        """Whether a successful call with the same `job` achieves this aim."""
        shared = self.objects.keys() & later.objects.keys()
        if not shared and _are_other_objects(self.inner_objects, later.inner_objects):
            return False
        if self.command and later.command:
            return self.command.is_covered_by(later.command)
        if shared:
            if not all(_is_same_object(self.objects[key], later.objects[key]) for key in shared):
                return False
            if not all(map(_names_an_owner, shared)):
                return True
            # One customer has many orders, so the rest must be much the same too.
            equal = sum(later.arguments.get(key) == value for key, value in self.arguments.items())
            return equal * 2 > len(self.arguments)
        if self.objects and later.objects:  # another tool may call its arguments otherwise
            return set(self.objects.values()) == set(later.objects.values())
        lost = self.words - later.words
        if len(self.words) > _SHORT_WORDS:  # such as a program, which must be mended, not replaced
            return len(lost) * 10 <= len(self.words)
        # In a short request, another number is another object.
        return not lost or (len(lost) * 2 < len(self.words) and all(map(str.isalpha, lost)))


def aim_of(tool: str | None, given: Any) -> CallAim:
    """The aim of a call to this tool with these arguments."""
    named = given if isinstance(given, dict) else {"": given}
    arguments = {key: _plain(value) for key, value in named.items()}
    objects = {key: arguments[key] for key, value in named.items() if _is_object(key, value)}
    objects = _without_means_of_payment(objects)
    inner = frozenset(islice(_objects_inside(list(named.values())), _INNER_OBJECTS_READ))
    texts = (value for key, value in arguments.items() if not _SUM_WORDS & {*_name_words(key)})
    words = frozenset(word for text in texts for word in text.split())
    if command := _command_in(tool or "", given):
        return CallAim(("command", command.program), arguments, objects, inner, words, command)
    job = frozenset(
        _SYNONYMS.get(word, word) for word in _name_words(tool or "") if not _WAYS.fullmatch(word)
    )
    # A tool that does many jobs is told which by an argument, or by a statement's first word.
    verbs = {arguments.get(key) for key in _VERB_KEYS} | {
        value[:6] for value in arguments.values() if value.startswith(_STATEMENTS)
    }
    job_name = job if job - {"get", "create"} else tool
    return CallAim((job_name, frozenset(verbs)), arguments, objects, inner, words, None)


def _name_words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name)]


def _plain(value: Any) -> str:
    return " ".join(_WORD.findall(text_of(value)[:_CHARACTERS_READ].casefold()))


def _is_object(key: str, value: Any) -> bool:
    words = _name_words(key)
    if value in (None, "", []) or isinstance(value, bool | dict) or _MEANS_WORDS & {*words}:
        return False
    if words and _OBJECT_WORDS.fullmatch(words[-1]):
        return True
    return isinstance(value, str) and bool(_CODE.fullmatch(value)) and not _DATE.match(value)


def _objects_inside(value: Any) -> Iterator[tuple[str, str]]:
    """The objects that nested fields name, and the files that a patch changes."""
    if isinstance(value, str):
        for path in _PATCHED_FILE.findall(value[:_CHARACTERS_READ]):
            yield "path", _plain(path)
    elif isinstance(value, list):
        for item in value:
            yield from _objects_inside(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, dict) and _FILE_NAME.fullmatch(key[:_CHARACTERS_READ]):
                yield "path", _plain(key)
            elif isinstance(item, dict | list) or not _is_object(key, item):
                yield from _objects_inside(item)
            elif "payment" not in key.lower():
                yield key, _plain(item)


def _are_other_objects(
    failed: frozenset[tuple[str, str]], later: frozenset[tuple[str, str]]
) -> bool:
    """Whether two calls name objects by one key, and have none of those in common."""
    compared: dict[str, bool] = {}
    for key, one in failed:
        for other in (value for later_key, value in later if later_key == key):
            compared[key] = compared.get(key) or _is_same_object(one, other)
    return not all(compared.values())


def _without_means_of_payment(objects: dict[str, str]) -> dict[str, str]:
    """Beside another object, a payment's id says how to pay. Alone, it is what the call acts on."""
    return {key: value for key, value in objects.items() if "payment" not in key.lower()} or objects


def _names_an_owner(key: str) -> bool:
    return not _OWNER_WORDS.isdisjoint(_name_words(key))


def _is_same_object(one: str, other: str) -> bool:
    """Whether two names differ only in punctuation or by a prefix, as `17` and `ORD-17` do."""
    shorter, longer = sorted((one, other), key=len)
    return one.replace(" ", "") == other.replace(" ", "") or longer.endswith(f" {shorter}")


@dataclass(frozen=True)
class _Command:
    """The last program that a shell's command line runs, with what it runs it on."""

    program: str
    operands: tuple[str, ...]
    hides_status: bool  # the line succeeds whatever that program finds

    def is_covered_by(self, later: "_Command") -> bool:
        if later.hides_status and not self.hides_status:
            return False
        if not (_CHECKERS.fullmatch(self.program) or self.operands[:1] == ("test",)):
            return {*self.operands} <= {*later.operands}
        # Tests pass only if all that failed were run again, alone or among others.
        failed, passed = ({*command.operands} - {"test", "check"} for command in (self, later))
        if self.operands[:1] == ("test",) and later.operands[:1] != ("test",):
            return False
        wider = tuple(f"{path}{mark}" for path in passed for mark in ("/", "::"))
        covered = (path in passed or path.startswith(wider) for path in failed)
        return not passed or (bool(failed) and all(covered))


def _command_in(tool: str, given: Any) -> _Command | None:
    match given:
        case {"command": line} | {"cmd": line} if "path" not in given:  # an editor has both
            line = " ".join(map(str, line)) if isinstance(line, list) else line
        case _:
            line = given if _SHELL_TOOL.search(tool) else None
    if not isinstance(line, str) or "```" in line:
        return None
    line = line[:_CHARACTERS_READ].strip()
    runs = [run for run in re.split(r"&&|;", line) if run.strip()]
    # What follows a check, as in `pytest && git push`, is not reached when the check fails.
    run = next(filter(_CHECKERS.search, runs), runs[-1] if runs else "")
    first, is_piped, _ = run.partition("|")
    words = [word.strip("'\"").removeprefix("./").rstrip("/") for word in first.split()]
    words = [word for word in words if word not in ("", ".", "...") and word[0] != "-"]
    words = [word for word in words if ">" not in word and not _LAUNCHERS.fullmatch(word)]
    if not words:
        return None
    hides_status = bool(is_piped or _NO_REAL_RUN.search(line))
    return _Command(words[0].rpartition("/")[2], tuple(words[1:]), hides_status)
