"""A real writer with no server, and the operator's acts as the gateway would send them."""

import re
from contextlib import closing, suppress

import zstandard

from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog.log import Selection, about
from deedlog_ledger.erasure.planning import ErasureTarget, plan_erasure
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.writing.writer import Writer


def step(id, episode="e", text=None, **fields):
    data = {"data": {"text": text}} if text else {}
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"} | data | fields


def start(episode, **data):
    return {"episode": episode, "id": "start", "type": "episode.started", "data": data}


def readings_of(stored):
    """These bytes, and what can be made of each Zstandard frame that begins among them."""
    yield stored
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), stored):
        with suppress(zstandard.ZstdError):
            inflater = zstandard.ZstdDecompressor().decompressobj()
            yield inflater.decompress(stored[frame.start() : frame.start() + (1 << 16)])


def files_with(root, *texts):
    """Every file under `root` that holds any of the texts, as it is or compressed."""
    found = []
    for path in root.rglob("*"):
        try:
            content = path.read_bytes() if path.is_file() else b""
        except FileNotFoundError:
            continue
        if any(text.encode() in held for held in readings_of(content) for text in texts):
            found.append(str(path.relative_to(root)))
    return found


class Operator:
    def __init__(self, root, store=None, url=None):
        self.folder = Folder(root, url and Server(url, "main"))
        self.open(store)
        self.pinned = self.writer.charter.log_keys[0]

    def open(self, store=None):
        self.writer = Writer(self.folder, "main", store=store)
        self.log = store or storage_of(self.folder).reader()

    def close(self):
        with closing(self.writer):
            self.log.close()

    def reopen(self):
        self.close()
        self.open()

    def send(self, *events):
        return self.writer.append([("test", b"\n".join(map(strictjson.dumps, events)))])[0]

    def put(self, *events):
        """Record events that must all be accepted, and return their indexes."""
        receipts = self.send(*events)
        assert [each.reason for each in receipts if each.status == "rejected"] == []
        return [each.index for each in receipts]

    def refusal(self, event):
        [receipt] = self.send(event)
        assert receipt.status == "rejected"
        return receipt.reason

    def signed(self, event, key):
        key = self.folder.key(key) if isinstance(key, str) else key
        return sign_event(event, key, self.writer.charter.origin)

    def order(self, act, **data):
        return self.signed(act.event("tester", data), "operator")

    def enact(self, act, **data):
        [receipt] = self.send(self.order(act, **data))
        assert receipt.status == "recorded", receipt.reason
        return receipt.id

    def plan(self, **target):
        return plan_erasure(self.log, ErasureTarget(**target))

    def carry_out(self, plan):
        for batch in plan.batches("request"):
            self.put(*map(self.order, batch))

    def erase(self, **target):
        self.carry_out(plan := self.plan(**target))
        return plan

    def conclusion(self, id, episode, text, *quotes):
        event = {"episode": about(episode), "id": id, "type": "explanation", "quotes": quotes}
        evidence = [{"episode": episode, "head": self.writer.size - 1}]
        return self.signed(event | {"evidence": evidence, "data": {"text": text}}, "explainer")

    def span(self, id, trace, text):
        event = {"episode": f"deedlog:trace:{trace}", "id": id, "type": "span"}
        return self.signed(event | {"data": {"text": text}}, "gateway")

    def bridged(self, id, episode, text, span):
        return self.signed(step(id, episode, text, evidence=[[span, span]]), "bridge")

    def texts(self):
        """The `text` of all content that is still there."""
        return {each.data["text"] for each in self.log.scan(Selection()) if "text" in each.data}

    def audit(self):
        return storage_of(self.folder).audit(self.pinned)
