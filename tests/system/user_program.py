"""A user's program, written as the manual shows. It prints what it was told, as JSON."""

import json
import sys
from base64 import b64encode
from pathlib import Path

from deedlog import Client, NotFound, Recorder, SigningKey, artifact, verify_bundle

folder, client, key = Path(sys.argv[1]), Client(), SigningKey()
client.register_key(b64encode(key.public).decode(), agent="biller")
terms = artifact("doc:terms", "Refunds within 30 days")

with Recorder("old", key={"biller": key}, log_key=client.key(), outbox=folder) as recorder:
    for name in ("good", "bad"):
        with recorder.episode(name, goal="Refund order 17", task="refund", optimal_steps=1) as run:
            run.agent("planner", team="support").plan(["refund"], rationale="it was asked for")
            biller = run.agent("biller", role="executor", team="billing")
            biller.retrieval("search", "terms", output="30 days", generated=[terms])
            with biller.tool("refund", {"order": 17}, used=[terms]) as call:
                call.end("done") if name == "good" else call.fail("declined", "card")
            advice, verdict = run.advice(), run.gate("Refunded", cites=[terms])
            run.end("ok" if name == "good" else "error", output=name)
    receipts = recorder.flush()

client.review("bad", "error", reason="No refund", agent="ada")
client.settle()
[refused] = client.publish(
    {"episode": "bad", "id": "forged", "type": "tool", "agent": "biller"}
).receipts
try:
    client.episode("none")
except NotFound as error:
    missing = str(error)
record = client.verified_record(receipts[-1].index, client.key())
(folder / "bundle.json").write_bytes(client.bundle("bad"))
(folder / "packet.json").write_text(json.dumps(client.packet("good", view="auditor")))
bundle = verify_bundle((folder / "bundle.json").read_bytes(), client.key())
told = {
    "last": record.event.type,
    "refused": refused.status,
    "missing": missing,
    "advice": advice.failure_type,
    "gate": verdict.index is not None,
    "outcomes": {each["episode"]: each["outcome"] for each in client.episodes()},
    "certified": client.evaluation("good")["certified"],
    "fault": client.attribution("bad")["fault"]["tool"],
    "precedents": [
        it["episode"] for it in client.precedents(context="Refund order 17")["precedents"]
    ],
    "reached": client.lineage("doc:terms", forward=True)["agents"],
    "asked": client.sparql("ASK { ?call a dl:ToolCall }")["boolean"],
    "signers": sorted({each["signer"] for each in bundle.to_json()["records"] if each["signer"]}),
}
print(json.dumps(told))
