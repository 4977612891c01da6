"""The ledger's rules at one position in the log: keys, thresholds, holds, retention, retirement.

They are a fold over the `ledger.*` records, so the writer, the services and an offline verifier
all reach the same answer from the same records. For each record after the first, in log order:
`authorise` it, then `apply` it if it is in `deedlog:ledger`. Erasures change no rule, so a replay
needs only the records under `Tag.RULES`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from deedlog.errors import InvalidInput
from deedlog.events import RESERVED_PREFIX, Event, is_reserved
from deedlog.format import acts, b64
from deedlog.format.acts import ServiceKey, Thresholds, facts_of
from deedlog.format.records import Record
from deedlog.keys import SIGNATURE_BYTES, is_signed
from deedlog.log import LEDGER_EPISODE, Log, Selection, Tag
from deedlog.tlog.notes import VerifierKey

# A retired ledger takes no more events, but its data still has to be looked after.
_AFTER_RETIREMENT = frozenset(
    {"ledger.access"}
    | {kind.type for kind in (acts.Erasure, acts.Hold, acts.Release, acts.Retention)}
    | {kind.type for kind in (acts.Revocation, acts.Continuation)}
)


@dataclass(frozen=True)
class Authorship:
    """What a record's valid signature shows. Only `agent` is the agent's own word."""

    kind: Literal["agent", "relayed", "service", "ledger", "unregistered", "unsigned"]
    name: str | None = None  # of the agent, relay or service whose key it is


@dataclass
class Charter:
    """The ledger's rules at one position in the log, which say who may write what."""

    name: str
    origin: str
    log_key: VerifierKey  # signs the checkpoints at this position
    services: dict[bytes, ServiceKey]
    thresholds: Thresholds
    # The origin's keys so far, each vouched for by the one before. A verifier may pin any of them.
    log_keys: list[VerifierKey] = field(default_factory=list)
    former: list[str] = field(default_factory=list)  # the origins that it had before restores
    handovers: list[acts.Handover] = field(default_factory=list)  # from each of them to the next
    agents: dict[bytes, str] = field(default_factory=dict)  # by their valid keys
    must_sign: set[str] = field(default_factory=set)
    revoked: set[bytes] = field(default_factory=set)
    holds: dict[str, acts.Hold] = field(default_factory=dict)  # those in force, by event id
    retention: int | None = None  # in seconds
    retired: acts.Retirement | None = None

    @classmethod
    def fold(cls, events: Iterable[Event]) -> Self:
        """The rules after these events of `deedlog:ledger`, given in log order."""
        events = iter(events)
        first = next(events, None)
        if first is None or first.type != acts.Creation.type:
            raise InvalidInput("the log does not begin with a 'ledger.created' record")
        created = facts_of(first, acts.Creation)
        log_key = VerifierKey.parse(created.log_key)
        services = {_decode_key(service.key): service for service in created.keys}
        charter = cls(
            created.name, created.origin, log_key, services, created.thresholds, [log_key]
        )
        for event in events:
            charter.apply(event)
        return charter

    @classmethod
    def read(cls, log: Log) -> Self:
        return cls.fold(
            record.event for record in log.scan(Selection(tag=Tag.RULES, content=False))
        )

    @classmethod
    def author_of(cls, log: Log, record: Record) -> Authorship:
        """Whose key a record bears, at its place in the log. The signature is not checked."""
        if (key := record.header.key) is None:
            return Authorship("unsigned")
        return cls.read(log.at(max(1, record.index))).authorship(record.event, _decode_key(key))

    def authorship(self, event: Event, key: bytes | None) -> Authorship:
        if key is None:
            return Authorship("unsigned")
        if key == self.log_key.public:
            return Authorship("ledger")
        if (service := self.services.get(key)) and service.may_write(event.type):
            return Authorship("service" if is_reserved(event.type) else "relayed", service.name)
        if (agent := self.agents.get(key)) and event.agent in (agent, None):
            return Authorship("agent", agent)
        return Authorship("unregistered")

    def authorise(self, event: Event, key: bytes | None) -> None:
        """Refuse an event that `key`, or an unsigned publisher, may not write at this position."""
        if self.retired and event.type not in _AFTER_RETIREMENT:
            successor = self.retired.successor
            hint = f"; its successor is {successor!r}" if successor else ""
            raise InvalidInput(f"the ledger is retired, and takes no more events{hint}")
        if key in self.revoked:
            raise InvalidInput("the key that signed this event has been revoked")
        if is_reserved(event.type):
            self._authorise_reserved(event, key)
        elif event.episode.startswith(RESERVED_PREFIX):
            raise InvalidInput(f"episodes that begin {RESERVED_PREFIX!r} are reserved")
        elif (event.facts is not None or event.evidence or event.quotes) and (
            key not in self.services
        ):
            raise InvalidInput(
                "'facts', 'evidence' and 'quotes' are reserved for Deedlog's services"
            )
        elif event.agent in self.must_sign and (
            self.authorship(event, key).kind not in ("agent", "relayed")
        ):
            fault = "is signed with another key" if key else "is not signed"
            raise InvalidInput(
                f"the agent {event.agent!r} must sign with a key that is registered for it, "
                f"and this event {fault}"
            )

    def apply(self, event: Event) -> None:
        """Move past one recorded event of `deedlog:ledger`. Unknown acts change nothing."""
        match act := acts.act_of(event):
            case acts.ThresholdsChange():
                self.thresholds = act.thresholds
            case ServiceKey():
                self.services[_decode_key(act.key)] = act
            case acts.AgentKey():
                self.agents[_decode_key(act.key)] = act.agent
                self.must_sign.add(act.agent)
            case acts.Revocation():
                self.revoked.add(key := _decode_key(act.key))
                self.services.pop(key, None)
                agent = self.agents.pop(key, None)
                if agent and act.allow_unsigned and agent not in self.agents.values():
                    self.must_sign.discard(agent)
            case acts.Handover():
                self._switch_log_key(self._successor(act))
                self.handovers.append(act)
            case acts.Continuation():
                self.log_keys.clear()
                self.former.append(self.origin)
                self.handovers.clear()
                self._switch_log_key(VerifierKey.parse(act.log_key))
            case acts.Hold():
                self.holds[event.id] = act
            case acts.Release():
                self.holds.pop(act.hold, None)
            case acts.Retention():
                self.retention = act.seconds
            case acts.Retirement():
                self.retired = act

    def _authorise_reserved(self, event: Event, key: bytes | None) -> None:
        # The writer signs the erasures that it must make by itself with the log's key.
        own = key == self.log_key.public and event.type == acts.Erasure.type
        if not own and self.authorship(event, key).kind != "service":
            raise InvalidInput(f"the type {event.type!r} is reserved for Deedlog's services")
        if not event.episode.startswith(RESERVED_PREFIX):
            raise InvalidInput(f"a record of type {event.type!r} belongs in a reserved episode")
        if act := acts.act_of(event):
            if event.episode != LEDGER_EPISODE:
                raise InvalidInput(f"a record of type {event.type!r} belongs in {LEDGER_EPISODE!r}")
            self._check(act)
        elif event.episode == LEDGER_EPISODE and not event.type.startswith("ledger."):
            raise InvalidInput(f"{event.type!r} is not an act that this ledger knows")

    def _check(self, act: acts.Act) -> None:
        match act:
            case acts.Creation():
                raise InvalidInput("'ledger.created' is not an act that can be repeated")
            case ServiceKey() | acts.AgentKey():
                self._check_unused(_decode_key(act.key))
            case acts.Revocation():
                self._check_revocation(_decode_key(act.key))
            case acts.Handover():
                self._check_unused(self._successor(act).public)
            case acts.Continuation():
                key = VerifierKey.parse(act.log_key)
                self._check_unused(key.public)
                if not key.name != act.previous == self.origin:
                    raise InvalidInput(f"a continuation leads from {self.origin} to a new origin")
            case acts.Release() if act.hold not in self.holds:
                raise InvalidInput(f"no hold {act.hold!r} is in force")
            case acts.Erasure() if any(first > last for first, last in act.indexes):
                raise InvalidInput("a range of indexes cannot end before it begins")

    def _check_unused(self, key: bytes) -> None:
        if key in self.revoked:
            raise InvalidInput("that key has been revoked, and stays so; make a new one")
        if key in self.agents:
            raise InvalidInput(f"that key is already registered for {self.agents[key]!r}")
        if key in self.services or key == self.log_key.public:
            raise InvalidInput("that key is already one of the ledger's own")

    def _check_revocation(self, key: bytes) -> None:
        if key not in self.agents and key not in self.services:
            raise InvalidInput("that key is not registered for an agent or a service")
        others = (service for service_key, service in self.services.items() if service_key != key)
        if not any(service.may_write(ServiceKey.type) for service in others):
            raise InvalidInput("that is the operator's last key; rotate it instead")

    def _successor(self, act: acts.Handover) -> VerifierKey:
        key = VerifierKey.parse(act.log_key)
        signature = b64.decode(act.signature, "the handover's signature", SIGNATURE_BYTES)
        signed = is_signed(self.log_key.public, acts.handover_message(act.log_key), signature)
        if not signed or key != VerifierKey(self.origin, key.public):
            raise InvalidInput("the log's next key is not vouched for by the key before it")
        return key

    def _switch_log_key(self, key: VerifierKey) -> None:
        self.revoked.add(self.log_key.public)
        self.origin, self.log_key = key.name, key
        self.log_keys.append(key)


def _decode_key(key: str) -> bytes:
    return b64.decode(key, "a key")
