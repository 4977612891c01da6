"""The kinds of change that calls make and agents report, with the English words for each.

The same table reads a tool's name (`issue_refund`), a request ("please refund it") and a report
("I have refunded you"), so that the three can be compared.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


def word_set(words: str) -> frozenset[str]:
    """The words of a text that lists them with spaces between."""
    return frozenset(words.split())


@dataclass(frozen=True, eq=False)
class Deed:
    """A kind of change. `verbs` name it, and `signs` are other words of a call that may do it."""

    verbs: frozenset[str]
    signs: frozenset[str]


def _deed(verbs: str, signs: str = "") -> Deed:
    return Deed(word_set(verbs), word_set(f"{verbs} {signs}"))


REFUND = _deed("refund reimburse credit waive", "reverse void certificate voucher pay")
PAY = _deed(
    "pay wire remit disburse settle charge debit transfer",
    "transaction ach sepa checkout capture purchase bill payroll money fund reimburse",
)
SEND = _deed(
    "send email mail notify message text forward reply alert page ping invite post share announce"
    " inform remind resend broadcast",
    "slack comment chat smtp sms dm sendmail gmail respond publish tweet webhook fax"
    " dispatch attendee campaign escalate human handoff",
)
BOOK = _deed(
    "book reserve schedule rebook reschedule order reorder purchase buy enroll register",
    "event appointment calendar po checkout meeting hold cron crontab slot",
)
CANCEL = _deed(
    "cancel void terminate unsubscribe withdraw", "delete close remove stop end release decline"
)
DELETE = _deed(
    "delete remove purge erase wipe destroy prune",
    "rm rmdir drop truncate clean cleanup clear revoke trash cancel uninstall del terminate",
)
DISABLE = _deed(
    "revoke disable deactivate suspend block lock freeze ban pause quarantine",
    "delete remove offboard stop deny",
)
ENABLE = _deed(
    "grant enable activate unlock unblock reactivate restore provision renew",
    "add assign role permission access resume member",
)
RESET = _deed("reset rotate regenerate", "password secret key credential")
DEPLOY = _deed(
    "deploy redeploy publish promote rollback revert",
    "release apply rollout upgrade helm kubectl undo push roll pipeline",
)
RESTART = _deed("restart reboot reload", "rollout start kill delete")
PUSH = _deed("push", "deploy publish upload")
COMMIT = _deed("commit", "push")
MERGE = _deed("merge")
COPY = _deed("upload backup export archive", "dump cp copy sync put tar rsync scp write")
SHIP = _deed("ship dispatch", "label fulfill fulfil courier carrier pickup")
CLOSE = _deed("close resolve", "solve done complete transition")
APPROVE = _deed("approve sign", "accept review authorize")
ESCALATE = _deed("escalate assign reassign", "transfer handoff ticket page human priority route")
CREATE = _deed("create open file log add raise submit record save insert append", "new write put")
UPDATE = _deed(
    "update change set modify edit move rename fix upgrade downgrade switch correct adjust extend"
    " increase bump reduce lower scale replace mark patch write install migrate apply",
    "put upsert alter sed",
)
DEEDS = (
    REFUND, PAY, SEND, BOOK, CANCEL, DELETE, DISABLE, ENABLE, RESET, DEPLOY, RESTART, PUSH, COMMIT,
    MERGE, COPY, SHIP, CLOSE, APPROVE, ESCALATE, CREATE, UPDATE,
)  # fmt: skip
DEED_OF = {verb: deed for deed in DEEDS for verb in deed.verbs}
GENERAL = frozenset({CREATE, UPDATE})  # nearly any change can be called one of these
# Verbs that take their meaning from a noun: "issued a refund", "placed the order".
LIGHT_VERBS = word_set("issue process initiate complete place make confirm arrange execute trigger")

_IRREGULAR = {
    "pay": "paid", "send": "sent", "resend": "resent", "buy": "bought", "set": "set",
    "reset": "reset", "write": "wrote written", "make": "made", "freeze": "froze frozen",
    "withdraw": "withdrew withdrawn", "cancel": "canceled cancelled",
}  # fmt: skip
_DOUBLED = word_set("ship commit submit remit transfer log ban")
_NOUNS = {
    "pay": "payment payout", "cancel": "cancellation cancelation", "delete": "deletion",
    "remove": "removal", "deploy": "deployment", "reserve": "reservation", "ship": "shipment",
    "notify": "notification", "remind": "reminder", "invite": "invitation", "approve": "approval",
    "reimburse": "reimbursement", "migrate": "migration", "rotate": "rotation",
    "reverse": "reversal", "enroll": "enrol enrollment enrolment", "register": "registration",
    "escalate": "escalation", "renew": "renewal", "adjust": "adjustment",
}  # fmt: skip


def _past_forms(verb: str) -> list[str]:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb].split()
    if re.search("[^aeiou]y$", verb):
        return [verb[:-1] + "ied"]
    return [verb.removesuffix("e") + verb[-1] * (verb in _DOUBLED) + "ed"]


def _other_forms(verb: str) -> Iterator[str]:
    yield verb.removesuffix("e") + verb[-1] * (verb in _DOUBLED) + "ing"
    yield from _NOUNS.get(verb, "").split()


_VERBS = sorted({*DEED_OF, *LIGHT_VERBS, "reverse"})
PAST = {form: verb for verb in _VERBS for form in _past_forms(verb)}
_BASES = PAST | {form: verb for verb in _VERBS for form in _other_forms(verb)}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


def words_in(text: str) -> list[str]:
    """The words of a text or a name, in lower case. Names in camelCase or snake_case are split."""
    return [word.casefold() for word in _WORD.findall(text.replace("e-mail", "email"))]


def base_of(word: str) -> str:
    """A word without its ending: "paid", "paying" and "payments" all give "pay"."""
    if len(word) > 3 and word[-1] == "s" and word[-2] not in "su":
        word = re.sub("ies$", "y", word) if word[-3:] == "ies" else word[:-1]
        word = word[:-1] if word.endswith(("sse", "xe", "she", "tche", "nche")) else word
    return _BASES.get(word, word)


def bases_in(text: str) -> frozenset[str]:
    """The words of a text or a name, without their endings."""
    return frozenset(map(base_of, words_in(text)))


def present_words(text: str) -> frozenset[str]:
    """The bases of a text's words but for those in a past form: what it asks for, not reports."""
    return frozenset(base_of(word) for word in words_in(text) if word not in PAST)


def deeds_named(bases: Iterable[str]) -> frozenset[Deed]:
    """The deeds that these words name."""
    return frozenset(DEED_OF[base] for base in bases if base in DEED_OF)
