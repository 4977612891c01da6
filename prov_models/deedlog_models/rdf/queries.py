"""The named queries. Each runs as it stands; a parameter narrows the variable of its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import dedent

from deedlog.errors import InvalidInput, NotFound
from deedlog.events import check_name
from deedlog_models.episodes.sources import FETCHES
from deedlog_models.rdf.terms import EVENT_CLASSES, literal


@dataclass(frozen=True)
class NamedQuery:
    """A ready-made SPARQL query, with the parameters by which it can be narrowed."""

    name: str
    description: str
    parameters: tuple[str, ...]  # variables that every row binds, outside any OPTIONAL
    query: str

    def bind(self, values: Mapping[str, str]) -> str:
        """The query's text, with each value in it as one string literal."""
        clauses = ""
        for name, value in values.items():
            if name not in self.parameters:
                raise InvalidInput(
                    f"the query {self.name} has no parameter {name[:64]!r}; "
                    f"it has {', '.join(self.parameters)}"
                )
            try:
                clauses += f" VALUES ?{name} {{ {literal(check_name(value))} }}"
            except InvalidInput as error:
                raise InvalidInput(f"the parameter {name!r} {error}") from None
            if not re.search(rf"[?$]{name}\b", self.query):
                raise InvalidInput(f"the query has no variable ?{name} to narrow")
        # On the brace's own line, so that a mistake is reported at the line that its author sees.
        where = re.search(r"(?i:\bwhere\s*)\{", self.query) or re.search(r"\{|$", self.query)
        position = where.end() if where else 0
        return self.query[:position] + clauses + self.query[position:]


def _query(name: str, description: str, parameters: str, text: str) -> NamedQuery:
    """In `text`, `GUESSED(?step a b)` is true if that event's publisher guessed field a or b."""

    def guessed(match: re.Match[str]) -> str:
        step, *fields = match[1].split()
        names = ", ".join(f'"{field}"' for field in fields)
        return f"EXISTS {{ {step} dl:inferredField ?field FILTER (?field IN ({names})) }}"

    text = re.sub(r"GUESSED\((.*?)\)", guessed, dedent(text).lstrip())
    return NamedQuery(name, description, tuple(parameters.split()), text)


# MINUS, because Oxigraph evaluates NOT EXISTS anew for each row, in quadratic time.
_FETCHED = "\n            UNION ".join(
    f"{{ ?version {path} ?fetch . ?fetch a {EVENT_CLASSES[type]} }}"
    for type, fields in FETCHES.items()
    for path in map({"used": "^prov:used", "generated": "prov:wasGeneratedBy"}.get, fields)
)
_ALL = (
    _query(
        "responsible",
        "Who produced each version of an artifact, with a row for each agent or person on whose "
        "behalf it was done, up the chain of handoffs.",
        "artifact",
        """
        SELECT ?artifact ?episode ?event ?agent ?role ?team ?on_behalf_of
          (IF(?guessed, "inferred", COALESCE(MAX(?how), "recorded")) AS ?basis) ?index
        WHERE {
          ?thing rdfs:label ?artifact ; a dl:Artifact .
          ?version prov:specializationOf ?thing ; prov:wasGeneratedBy ?step .
          ?step dl:id ?event ; dl:index ?index ; dl:episode/rdfs:label ?episode .
          OPTIONAL { ?step dl:agent/rdfs:label ?agent }
          OPTIONAL { ?step dl:role/rdfs:label ?role }
          OPTIONAL { ?step dl:team/rdfs:label ?team }
          BIND (GUESSED(?step generated agent role team) AS ?guessed)
          OPTIONAL {
            { { ?step dl:onBehalfOf ?principal BIND (?step AS ?said) }
              UNION
              { ?step dl:handoff+ ?said . ?said dl:agent|dl:onBehalfOf ?principal }
              BIND (IF(GUESSED(?said agent on_behalf_of), "inferred", "recorded") AS ?how) }
            UNION
            { ?step (dl:handoff|dl:inferredHandoff)+/(dl:agent|dl:onBehalfOf) ?principal
              BIND ("inferred" AS ?how) }
            ?principal rdfs:label ?on_behalf_of
            FILTER (?on_behalf_of != ?agent)
          }
        }
        GROUP BY ?artifact ?episode ?event ?agent ?role ?team ?on_behalf_of ?guessed ?index
        ORDER BY ?index ?on_behalf_of
        """,
    ),
    _query(
        "role-activity",
        "Everything that was done in a role.",
        "role episode",
        """
        SELECT ?role ?episode ?event ?kind ?name ?agent ?status ?basis ?index
        WHERE {
          ?capacity rdfs:label ?role ; a prov:Role .
          ?step dl:role ?capacity ; dl:id ?event ; dl:index ?index ; a ?kind ;
            dl:agent/rdfs:label ?agent ; dl:episode/rdfs:label ?episode .
          FILTER (?kind NOT IN (prov:Activity, dl:Step))
          OPTIONAL { ?step dl:name ?name }
          OPTIONAL { ?step dl:status ?status }
          BIND (IF(GUESSED(?step type name agent role status), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index
        """,
    ),
    _query(
        "team-handoffs",
        "Handoffs from an agent of one team to an agent of another.",
        "from_team to_team episode",
        """
        SELECT ?episode ?event ?from_agent ?from_team ?to_agent ?to_team ?basis ?index
        WHERE {
          ?delegation dl:toTeam/rdfs:label ?to_team ; prov:hadActivity ?step .
          ?receiver prov:qualifiedDelegation ?delegation ; rdfs:label ?to_agent .
          ?step dl:id ?event ; dl:index ?index ; dl:episode/rdfs:label ?episode ;
            dl:agent/rdfs:label ?from_agent ; dl:team/rdfs:label ?from_team .
          FILTER (?from_team != ?to_team)
          BIND (IF(GUESSED(?step type to agent team), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index ?to_agent
        """,
    ),
    _query(
        "tool-failures",
        "Calls and failures by tool and team, where any call failed, and how many of those "
        "failures rest on a guess.",
        "tool",
        """
        SELECT ?tool ?team (SUM(IF(?status = "error", 1, 0)) AS ?failures) (COUNT(*) AS ?calls)
          (SUM(IF(?status = "error" && ?guessed, 1, 0)) AS ?inferred)
        WHERE {
          ?call dl:tool/rdfs:label ?tool ; dl:status ?status .
          FILTER NOT EXISTS { ?call dl:errorType "call_declined" }
          FILTER NOT EXISTS { ?call dl:errorType "call_stopped" }
          OPTIONAL { ?call dl:team/rdfs:label ?team }
          BIND (GUESSED(?call name status team) AS ?guessed)
        }
        GROUP BY ?tool ?team
        HAVING (SUM(IF(?status = "error", 1, 0)) > 0)
        ORDER BY DESC(?failures) ?tool ?team
        """,
    ),
    _query(
        "policy-blocks",
        "Policies that were violated or that blocked, and the event that cleared each, if any.",
        "episode agent",
        """
        SELECT ?episode ?event ?policy ?agent ?team ?cleared_by ?basis ?index
        WHERE {
          ?check a dl:PolicyCheck ; dl:status "error" ; dl:id ?event ; dl:index ?index ;
            dl:agent/rdfs:label ?agent ; dl:episode/rdfs:label ?episode .
          OPTIONAL { ?check dl:name ?policy }
          OPTIONAL { ?check dl:team/rdfs:label ?team }
          OPTIONAL { ?check dl:recoveredBy/dl:id ?cleared_by }
          BIND (IF(GUESSED(?check type name status agent team), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index
        """,
    ),
    _query(
        "unreviewed-decisions",
        "Decisions that no person's verdict names as a parent.",
        "episode agent",
        """
        SELECT ?episode ?event ?agent ?team ?confidence ?basis ?index
        WHERE {
          ?decision a dl:Decision ; dl:id ?event ; dl:index ?index ;
            dl:agent/rdfs:label ?agent ; dl:episode/rdfs:label ?episode .
          OPTIONAL { ?decision dl:team/rdfs:label ?team }
          OPTIONAL { ?decision dl:confidence ?confidence }
          MINUS { ?review dl:judges ?decision ; dl:agent/a prov:Person }
          BIND (IF(GUESSED(?decision type agent team), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index
        """,
    ),
    _query(
        "shared-memory",
        "Memory that one agent wrote and another read.",
        "key writer reader",
        """
        SELECT ?key ?writer ?written_in ?write ?reader ?read_in ?read ?basis ?index
        WHERE {
          ?writing a dl:MemoryAccess ; dl:id ?write ;
            dl:agent/rdfs:label ?writer ; dl:episode/rdfs:label ?written_in .
          ?version prov:wasGeneratedBy ?writing ; rdfs:label ?key .
          ?reading prov:used ?version ; dl:id ?read ; dl:index ?index ;
            dl:agent/rdfs:label ?reader ; dl:episode/rdfs:label ?read_in .
          FILTER (?writer != ?reader)
          BIND (IF(EXISTS { ?reading dl:inferredUse ?version }
            || GUESSED(?reading agent)
            || GUESSED(?writing type agent generated), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index ?key
        """,
    ),
    _query(
        "unretrieved-citations",
        "Citations of an artifact that no successful retrieval or tool call of that episode "
        "used or generated, and no memory step read. The graph holds no digest of a citation.",
        "episode artifact",
        """
        SELECT ?episode ?event ?agent ?artifact ?basis ?index
        WHERE {
          ?step dl:cites ?cited ; dl:id ?event ; dl:index ?index ; dl:episode ?run .
          ?cited rdfs:label ?artifact .
          ?run rdfs:label ?episode .
          OPTIONAL { ?step dl:agent/rdfs:label ?agent }
          MINUS { ?step a dl:Review }
          MINUS {
            ?version prov:specializationOf ?cited .
            FETCHED
            ?fetch dl:episode ?run ; dl:status "ok" .
          }
          BIND (IF(GUESSED(?step cites agent), "inferred", "recorded") AS ?basis)
        }
        ORDER BY ?index ?artifact
        """.replace("FETCHED", _FETCHED),
    ),
    _query(
        "findings",
        "Missing parents, cycles and backward clocks.",
        "episode kind",
        """
        SELECT ?episode ?kind ?event ?other ?index
        WHERE {
          ?run dl:finding ?finding ; rdfs:label ?episode .
          ?finding dl:kind ?kind ; dl:about ?step ; dl:other/(dl:id|dl:missingId) ?other .
          ?step dl:id ?event ; dl:index ?index .
        }
        ORDER BY ?index ?kind ?other
        """,
    ),
    _query(
        "steps-by-agent",
        "How many steps each agent took, in how many episodes, and in how many of those steps the "
        "agent is a guess.",
        "agent",
        """
        SELECT ?agent (COUNT(*) AS ?steps) (COUNT(DISTINCT ?run) AS ?episodes)
          (SUM(IF(?guessed, 1, 0)) AS ?inferred)
        WHERE {
          ?step a dl:Step ; dl:agent/rdfs:label ?agent ; dl:episode ?run .
          BIND (GUESSED(?step agent) AS ?guessed)
        }
        GROUP BY ?agent
        ORDER BY DESC(?steps) ?agent
        """,
    ),
)
QUERIES = {query.name: query for query in _ALL}


def named(name: str) -> NamedQuery:
    if name not in QUERIES:
        raise NotFound(f"there is no named query {name[:64]!r}; there are {', '.join(QUERIES)}")
    return QUERIES[name]
