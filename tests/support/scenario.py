"""A small ledger, made by the real writer, that holds every kind of evidence."""

from dataclasses import dataclass
from pathlib import Path

from deedlog.format import acts, b64, strictjson
from deedlog.format.charter import Charter
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog.log import about
from deedlog.policy import Policy
from deedlog.tlog.cosignatures import cosign, witness_key
from deedlog.tlog.notes import Note, VerifierKey
from deedlog_ledger.cosignatures import Cosignatures
from deedlog_ledger.custody.bundling import make_bundle
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from tests.support.logs import write_log

EPISODE = "refund/17 é"
BILLER = SigningKey(b"b" * 32)
WITNESS = SigningKey(b"w" * 32)
WITNESS_KEY = witness_key("audit.example/w1", WITNESS)


def step(id, agent="planner", episode=EPISODE, **fields):
    data = {"input": f"the content of {id}"}
    return {"episode": episode, "id": id, "type": "tool", "agent": agent, "data": data} | fields


@dataclass
class Ledger:
    path: Path

    @property
    def folder(self):
        return Folder(self.path)

    @property
    def log(self):
        return Reader(self.folder.database)

    @property
    def key(self):
        """The log's first key: what an auditor pinned on the first day."""
        return self.log.record(0).event.facts["log_key"]

    @property
    def origin(self):
        return Charter.read(self.log).origin

    @property
    def policy_text(self):
        return f"log {self.key}\nwitness w1 {WITNESS_KEY}\nquorum w1\n"

    @property
    def policy(self):
        return Policy.parse(self.policy_text)

    def write(self, *events, by=None):
        """`by` is a signing key, or the name of one of the ledger's own."""
        key = self.folder.key(by) if isinstance(by, str) else by
        write_log(self.path, [sign_event(e, key, self.origin) if key else e for e in events])
        return self

    def act(self, act, data=None):
        return self.write(act.event("tester", data), by="operator")

    def index(self, id, episode=EPISODE):
        return self.log.find(episode, id).index

    def erase(self, id, episode=EPISODE):
        index = self.index(id, episode)
        return self.act(acts.Erasure(indexes=((index, index),)), {"reason": "Ada asked for it"})

    def rotate(self):
        new = str(VerifierKey(self.origin, self.folder.next_key("log").public))
        signature = b64.encode(self.folder.key("log").sign(acts.handover_message(new)))
        return self.act(acts.Handover(log_key=new, signature=signature))

    def witness(self, time):
        note = Note.parse(self.log.checkpoint())
        cosigned = f"{note}{cosign(note.text, WITNESS_KEY.name, WITNESS, time)}"
        Cosignatures(self.folder, self.origin).add(WITNESS_KEY, cosigned)
        return self

    def bundle(self, *episodes, **options):
        made = make_bundle(self.folder, self.log, episodes or [EPISODE], **options)
        return strictjson.loads(strictjson.dumps(made))


def begun(path):
    return Ledger(Path(path)).write(
        {"episode": EPISODE, "id": "start", "type": "episode.started", "task": "refund"}
    )


def build(path):
    ledger = begun(path)
    ledger.write(step("price", episode="catalogue", generated=["price:17"]))
    ledger.write(step("plan", used=["price:17"], data={"n": 2**70, "text": "é\0\ud800😀"}))
    ledger.write(step("address"), step("other", episode="unrelated"))
    ledger.act(acts.AgentKey(agent="biller", key=b64.encode(BILLER.public)))
    ledger.write(step("refund", "biller", name="issue_refund"), by=BILLER)
    ledger.write(step("span", "biller"), by="bridge")
    ledger.act(acts.Revocation(key=b64.encode(BILLER.public)))
    ledger.write({"episode": EPISODE, "id": "end", "type": "episode.ended", "status": "ok"})
    ledger.witness(1_800_000_000).rotate().erase("address")
    quoted = [[ledger.index("refund")] * 2]
    conclusion = {"episode": about(EPISODE), "id": "why", "type": "explanation", "quotes": quoted}
    ledger.write(conclusion | {"data": {"text": "It used the content of refund"}}, by="explainer")
    return ledger.witness(1_800_000_060).write(step("later", episode="unrelated"))
