"""The whole deployment's figures for Prometheus, gathered at each scrape."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import nats.errors
from fastapi import Response
from prometheus_client import generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from deedlog.answers.log import Status
from deedlog.answers.trends import TeamFigures, WaitKind
from deedlog.errors import Unavailable
from deedlog_models.questions import EmptyQuestion
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.routes.health import read_status
from deedlog_services.gateway.wire import api
from deedlog_services.runtime import queries

router = api("health")
_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@router.get("/metrics", dependencies=needs(Right.READ), response_class=Response)
async def metrics(gateway: Gateway) -> Response:
    """Appends, latency, rejections, backlog, lag, witnesses' age, and outcomes by team."""
    status, stream, ledger, teams, summaries = await asyncio.gather(
        read_status(gateway),
        _stream_info(gateway),
        gateway.bus.status("figures"),
        _team_figures(gateway),
        gateway.bus.status("summaries"),
    )
    text = generate_latest(_Scrape(status, stream, teams, summaries))
    return Response(text + (ledger["text"].encode() if ledger else b""), media_type=_TEXT)


async def _stream_info(gateway: Context) -> Any:
    try:
        jetstream = gateway.bus.connection.jetstream(timeout=3)
        return await jetstream.stream_info(gateway.bus.subjects.stream)
    except nats.errors.Error:
        return None


async def _team_figures(gateway: Context) -> TeamFigures | None:
    try:
        return await gateway.bus.ask(queries.TEAMS, EmptyQuestion())
    except Unavailable:
        return None


@dataclass
class _Scrape:
    """The figures gathered for one scrape, in the form of a Prometheus collector."""

    status: Status
    stream: Any
    teams: TeamFigures | None
    summaries: dict[str, Any] | None

    def collect(self) -> Iterator[Metric]:
        size, followers = self.status["size"], self.status["followers"]
        yield GaugeMetricFamily("deedlog_log_records", "Records in the log.", size)
        up = {name: name not in self.status["down"] for name in ("ledger", *followers)}
        yield _labelled_gauge(
            "service_up", "1 if it answers; the ledger must be consuming.", "service", up
        )
        lag = {name: max(0, size - position) for name, position in followers.items()}
        yield _labelled_gauge("follower_lag_records", "Records not yet applied.", "follower", lag)
        failed = {name: len(self.status["failures"].get(name, ())) for name in followers}
        yield _labelled_gauge(
            "follower_failures", "Records passed over, up to 100.", "follower", failed
        )
        stalled = dict.fromkeys(followers, 0) | self.status["stalled"]
        yield _labelled_gauge(
            "follower_stalled_seconds", "Without progress, once long.", "follower", stalled
        )
        witnesses: list[Any] = self.status["witnesses"]
        for name, meaning in (
            ("age_seconds", "The age of its last cosignature."),
            ("lag_seconds", "The age of the oldest record that it has not cosigned."),
        ):
            known = {
                witness["name"]: witness[name] for witness in witnesses if witness[name] is not None
            }
            yield _labelled_gauge(f"witness_{name}", meaning, "witness", known)
        yield from _team_gauges(self.teams) if self.teams else ()
        if self.summaries:
            yield GaugeMetricFamily(
                "deedlog_unsent_messages", "Of notify.", self.summaries["unsent"]
            )
        if self.stream:
            state, limit = self.stream.state, self.stream.config.max_bytes
            yield GaugeMetricFamily("deedlog_backlog_messages", "In the stream.", state.messages)
            yield GaugeMetricFamily("deedlog_backlog_bytes", "In the stream.", state.bytes)
            if limit > 0:
                yield GaugeMetricFamily("deedlog_backlog_limit_bytes", "When it is full.", limit)


def _team_gauges(teams: TeamFigures) -> Iterator[Metric]:
    """The teams' figures. They are gauges, since a review or an erasure can lower a count."""
    meaning = "Episodes in which a team took a step, by outcome or `running`."
    outcomes = GaugeMetricFamily("deedlog_episodes", meaning, labels=["team", "outcome"])
    for team, outcome, count in teams["outcomes"]:
        outcomes.add_metric([team, outcome], count)
    yield outcomes
    yield _labelled_gauge(
        "failures", "Failed episodes whose fault lies with a team.", "team", teams["failures"]
    )
    yield GaugeMetricFamily("deedlog_unclear_failures", "With no clear suspect.", teams["unclear"])
    waiting = dict.fromkeys(get_args(WaitKind), 0) | teams["waiting"]
    yield _labelled_gauge("waiting", "What is in the inbox.", "kind", waiting)


def _labelled_gauge(name: str, meaning: str, label: str, values: dict[str, Any]) -> Metric:
    """A gauge with one sample for each key of `values`, which is given as the label `label`."""
    family = GaugeMetricFamily(f"deedlog_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
