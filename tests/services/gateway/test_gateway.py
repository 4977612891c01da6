import gzip
import json

import httpx
import pytest

from deedlog.errors import InvalidInput, NotFound
from deedlog.format import b64
from deedlog.log import Selection
from deedlog.proofs import verify_checkpoint, verify_proof
from deedlog.tlog import merkle


def step(episode, id=1, **fields):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"} | fields


@pytest.fixture
def http(core):
    with httpx.Client(base_url=core.url, trust_env=False, timeout=120) as client:
        yield client


@pytest.mark.parametrize("name", ["a/b", "a/evaluation", "50%25 ?#", "../x", "日本 語", "a+b\\"])
def test_any_name_can_be_asked_for(core, name):
    [receipt] = core.publish([step(name, data={"input": 10**40})])
    found = core.client.episode(name)
    assert (found["episode"], found["outcome"], found["agents"]) == (name, "unknown", ["a"])
    assert found["events"] == [step(name, "1", data={"input": 10**40}, index=receipt.index)]


def test_a_rejection_is_a_422_and_is_kept(core, http):
    response = http.post("/v1/events", json=[step("422"), step("422", 2, typo=1)])
    assert response.status_code == 422
    assert [each["status"] for each in response.json()["receipts"]] == ["recorded", "rejected"]
    [kept] = [each for each in core.client.rejections() if each["episode"] == "422"]
    assert (kept["source"], kept["id"]) == ("http", "2")


def test_a_body_larger_than_a_bus_message_keeps_its_order(core):
    sizes = [3, 3, 9, 3, 3]
    lines = [
        json.dumps(step("large", n, data={"output": "x" * (size << 20)})).encode()
        for n, size in enumerate(sizes)
    ]
    receipts = core.client.publish(b"\n".join([*lines[:2], b"{oops", *lines[2:]])).receipts
    assert [each.id for each in receipts] == ["0", "1", None, "2", "3", "4"]
    assert [each.status == "recorded" for each in receipts] == [1, 1, 0, 0, 1, 1]
    assert "4 MiB" in receipts[3].reason
    assert len(core.client.log.episode("large")) == 4


def test_gzip_is_read_and_its_limit_counts_after_decompression(http):
    def post(body):
        return http.post("/v1/events", content=body, headers={"Content-Encoding": "gzip"})

    packed = gzip.compress(json.dumps(step("gzip")).encode())
    assert post(packed).status_code == 200
    assert "cut off" in post(packed[:-9]).json()["detail"]
    bomb = post(gzip.compress(bytes(1 << 20)) * 65)
    assert (bomb.status_code, "64 MiB" in bomb.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/episodes/none", 404),
        ("/v1/episodes/deedlog:ledger", 404),
        ("/v1/episodes/%ff", 400),
        ("/v1/episodes?limit=0", 400),
        ("/v1/episodes?since=soon", 400),
        ("/v1/records/99999999/proof", 404),
        ("/v1/records/x", 400),
        ("/v1/consistency?old=0&new=1", 400),
        ("/v1/consistency?old=1&new=99999999", 400),
        ("/nowhere", 404),
    ],
)
def test_errors_are_problem_documents(http, path, status):
    response = http.get(path)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status


def test_the_log_only_grows(core):
    key = core.client.key()
    old = verify_checkpoint(core.client.checkpoint(), key)
    new = verify_checkpoint(core.client.publish([step("grows")]).checkpoint, key)
    proof = core.client.consistency(old.size, new.size)
    merkle.verify_consistency(old.size, new.size, proof, old.root, new.root)
    assert core.client.log.first(Selection(episode="grows")).index == old.size
    with pytest.raises(NotFound):
        core.client.record(new.size)


@pytest.mark.parametrize("reverse", [False, True])
def test_episodes_are_filtered_and_paged(core, reverse):
    core.publish([step(f"paged-{n}", team=f"pagers-{n % 2}") for n in range(7)])
    wanted, expected = {"team": "pagers-0", "reverse": reverse}, sorted("0246", reverse=reverse)
    paged = core.client.pages("/v1/episodes", "episodes", limit=3, **wanted)
    assert [each["episode"][-1] for each in paged] == expected
    assert [each["episode"][-1] for each in core.client.episodes(limit=3, **wanted)] == expected[:3]
    assert list(core.client.episodes(until="2001-01-01")) == []


def test_the_command_line_prints_names_as_text(core):
    core.publish([step("[bold]x\u202e", team="printers")])
    assert "[bold]x\\u202e" in core.cli("episodes", "--team", "printers").stdout
    assert core.json("episodes", "--team", "printers")["episodes"][0]["episode"] == "[bold]x\u202e"


def test_the_bridge_is_not_listed_as_an_agent_for_taking_a_step_back(core):
    note = {"type": "review", "agent": "deedlog:bridge", "name": "withdrawn", "supersedes": 2}
    core.publish([step("withdrawn"), step("withdrawn", 2), step("withdrawn", 3, **note)])
    found = core.client.episode("withdrawn")
    assert (found["agents"], found["steps"]) == (["a"], 1)


def test_a_record_is_proved_under_its_receipts_checkpoint(core):
    client, key = core.client, core.client.key()
    first, later = (client.publish(step("proved then", n)) for n in (1, 2))
    index, then = first.receipts[0].index, verify_checkpoint(first.checkpoint, key)
    proof = client.proof(index, checkpoint=first.checkpoint)
    assert verify_proof(proof, client.record(index).leaf, key) == then
    with pytest.raises(InvalidInput, match="not in a tree of size"):
        client.proof(later.receipts[0].index, checkpoint=first.checkpoint)
    for old, new in (
        (b64.encode(then.root), b64.encode(bytes(32))),
        (f"\n{then.size}\n", "\n99999999\n"),
    ):
        with pytest.raises(InvalidInput, match="does not extend"):
            client.proof(index, checkpoint=first.checkpoint.replace(old, new))
