"""What an operator can make who holds the ledger's keys and ignores its rules."""

import json
from dataclasses import replace

from deedlog.bundles import shown_event
from deedlog.format import acts, b64
from deedlog.format.records import Record, build_leaf
from deedlog.format.statements import parse_submission, sign_event
from deedlog.keys import SigningKey
from deedlog.log import LEDGER_EPISODE, Selection, about
from deedlog.proofs import Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note, VerifierKey
from deedlog.verify.heads import Contents, EpisodeHead, HeadNote
from tests.support.scenario import BILLER, EPISODE, step


class Forgery:
    """A copy of a ledger to add anything to. It can be audited, and bundled."""

    def __init__(self, ledger):
        self.ledger = ledger
        self.origin = ledger.origin
        self.key = ledger.folder.key("log")
        self.records = list(ledger.log.scan(Selection()))

    def add(self, event, by=None, origin=None, signature=None, **header):
        key = self.ledger.folder.key(by) if isinstance(by, str) else by
        given = parse_submission(sign_event(event, key, origin or self.origin) if key else event)
        given.signature = signature or given.signature
        chain = self.chain(given.event.episode)
        fields = {
            "index": len(self.records),
            "recorded_at": self.records[-1].header.recorded_at,
            "source": "operator",
            "seq": len(chain),
            "prev": chain[-1].hash.hex() if chain else None,
        }
        leaf = build_leaf(given, **fields | header)
        self.records.append(Record(len(self.records), leaf, given.salt, given.content))
        return self

    def chain(self, episode):
        return [each for each in self.records if each.event.episode == episode]

    def hashes(self, subtrees):
        def node(level, at):
            if level == 0:
                return self.records[at].hash
            return merkle.node_hash(node(level - 1, 2 * at), node(level - 1, 2 * at + 1))

        return [node(*each) for each in subtrees]

    def checkpoint(self):
        size = len(self.records)
        root = merkle.fold(self.hashes(merkle.subtrees(0, size)))
        return self.sign(Checkpoint(self.origin, size, root).text)

    def sign(self, text):
        return str(Note.sign(text, self.origin, self.key))

    def scan(self, selection):
        return iter(self.records[selection.start : selection.stop])

    def check_record(self, record, hashes):
        """It keeps nothing beside its records."""

    def check_rest(self, size, chains):
        """It keeps nothing beside its records."""

    def bundle(self, omit=()):
        names = (EPISODE, about(EPISODE), LEDGER_EPISODE)
        *parts, own = ([r for r in self.chain(name) if r.index not in omit] for name in names)
        contents = Contents(
            heads=[
                EpisodeHead(episode=name, leaf_hash=part[-1].hash.hex() if part else None)
                for name, part in zip(names, parts, strict=False)
            ],
            acts=[each.index for each in own],
            withheld=[],
            members={},
        )
        note, size = self.checkpoint(), len(self.records)
        return {
            "v": 1,
            "episode": EPISODE,
            "checkpoint": note,
            "head": self.sign(HeadNote(Checkpoint.unverified(note), contents).text),
            "records": [
                each.to_json()
                | {"event": shown_event(each)}
                | {
                    "proof": [
                        *map(b64.encode, merkle.prove_inclusion(each.index, size, self.hashes))
                    ]
                }
                for each in sorted([*parts[0], *parts[1], *own], key=lambda each: each.index)
            ],
        }


def forgeries(ledger):
    """Logs whose tree and checkpoint are sound: each with its name, and a part of the refusal."""

    def fresh():
        return Forgery(ledger)

    stranger, new, late = SigningKey(b"s" * 32), step("new"), step("new", "biller")
    verdict = {"episode": about(EPISODE), "id": "new", "type": "evaluation", "facts": {"pei": 1}}
    yield "an unsigned event for an agent with a key", fresh().add(late), "must sign"
    yield "an agent's event under another's key", fresh().add(late, stranger), "must sign"
    backdated = late | {"time": "2001-01-01T00:00:00Z"}
    yield "a revoked key, backdated", fresh().add(backdated, BILLER), "revoked"
    yield "a false signature", fresh().add(new, stranger, signature=bytes(64)), "signature"
    yield "another ledger's statement", fresh().add(new, stranger, "other"), "another ledger"
    yield "a conclusion that nobody signed", fresh().add(verdict), "reserved"
    yield "a conclusion by the wrong service", fresh().add(verdict, "explainer"), "reserved"
    yield "a leaf with another index", fresh().add(new, index=3), "number 3"
    yield "a chain that skips", fresh().add(new, seq=99), "number 99"
    yield "a chain that does not link", fresh().add(new, prev="0" * 64), "before it"
    early = "2001-01-01T00:00:00.000000Z"
    yield "a clock that goes back", fresh().add(new, recorded_at=early), "time"

    hidden = fresh().add(new)
    hidden.records[-1] = replace(hidden.records[-1], salt=None, content=None)
    yield "content gone with no erasure", hidden, "missing"

    index = ledger.index("plan")
    kept = fresh().add(acts.Erasure(indexes=((index, index),)).event("x"), "operator")
    yield "an erasure that was not carried out", kept, str(index)

    newer = fresh().add(new)
    leaf = newer.records[-1].leaf.replace(b'"v":1', b'"v":2')
    newer.records[-1] = replace(newer.records[-1], leaf=leaf)
    yield "a leaf of an unknown format", newer, "format"

    key = str(VerifierKey(ledger.origin, stranger.public))
    vouched = b64.encode(stranger.sign(acts.handover_message(key)))
    seized = fresh().add(acts.Handover(log_key=key, signature=vouched).event("x"), "operator")
    seized.key = stranger
    yield "a handover that the old key did not sign", seized, "vouched"

    impostor = fresh()
    impostor.key = stranger
    yield "a checkpoint under an unknown key", impostor, "trusted key"

    def recreated(**facts):
        forgery = fresh()
        created = json.loads(forgery.records[0].statement_bytes)
        del created["commitment"]
        given = parse_submission(created | {"facts": created["facts"] | facts})
        leaf = forgery.records[0].leaf.partition(b"\n")[0] + b"\n" + given.statement
        forgery.records = [Record(0, leaf, given.salt, given.content)]
        return forgery

    twin = recreated(log_key=key).add(new)
    twin.key = stranger
    yield "a whole log of the same name, with its own key", twin, "your key"

    borrowed = recreated(
        origin="other", log_key=str(VerifierKey(ledger.origin, fresh().key.public))
    )
    yield "a log that poses as another to its agents", borrowed.add(new, BILLER, "other"), "origin"
