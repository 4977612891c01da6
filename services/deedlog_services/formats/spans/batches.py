"""Tells apart the unrelated requests that one job's span holds, so that each is a run of its own.

The job is the lowest span around all of a trace's work, and is itself no agent. Its children are
separate requests only if all of this holds:

1. The same agent or workflow begins each, with another question.
2. None goes on from the one before: it shares no conversation, words or figures with it.
3. No further agent comes after them all, as one that sums them up would.
4. The span is a job's, by its name or attributes; or the requests name different users; or it
   serves no HTTP request, and each question has figures of its own.
5. The job states no goal, task or outcome for the whole.

A request is named by its first span. Once it has been published apart, it stays apart.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from deedlog_models.episodes.content import text_of
from deedlog_services.formats.names import name_key
from deedlog_services.formats.spans import chat, dialects
from deedlog_services.formats.spans.mapping import SpanRule
from deedlog_services.formats.spans.people import people_named
from deedlog_services.formats.spans.reading import FRAME_KINDS, STEP_KINDS, Kind
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.tree import SpanNode, arrange, read_nodes

_JOB_NAME = re.compile(
    r"(?<![a-z])(?:jobs?|batch|cron|nightly|scheduled|backfill|queue|experiment|dataset)(?![a-z])",
    re.IGNORECASE,
)
_JOB_ATTRIBUTES = ("messaging.", "celery.", "faas.cron", "job.", "batch.", "airflow.")
_FIGURE = re.compile(r"\d{2,}")
_LEAST_REPEATED, _MOST_COMPARED = 24, 200  # characters of a text that show it to be taken over


@dataclass
class Request:
    """The spans of one request. `shared` are the job's own, cut to the request's time."""

    first_span: str | None  # None for the first request, which also has all that is no other's
    spans: list[Span] = field(default_factory=list)
    shared: list[Span] = field(default_factory=list)


def requests_in(
    spans: Sequence[Span], rules: Sequence[SpanRule], published: Collection[str]
) -> list[Request]:
    """Divide a run's spans. `published` are the first spans of the requests that are apart."""
    ids = {span.id for span in spans}
    roots = [
        span
        for span in spans
        if not _carries_rules(span)
        and (not span.parent or (span.has_remote_parent and span.parent not in ids))
    ]
    is_one_trace = len({span.trace for span in spans}) == 1
    may_be_job = is_one_trace and len(roots) == 1 and _is_no_agent(roots[0], rules)
    if not (may_be_job or published):
        return [Request(None, list(spans))]
    forest = arrange(read_nodes(spans, rules))
    firsts = {node for node in forest if node.span.id in published}
    if may_be_job:
        firsts.update(_later_requests(forest, roots[0]))
    return _divided(forest, firsts) if firsts else [Request(None, list(spans))]


def _carries_rules(span: Span) -> bool:
    """Whether an import added the span, with no time, to bring the user's rules with the trace."""
    return not (span.parent or span.start)


def _is_no_agent(span: Span, rules: Sequence[SpanRule]) -> bool:
    """Some libraries give every root span a kind, so there a job is known only by its name."""
    said = dialects.read(span, rules)
    is_group = said.kind in FRAME_KINDS and not (span.parent or said.agent)
    return said.kind is Kind.PLUMBING or (is_group and bool(_JOB_NAME.search(span.name)))


@dataclass
class _Piece:
    """The work under one of the job's children."""

    top: SpanNode
    work: list[SpanNode]

    @property
    def worker(self) -> str:
        said = self.work[0].said
        return name_key(said.agent or said.workflow or said.likely_agent or said.name or "")

    @property
    def question(self) -> str:
        askers = (node.said for node in self.work if node.kind in (*FRAME_KINDS, Kind.MODEL))
        return next(
            filter(None, (said.goal or said.of_input(chat.question) for said in askers)), ""
        )

    def goes_on_from(self, earlier: "_Piece") -> bool:
        conversations = {node.said.conversation for node in earlier.work} - {None}
        if any(node.said.conversation in conversations for node in self.work):
            return True
        prompts = (node.said.input for node in self.work if node.kind is Kind.MODEL)
        given = f"{self.question}\n{text_of(next(prompts, None))}"
        answers = (node.said.of_output(chat.answer) for node in reversed(earlier.work))
        texts = (earlier.question, next(filter(None, answers), ""))
        return any(
            len(text) >= _LEAST_REPEATED and text[:_MOST_COMPARED] in given for text in texts
        )


def _later_requests(forest: list[SpanNode], root: Span) -> list[SpanNode]:
    """The first span of each request but the first; none unless the rules above all hold."""
    job, pieces = _job_in(forest, root)
    if len(pieces) < 2 or pieces[0].top.kind in STEP_KINDS:
        return []
    around = [job, *job.ancestors()]
    if any(node.hints.keys() & {"goal", "task", "outcome"} for node in around):
        return []
    requests: list[list[_Piece]] = []
    for piece in pieces:
        requests += [[]] if piece.worker == pieces[0].worker else []
        requests[-1].append(piece)
    earlier_workers = {piece.worker for request in requests[:-1] for piece in request}
    if not earlier_workers.issuperset(piece.worker for piece in requests[-1]):
        return []
    if any(new[0].goes_on_from(piece) for old, new in pairwise(requests) for piece in old):
        return []
    openings = [request[0] for request in requests]
    return [piece.top for piece in openings[1:]] if _are_unrelated(openings, around) else []


def _are_unrelated(openings: list[_Piece], around: list[SpanNode]) -> bool:
    users = [people_named(piece.work)[0]["subjects"] for piece in openings]
    if all(users) and len({tuple(names) for names in users}) > 1:
        return True
    questions = [piece.question for piece in openings]
    figures = [set(_FIGURE.findall(question)) for question in questions]
    if not all(questions) or len(set(questions)) == 1:
        return False
    if all(figures) and all(old <= new or new <= old for old, new in pairwise(figures)):
        return False
    spans = [node.span for node in around]
    if any(map(_is_job, spans)):
        return True
    is_served = any(
        span.role == "server" or span.get("http.route", "http.method") for span in spans
    )
    return not is_served and all(figures) and all(old != new for old, new in pairwise(figures))


def _is_job(span: Span) -> bool:
    has_sign = any(key.startswith(_JOB_ATTRIBUTES) for key in span.attributes)
    return has_sign or span.role == "consumer" or bool(_JOB_NAME.search(span.name))


def _job_in(forest: list[SpanNode], root: Span) -> tuple[SpanNode, list[_Piece]]:
    """The lowest span that is around all work and is none itself, and the work under each child."""
    job = next(node for node in forest if node.span is root)
    working: dict[SpanNode | None, list[SpanNode]] = defaultdict(list)
    for node in reversed(forest):
        if node.kind is not Kind.PLUMBING or working[node]:
            working[node.parent].append(node)
    while len(working[job]) == 1 and working[job][0].kind is Kind.PLUMBING:
        job = working[job][0]

    def work_under(top: SpanNode) -> Iterator[SpanNode]:
        waiting = [top]
        while waiting:
            waiting += working[node := waiting.pop()]
            yield from [node] if node.kind is not Kind.PLUMBING else []

    return job, [_Piece(top, list(work_under(top))) for top in reversed(working[job])]


def _divided(forest: list[SpanNode], firsts: set[SpanNode]) -> list[Request]:
    """Each of `firsts` takes its later siblings too, up to the next of them."""
    opening = Request(None)
    requests, owners = [opening], dict[SpanNode | None, Request]()
    latest: dict[tuple[str, str | None], Request] = {}  # by the job's span, which may be erased
    for node in forest:
        job = node.span.trace, node.span.parent
        if node in firsts:
            latest[job] = Request(node.span.id)
            requests.append(latest[job])
        owners[node] = latest.get(job) or owners.get(node.parent, opening)
        owners[node].spans.append(node.span)
    around = {above.span.index: above.span for node in firsts for above in node.ancestors()}
    carriers = list(filter(_carries_rules, opening.spans))
    opening.spans = [
        span for span in opening.spans if span.index not in around and not _carries_rules(span)
    ]
    for request in (request for request in requests if request.spans):
        start = min(span.start for span in request.spans)
        end = max(span.end for span in request.spans)
        # The job's own error and content belong to no one request.
        request.shared = [
            replace(span, start=start, end=end, is_error=False, events=(), attributes=_labels(span))
            for span in around.values()
        ] + carriers
    return requests


def _labels(span: Span) -> dict[str, object]:
    kept = ("deedlog.", "user.", "enduser.", "deployment.", "service.")
    return {key: value for key, value in span.attributes.items() if key.startswith(kept)}
