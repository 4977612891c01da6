"""The keys of agents, of services and of the log."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from deedlog.errors import InvalidInput, Misconfigured, NotFound, Refused
from deedlog.format import b64, strictjson
from deedlog.io.text import decode_text
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import OPERATE
from deedlog_services.runtime.output import print_rows, say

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
@asking
def create(
    cli: GatewayOptions,
    file: Annotated[Path, typer.Argument(help="Where the private key goes.")],
    agent: Agent = None,
    service: Service = None,
    relay: Relay = None,
) -> None:
    """Make a key and print its public half. With an owner, register it too."""
    from deedlog.keys import SigningKey

    owner = _owner(agent, service, relay, required=False)
    if file.exists():
        raise Misconfigured(f"{file} is already there, and a key is never overwritten")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (key := SigningKey()).save(file)
    made = {"key": b64.encode(key.public), "file": str(file)}
    if not owner:
        return say(cli.answer(made)["key"])
    try:
        done = cli.ledger.register_key(made["key"], **owner)
    except (InvalidInput, Refused):
        file.unlink()  # it is certainly not registered, so nothing depends on it
        raise
    return _registered(cli.answer({**done, **made}), owner)


@keys.command()
@asking
def register(
    cli: GatewayOptions,
    key: Annotated[str, typer.Argument(help=_KEY_HELP)],
    agent: Agent = None,
    service: Service = None,
    relay: Relay = None,
) -> None:
    """Register a key. From then on its agent's events must be signed."""
    owner = _owner(agent, service, relay, required=True)
    done = cli.ledger.register_key(public_key(key), **owner)
    _registered(cli.answer(done), owner)


@keys.command("list")
@asking
def list_keys(cli: GatewayOptions) -> None:
    """List every key, with the records that registered and revoked it."""
    found = cli.answer(cli.ledger.list_keys())
    print_rows(found["keys"], "kind name registered revoked key")


@keys.command()
@asking
def revoke(
    cli: GatewayOptions,
    key: Annotated[str | None, typer.Argument(help=_KEY_HELP)] = None,
    agent: Annotated[str | None, typer.Option(help="Every key of this agent.")] = None,
    allow_unsigned: Annotated[
        bool, typer.Option("--allow-unsigned", help="Let an agent left with no key write unsigned.")
    ] = False,
) -> None:
    """Refuse a key from now on. What it signed before stays valid."""
    if (key is None) == (agent is None):
        raise Misconfigured("give either a key or --agent")
    if key is not None:
        chosen = [public_key(key)]
    else:
        valid = (
            listed_key
            for listed_key in cli.ledger.list_keys()["keys"]
            if listed_key["revoked"] is None
        )
        chosen = [
            listed_key["key"]
            for listed_key in valid
            if (listed_key["kind"], listed_key["name"]) == ("agent", agent)
        ]
        if not chosen:
            raise NotFound(f"the agent {agent!r} has no valid key")
    done = [
        cli.ledger.revoke_key(chosen_key, allow_unsigned=allow_unsigned) for chosen_key in chosen
    ]
    cli.answer({"revoked": done})
    say(
        "\n".join(
            f"Record {revocation['index']} revokes {revocation['key']}" for revocation in done
        )
    )


@keys.command()
@asking
def rotate(
    cli: GatewayOptions,
    name: Annotated[
        str, typer.Argument(help="log, operator, gateway, evaluator, explainer or bridge")
    ],
) -> None:
    """Replace one of the running ledger's own keys."""
    done = cli.answer(cli.ledger.rotate_key(name))
    say(f"The {name}'s key is now {done['key']}")
    if name == "log":
        say("Auditors can keep the key that they pinned. Witnesses need this one.")
    say("If a standby or another gateway has a copy of `keys`, copy it there again.")


def _owner(
    agent: str | None, service: str | None, relay: str | None, *, required: bool
) -> dict[str, str]:
    owner = strictjson.given(agent=agent, service=service, relay=relay)
    if len(owner) > 1 or (required and not owner):
        raise Misconfigured("give exactly one of --agent, --service and --relay")
    return owner


def _registered(done: Mapping[str, object], owner: dict[str, str]) -> None:
    [(kind, name)] = owner.items()
    say(f"Record {done['index']} registers {done['key']} for the {kind} {name}")


def public_key(given: str) -> str:
    """The Ed25519 public key in base64, from base64 or PEM, given directly or in a file."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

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
