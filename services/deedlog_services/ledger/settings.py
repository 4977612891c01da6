"""The settings of the ledger service."""

from pydantic import Field

from deedlog.format.acts import Thresholds
from deedlog_services.runtime.settings import Settings


class LedgerSettings(Settings):
    """The shared settings, with a new ledger's thresholds and the limits of its stream."""

    thresholds: Thresholds = Field(
        Thresholds(), description="A new ledger's thresholds. An existing one keeps its own."
    )
    stream_bytes: int = Field(
        1 << 30,
        gt=0,
        description="How much the stream holds before it pushes back on publishers. "
        "`up` lowers the default to a quarter of a small disk.",
    )
    stream_replicas: int = Field(1, ge=1, le=5, description="The stream's replicas in a cluster.")
    take_over: bool = Field(
        False, description="Take the stream of another ledger of this name, once that has stopped."
    )
