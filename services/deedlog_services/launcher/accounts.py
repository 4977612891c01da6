"""A ledger's NATS accounts: one for its services, and one for each publisher.

Permissions do not cover reply subjects, so in a shared account a publisher could have the server
write anywhere just by choosing where its ack goes. In an account of its own, with no JetStream and
only its own subjects imported, there is nowhere else to write.
"""

import json
import os
from pathlib import Path
from typing import Any

import nkeys  # type: ignore[import-untyped]

from deedlog.bus.subjects import Subjects
from deedlog.connection import read_seed
from deedlog.io.files import write_atomically
from deedlog_ledger.access.grants import Grants, Role
from deedlog_ledger.folder import Folder
from deedlog_services.runtime.settings import nkey_file

_CONSULTED = ("advice", "gate")  # these go by way of the gateway, which checks the episode


def new_seed() -> str:
    return str(nkeys.encode_seed(os.urandom(32), nkeys.PREFIX_BYTE_USER).decode())


def public_key(seed: str) -> str:
    """The public nkey that belongs to a seed."""
    return str(nkeys.from_seed(bytearray(seed.encode())).public_key.decode())


def services_account(ledger: str) -> str:
    return f"deedlog:{ledger}"


def accounts(folder: Folder, subjects: Subjects, grants: Grants) -> dict[str, Any]:
    """The `accounts` block of a NATS configuration. Call it within `grants.changing()`."""
    home = services_account(subjects.ledger)
    users = [{"nkey": public_key(_services_seed(folder))}]
    publishers: dict[str, list[str]] = {}
    for grant in grants.all:
        if grant.nkey and not grant.revoked:
            if grant.role is Role.FOLLOWER:
                users.append({"nkey": grant.nkey})
            else:
                publishers.setdefault(grant.name, []).append(grant.nkey)
    exports: list[dict[str, Any]] = []
    account_by_name = {home: {"jetstream": "enabled", "users": users, "exports": exports}}
    for source, keys in publishers.items():
        name, receipts = f"{home}:{source}", subjects.receipts(source)
        # Where a message arrives in the services' account, by the subject that it is sent to.
        routes = {subject: subject for subject in (subjects.events(source), subjects.query("key"))}
        routes |= {subjects.query(query): subjects.consult(source, query) for query in _CONSULTED}
        own = (subject for subject in routes.values() if subject != subjects.query("key"))
        exports += [{"service": subject, "accounts": [name]} for subject in own]
        exports.append({"stream": receipts, "accounts": [name]})
        permissions = {
            "publish": {"allow": list(routes)},
            "subscribe": {"allow": [receipts, "_INBOX.>"]},
        }
        imports: list[dict[str, Any]] = [{"stream": {"account": home, "subject": receipts}}]
        for sent_to, arrives_at in routes.items():
            imports.append({"service": {"account": home, "subject": arrives_at}, "to": sent_to})
        holders = [{"nkey": key, "permissions": permissions} for key in keys]
        account_by_name[name] = {"users": holders, "imports": imports}
    if publishers:
        allowed = [f"{home}:{source}" for source in publishers]
        exports.append({"service": subjects.query("key"), "accounts": allowed})
    return account_by_name


def accounts_file(folder: Folder) -> Path:
    return folder.root / "bus" / "accounts.conf"


def write_accounts(folder: Folder, subjects: Subjects, grants: Grants) -> None:
    """Write the file that a NATS server includes in its `accounts` block. It holds no secret."""
    lines = (
        f"{json.dumps(name)}: {json.dumps(account, indent=2)}\n"
        for name, account in accounts(folder, subjects, grants).items()
    )
    folder.part("bus")
    write_atomically(accounts_file(folder), "".join(lines).encode())


def _services_seed(folder: Folder) -> str:
    if not (path := nkey_file(folder)).exists():
        folder.part("access")
        write_atomically(path, f"{new_seed()}\n".encode())
    return read_seed(path)
