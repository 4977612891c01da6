"""Replaces the ledger's own keys, and tells the history of every key."""

import asyncio

from deedlog.answers.administration import KeyChange, KnownKey
from deedlog.errors import InvalidInput
from deedlog.format import acts, b64
from deedlog.log import Log, Selection, Tag
from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.writing.genesis import SERVICE_TYPES
from deedlog_models.parts import pick
from deedlog_services.gateway.administration.enacting import enact, followers_behind
from deedlog_services.gateway.context import Context

_GRACE_SECONDS = 1.0
_rotating = asyncio.Lock()


async def rotate(gateway: Context, by: str, name: str) -> KeyChange:
    """Replace the log's key or a service's key with a new one. Rotations run one at a time."""
    if name not in ("log", *SERVICE_TYPES):
        raise InvalidInput(f"there is no key {name!r}; there are log, {', '.join(SERVICE_TYPES)}")
    async with _rotating:
        change = await (
            _rotate_log(gateway, by) if name == "log" else _rotate_service(gateway, by, name)
        )
    return change | {"name": name}


async def _rotate_log(gateway: Context, by: str) -> KeyChange:
    """Record a handover to a new log key, signed with the present one."""
    folder, charter = gateway.settings.folder, await gateway.rules()
    key = str(VerifierKey(charter.origin, folder.next_key("log").public))
    signature = folder.log_key(charter.log_key.public).sign(acts.handover_message(key))
    # The writer puts the new key in place, in step with the first checkpoint that it signs.
    [enacted] = await enact(
        gateway, by, [acts.Handover(log_key=key, signature=b64.encode(signature))]
    )
    return pick(KeyChange, {**enacted, "key": key})


async def _rotate_service(gateway: Context, by: str, name: str) -> KeyChange:
    """Register a new key for a service, switch to it, and then revoke the old key.

    Both keys are valid for a moment, so that nothing under way is refused.
    """
    folder, valid = gateway.settings.folder, (await gateway.rules()).services
    old = folder.key(name).public if folder.key_file(name).exists() else None
    new = folder.next_key(name).public
    change = KeyChange(key=b64.encode(new))
    if new not in valid:
        change = {**change, **(await enact(gateway, by, [service_key(name, b64.encode(new))]))[0]}
    folder.promote_key(name)
    await asyncio.sleep(_GRACE_SECONDS)
    await followers_behind(gateway, await gateway.size(), 30, only=[name])
    if old in valid:
        await enact(gateway, by, [acts.Revocation(key=b64.encode(old))])
    return change


def service_key(name: str, key: str) -> acts.ServiceKey:
    """The act that registers `key` for one of Deedlog's services and its event types."""
    if name not in SERVICE_TYPES:
        raise InvalidInput(f"no service {name!r} has a key; these do: {', '.join(SERVICE_TYPES)}")
    return acts.ServiceKey(name=name, key=key, types=SERVICE_TYPES[name])


def history(log: Log) -> list[KnownKey]:
    """Every key that the log has known, with the indexes that registered and revoked it."""
    rows: dict[str, KnownKey] = {}
    log_key = None
    for record in log.scan(Selection(tag=Tag.RULES, content=False)):
        act = acts.act_of(record.event)
        begun: list[tuple[str, str, str]] = []
        ended = act.key if isinstance(act, acts.Revocation) else None
        if isinstance(act, acts.Creation | acts.Handover | acts.Continuation):
            ended, log_key = log_key, act.log_key
            begun.append(("log", VerifierKey.parse(log_key).name, log_key))
        for registration in act.keys if isinstance(act, acts.Creation) else [act]:
            if isinstance(registration, acts.ServiceKey):
                kind = "service" if registration.name in SERVICE_TYPES else "relay"
                begun.append((kind, registration.name, registration.key))
            elif isinstance(registration, acts.AgentKey):
                begun.append(("agent", registration.agent, registration.key))
        index = record.index
        for kind, name, key in begun:
            rows[key] = KnownKey(kind=kind, name=name, key=key, registered=index, revoked=None)
        if ended:
            rows[ended]["revoked"] = index
    return list(rows.values())
