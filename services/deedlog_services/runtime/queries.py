"""Declares every query on the bus once, for its handler, its callers and the AsyncAPI document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from deedlog.answers.attribution import (
    AttributionAcross,
    EpisodeAttribution,
    ReviewerAgreement,
    ValueLineage,
)
from deedlog.answers.episodes import Placed, Reread, Summaries
from deedlog.answers.evaluation import Evaluation, Reliability
from deedlog.answers.explanations import AdviceAnswer, Explanation, Precedents, Strategies
from deedlog.answers.gate import GateAnswer, PacketFound
from deedlog.answers.log import Json, LogKey
from deedlog.answers.reports import Readiness, Surveyed
from deedlog.answers.trends import (
    Comparison,
    Failures,
    InboxPage,
    KnownNames,
    Named,
    Notices,
    TeamFigures,
)
from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.format import strictjson
from deedlog.format.strictjson import given
from deedlog_models import questions as q

Asked = TypeVar("Asked", bound=BaseModel)
Answered = TypeVar("Answered")


@dataclass
class BusQuery(Generic[Asked, Answered]):
    """A request-reply query, whose type parameters are the types of its question and its answer."""

    name: str
    service: str  # the one that answers it
    like: str  # the route that gives the same answer
    timeout: float = 60
    # If False, the work goes on even when whoever asked has left.
    ends_with_caller: bool = True

    @property
    def types(self) -> tuple[Any, ...]:
        """The type of the question and the type of the answer."""
        return get_args(vars(self)["__orig_class__"])

    @cached_property
    def _adapter(self) -> TypeAdapter[Asked]:
        return TypeAdapter(self.types[0])

    def parse(self, body: bytes) -> Asked:
        if not isinstance(fields := strictjson.loads(body or b"{}"), dict):
            raise InvalidInput("a question is a JSON object")
        try:
            return self._adapter.validate_python(given(**fields))
        except ValidationError as error:
            raise InvalidInput(describe(error)) from None


_EPISODE = "/v1/episodes/{episode}"
ATTRIBUTION = BusQuery[q.AttributionQuestion, EpisodeAttribution | AttributionAcross](
    "attribution", "explainer", f"GET {_EPISODE}/attribution, or GET /v1/attribution", 110
)
LINEAGE = BusQuery[q.ValueQuestion, ValueLineage]("lineage", "explainer", f"GET {_EPISODE}/lineage")
AGREEMENT = BusQuery[q.AgreementQuestion, ReviewerAgreement](
    "agreement", "explainer", "GET /v1/agreement", 110
)
EVALUATION = BusQuery[q.AboutEpisode, Evaluation](
    "evaluation", "evaluator", f"GET {_EPISODE}/evaluation"
)
RELIABILITY = BusQuery[q.AboutReliability, Reliability](
    "reliability", "summaries", "GET /v1/reliability", 90
)
EXPLAIN = BusQuery[q.AboutSituation, Explanation]("explain", "explainer", "POST /v1/explain", 90)
PRECEDENTS = BusQuery[q.AboutPrecedents, Precedents](
    "precedents", "evaluator", "POST /v1/precedents", 90, ends_with_caller=False
)
STRATEGIES = BusQuery[q.AboutSituation, Strategies](
    "strategies", "evaluator", "POST /v1/strategies", 90
)
ADVICE = BusQuery[q.AboutEpisode, AdviceAnswer](
    "advice", "explainer", f"GET {_EPISODE}/advice", 90, ends_with_caller=False
)
GATE = BusQuery[q.GateQuestion, GateAnswer](
    "gate", "explainer", f"POST {_EPISODE}/gate", ends_with_caller=False
)
PACKET = BusQuery[q.AboutEpisode, PacketFound](
    "packet", "explainer", f"GET {_EPISODE}/packet, by reference"
)
EPISODES = BusQuery[q.ListQuestion, Summaries]("episodes", "summaries", "GET /v1/episodes")
NAMES = BusQuery[q.NamesQuestion, dict[Named, KnownNames]](
    "names", "summaries", "the choices of GET /episodes"
)
ACROSS = BusQuery[q.AcrossQuestion, AttributionAcross](
    "across", "summaries", "GET /v1/attribution", 90
)
READINESS = BusQuery[q.ReadinessQuestion, Readiness]("readiness", "summaries", "GET /v1/readiness")
FAILURES = BusQuery[q.FailuresQuestion, Failures]("failures", "summaries", "GET /v1/failures", 90)
COMPARE = BusQuery[q.CompareQuestion, Comparison]("compare", "summaries", "GET /v1/compare")
INBOX = BusQuery[q.InboxQuestion, InboxPage]("inbox", "summaries", "GET /v1/inbox")
NOTICES = BusQuery[q.EmptyQuestion, Notices]("notices", "summaries", "GET /v1/notices")
REPORT = BusQuery[q.ReportScope, Surveyed]("report", "summaries", "the figures of GET /v1/report")
TOTALS = BusQuery[q.EmptyQuestion, Json]("totals", "summaries", "the totals of GET /v1/retirement")
TEAMS = BusQuery[q.EmptyQuestion, TeamFigures](
    "teams", "summaries", "the figures by team in GET /metrics", 5
)
TRACES = BusQuery[q.AboutTraces, Placed](
    "traces", "bridge", "POST /v1/traces/episodes", ends_with_caller=False
)
REREAD = BusQuery[q.AboutRereading, Reread](
    "reread", "bridge", "POST /v1/reread", 110, ends_with_caller=False
)
KEY = BusQuery[q.EmptyQuestion, LogKey](
    "key", "ledger", "GET /v1/key, with the origin and the key's handovers"
)

ALL = [query for query in list(globals().values()) if isinstance(query, BusQuery)]
