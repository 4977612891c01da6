"""The keys of agents, of services and of the log."""

from pathlib import Path
from typing import Annotated, Any

import typer

from deedlog.errors import InvalidInput, Misconfigured, NotFound
from services.cli.options import OPERATE, AsJson, Token, Url, client
from services.runtime.output import print_json, print_table, say

app = typer.Typer()
keys = typer.Typer(no_args_is_help=True, help="Make, register, list, revoke and rotate keys.")
app.add_typer(keys, name="keys", rich_help_panel=OPERATE)

_KEY_HELP = "The public key in base64, or a file that holds it or its private key."
Agent = Annotated[str | None, typer.Option(help="The agent that signs with it.")]
Service = Annotated[
    str | None, typer.Option(help="The service that signs with it, such as a remote evaluator.")
]
Relay = Annotated[str | None, typer.Option(help="A relay that may sign for any agent.")]


@keys.command()
def create(
    file: Annotated[Path, typer.Argument(help="Where the private key goes.")],
    agent: Agent = None,
    service: Service = None,
    relay: Relay = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print its public half. With an owner, register it too."""
    from deedlog.errors import Refused
    from deedlog.format import b64
    from deedlog.keys import SigningKey

    owner = _owner(agent, service, relay, required=False)
    if file.exists():
        raise Misconfigured(f"{file} is already there, and a key is never overwritten")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (key := SigningKey()).save(file)
    made = {"key": b64.encode(key.public), "file": str(file)}
    if not owner:
        return print_json(made) if as_json else say(made["key"])
    try:
        done = client(url, token).register_key(made["key"], **owner)
    except (InvalidInput, Refused):
        file.unlink()  # it is certainly not registered, so nothing depends on it
        raise
    return _registered(done | made, owner, as_json)


@keys.command()
def register(
    key: Annotated[str, typer.Argument(help=_KEY_HELP)],
    agent: Agent = None,
    service: Service = None,
    relay: Relay = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Register a key. From then on its agent's events must be signed."""
    owner = _owner(agent, service, relay, required=True)
    done = client(url, token).register_key(public_key(key), **owner)
    _registered(done, owner, as_json)


@keys.command("list")
def list_keys(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """List every key, with the records that registered and revoked it."""
    found = client(url, token).list_keys()
    if as_json:
        return print_json(found)
    columns = ("kind", "name", "registered", "revoked", "key")
    return print_table(columns, ([each[name] for name in columns] for each in found["keys"]))


@keys.command()
def revoke(
    key: Annotated[str | None, typer.Argument(help=_KEY_HELP)] = None,
    agent: Annotated[str | None, typer.Option(help="Every key of this agent.")] = None,
    allow_unsigned: Annotated[
        bool,
        typer.Option("--allow-unsigned", help="Let an agent left with no key write unsigned."),
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Refuse a key from now on. What it signed before stays valid."""
    if (key is None) == (agent is None):
        raise Misconfigured("give either a key or --agent")
    ledger = client(url, token)
    if key is not None:
        chosen = [public_key(key)]
    else:
        valid = (each for each in ledger.list_keys()["keys"] if each["revoked"] is None)
        chosen = [each["key"] for each in valid if (each["kind"], each["name"]) == ("agent", agent)]
        if not chosen:
            raise NotFound(f"the agent {agent!r} has no valid key")
    done = [ledger.revoke_key(each, allow_unsigned=allow_unsigned) for each in chosen]
    if as_json:
        return print_json({"revoked": done})
    return say("\n".join(f"Record {each['index']} revokes {each['key']}" for each in done))


@keys.command()
def rotate(
    name: Annotated[
        str, typer.Argument(help="log, operator, gateway, evaluator, explainer or bridge")
    ],
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Replace one of the running ledger's own keys."""
    done = client(url, token).rotate_key(name)
    if as_json:
        return print_json(done)
    say(f"The {name}'s key is now {done['key']}")
    if name == "log":
        say("Auditors can keep the key that they pinned. Witnesses need this one.")
    return None


def _owner(
    agent: str | None, service: str | None, relay: str | None, *, required: bool
) -> dict[str, str]:
    given = {"agent": agent, "service": service, "relay": relay}
    owner = {kind: name for kind, name in given.items() if name is not None}
    if len(owner) > 1 or (required and not owner):
        raise Misconfigured("give exactly one of --agent, --service and --relay")
    return owner


def _registered(done: dict[str, Any], owner: dict[str, str], as_json: bool) -> None:
    [(kind, name)] = owner.items()
    if as_json:
        print_json(done)
    else:
        say(f"Record {done['index']} registers {done['key']} for the {kind} {name}")


def public_key(given: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    from deedlog.format import b64
    from deedlog.io.text import decode_text
    from deedlog.keys import KEY_BYTES

    is_file = len(given) < 256 and Path(given).is_file()
    raw = Path(given).read_bytes() if is_file else given.encode(errors="replace")
    try:
        text = decode_text(raw)
        if "PRIVATE KEY-----" in text:
            key: object = serialization.load_pem_private_key(text.encode(), None).public_key()
        elif "PUBLIC KEY-----" in text:
            key = serialization.load_pem_public_key(text.encode())
        else:
            return b64.encode(b64.decode(text.strip(), "the key", KEY_BYTES))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        what = f"{given} holds no" if is_file else "that is neither a file nor an"
        raise InvalidInput(f"{what} Ed25519 key, as 32 bytes in base64 or as unencrypted PEM")
    return b64.encode(key.public_bytes_raw())
