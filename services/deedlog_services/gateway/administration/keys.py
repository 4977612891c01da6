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
    if name not in ("log", *SERVICE_TYPES):
        raise InvalidInput(f"there is no key {name!r}; there are log, {', '.join(SERVICE_TYPES)}")
    async with _rotating:
        done = await (_rotate_log(gateway, by) if name == "log" else _rotate(gateway, by, name))
    return done | {"name": name}


async def _rotate_log(gateway: Context, by: str) -> KeyChange:
    folder, charter = gateway.settings.folder, await gateway.rules()
    key = str(VerifierKey(charter.origin, folder.next_key("log").public))
    signature = folder.log_key(charter.log_key.public).sign(acts.handover_message(key))
    # The writer puts the new key in place, in step with the first checkpoint that it signs.
    [done] = await enact(gateway, by, [acts.Handover(log_key=key, signature=b64.encode(signature))])
    return pick(KeyChange, {**done, "key": key})


async def _rotate(gateway: Context, by: str, name: str) -> KeyChange:
    """Both keys are valid for a moment, so that nothing under way is refused."""
    folder, valid = gateway.settings.folder, (await gateway.rules()).services
    old = folder.key(name).public if folder.key_file(name).exists() else None
    new = folder.next_key(name).public
    done = KeyChange(key=b64.encode(new))
    if new not in valid:
        done = {**done, **(await enact(gateway, by, [service_key(name, b64.encode(new))]))[0]}
    folder.promote_key(name)
    await asyncio.sleep(_GRACE_SECONDS)
    await followers_behind(gateway, await gateway.size(), 30, only=[name])
    if old in valid:
        await enact(gateway, by, [acts.Revocation(key=b64.encode(old))])
    return done


def service_key(name: str, key: str) -> acts.ServiceKey:
    if name not in SERVICE_TYPES:
        raise InvalidInput(f"no service {name!r} has a key; these do: {', '.join(SERVICE_TYPES)}")
    return acts.ServiceKey(name=name, key=key, types=SERVICE_TYPES[name])


def history(log: Log) -> list[KnownKey]:
    rows: dict[str, KnownKey] = {}
    log_key = None
    for record in log.scan(Selection(tag=Tag.RULES, content=False)):
        act = acts.act_of(record.event)
        begun: list[tuple[str, str, str]] = []
        ended = act.key if isinstance(act, acts.Revocation) else None
        if isinstance(act, acts.Creation | acts.Handover | acts.Continuation):
            ended, log_key = log_key, act.log_key
            begun.append(("log", VerifierKey.parse(log_key).name, log_key))
        for each in act.keys if isinstance(act, acts.Creation) else [act]:
            if isinstance(each, acts.ServiceKey):
                kind = "service" if each.name in SERVICE_TYPES else "relay"
                begun.append((kind, each.name, each.key))
            elif isinstance(each, acts.AgentKey):
                begun.append(("agent", each.agent, each.key))
        at = record.index
        for kind, name, key in begun:
            rows[key] = KnownKey(kind=kind, name=name, key=key, registered=at, revoked=None)
        if ended:
            rows[ended]["revoked"] = at
    return list(rows.values())
