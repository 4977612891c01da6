"""Makes a new ledger's origin, and the event that is its record 0."""

import secrets
from collections.abc import Callable

from deedlog.events import PUBLIC_TYPES
from deedlog.format import b64
from deedlog.format.acts import Creation, ServiceKey, Thresholds
from deedlog.format.statements import Submission, parse_submission
from deedlog.log import LEDGER_EPISODE
from deedlog.tlog.notes import VerifierKey

SERVICE_TYPES = {
    "operator": ("ledger.*",),
    "gateway": ("span", "ledger.access"),
    "evaluator": ("evaluation",),
    "explainer": ("explanation", "packet"),
    "bridge": (*sorted(PUBLIC_TYPES), "x.*"),
}


def new_origin(name: str) -> str:
    return f"deedlog/{name[:200]}/{secrets.token_hex(8)}"


def create(name: str, thresholds: Thresholds, public_key: Callable[[str], bytes]) -> Submission:
    """Build the `ledger.created` event. `public_key` gives the log's key or a service's by name."""
    origin = new_origin(name)
    created = Creation(
        name=name,
        origin=origin,
        log_key=str(VerifierKey(origin, public_key("log"))),
        keys=tuple(
            ServiceKey(name=service, key=b64.encode(public_key(service)), types=types)
            for service, types in SERVICE_TYPES.items()
        ),
        thresholds=thresholds,
    )
    event = {"episode": LEDGER_EPISODE, "id": "created", "type": "ledger.created"}
    return parse_submission(event | {"facts": created.model_dump(mode="json")})
