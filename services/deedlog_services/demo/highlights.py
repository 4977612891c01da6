"""What the ledger makes of the runs. Each part is its answer to a question that anyone can ask."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from deedlog import Client, verify_proof
from deedlog.log import Selection, Tag
from deedlog.proofs import InclusionProof
from deedlog_services.demo.teams import DemoRun
from deedlog_services.runtime.output import print_table, say

TEMPLATES = ("recovery", "drift", "success", "uncertain")
QUERY = """\
PREFIX dl: <urn:deedlog:vocab:>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
SELECT ?team ?role ?tool (COUNT(*) AS ?failures) WHERE {
  ?call dl:status "error" ; dl:tool/rdfs:label ?tool ;
        dl:role/rdfs:label ?role ; dl:team/rdfs:label ?team .
} GROUP BY ?team ?role ?tool ORDER BY DESC(?failures) ?tool LIMIT 4
"""


def gather(client: Client, runs: Sequence[DemoRun], key: str) -> dict[str, Any]:
    """Ask the ledger for everything that the demo shows about these runs."""
    client.settle()
    # A person asks about a quiet run. All other explanations were raised as the agents worked.
    client.explain(next((run for run in reversed(runs) if not run.problem.fault), runs[-1]).episode)
    size = client.settle()["size"]
    evaluations = client.log.scan(Selection(tag=Tag.type("evaluation"), content=False))
    certified = {
        record.event.episode: (record.event.facts or {})["certified"] for record in evaluations
    }
    explanations = list(client.explanations())
    latest = {explanation["template"]: explanation for explanation in explanations}
    crossing = _crossing(client, runs)
    attribution = crossing["attribution"] if crossing else client.attribution(runs[-1].episode)
    fault = attribution["fault"]
    answer = client.sparql(QUERY)
    return {
        "problems": len(runs),
        "solved": sum(run.solved for run in runs),
        "advised": sum(run.advised for run in runs),
        "certified": sum(certified.values()),
        "records": size,
        "failure": crossing and crossing["failure"],
        "attribution": attribution,
        "templates": dict(Counter(explanation["template"] for explanation in explanations)),
        "triggers": dict(Counter(explanation["trigger"] for explanation in explanations)),
        "explanations": [latest[name] for name in TEMPLATES if name in latest],
        "sparql": {
            "query": QUERY,
            "rows": [
                {name: row[name]["value"] for name in answer["head"]["vars"]}
                for row in answer["results"]["bindings"]
            ],
        },
        "proof": _proof(client, fault["index"] if fault else size - 1, key),
    }


def show(found: dict[str, Any]) -> None:
    """Print what `gather` found."""
    say(
        f"\n{found['solved']} of {found['problems']} deliveries were solved, {found['advised']} "
        f"took a precedent's advice, and {found['certified']} are certified.\n"
        f"The ledger holds {found['records']:,} records."
    )
    _show_attribution(found["attribution"], found["failure"])

    counts = ", ".join(f"{found['templates'].get(name, 0)} {name}" for name in TEMPLATES)
    say(f"\nHas this worked before?  Explanations recorded: {counts}.")
    for explanation in found["explanations"]:
        say(f"\n  {explanation['template']}, in {explanation['episode']}:")
        _paragraph(explanation["text"], "    ")

    say("\nWhich tools fail most?  A SPARQL query over the W3C PROV graph:\n")
    rows = (row.values() for row in found["sparql"]["rows"])
    print_table(
        ("  team", "role", "tool", "failures"), ([f"  {team}", *rest] for team, *rest in rows)
    )

    proof = found["proof"]
    say("\nCan it be proved?")
    _paragraph(
        f"Verified: record {proof['index']} is in the log. Its {proof['hashes']} proof hashes lead "
        f"to the root of {proof['size']:,} records, signed with this key:",
        "  ",
    )
    say(f"  {proof['key']}")


def _crossing(client: Client, runs: Sequence[DemoRun]) -> dict[str, Any] | None:
    """The first run in which a call of one team failed, and the fault lies with the other."""
    for run in runs:
        if not run.solved and (fault := (answer := client.attribution(run.episode))["fault"]):
            for harm in answer["unrecovered"]:
                if harm["tool"] and harm["team"] != fault["team"]:
                    return {"failure": harm, "attribution": answer}
    return None


def _proof(client: Client, index: int, key: str) -> dict[str, Any]:
    record, proof = client.verified_record(index, key), client.proof(index)
    size = verify_proof(proof, record.leaf, key).size
    hashes = len(InclusionProof.parse(proof).hashes)
    return {"index": index, "size": size, "hashes": hashes, "key": key, "text": proof}


def _show_attribution(answer: dict[str, Any], failure: dict[str, Any] | None) -> None:
    say(f"\nWho is responsible?  {answer['episode']} ended {answer['outcome']}.")
    if failure:
        say(
            f"  Seen in team {failure['team']}: the {failure['role']}'s {failure['tool']} "
            f"failed with {failure['error_type']}."
        )
    if fault := answer["fault"]:
        say(f"  Traced to team {fault['team']}, role {fault['role']} ({fault['basis']} fault):")
        _paragraph(fault["reason"], "    ")
    shares = ", ".join(f"{team['name']} {team['share']:.0%}" for team in answer["teams"])
    say(f"  Share of the work, which is not blame: {shares}.")


def _paragraph(text: str, indent: str) -> None:
    filled = textwrap.fill(text, 96 - len(indent), break_on_hyphens=False)
    say(textwrap.indent(filled, indent))
