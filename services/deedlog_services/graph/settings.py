"""The settings of the graph service."""

from pydantic import Field

from deedlog_services.runtime.settings import Settings


class GraphSettings(Settings):
    """The shared settings, with the graph service's private address and the limits of a query."""

    graph_http: str = Field(
        "127.0.0.1:0",
        description="The graph service's private address, as HOST:PORT. Port 0 is any free one.",
    )
    graph_url: str | None = Field(
        None, description="The URL by which the gateway reaches that address, if it is another."
    )
    query_seconds: float = Field(
        20, gt=0, le=3600, description="How long a SPARQL or lineage query may run."
    )
    query_memory_mb: int = Field(
        1024, ge=64, le=1 << 20, description="How much memory a query may take, in MiB, on Linux."
    )
    query_result_mb: float = Field(64, gt=0, description="How large a result may be, in MiB.")
    query_workers: int = Field(4, ge=1, description="How many queries run at once.")
