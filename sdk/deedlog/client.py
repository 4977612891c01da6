"""Asks a running ledger, over HTTP. Answers are the routes' JSON."""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Literal, Unpack, overload

from deedlog.answers.attribution import (
    AttributionAcross,
    EpisodeAttribution,
    ReviewerAgreement,
    ValueLineage,
)
from deedlog.answers.episodes import Detail, Lineage, Listed, Match, Reviewed, SparqlResults
from deedlog.answers.evaluation import Evaluation, ReliabilityRow
from deedlog.answers.explanations import AdviceAnswer, Explanation, Precedents, Strategies
from deedlog.answers.log import Rejection, Status
from deedlog.answers.packets import PacketView, WholeView
from deedlog.answers.reports import Readiness, Report
from deedlog.answers.trends import ClockName
from deedlog.errors import Unavailable, VerificationFailed
from deedlog.format import b64
from deedlog.format.concern_reviews import Decision
from deedlog.format.records import Record
from deedlog.format.strictjson import given
from deedlog.http.administration import Administration
from deedlog.http.paths import episode_path, segment
from deedlog.http.remote import RemoteLog
from deedlog.http.transport import as_json
from deedlog.http.trends import MoreFilters, Trends, checked
from deedlog.log import PAGE_RECORDS
from deedlog.proofs import InclusionProof, verify_proof
from deedlog.receipts import Answer
from deedlog.recording.fields import Artifacts
from deedlog.recording.gate import Verdict, proposal
from deedlog.tlog import merkle
from deedlog.tlog.notes import VerifierKey
from deedlog.verify.replay import current_key

Context = str | dict[str, Any] | list[Any]  # a goal and its circumstances, in words or as JSON
_Whole = Literal["developer", "regulator"] | None


class Client(Administration, Trends):
    """Publishes events to a running ledger and asks it questions, over HTTP.

    `url`, `token` and `ca` default to `DEEDLOG_URL`, `DEEDLOG_TOKEN` and `DEEDLOG_CA`.

    An option that is None takes the route's default. `since` and `until` are dates or times as
    text, of which only the first is included. They go by the ledger's clock, or with
    `clock="event"` by when runs happened. A `limit` is the most that is given in all.
    """

    @property
    def log(self) -> RemoteLog:
        return RemoteLog(self)

    def publish(self, events: Mapping[str, Any] | Iterable[Mapping[str, Any]] | bytes) -> Answer:
        """Record events, or a message body, and wait for the receipts. Some may be rejections."""
        events = [events] if isinstance(events, Mapping) else events
        body = events if isinstance(events, bytes) else b"\n".join(map(as_json, events))
        headers = {"Content-Type": "application/json"}
        response = self.request(
            "POST", "/v1/events", content=body, headers=headers, accepted=(422,)
        )
        return Answer.from_json(self.json(response))

    def status(self) -> Status:
        return self.get("/v1/status")

    def settle(self, timeout: float = 120) -> Status:
        """Wait until every follower has caught up with the log, and return the status."""
        deadline = time.monotonic() + timeout
        while True:
            status = self.status()
            behind = [
                name for name, position in status["followers"].items() if position < status["size"]
            ]
            if not behind:
                return status
            if time.monotonic() > deadline:
                raise Unavailable(f"still behind after {timeout:g} s: {', '.join(behind)}")
            time.sleep(0.1)

    def checkpoint(self) -> str:
        return self.log.checkpoint()

    def key(self) -> str:
        """The log's verifier key, as the ledger states it. Keep your own copy to verify with."""
        return self.request("GET", "/v1/key").text.strip()

    def record(self, index: int) -> Record:
        """The record as the ledger states it. `verified_record` checks it too."""
        return Record.from_json(self.get(f"/v1/records/{index}"))

    def proof(self, index: int, *, checkpoint: str | None = None) -> str:
        """A record's inclusion proof, under the latest checkpoint or one such as a receipt's."""
        return self.log.proof(index, checkpoint)

    def verified_record(self, index: int, key: VerifierKey | str) -> Record:
        """The record at an index, after checking its proof and its content against `key`.

        A key that has handed over to a newer one will do.
        """
        record, proof = self.record(index), self.proof(index)
        try:
            verify_proof(proof, record.leaf, key)
        except VerificationFailed:
            verify_proof(proof, record.leaf, current_key(self.log, key))
        if not index == record.index == InclusionProof.parse(proof).index:
            raise VerificationFailed(f"the ledger proved another record than {index}")
        record.verify_content()
        return record

    def consistency(self, old: int, new: int) -> list[bytes]:
        proof = self.get("/v1/consistency", old=old, new=new)["proof"]
        return [
            b64.decode(encoded_hash, "a proof's hash", merkle.HASH_BYTES) for encoded_hash in proof
        ]

    def rejections(self) -> Iterator[Rejection]:
        return self.pages("/v1/rejections", "rejections")

    def episodes(
        self,
        *,
        outcome: Literal["ok", "error", "unknown"] | None = None,
        certified: bool | None = None,
        agent: str | None = None,
        role: str | None = None,
        team: str | None = None,
        task: str | None = None,
        since: str | None = None,
        until: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        clock: ClockName | None = None,
        **filters: Unpack[MoreFilters],
    ) -> Iterator[Listed]:
        """Episodes in the order that they began, or with `reverse` the newest first."""
        wanted = given(outcome=outcome, certified=certified, since=since, until=until, clock=clock)
        wanted |= given(**checked(filters, MoreFilters))
        wanted |= given(agent=agent, role=role, team=team, task=task, reverse=reverse)
        size = None if limit is None else min(max(limit, 1), PAGE_RECORDS)
        return islice(self.pages("/v1/episodes", "episodes", limit=size, **wanted), limit)

    def find(
        self,
        text: str,
        *,
        since: str | None = None,
        until: str | None = None,
        limit: int | None = None,
        clock: ClockName | None = None,
    ) -> Iterator[Match]:
        """The episodes whose ids or content hold the text."""
        # Each page reads the log anew, so there are as few as can be.
        size = min(limit or PAGE_RECORDS, PAGE_RECORDS)
        found = self.pages(
            "/v1/find", "episodes", text=text, since=since, until=until, clock=clock, limit=size
        )
        return islice(found, limit)

    def episode(self, episode: str) -> Detail:
        return self.get(episode_path(episode))

    def review(
        self,
        episode: str,
        status: str | None = None,
        *,
        name: str | None = None,
        parents: str | Iterable[str] = (),
        reason: str | None = None,
        agent: str | None = None,
        kind: str | None = None,
        id: str | None = None,
        seen: int | None = None,
    ) -> Reviewed:
        """Record a verdict on an episode, or on its events named in `parents`.

        With `seen`, the episode's `head` as you read it, it is refused if a review came since.
        """
        verdict = given(status=status, name=name, parents=_as_list(parents), reason=reason)
        by = given(agent=agent, kind=kind, id=id, seen=seen)
        return self.post(episode_path(episode, "reviews"), verdict | by)

    def review_concern(
        self,
        episode: str,
        concern: str,
        decision: Decision,
        *,
        reason: str | None = None,
        agent: str | None = None,
        kind: str | None = None,
        id: str | None = None,
    ) -> Reviewed:
        """Record that a concern is `confirmed` or `dismissed`.

        `concern` is its `id` in the attribution, or its kind if the episode has only one such.
        """
        review = given(decision=decision, reason=reason, agent=agent, kind=kind, id=id)
        part = f"concerns/{segment(concern, 'a concern')}/reviews"
        return self.post(episode_path(episode, part), review)

    def evaluation(self, episode: str) -> Evaluation:
        return self.get(episode_path(episode, "evaluation"))

    def reliability(
        self, level: str = "task", *, task: str | None = None, k: int | None = None
    ) -> Iterator[ReliabilityRow]:
        """Success rate, pass^k and the spread of PEI, by task, agent, role or team, or for all."""
        return self.pages("/v1/reliability", "rows", level=level, task=task, k=k)

    def attribution(
        self,
        episode: str,
        *,
        target: str | None = None,
        artifact: str | None = None,
        depth: int | None = None,
        assume_bad: bool = False,
        judge: bool = False,
    ) -> EpisodeAttribution:
        """Who contributed to a result, who answers for it, and whose fault it was."""
        asked = given(target=target, artifact=artifact, depth=depth)
        path = episode_path(episode, "attribution")
        return self.get(path, assume_bad=assume_bad, judge=judge, **asked)

    def attribution_across(
        self,
        level: str = "agent",
        *,
        task: str | None = None,
        team: str | None = None,
        since: str | None = None,
        until: str | None = None,
        max_records: int | None = None,
        clock: ClockName | None = None,
    ) -> AttributionAcross:
        """Figures over many episodes, by agent, role, team or tool."""
        scope = given(
            task=task, team=team, since=since, until=until, clock=clock, max_records=max_records
        )
        return self.get("/v1/attribution", level=level, **scope)

    def value_lineage(self, episode: str, value: str, event: str | None = None) -> ValueLineage:
        """Where a value came from, and each step that held it."""
        return self.get(episode_path(episode, "lineage"), **given(value=value, event=event))

    def agreement(self, *, limit: int | None = None) -> ReviewerAgreement:
        """How often attribution had named the step that a reviewer then rejected."""
        return self.get("/v1/agreement", **given(limit=limit))

    def explain(
        self,
        episode: str | None = None,
        *,
        context: Context | None = None,
        failure_type: str | None = None,
    ) -> Explanation:
        """Explain an episode, which is recorded, or a context, from certified precedents."""
        asked = given(episode=episode, context=context, failure_type=failure_type)
        return self.post("/v1/explain", asked)

    def precedents(
        self,
        episode: str | None = None,
        *,
        context: Context | None = None,
        failure_type: str | None = None,
    ) -> Precedents:
        """The best certified episodes that are similar. `memory` says if it could be searched."""
        asked = given(episode=episode, context=context, failure_type=failure_type)
        return self.post("/v1/precedents", asked)

    def strategies(
        self, episode: str | None = None, *, context: Context | None = None
    ) -> Strategies:
        """The tool sequences tried on similar tasks, failures included."""
        return self.post("/v1/strategies", given(episode=episode, context=context))

    def explanations(
        self, episode: str | None = None, *, after: int | None = None
    ) -> Iterator[Explanation]:
        """The recorded explanations, oldest first. `after` is a record's index."""
        return self.pages("/v1/explanations", "explanations", episode=episode, after=after)

    def advice(self, episode: str) -> AdviceAnswer:
        """How a running episode stands, and after a failure the best precedent's recovery."""
        return self.get(episode_path(episode, "advice"))

    def gate(
        self,
        episode: str,
        output: object = None,
        *,
        status: Literal["ok", "error"] = "ok",
        cites: Artifacts | None = None,
    ) -> Verdict:
        """Put a result to the gate. The verdict is true only if it passed; without one, raise."""
        asked = proposal(episode, status, output, cites)
        return Verdict.from_json(self.post(episode_path(episode, "gate"), asked))

    @overload
    def packet(
        self, episode: str, *, view: _Whole = None, agent: str | None = None
    ) -> WholeView: ...

    @overload
    def packet(self, episode: str, *, view: str, agent: str | None = None) -> PacketView: ...

    def packet(
        self, episode: str, *, view: str | None = None, agent: str | None = None
    ) -> PacketView:
        return self.get(episode_path(episode, "packet"), view=view, agent=agent)

    def readiness(
        self,
        agent: str | None = None,
        *,
        since: str | None = None,
        until: str | None = None,
        episodes: int | None = None,
        clock: ClockName | None = None,
    ) -> Readiness:
        """What each agent records, and used but never declared, in the latest `episodes`."""
        return self.get(
            "/v1/readiness", agent=agent, since=since, until=until, clock=clock, episodes=episodes
        )

    def report(
        self,
        *,
        since: str | None = None,
        until: str | None = None,
        team: str | None = None,
        task: str | None = None,
        min_group: int | None = None,
        clock: ClockName | None = None,
    ) -> Report:
        """A period's figures, on the ledger's word. `deedlog report` audits the log as well."""
        scope = given(
            since=since, until=until, clock=clock, team=team, task=task, min_group=min_group
        )
        return self.get("/v1/report", **scope)

    def bundle(
        self, episode: str, *, with_causes: bool = False, withhold: str | Iterable[str] = ()
    ) -> bytes:
        """The episode's evidence, as the bytes of a file for `verify_bundle`."""
        params = {"with_causes": with_causes, "withhold": _as_list(withhold)}
        return self.request("GET", episode_path(episode, "bundle"), params=params).content

    def lineage(
        self,
        artifact: str,
        *,
        forward: bool = False,
        depth: int | None = None,
        limit: int | None = None,
        wait: bool = True,
    ) -> Lineage:
        """What an artifact came from, or with `forward` what it reached."""
        path = f"/v1/artifacts/{segment(artifact, 'the id of an artifact')}/lineage"
        return self.get(path, forward=forward, depth=depth, limit=limit, wait=wait)

    def prov(self, episode: str, format: str = "turtle") -> str:
        return self.request("GET", episode_path(episode, "prov"), params={"format": format}).text

    def sparql(self, query: str) -> SparqlResults:
        """The results of a SELECT or ASK query, as SPARQL JSON."""
        headers = {"Accept": "application/sparql-results+json"}
        return self.json(self.request("POST", "/sparql", data={"query": query}, headers=headers))


def _as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
