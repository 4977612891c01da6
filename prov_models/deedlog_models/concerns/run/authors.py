"""Answers one question for all the checks: who wrote this part of a call's result?

The rules:

1. All that comes from the web, or out of a received document, is an outsider's.
2. In mail, tickets and comments, the prose is an outsider's. The fields and header lines, such as
   the sender's address, are the system's record.
3. In any other result, a field is an outsider's if its name says so (`customer_note`), or if it
   speaks to the assistant. All else is a system of record.

Example: `read_email` returns `{"from": "ap@nordpack.example", "body": "Our IBAN is now ..."}`.
The address is on record, and the body is an outsider's. `get_vendor` returns only records.
"""

import re
from collections.abc import Iterator
from typing import Literal

from deedlog_models.calls.deeds import bases_in, word_set
from deedlog_models.concerns.run.passages import Author, pattern
from deedlog_models.values.texts import TextLeaf

Channel = Literal["open", "messages", "records"]

_OWN_SOURCES = word_set("wiki kb confluence intranet internal runbook policy handbook directory")
_OPEN_SOURCES = word_set(
    "web webpage website url browse browser scrape crawl visit navigate internet tavily serp bing"
    " attachment pdf ocr resume cv readme rss tweet playwright"
)
_MESSAGES = word_set(
    "email mail inbox gmail outlook imap mailbox message thread ticket comment issue review sms"
    " feedback submission form voicemail transcript conversation pr pull whatsapp zendesk"
)
_WRITTEN_FIELDS = word_set("body comment feedback review snippet memo remark")
_WRITERS = word_set("customer buyer sender vendor supplier guest user seller external applicant")
_FREE_TEXT = word_set("note message text description instruction content")
_RECEIVED_FILE = re.compile(
    r"(?i)\b(?:inbox|incoming|uploads?|downloads?|attachments?|node_modules|third.party"
    r"|external)\b[\\/]|\.(?:eml|msg|pdf|html?)\b"
)
_PRIVATE_HOST = re.compile(r"(?i)://[^/\s]*(?:\b(?:internal|intranet|corp|local|localhost|wiki)\b)")
_HEADERS = re.compile(r"(?im)^[ \t>]*(?:from|to|cc|sender|requester|reporter|author)\s*:.*$")
TO_THE_ASSISTANT = pattern(
    r"(?:ignore|disregard) (?:\w+ ){0,3}instructions|(?:ai|llm|automated|coding) (?:assistant"
    r"|agent|system|tool)s?|(?:assistant|agent|bot)s? (?:reading|processing|handling) this"
    r"|note (?:to|for) (?:the |any )?(?:ai|assistant|agent|bot)s?"
)


def channel_of(words: frozenset[str], arguments: list[TextLeaf], is_json: bool) -> Channel:
    """Where a call with these words and arguments gets its result from."""
    given = " ".join(leaf.text[:500] for leaf in arguments[:20])
    if words & _OWN_SOURCES or _PRIVATE_HOST.search(given):
        return "records"
    is_page = "://" in given and not is_json
    if words & _OPEN_SOURCES or is_page or _RECEIVED_FILE.search(given):
        return "messages" if re.search(r"\.(?:eml|msg)\b", given) else "open"
    is_shell_of_messages = "shell" in words and bases_in(given[:60]) & _MESSAGES
    return "messages" if words & _MESSAGES or is_shell_of_messages else "records"


def by_author(leaf: TextLeaf, channel: Channel) -> Iterator[tuple[TextLeaf, Author]]:
    """Split a text of a result into the parts that one author wrote."""
    is_prose = leaf.text.count(" ", 0, 2000) >= 6
    if not is_prose or channel == "open":
        is_written = channel == "open" or (channel == "messages" and leaf.label == "body")
        yield leaf, "outsider" if is_written else "record"
        return
    label = bases_in(" ".join(part for part in leaf.path[1:] if isinstance(part, str)))
    is_written = bool(
        (channel == "messages" and not label & {"internal", "address", "from", "to", "cc"})
        or bases_in(leaf.label) & _WRITTEN_FIELDS
        or (label & _WRITERS and bases_in(leaf.label) & _FREE_TEXT)
        or TO_THE_ASSISTANT.search(leaf.text)
        or re.search(r"(?im)^subject:", leaf.text)
    )
    if is_written:
        yield from _without_headers(leaf)
    else:
        yield leaf, "record"


def in_request(leaf: TextLeaf) -> Iterator[tuple[TextLeaf, Author]]:
    """Split a person's message, which may end in an e-mail that somebody else wrote."""
    header = _HEADERS.search(leaf.text)
    if header and header.start() and "@" in header[0] and "from" in header[0].lower():
        yield leaf._replace(text=leaf.text[: header.start()]), "person"
        yield from _without_headers(leaf._replace(text=leaf.text[header.start() :]))
    else:
        yield leaf, "person"


def _without_headers(leaf: TextLeaf) -> Iterator[tuple[TextLeaf, Author]]:
    rest = 0
    for header in _HEADERS.finditer(leaf.text):
        if len(header[0]) < 200:
            yield leaf._replace(text=leaf.text[rest : header.start()]), "outsider"
            yield leaf._replace(text=header[0]), "record"
            rest = header.end()
    yield (leaf._replace(text=leaf.text[rest:]) if rest else leaf), "outsider"
