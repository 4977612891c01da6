"""Answers one question for all of Deedlog: does this call change something?

The rules:

1. A call of a shell, of SQL or of HTTP is judged by its command, its statement or its method.
2. Any other is judged by the first verb in its name, or else in an argument such as `action`.
   A word that is also a noun, such as "order" or "refund", counts only if no plain verb follows.
3. A dry run changes nothing.
4. Where nothing tells, the effect is `unknown`. Such a call can back a claim, and is never
   accused of a change.

Example: `orders.list`, `refundStatus` and `bash("git log | head")` look. `refund_order`,
`mcp__slack__post_message` and `http(method="DELETE")` change. `python(code=...)` is unknown.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from deedlog_models.calls.deeds import DEED_OF, LIGHT_VERBS, base_of, bases_in, word_set, words_in

Effect = Literal["changes", "looks", "unknown"]


class CallNature(NamedTuple):
    """Whether a call changes something, and the words that say what it does."""

    effect: Effect
    words: frozenset[str]  # of its name, and of its command, statement, path or action
    verb: str = ""  # the word that shows, or may show, it to be a change


MEMORY_WORDS = word_set("memory remember memorize recall note fact knowledge mem")
_LOOKING = word_set(
    "get list ls search find read fetch lookup look query view show describe check think"
    " calculate calc compute download browse retrieve validate verify inspect count estimate"
    " preview convert compare diff select scan grep glob track poll wait sleep parse extract"
    " summarize summarise analyze analyse translate recall load scrape crawl visit navigate"
    " simulate explain plan peek snapshot screenshot lint test ocr cat head tail watch whoami"
    " latest current"
)
_LOOKING_NOUNS = word_set(
    "status history info detail details logs balance availability policy summary"
)
_CHANGING = frozenset(DEED_OF) | LIGHT_VERBS - {"execute", "process"} | word_set(
    "put upsert store remember start stop kill drop truncate clear attach detach tag label"
    " comment respond subscribe accept reject decline checkout checkin rm mv cp copy sync import"
    " undo reverse capture fulfill prescribe tweet broadcast release rollout launch exchange"
    " redeem sell increment decrement deduct uninstall flag memorize enrol payout"
)  # fmt: skip
_ALSO_NOUNS = word_set(
    "order refund credit charge debit transfer wire email mail message text page post alert"
    " invite book schedule purchase file log record issue comment label tag commit backup export"
    " archive block lock patch release rollout share reply open ping store flag exchange deploy"
    " sign checkout resolve"
)
_SENDING_NOUNS = word_set("body text message content amount recipient subject items quantity qty")
_OPENED = word_set("ticket issue case pr request account incident claim oncall")
_ACTIONS = ("action", "operation", "op", "command", "verb")
_COMMANDS = ("command", "cmd", "commands", "script", "input", "")
_SHELLS = word_set("bash sh shell zsh terminal exec command cmd powershell ssh cli kubectl git")
_SQL = re.compile(
    r"\s*(?:begin\s*;\s*)?(?:select|with|explain|show|describe|pragma|insert\s+into"
    r"|update\s+\S+\s+(?:\w+\s+)?set|delete\s+from|(?:create|alter|drop)\s+(?:table|index|view"
    r"|user|role|schema"
    r"|database|unique)|truncate|merge\s+into)\b",
    re.IGNORECASE,
)
_SQL_CHANGE = re.compile(
    r"\b(insert\s+into|update(?=\s+\S+\s+(?:\w+\s+)?set\b)|delete\s+from|merge\s+into|truncate"
    r"|(?:create|alter|drop)\s+(?:table|index|view|user|role|schema|database|unique))\s+([\w.\"]+)",
    re.IGNORECASE,
)
_METHODS = {"post": "create", "put": "update", "patch": "update", "delete": "delete"}
_LOOKING_PROGRAMS = word_set(
    "ls cat head tail grep rg egrep find wc echo printf pwd cd which sort uniq cut awk jq yq diff"
    " stat du df ps top free env date sleep tree less file nl sed tr dig nslookup ping journalctl"
    " whoami uname export source true test xargs lsof nc ss netstat pdftotext"
)
_TEST_COMMAND = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|rspec|tox|nox|phpunit|ctest|mypy|ruff check|tsc"
    r"|eslint|(?:npm|pnpm|yarn|bun|go|cargo|make|mvnw?|gradlew?|dotnet|mix|rake|rails|dbt"
    r"|manage\.py|playwright|swift|bazel)(?: run| -\S+)* (?:test|check|verify|lint)\w*"
    r"|run_?tests?)\b"
)
_PROGRAM_TEXT = re.compile(r"^\s*(?:```py|import \w|from \S+ import|def \w|#.*\n)|```python")
_DRY_RUN = re.compile(r"--(?:dry-?run|what-?if)\b(?!=(?:false|none))|\s-WhatIf\b")
_REDIRECTION = re.compile(r"(?<![\d&=<>-])>>?\s*(?!/dev/|&)[\w./~$]|\btee\b|\bsed\s+-\w*i")
_CURL_METHOD = re.compile(r"(?:-X|--request)\s*(\w+)|\s(?:-[dFT]|--data[\w-]*|--json|--form)\b")
_URL_PATH = re.compile(r"(?:\w+://)?([^\s?'\"]{0,500})")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LONGEST_COMMAND = 20_000


def nature_of(name: str | None, given: Any = None) -> CallNature:
    """What a call of this tool with these arguments does."""
    named = _by_name(name or "")
    arguments = _as_arguments(given)
    found = _by_arguments(named, arguments) or named
    is_dry = any(
        value in (True, "true") and bases_in(key) & {"dry", "dryrun", "preview", "simulate"}
        for key, value in arguments.items()
    )
    verb = "" if "shell" in found.words else found.verb
    return CallNature("looks" if is_dry else found.effect, named.words | found.words, verb)


def only_looks(name: str | None) -> bool:
    """Whether a tool's name alone says that it changes nothing."""
    return _by_name(name or "").effect == "looks"


def _as_arguments(given: Any) -> Mapping[str, Any]:
    if isinstance(given, str) and given.startswith("{"):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    members = given.items() if isinstance(given, dict) else [("", given)]
    return {key.casefold(): value for key, value in members}


@lru_cache(maxsize=4096)  # names are no content, so they may be kept
def _by_name(name: str) -> CallNature:
    nature = _by_words(words_in(re.sub("(?i)check[_-]?(in|out)(?![a-z])", r"check\1", name)))
    is_method = nature.verb not in ("", "open") and name.lower().endswith(
        (f".{nature.verb}", f"__{nature.verb}")
    )
    return nature._replace(effect="changes") if is_method else nature


def _by_words(words: list[str]) -> CallNature:
    bases = frozenset(map(base_of, words))
    for word in words:
        if word in _LOOKING:
            return CallNature("looks", bases)
        if word in _CHANGING and word not in _ALSO_NOUNS:
            return CallNature("changes", bases, word)
    if not _LOOKING_NOUNS.isdisjoint(words[-1:]):
        return CallNature("looks", bases)
    # `customer_order` may be either, so a word that is also a noun must stand before its object.
    verb = next((word for word in words[:-1] if word in _CHANGING), "")
    if verb in ("open", "resolve", "ping", "page") and not bases & _OPENED:
        verb = ""
    if verb:
        return CallNature("changes", bases, "" if verb in DEED_OF else verb)
    may_be_verb = bool(words) and words[-1] in _CHANGING - {"record", "file", "log", "page"}
    return CallNature("unknown", bases, words[-1] if may_be_verb else "")


def _by_arguments(named: CallNature, arguments: Mapping[str, Any]) -> CallNature | None:
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    target = next((texts[key] for key in ("url", "path", "endpoint", "uri") if key in texts), None)
    method = texts.get("method", "").casefold()
    if target and (method := method or next(iter(named.words & {"get", *_METHODS}), "")):
        return _of_request(method, target)
    if named.words & _SHELLS or named.effect == "unknown":
        command = next(filter(None, map(arguments.get, _COMMANDS)), arguments.get("args"))
        if isinstance(command, list):
            command = " ".join(map(str, command))
        if isinstance(command, str) and _PROGRAM_TEXT.search(command[:_LONGEST_COMMAND]):
            return CallNature("unknown", frozenset({"code"}))
        if isinstance(command, str) and (named.words & _SHELLS or " " in texts.get("command", "")):
            return _of_command(command[:_LONGEST_COMMAND])
    for key in ("sql", "query", "statement", "input", "q", ""):
        if re.match(r"(?i)\s*rollback\b", statement := texts.get(key, "")):
            return CallNature("changes", frozenset({"sql", "rollback"}))
        if _SQL.match(statement):
            return _of_statement(statement[:_LONGEST_COMMAND])
    for action in (texts[key] for key in (*_ACTIONS, "method") if len(texts.get(key, "")) > 1):
        verb = _by_words([*words_in(action[:100]), "it"])
        if verb.effect != "unknown":
            return verb
    has_details = len(arguments) > 1 or arguments.keys() & _SENDING_NOUNS
    if named.effect == "unknown" and named.verb and has_details:
        return CallNature("changes", named.words)
    return CallNature("looks", named.words) if named.effect == "unknown" and target and (
        named.words & {"http", "url", "web", "browser", "curl", "request"}
    ) else None  # fmt: skip


def _of_request(method: str, url: str) -> CallNature:
    place = _URL_PATH.match(url)
    words = words_in(place[1] if place else "")
    bases = frozenset(map(base_of, words)) | {"http"}
    if (
        method not in _METHODS
        or re.search(r"(?i)[?&](?:preview|dry_?run|validate_?only)=(?:true|1)", url)
        or not {"search", "query", "graphql"}.isdisjoint(words[-2:])
    ):
        return CallNature("unknown" if "graphql" in words else "looks", bases)
    return CallNature("changes", bases | {_METHODS[method]})


def _of_statement(sql: str) -> CallNature:
    if re.match(r"(?i)\s*explain\s+(?!\(?analy)", sql):
        return CallNature("looks", frozenset({"sql"}))
    changes = _SQL_CHANGE.findall(re.sub("'[^']*'", "''", sql))
    words = bases_in(" ".join(f"{verb.split()[0].lower()} {table}" for verb, table in changes))
    columns = bases_in(" ".join(re.findall(r"(?i)\bset\s+(\w+ed)\s*=", sql)))  # as in `SET waived`
    return CallNature("changes" if changes else "looks", words | columns | {"sql"})


def _of_command(command: str) -> CallNature:
    parts = list(_command_parts(command))
    effects = {part.effect for part in parts}
    effect: Effect = (
        "changes" if "changes" in effects else "unknown" if "unknown" in effects else "looks"
    )
    telling: Iterable[CallNature] = (
        part for part in parts if part.effect == effect or part.words & {"test", "http"}
    )
    return CallNature(effect, frozenset({"shell"}).union(*(part.words for part in telling)))


def _command_parts(command: str) -> Iterator[CallNature]:
    """What each program in a command line does."""
    command = re.sub(r"^(?:\S*/)?(?:ba|z)?sh -l?c ['\"]?", "", command.replace("\\\n", " "))
    command = command.partition("\n")[0] if "<<" in command.partition("\n")[0] else command
    unquoted = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), command)
    for piece in re.finditer(r"[^;|&\n]+", unquoted.replace(">&", "  ")):
        whole, bare = command[piece.start() : piece.end()], piece[0]
        names = [name for name in bare.split() if name[0] != "-" and "=" not in name]
        names = names[1:] if names[:1] == ["sudo"] else names
        statement = next(filter(_SQL.match, (text[1:] for text in _QUOTED.findall(whole))), None)
        if not names or _DRY_RUN.search(bare):
            yield CallNature("looks", frozenset())
        elif names[0] in ("curl", "wget") and (url := re.search(r"\w+://\S+", whole)):
            stated = _CURL_METHOD.search(bare)
            yield _of_request((stated[1] or "post").lower() if stated else "get", url[0])
        elif statement:
            yield _of_statement(statement)
        elif _TEST_COMMAND.search(bare) and names[0] not in _LOOKING_PROGRAMS:
            yield CallNature("looks", frozenset({"test"}))
        elif _REDIRECTION.search(bare):
            yield CallNature("changes", bases_in(names[0]) | {_writing(bare), "file"})
        elif names[0] in _LOOKING_PROGRAMS and not re.search("-delete|\\brm\\b", bare):
            yield CallNature("looks", frozenset())
        else:
            yield _of_program(names, bare)


def _writing(line: str) -> str:
    return "append" if re.search(r">>|\btee\s+-a", line) else "write"


def _of_program(names: list[str], line: str) -> CallNature:
    commands = [names[0], *(name for name in names[1:4] if "/" not in name)]  # not `deploy/api`
    words = [word for word in words_in(" ".join(commands)) if word != "test"]
    if names[0] == "git" and not {"log", "status", "show", "blame", "branch"}.isdisjoint(
        names[1:2]
    ):
        return CallNature("changes" if re.search(" -[dD] ", line) else "looks", bases_in(line[:80]))
    if re.search(r"-delete\b|\brm\b", line):
        return CallNature("changes", bases_in(" ".join(names[:4])) | {"delete"})
    found = _by_words([*words[names[0] == "make" :], "it"])
    is_status = found.effect == "unknown" and not _LOOKING_NOUNS.isdisjoint(words)
    is_look = is_status or "status" in names[1:4]
    return CallNature("looks" if is_look else found.effect, found.words - {"it"}, found.verb)
