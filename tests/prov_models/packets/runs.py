"""An episode that passes every check, ways to spoil it, and a ledger that makes packets of it."""

from hashlib import sha256

from deedlog.format import strictjson
from deedlog.format.charter import Charter
from deedlog.format.statements import sign_event
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation import evaluations
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.gate.making import PacketBuilder
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.packets import views
from deedlog_models.packets.contents import PacketSubject
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.packets.resources import NO_FACTORS
from tests.support.concerns import refunded_twice

MARKER = "ZX-9-planted"
TERMS = {"id": "doc:terms", "sha256": sha256(b"terms").hexdigest()}


def tool(id, name, agent="biller", **fields):
    data = {"input": {"card": MARKER}, "output": f"paid with {MARKER}"}
    return {"id": id, "type": "tool", "agent": agent, "name": name, "data": data} | fields


def plan(id, *steps, agent="planner", **fields):
    return {"id": id, "type": "plan", "agent": agent, "steps": list(steps)} | fields


def review(episode, id, name=None, **fields):
    return {"episode": episode, "id": id, "type": "review", "agent": "ada", "name": name} | fields


def sound(name, *extra, task=None, cohort=None, status="ok", **changes):
    """`changes` are by event id: fields to set, or None to leave the event out."""
    reasons = {"rationale": "the order must be checked first", "rejected": ["refund at once"]}
    events = [
        {"id": "start", "type": "episode.started", "task": task}
        | {"data": {"goal": "Refund order 17", "cohort": cohort}},
        plan("plan", "look_up_order", "issue_refund", team="support", data=reasons),
        {"id": "find", "type": "retrieval", "agent": "planner", "name": "search"}
        | {"generated": [TERMS], "data": {"input": MARKER, "output": MARKER}}
        | {"usage": {"input_tokens": 1500, "output_tokens": 500}},
        tool("look", "look_up_order", used=[TERMS]),
        {"id": "note", "type": "memory", "agent": "biller", "generated": [f"memory:{name}"]}
        | {"data": {"value": MARKER}},
        {"id": "decide", "type": "decision", "agent": "biller", "confidence": 0.9}
        | {"cites": [TERMS], "data": {"text": f"Refund to the card {MARKER}"}},
        tool("pay", "issue_refund"),
        *extra,
        {"id": "end", "type": "episode.ended", "status": status, "data": {"output": MARKER}},
    ]
    kept = (each for each in events if changes.get(each["id"], {}) is not None)
    return [{"episode": name} | each | changes.get(each["id"], {}) for each in kept]


def cohort(task, name, ok, failed):
    runs = enumerate(["ok"] * ok + ["error"] * failed)
    return [
        {"episode": f"{task}-{name}-{number}"} | event
        for number, status in runs
        for event in (
            {"id": "s", "type": "episode.started", "task": task, "data": {"cohort": name}},
            {"id": "e", "type": "episode.ended", "status": status},
        )
    ]


VIOLATION = {"id": "rule", "type": "policy", "agent": "guard", "name": "limit", "status": "error"}
FAILING = {
    "completeness": sound("completeness", start={"data": None}, look={"data": None}),
    "integrity": sound("integrity", look={"used": [TERMS | {"sha256": "0" * 64}]}),
    "plan_agreement": sound("plan_agreement", pay={"name": "close_account"}),
    "citation_faithfulness": sound("citation_faithfulness", decide={"cites": [TERMS, "doc:x"]}),
    "policy_violations": sound("policy_violations", VIOLATION),
    "concerns": refunded_twice("concerns"),
    "parity": [
        *cohort("loan", "north", 20, 0),
        *cohort("loan", "south", 10, 10),
        *sound("parity", task="loan", cohort="south"),
    ],
}


class PacketLedger:
    """The real writer, evaluation and packet maker in one process."""

    def __init__(self, path):
        self.folder = Folder(path)
        self.writer = Writer(self.folder, "main")
        self.log = Reader(self.folder.database)
        self.key = Charter.read(self.log).log_key
        self.configure()

    def configure(self, policy="", **factors):
        rules = GatePolicy.parse(policy.encode())
        self.maker = PacketBuilder(self.log, self.log.proof, rules, NO_FACTORS | factors)

    def publish(self, events, signer=None, source="test"):
        if signer:
            events = [sign_event(each, self.folder.key(signer), self.key.name) for each in events]
        [receipts] = self.writer.append([(source, b"\n".join(map(strictjson.dumps, events)))])
        assert [each.reason for each in receipts if each.status == "rejected"] == []

    def conclude(self, *names):
        episodes, thresholds = Episodes(self.log), ThresholdHistory(self.log)
        earlier = {name: evaluations.RecordedEvaluation.latest(self.log, name) for name in names}
        due = [evaluation_event(self.log, episodes.get(n), thresholds, earlier[n]) for n in names]
        self.publish(due, "evaluator")
        self.publish([self.maker.due(name) for name in names], "explainer")

    def run(self, events):
        """Record the events, and return the facts of the packet of the last one's episode."""
        self.publish(events)
        self.conclude(name := events[-1]["episode"])
        return HeldPacket.holding(self.log, name).facts

    def view(self, name, view="developer", agent=None):
        return views.view(
            PacketSubject(self.log, name, HeldPacket.holding(self.log, name), agent), view
        )
