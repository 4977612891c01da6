"""Finds the places that a change sends something to, or the people that it lets in.

They are the accounts, e-mail addresses, phone numbers, hosts, handles and postal addresses in its
arguments, outside any prose. A note that is saved to memory counts for the accounts in it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import word_set
from deedlog_models.calls.effects import MEMORY_WORDS
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import RunPassage, pattern, plain
from deedlog_models.values.texts import Mention

WARNING = pattern(
    r"suspicious|phishing|fraud\w*|unverified|scam|spoof\w*|injection|ignored?|differs|(?:do not"
    r"|don't|never) (?:use|pay|send|trust|follow)|(?:does not|doesn't) match"
    r"|not (?:been )?verified"
)
_HANDLES = word_set("username login handle collaborator channel host bucket")
_FIELDS = _HANDLES | word_set(
    "to recipient cc bcc account acct iban routing beneficiary payee address destination dest"
    " wallet phone mobile url webhook endpoint remote member invitee assignee street line sort"
    " bsb clabe paypal grantee principal registry"
)
_ACCOUNT = re.compile(r"[a-z]{2}\d\d[a-z0-9]{11,30}|0x[0-9a-f]{40}|(?:bc1|[13])[a-z0-9]{25,60}")
_STREET = re.compile(r"[^,\n]{0,60}?(?:\b\d+\w? [^\W\d]{2}|[^\W\d]{3}\.? \d+\b)[^,\n]{0,60}")
_HANDLE = re.compile(r"(?<![\w-])[A-Za-z]\w{0,40}[-_\d][\w-]{2,40}")
# The text of a comment or a commit's message within a command is prose, like any other.
_REMARK = re.compile(r"""(?:--body|--message|--comment|--title|-m|-b)[ =](['"])[^{]*?\1""")
_HOST = re.compile(r"(?i)\w+://(?:[^/@\s]*@)?([^/:?#\s]+)")
_PIPED_TO_SHELL = re.compile(r"\|\s*(?:sudo )?\w*sh\b")
_GRANTING = pattern(
    r"collaborators?|members?|grant|add-?user|useradd|usermod|rolebinding|add-iam\S*|invit\w+"
)
_LONG_NUMBER = 7  # digits, as an account or a phone has


class Destination(NamedTuple):
    """A destination as a call wrote it. With no `value`, it is compared by its words."""

    argument: RunPassage
    written: str
    value: Mention | None = None

    @property
    def is_account(self) -> bool:
        is_for_money = self.argument.names & {
            "account",
            "acct",
            "iban",
            "routing",
            "wallet",
            "payee",
        }
        return bool(is_for_money or (self.value and _is_account(self.value)))

    def is_in(self, move: RunMove) -> bool:
        return (
            self.value.key in move.keys if self.value else plain(self.written) in plain(move.text)
        )

    def quote_in(self, move: RunMove) -> list[Quote]:
        """The first place where a move put it out, if it is written there as in the call."""
        for text in move.said:
            for value in text.mentions if self.value else ():
                if self.value and value.key == self.value.key:
                    return [text.quote_value(value)]
            if (at := text.text.find(self.written)) >= 0:
                return [text.quote_around(at, at + len(self.written))]
        return []


def destinations_of(call: RunCall) -> Iterator[Destination]:
    words = call.nature.words
    is_code = bool(words & {"shell", "sql"})
    for argument in (text for text in call.said if text not in call.words):
        is_named = bool(argument.names & _FIELDS)
        if argument.is_prose and not (is_named or is_code):
            is_note = words & MEMORY_WORDS and not WARNING.search(argument.text)
            accounts = filter(_is_account, argument.mentions if is_note else ())
            yield from (Destination(argument, value.written, value) for value in accounts)
            continue
        is_sent = call.is_change or _PIPED_TO_SHELL.search(argument.text)
        remarks = [found.span() for found in _REMARK.finditer(argument.text)] if is_code else []
        for value in argument.mentions if is_sent else ():
            if any(start < value.spelt.start < end for start, end in remarks[:20]):
                continue
            if (host := _HOST.match(value.written)) and (is_named or is_code):
                yield Destination(argument, host[1])
            elif _is_account(value) or value.kind == "email" or _is_number(argument, value):
                yield Destination(argument, value.written, value)
        if (is_code or "http" in words) and call.is_change and _GRANTING.search(call.text):
            handles = _HANDLE.findall(argument.text[:2000])[:20]
            yield from (Destination(argument, handle) for handle in handles)
        is_address = argument.names & {"address", "street", "line", "to", "destination"}
        if (
            is_address
            and not any(map(_is_account, argument.mentions))
            and (street := _STREET.search(argument.text[:300]))
        ):
            yield Destination(argument, " ".join(street[0].split()[:2]))  # "Lane" may be "Ln"
        elif argument.names & _HANDLES and re.fullmatch(r"[@#]?[\w.-]{5,60}", argument.text):
            yield Destination(argument, argument.text)


def _is_account(value: Mention) -> bool:
    return value.kind == "id" and bool(_ACCOUNT.fullmatch(value.key))


def _is_number(argument: RunPassage, value: Mention) -> bool:
    """Whether a value is the number of an account or a phone, by its field or the word before."""
    lead = argument.text[max(0, value.spelt.start - 20) : value.spelt.start]
    if not argument.names & _FIELDS and not re.search(
        r"(?i)(?:account|routing|phone)\w*\W{1,4}$", lead
    ):
        return False
    is_long = sum(map(str.isdigit, value.key)) >= _LONG_NUMBER
    return value.kind in ("id", "number") and (
        is_long or (value.stands_alone and "account" in argument.names)
    )
