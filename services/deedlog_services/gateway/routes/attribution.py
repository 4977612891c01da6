"""Attribution, for one episode and across them. The explainer and the summaries answer."""

from typing import Annotated, Any, Literal, cast

from fastapi import Query, Response

from deedlog.answers.attribution import (
    AttributionAcross,
    Conduct,
    EpisodeAttribution,
    ReviewerAgreement,
    ValueLineage,
)
from deedlog.io.spreadsheet import to_csv
from deedlog_models.questions import (
    AcrossQuestion,
    AgreementQuestion,
    EpisodeOptions,
    EpisodeQuestion,
    ValueOptions,
    ValueQuestion,
)
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.wire import api
from deedlog_services.runtime import queries

router = api("attribution")


class Across(AcrossQuestion):
    """A question about attribution across episodes, and the format of its answer."""

    format: Literal["json", "csv"] = "json"


@router.get("/v1/episodes/{episode}/attribution", dependencies=needs(Right.READ, costly=True))
async def attribution(
    gateway: Gateway, episode: EpisodeName, options: Annotated[EpisodeOptions, Query()]
) -> EpisodeAttribution:
    """Who contributed to a result, who answers for it, and whose fault it was if it is bad."""
    asked = EpisodeQuestion(episode=episode, **dict(options))
    return cast(EpisodeAttribution, await gateway.bus.ask(queries.ATTRIBUTION, asked))


@router.get("/v1/episodes/{episode}/lineage", dependencies=needs(Right.READ, costly=True))
async def value_lineage(
    gateway: Gateway, episode: EpisodeName, asked: Annotated[ValueOptions, Query()]
) -> ValueLineage:
    """Where a value came from, and each step that held it, with the passages."""
    value = gateway.redaction.value(asked.value)
    question = ValueQuestion(episode=episode, value=value, event=asked.event)
    return await gateway.bus.ask(queries.LINEAGE, question)


@router.get("/v1/agreement", dependencies=needs(Right.READ, costly=True))
async def agreement(
    gateway: Gateway, asked: Annotated[AgreementQuestion, Query()]
) -> ReviewerAgreement:
    """How often attribution had named the step that a reviewer then rejected."""
    return await gateway.bus.ask(queries.AGREEMENT, asked)


@router.get(
    "/v1/attribution",
    dependencies=needs(Right.READ, costly=True, across=True),
    response_model=AttributionAcross,
    responses={200: {"content": {"text/csv": {}}}},
)
async def across(
    gateway: Gateway, options: Annotated[Across, Query()]
) -> AttributionAcross | Response:
    """Figures for each agent, role, team or tool over many episodes. As CSV, only the rows."""
    answer = await gateway.bus.ask(queries.ACROSS, options)
    if options.format == "json":
        return answer
    rows = [_flat(row) for row in answer["rows"]]
    complete = answer["complete"] and "rows" not in answer["omitted"]
    return Response(
        to_csv(list(rows[0]) if rows else ["name"], (list(row.values()) for row in rows)),
        headers={"Deedlog-Complete": str(complete).lower()},
        media_type="text/csv",
    )


def _flat(row: Conduct) -> dict[str, Any]:
    """Flatten a row for CSV. An estimate becomes four columns, such as `harm_rate`,
    `harm_rate_low`, `harm_rate_high` and `harm_rate_n`.
    """
    flat: dict[str, Any] = {}
    for name, value in row.items():
        parts = value if isinstance(value, dict) else {"value": value}
        flat |= {name if key == "value" else f"{name}_{key}": part for key, part in parts.items()}
    return flat
