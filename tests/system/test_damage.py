"""Projections that are missing or damaged."""

import shutil
from contextlib import suppress

from deedlog.errors import Unavailable
from tests.support.harness import Running, eventually
from tests.support.month import refund
from tests.support.tokens import event
from tests.support.traces import request

CALLS = "SELECT (COUNT(*) AS ?n) { ?call a dl:ToolCall }"


def answers(ledger):
    client = ledger.client
    status = client.settle()
    assert not status["failures"]
    return (
        client.sparql(CALLS)["results"]["bindings"][0]["n"]["value"],
        client.lineage("doc"),
        [each["episode"] for each in client.episodes()],
        [each["episode"] for each in client.precedents(context="Refund ORD-1")["precedents"]],
        status["size"],
    )


def answers_again(ledger, expected):
    with suppress(Unavailable):
        return not ledger.client.status()["down"] and answers(ledger) == expected


def overwrite(path):
    path.write_bytes(b"\xa5" * path.stat().st_size)


def test_a_missing_or_damaged_projection_is_rebuilt_with_a_warning(tmp_path):
    kept = tmp_path / "data" / "projections"
    with Running(tmp_path / "data", only=None) as ledger:
        for trace in map(refund, range(4)):
            ledger.client.post("/v1/traces", request(trace.spans))
            ledger.client.settle()
            ledger.client.review(trace.name, "ok")
        ledger.publish([event("e", n, generated=["doc"]) for n in range(72)])
        before = answers(ledger)
        assert before[0] == "80" and before[3]

    shutil.rmtree(kept / "graph/store")
    overwrite(kept / "bridge/runs.db")
    (kept / "evaluator/memory.db").unlink()
    (kept / "explainer/links/links.db").write_bytes(b"")
    with (kept / "summaries/rows.db").open("r+b") as file:
        file.truncate(8192)
    with ledger:
        assert answers(ledger) == before
        assert ledger.output.read_text().count("is being rebuilt from the log") == 5

        # While it runs, and where only reading a block can tell.
        for table in (kept / "graph/store").glob("*.sst"):
            with table.open("r+b") as file:
                file.write(b"\xa5" * 64)
        ledger.publish([event("e", "more", "message")])
        before = (*before[:-1], before[-1] + 1)
        eventually(
            lambda: (
                answers_again(ledger, before) and "graph is damaged" in ledger.output.read_text()
            )
        )
