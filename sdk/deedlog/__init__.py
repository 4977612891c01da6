"""Deedlog's SDK: record what agents do, ask the ledger, and verify its proofs.

The public interface is the names in `__all__`, and the module `deedlog.counterfactuals`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from deedlog.bundles import verify_bundle as verify_bundle
    from deedlog.client import Client as Client
    from deedlog.connection import NatsAccess as NatsAccess
    from deedlog.errors import DeedlogError as DeedlogError
    from deedlog.errors import InvalidInput as InvalidInput
    from deedlog.errors import Misconfigured as Misconfigured
    from deedlog.errors import NotFound as NotFound
    from deedlog.errors import Refused as Refused
    from deedlog.errors import TooLarge as TooLarge
    from deedlog.errors import Unavailable as Unavailable
    from deedlog.errors import VerificationFailed as VerificationFailed
    from deedlog.events import Event as Event
    from deedlog.keys import SigningKey as SigningKey
    from deedlog.policy import Policy as Policy
    from deedlog.proofs import verify_checkpoint as verify_checkpoint
    from deedlog.proofs import verify_proof as verify_proof
    from deedlog.pseudonyms import pseudonym as pseudonym
    from deedlog.receipts import Receipt as Receipt
    from deedlog.recording.agent import Agent as Agent
    from deedlog.recording.call import Call as Call
    from deedlog.recording.decorator import recorded as recorded
    from deedlog.recording.episode import Advice as Advice
    from deedlog.recording.episode import Episode as Episode
    from deedlog.recording.fields import Step as Step
    from deedlog.recording.fields import artifact as artifact
    from deedlog.recording.gate import Verdict as Verdict
    from deedlog.recording.recorder import Recorder as Recorder
    from deedlog.recording.tally import NotRecorded as NotRecorded

# Each name is imported on first use, so that `import deedlog` loads nothing heavy.
_HOMES = {
    "Advice": "recording.episode",
    "Agent": "recording.agent",
    "Call": "recording.call",
    "Client": "client",
    "DeedlogError": "errors",
    "Episode": "recording.episode",
    "Event": "events",
    "InvalidInput": "errors",
    "Misconfigured": "errors",
    "NatsAccess": "connection",
    "NotFound": "errors",
    "NotRecorded": "recording.tally",
    "Policy": "policy",
    "Receipt": "receipts",
    "Recorder": "recording.recorder",
    "Refused": "errors",
    "SigningKey": "keys",
    "Step": "recording.fields",
    "TooLarge": "errors",
    "Unavailable": "errors",
    "Verdict": "recording.gate",
    "VerificationFailed": "errors",
    "artifact": "recording.fields",
    "pseudonym": "pseudonyms",
    "recorded": "recording.decorator",
    "verify_bundle": "bundles",
    "verify_checkpoint": "proofs",
    "verify_proof": "proofs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deedlog' has no attribute {name!r}")
    return getattr(import_module(f"deedlog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
