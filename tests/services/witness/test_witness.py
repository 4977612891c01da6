import shutil
import struct
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from deedlog.errors import Misconfigured, Unavailable, VerificationFailed
from deedlog.format import b64
from deedlog.keys import SigningKey, is_signed
from deedlog.policy import Policy, Witness
from deedlog.proofs import Checkpoint
from deedlog.tlog.cosignatures import cosigned_at
from deedlog.tlog.notes import Note, VerifierKey
from deedlog.tlog.witnessing import AddCheckpoint, check_witnesses
from deedlog_ledger.cosignatures import Cosignatures
from deedlog_ledger.folder import Folder
from deedlog_services.gateway.administration.witnessing import Collector
from deedlog_services.witness.cosigner import Cosigner
from deedlog_services.witness.server import create_app
from tests.support.scenario import WITNESS_KEY, Ledger, begun, step


@pytest.fixture
def young(tmp_path):
    return begun(tmp_path / "data")


@pytest.fixture
def start(young, tmp_path):
    return lambda: Cosigner(Folder(tmp_path / "w"), "w.example", [VerifierKey.parse(young.key)])


@pytest.fixture
def fork(young, tmp_path):
    return Ledger(shutil.copytree(young.path, tmp_path / "fork"))


def request(ledger, old):
    proof = ledger.log.prove_consistency(old, ledger.log.size()) if old else []
    return str(AddCheckpoint(old, proof, ledger.log.checkpoint())).encode()


def client(cosigner):
    return httpx.AsyncClient(transport=httpx.ASGITransport(create_app(cosigner)))


async def collect(ledger, cosigner, key=None):
    store = Cosignatures(ledger.folder, ledger.origin)
    async with client(cosigner) as http:
        witness = Witness(key or cosigner.key, "http://127.0.0.1/")
        await Collector(ledger.log, store, witness, http).collect()
    return [Checkpoint.unverified(note).size for note in store.latest()]


def test_a_cosignature_is_laid_out_as_the_specification_says(young, start):
    cosigner, before = start(), int(datetime.now(UTC).timestamp())
    reply = cosigner.add_checkpoint(request(young, 0))
    dash, name, encoded = reply.text.removesuffix("\n").split(" ")
    raw = b64.decode(encoded, "it", 4 + 8 + 64)
    time = int.from_bytes(raw[4:12], "big")
    text = young.log.checkpoint().split("\n\n")[0]
    assert (reply.status, dash, name, raw[:4]) == (200, "—", "w.example", cosigner.key.id)
    assert before <= time <= datetime.now(UTC).timestamp()
    assert is_signed(
        cosigner.key.public, f"cosignature/v1\ntime {time}\n{text}\n".encode(), raw[12:]
    )

    later = b64.encode(raw[:4] + (time + 1).to_bytes(8) + raw[12:])
    with pytest.raises(VerificationFailed, match="cosignature"):
        cosigned_at(Note.parse(f"{young.log.checkpoint()}— {name} {later}\n"), cosigner.key)


async def test_each_refusal_has_its_status(young, start, tmp_path):
    note = young.log.checkpoint()
    unsigned = Note.sign(Note.parse(note).text, young.origin, SigningKey())
    async with client(start()) as http:

        async def post(body):
            return await http.post("http://127.0.0.1/add-checkpoint", content=body)

        for body, status in (
            (b"\xff", 400),
            (f"old 00\n\n{note}", 400),
            (f"old 3\n\n{note}", 400),
            (request(begun(tmp_path / "other"), 0), 404),
            (f"old 0\n\n{unsigned}", 403),
            (f"old 0\n{b64.encode(bytes(32))}\n\n{note}", 422),
            (b"x" * 70_000, 413),
            (request(young, 0), 200),
            (request(young, 2), 200),
        ):
            assert (await post(body)).status_code == status, body
        stale = await post(request(young.write(step("a")), 0))
    assert (stale.status_code, stale.text) == (409, "2\n")
    assert stale.headers["content-type"] == "text/x.tlog.size"


def test_a_fork_is_refused_even_after_a_restart(young, fork, start, tmp_path):
    assert start().add_checkpoint(request(young.write(step("a")), 0)).status == 200
    assert start().add_checkpoint(request(fork, 0)).status == 409
    assert start().add_checkpoint(request(fork.write(step("b")), 3)).status == 422
    [proof] = (tmp_path / "w" / "forks").iterdir()
    assert proof.read_text().startswith(young.log.checkpoint())
    assert proof.read_text().endswith(fork.log.checkpoint())
    assert start().add_checkpoint(request(fork.write(step("c")), 3)).status == 422
    assert start().add_checkpoint(request(young.write(step("d")), 3)).status == 200


async def test_extension_lines_are_cosigned_and_monitors_are_served(tmp_path):
    key, origin = SigningKey(), "other.example/log"
    text = f"{origin}\n1\n{b64.encode(bytes(32))}\nTimestamp: 17\n"
    body = f"old 0\n\n{Note.sign(text, origin, key)}"
    empty = f"old 0\n\n{Note.sign(text.replace('1', '0', 1), origin, key)}"
    latest = f"http://127.0.0.1/{sha256(origin.encode()).hexdigest()}/checkpoint"
    start = partial(Cosigner, Folder(tmp_path), "w.example", [VerifierKey(origin, key.public)])
    async with client(start()) as http:
        assert (await http.get(latest)).status_code == 404
        assert (
            await http.post("http://127.0.0.1/add-checkpoint", content=empty)
        ).status_code == 422
        assert (await http.post("http://127.0.0.1/add-checkpoint", content=body)).status_code == 200
    async with client(again := start()) as http:
        served = Note.parse((await http.get(latest)).text)
    assert served.text == text
    assert cosigned_at(served, again.key)
    assert served.verify([VerifierKey(origin, key.public)])


def ml_dsa(name):
    """A key, and what signs a checkpoint with it as the specification lays that out."""
    private = MLDSA44PrivateKey.generate()
    key = VerifierKey(name, private.public_key().public_bytes_raw(), 6)

    def sign(tree, time):
        parts = [b"subtree/v1\n\0", bytes([len(name)]), name.encode(), struct.pack(">Q", time)]
        parts += [bytes([len(tree.origin)]), tree.origin.encode(), struct.pack(">QQ", 0, tree.size)]
        value = struct.pack(">Q", time) + private.sign(b"".join(parts) + tree.root)
        return f"— {name} {b64.encode(key.id + value)}\n"

    return key, sign


def test_an_ml_dsa_witness_counts_towards_a_quorum(young):
    key, sign = ml_dsa("pq.example/w")
    policy = Policy.parse(f"log {young.key}\nwitness pq {key}\nquorum pq\n")
    note = young.log.checkpoint()
    tree = Checkpoint.unverified(note)
    seen = check_witnesses([note + sign(tree, 1_700_000_000)], policy, tree.size)
    assert (seen.quorum_size, seen.sightings[0].time) == (tree.size, "2023-11-14T22:13:20Z")
    with pytest.raises(VerificationFailed, match="is not met"):
        check_witnesses([note + sign(tree, 0)], policy, tree.size)
    with pytest.raises(VerificationFailed, match="does not match"):
        check_witnesses([note + sign(replace(tree, size=1), 5)], policy, 1)


def test_a_log_may_sign_with_ml_dsa(tmp_path):
    key, sign = ml_dsa("pq.example/log")
    cosigner, tree = (
        Cosigner(Folder(tmp_path), "w.example", [key]),
        Checkpoint(key.name, 4, bytes(32)),
    )
    for text, signed, status in (
        (tree.text, replace(tree, size=5), 403),
        (f"{tree.text}added\n", tree, 403),
        (tree.text, tree, 200),
    ):
        assert (
            cosigner.add_checkpoint(f"old 0\n\n{text}\n{sign(signed, 0)}".encode()).status == status
        )


def test_a_witness_whose_memory_is_damaged_does_not_start(young, start, tmp_path):
    start().add_checkpoint(request(young, 0))
    next((tmp_path / "w" / "logs").iterdir()).write_text("")
    with pytest.raises(Misconfigured, match="damaged"):
        start()


async def test_the_collector_finds_where_the_witness_stands(young, start):
    cosigner = start()
    cosigner.add_checkpoint(request(young, 0))  # an answer that was lost
    assert await collect(young.write(step("a")), cosigner) == [3]
    assert await collect(young.write(step("b"), step("c")), cosigner) == [5]


async def test_the_collector_keeps_nothing_that_is_refused_or_false(young, fork, start):
    cosigner = start()
    with pytest.raises(VerificationFailed, match="not signed with the key in the policy"):
        await collect(young.write(step("a")), cosigner, WITNESS_KEY)
    with pytest.raises(VerificationFailed, match="has cosigned 3 records, and this log has 2"):
        await collect(fork, cosigner)
    for id in "bc":
        with pytest.raises(VerificationFailed, match="another history"):
            await collect(fork.write(step(id)), cosigner)
    assert Cosignatures(fork.folder, fork.origin).latest() == []
    with pytest.raises(Unavailable, match="403"):
        await collect(young.rotate(), cosigner)
