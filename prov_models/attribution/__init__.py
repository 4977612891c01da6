"""Attribution: who contributed to a result, who answers for it, and whose fault it was."""

from datetime import datetime
from typing import Any

from prov_models.attribution.answer import Inquiry
from prov_models.episodes.assembly import Episodes
from services.runtime.attribution_questions import DEFAULT_DEPTH


def attribute(
    episodes: Episodes,
    name: str,
    *,
    target: str | None = None,
    depth: int = DEFAULT_DEPTH,
    assume_bad: bool = False,
    artifact: str | None = None,
    now: datetime | None = None,
) -> dict[str, Any]:
    """The answer of `GET /v1/episodes/{name}/attribution`."""
    return Inquiry(
        episodes,
        name,
        target=target,
        artifact=artifact,
        depth=depth,
        assume_bad=assume_bad,
        now=now,
    ).to_json()
