"""Tokens and credentials made in this process, by the code that the commands run."""

import nats

from deedlog_ledger.access.grants import Role, new_token
from deedlog_services.launcher import accounts, granting
from deedlog_services.runtime.settings import Settings


def token_for(folder, role, name=None, expires=None):
    token = new_token()
    with granting.changing(Settings(dir=folder)) as grants:
        grants.add(Role(role), name, "tester", token=token, expires=expires)
    return token


def seed_for(folder, name, ledger="main"):
    seed = accounts.new_seed()
    with granting.changing(Settings(dir=folder, ledger=ledger)) as grants:
        grants.add(Role.PUBLISHER, name, "tester", nkey=accounts.public_key(seed))
    return seed


def revoke(folder, name):
    with granting.changing(Settings(dir=folder)) as grants:
        grants.revoke(name, "tester")


def services_seed(folder):
    return (folder / "access" / "services.nk").read_text().strip()


async def enter(url, seed=None, errors=None, **options):
    """One attempt to connect. What the server complains of afterwards goes into `errors`."""

    async def keep(error):
        if errors is not None:
            errors.append(str(error).lower())

    return await nats.connect(
        url, nkeys_seed_str=seed, allow_reconnect=False, error_cb=keep, **options
    )


def event(episode, id, type="tool", **fields):
    agent = {} if type.startswith("episode.") else {"agent": "worker"}
    return {"episode": episode, "id": id, "type": type} | agent | fields
