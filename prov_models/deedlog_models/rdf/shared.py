"""What has one IRI in every episode: agents, tools, models, teams, roles, policies, artifacts."""

from deedlog.events import Artifact
from deedlog.log import Log, Selection, Tag
from deedlog_models.analysis.reads import Reads, noting
from deedlog_models.rdf.terms import TYPE, Triple, iri, literal

AGENT_CLASSES = {"person": "prov:Person", "software": "prov:SoftwareAgent"}
_CLASSES = {
    "agent": ("dl:Agent", "prov:Agent"),
    "tool": ("dl:Tool", "prov:SoftwareAgent", "prov:Agent"),
    "model": ("dl:Model", "prov:SoftwareAgent", "prov:Agent"),
    "team": ("dl:Team", "prov:Organization", "prov:Agent"),
    "role": ("prov:Role",),
    "policy": ("dl:Policy", "prov:Entity"),
    "artifact": ("dl:Artifact", "prov:Entity"),
}
_REMEMBERED_AGENTS = 10_000


class AgentKinds:
    """Whether each agent is a person or software, by its latest declaration that says.

    `log` may be replaced by a longer view of the same log; no declaration is then read twice.
    """

    def __init__(self, log: Log) -> None:
        self.log = log
        self._known: dict[str, tuple[int, str | None]] = {}

    def of(self, agent: str) -> str | None:
        start, kind = self._known.get(agent, (0, None))
        if start < (size := self.log.size()):
            latest = Selection(start, tag=Tag.declared(agent), reverse=True, content=False, limit=8)
            # A declaration settles the class in all episodes at once, so none depends on this read.
            with noting(Reads.at(size)):
                kinds = (record.event.kind for record in self.log.scan(latest))
                kind = next(filter(None, kinds), kind)
            if len(self._known) >= _REMEMBERED_AGENTS:
                self._known.clear()
            self._known[agent] = size, kind
        return kind


class SharedTriples:
    """Gives out the IRIs that episodes share, and collects the triples that describe them."""

    def __init__(self, kinds: AgentKinds) -> None:
        self.triples: dict[Triple, None] = {}
        self._kinds = kinds
        self._iris: dict[tuple[str, str], str] = {}

    def add(self, subject: str, predicate: str, value: str) -> None:
        self.triples[subject, predicate, value] = None

    def named(self, kind: str, name: str) -> str:
        if (subject := self._iris.get((kind, name))) is None:
            subject = self._iris[kind, name] = iri(kind, name)
            for rdf_class in _CLASSES[kind]:
                self.add(subject, TYPE, rdf_class)
            self.add(subject, "rdfs:label", literal(name))
            if kind == "agent" and (declared := self._kinds.of(name)):
                self.add(subject, TYPE, AGENT_CLASSES[declared])
        return subject

    def actor(self, name: str, kind: str | None) -> str:
        """An agent that acted. `kind` is what its episode says; a declaration outweighs that."""
        agent = self.named("agent", name)
        if kind and not self._kinds.of(name):
            self.add(agent, TYPE, AGENT_CLASSES[kind])
        return agent

    def artifact(self, artifact: Artifact) -> str:
        subject = self.named("artifact", artifact.id)
        if artifact.uri is not None:
            self.add(subject, "dl:uri", literal(artifact.uri))
        return subject

    def external(self, artifact: Artifact) -> str:
        """A version that something used, and that no recorded event produced."""
        subject = iri("external", *filter(None, (artifact.id, artifact.sha256)))
        for rdf_class in ("dl:ExternalVersion", "dl:Version", "prov:Entity"):
            self.add(subject, TYPE, rdf_class)
        self.add(subject, "rdfs:label", literal(artifact.id))
        self.add(subject, "prov:specializationOf", self.artifact(artifact))
        if artifact.sha256:
            self.add(subject, "dl:sha256", literal(artifact.sha256))
        return subject
