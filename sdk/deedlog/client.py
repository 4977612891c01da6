"""Asks a running ledger, over HTTP. Answers are the routes' JSON."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from deedlog import b64, merkle, strictjson
from deedlog.errors import Unavailable, VerificationFailed
from deedlog.notes import VerifierKey
from deedlog.paths import episode_path, segment
from deedlog.proofs import InclusionProof, verify_proof
from deedlog.receipts import Answer
from deedlog.records import Record
from deedlog.remote import RemoteLog
from deedlog.replay import current_key
from deedlog.transport import Transport


class Client(Transport):
    @property
    def log(self) -> RemoteLog:
        return RemoteLog(self)

    def publish(self, events: Iterable[Mapping[str, Any]] | bytes) -> Answer:
        """Record events, or a message body, and wait for the receipts. Some may be rejections."""
        body = events if isinstance(events, bytes) else b"\n".join(map(strictjson.dumps, events))
        headers = {"Content-Type": "application/json"}
        response = self.request(
            "POST", "/v1/events", content=body, headers=headers, accepted=(422,)
        )
        return Answer.from_json(self.json(response))

    def status(self) -> Any:
        return self.get("/v1/status")

    def settle(self, timeout: float = 120) -> Any:
        """Wait until every follower has caught up with the log, and return the status."""
        deadline = time.monotonic() + timeout
        while True:
            status = self.status()
            behind = [name for name, at in status["followers"].items() if at < status["size"]]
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
        return Record.from_json(self.get(f"/v1/records/{index}"))

    def proof(self, index: int) -> str:
        return self.log.proof(index)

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
        return [b64.decode(each, "a proof's hash", merkle.HASH_BYTES) for each in proof]

    def rejections(self) -> Iterator[Any]:
        return self.pages("/v1/rejections", "rejections")

    def episodes(self, **filters: Any) -> Iterator[Any]:
        return self.pages("/v1/episodes", "episodes", **filters)

    def episode(self, episode: str) -> Any:
        return self.get(episode_path(episode))

    def evaluation(self, episode: str) -> Any:
        return self.get(episode_path(episode, "evaluation"))

    def attribution(
        self,
        episode: str,
        *,
        target: str | None = None,
        depth: int | None = None,
        assume_bad: bool | None = None,
        **options: Any,
    ) -> Any:
        path = episode_path(episode, "attribution")
        return self.get(path, target=target, depth=depth, assume_bad=assume_bad, **options)

    def attribution_across(self, level: str = "agent", **filters: Any) -> Any:
        """Figures over many episodes, by agent, role, team or tool."""
        return self.get("/v1/attribution", level=level, **filters)

    def find(self, text: str, **period: Any) -> Iterator[Any]:
        """The episodes whose ids or content hold the text."""
        return self.pages("/v1/find", "episodes", text=text, **period)

    def lineage(self, artifact: str, *, forward: bool = False, **options: Any) -> Any:
        path = f"/v1/artifacts/{segment(artifact, 'the id of an artifact')}/lineage"
        return self.get(path, forward=forward, **options)

    def review(self, episode: str, status: str | None = None, **fields: Any) -> Any:
        """Record a verdict on an episode, or on its events named in `parents`."""
        return self.post(episode_path(episode, "reviews"), {"status": status, **fields})

    def bundle(
        self, episode: str, *, with_causes: bool = False, withhold: Iterable[str] = ()
    ) -> bytes:
        """The episode's evidence, as the bytes of a file for `verify_bundle`."""
        params = {"with_causes": with_causes, "withhold": list(withhold)}
        return self.request("GET", episode_path(episode, "bundle"), params=params).content

    def packet(self, episode: str, *, view: str | None = None, agent: str | None = None) -> Any:
        return self.get(episode_path(episode, "packet"), view=view, agent=agent)

    def explain(self, episode: str | None = None, *, context: str | None = None) -> Any:
        asked = {"episode": episode, "context": context}
        return self.post("/v1/explain", {name: v for name, v in asked.items() if v is not None})

    def prov(self, episode: str, format: str = "turtle") -> str:
        return self.request("GET", episode_path(episode, "prov"), params={"format": format}).text

    def sparql(self, query: str) -> Any:
        """The results of a SELECT or ASK query, as SPARQL JSON."""
        headers = {"Accept": "application/sparql-results+json"}
        return self.json(self.request("POST", "/sparql", data={"query": query}, headers=headers))
