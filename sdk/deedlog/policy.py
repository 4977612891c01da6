"""Whom a verifier trusts: logs, witnesses and a quorum of them, as in c2sp.org/tlog-policy."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.io.text import decode_text
from deedlog.tlog.cosignatures import COSIGNATURE
from deedlog.tlog.notes import ED25519, ML_DSA, VerifierKey

_NO_QUORUM = "none"
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")
_FORMS = "'log KEY [URL]', 'witness NAME KEY [URL]', 'group NAME K MEMBER...' or 'quorum NAME'"


@dataclass(frozen=True)
class Witness:
    """A witness that a policy trusts."""

    key: VerifierKey
    url: str | None = None


@dataclass(frozen=True)
class Group:
    """A group of witnesses or groups, which is met when `threshold` of its members are."""

    threshold: int
    members: tuple[str, ...]


@dataclass
class Policy:
    """The logs and witnesses that a verifier trusts, and the quorum that it requires."""

    logs: list[VerifierKey] = field(default_factory=list)
    witnesses: dict[str, Witness] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)  # each after its members
    quorum: str = _NO_QUORUM

    @classmethod
    def of(cls, trusted: "Policy | VerifierKey | str") -> "Policy":
        """A policy as it is, or the one that trusts this log's key and needs no witness."""
        if isinstance(trusted, Policy):
            return trusted
        policy = cls()
        policy.add_log(str(trusted))
        return policy

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.parse(decode_text(Path(path).read_bytes()))
        except OSError as error:
            raise Misconfigured(f"cannot read the policy {path}: {error.strerror}") from None
        except InvalidInput as error:
            raise Misconfigured(f"the policy {path}: {error}") from None

    @classmethod
    def parse(cls, text: str) -> Self:
        policy = cls()
        quorums = 0
        for number, line in enumerate(re.split("\r\n?|\n", text), 1):
            words = re.findall("[^ \t]+", line)
            try:
                if _CONTROL.search(line):
                    raise InvalidInput("a policy cannot hold control characters")
                if words and not words[0].startswith("#"):
                    policy._define(words)
                    quorums += words[0] == "quorum"
            except InvalidInput as error:
                raise InvalidInput(f"line {number}: {error}") from None
        if quorums != 1:
            raise InvalidInput(
                f"a policy has one quorum line, not {quorums}; 'quorum none' asks for no witness"
            )
        return policy

    def add_log(self, text: str) -> None:
        self.logs.append(_new_key(text, ED25519, "log", self.logs))

    def is_met(self, cosigners: Collection[VerifierKey]) -> bool:
        met = {_NO_QUORUM} | {
            name for name, witness in self.witnesses.items() if witness.key in cosigners
        }
        for name, group in self.groups.items():
            if len(met.intersection(group.members)) >= group.threshold:
                met.add(name)
        return self.quorum in met

    def _define(self, words: list[str]) -> None:
        match words:
            case ["log", key] | ["log", key, _]:
                self.add_log(key)
            case ["witness", name, key, *url] if len(url) <= 1:
                self._check_new(name)
                known = (witness.key for witness in self.witnesses.values())
                self.witnesses[name] = Witness(_new_key(key, COSIGNATURE, "witness", known), *url)
            case ["group", name, threshold, *members] if members:
                self._check_new(name)
                self.groups[name] = self._group(threshold, members)
            case ["quorum", name]:
                if name != _NO_QUORUM:
                    self._check_defined(name)
                self.quorum = name
            case _:
                raise InvalidInput(f"a line is {_FORMS}")

    def _group(self, threshold: str, members: list[str]) -> Group:
        taken = {member for group in self.groups.values() for member in group.members}
        for member in members:
            self._check_defined(member)
            if member in taken:
                raise InvalidInput(f"{member!r} is a member twice, and would count twice")
            taken.add(member)
        numbers = {str(count): count for count in range(1, len(members) + 1)}
        needed = (numbers | {"any": 1, "all": len(members)}).get(threshold)
        if needed is None:
            raise InvalidInput(f"this group's threshold is 'any', 'all' or 1 to {len(members)}")
        return Group(needed, tuple(members))

    def _check_new(self, name: str) -> None:
        if name == _NO_QUORUM or name in self.witnesses or name in self.groups:
            raise InvalidInput(f"the name {name!r} is taken")

    def _check_defined(self, name: str) -> None:
        if name not in self.witnesses and name not in self.groups:
            raise InvalidInput(f"no earlier line defines a witness or group {name!r}")


def _new_key(text: str, algorithm: int, role: str, known: Iterable[VerifierKey]) -> VerifierKey:
    key = VerifierKey.parse(text)
    if key.algorithm not in (algorithm, ML_DSA):
        raise InvalidInput(
            f"the key of {key.name} is of type {key.algorithm}, "
            f"and a {role}'s key is of type {algorithm} (Ed25519) or {ML_DSA} (ML-DSA-44)"
        )
    if any(key.public == known_key.public for known_key in known):
        raise InvalidInput(f"the {role} key of {key.name} is given twice")
    return key
