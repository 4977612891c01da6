"""The NATS subjects of one ledger."""

import re
from dataclasses import dataclass

from deedlog.errors import InvalidInput

TOKEN = re.compile(r"[A-Za-z0-9_-]{1,256}")
# Sources that Deedlog itself publishes as. A locked ledger issues them to nobody.
SERVICE_SOURCES = frozenset(
    {"ledger", "gateway", "graph", "evaluator", "explainer", "bridge", "witness"}
    | {"operator", "http"}
)


def check_token(text: str, what: str) -> str:
    if not TOKEN.fullmatch(text):
        raise InvalidInput(f"{what} must be 1 to 256 letters, digits, '_' or '-', not {text!r}")
    return text


@dataclass(frozen=True)
class Subjects:
    """Builds the names of one ledger's NATS subjects and of its stream."""

    ledger: str = "main"

    def __post_init__(self) -> None:
        check_token(self.ledger, "a ledger's name")

    def events(self, source: str) -> str:
        return f"deedlog.{self.ledger}.events.{source}"

    def receipts(self, source: str) -> str:
        return f"deedlog.{self.ledger}.receipts.{source}"

    def query(self, name: str) -> str:
        return f"deedlog.{self.ledger}.query.{name}"

    def consult(self, source: str, name: str) -> str:
        """The subject to which a locked bus moves a publisher's query, so the asker is known."""
        return f"deedlog.{self.ledger}.consult.{source}.{name}"

    def status(self, service: str) -> str:
        return f"deedlog.{self.ledger}.status.{service}"

    @property
    def probe(self) -> str:
        """The subject for an empty message that tests the stream. The ledger drops it."""
        return self.events("ledger")

    @property
    def abandoned(self) -> str:
        """The subject on which a service says that it no longer waits for an answer."""
        return f"deedlog.{self.ledger}.abandoned"

    @property
    def checkpoints(self) -> str:
        return f"deedlog.{self.ledger}.checkpoints"

    @property
    def explanations(self) -> str:
        return f"deedlog.{self.ledger}.explanations"

    @property
    def stream(self) -> str:
        return f"DEEDLOG_{self.ledger}"
