"""A ledger that redacts, and tokens that open one customer's episodes. The tests go in order."""

import json
import re

import httpx
import pytest

from deedlog import Client, Recorder, SigningKey
from deedlog.errors import Refused
from deedlog.format.statements import sign_event
from tests.support.harness import Running, deedlog, eventually
from tests.support.month import refund
from tests.support.operator import files_with
from tests.support.tokens import event, revoke, token_for
from tests.support.traces import protobuf

ENV = {"DEEDLOG_REDACT": "email, card", "DEEDLOG_REDACT_PATTERNS": '{"case": "CASE-[0-9]+"}'}
ADA, BOB, CARD, CASE = "ada@example.org", "bob@example.org", "4111 1111 1111 1111", "CASE-90210"


def run(name, subject, *steps):
    start = event(name, "s", "episode.started", data={"goal": "Pay", "subjects": [subject]})
    return [start, *steps, event(name, "e", "episode.ended", status="ok")]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private") / "data"
    with Running(folder, "ledger,gateway,evaluator,explainer,bridge,summaries", ENV) as running:
        yield running


def test_no_way_in_leaves_a_value_on_the_bus_or_in_any_file(ledger, tmp_path):
    client, told = ledger.client, {"input": f"{ADA} {CARD} {CASE}"}
    ledger.publish(run("ada-1", ADA, event("ada-1", "t", on_behalf_of=ADA, data=told)))
    ledger.publish(run(f"of {ADA}", ADA))
    client.review("ada-1", "ok", reason=f"{ADA} agrees")
    assert client.gate("ada-1", output=f"Sent to {ADA}").index
    trace = refund(1, goal=f"Refund {{}} for {ADA}", tries=[f"{CARD} was declined"])
    headers = {"Content-Type": "application/x-protobuf"}
    client.request("POST", "/v1/traces", content=protobuf(trace.spans), headers=headers)
    chat = [{"role": "user", "content": f"I am {ADA}"}, {"role": "assistant", "content": CASE}]
    (file := tmp_path / "chat.json").write_text(json.dumps(chat))
    ledger.cli("import", file)
    size = client.settle()["size"]
    ledger.cli("import", file)
    assert client.settle()["size"] == size

    key = (ledger.dir / "keys/redaction.secret").read_text()
    options = {"redact": ["email", "card"], "redact_key": key, "outbox": tmp_path / "outbox"}
    with (
        Recorder("app", nats=ledger.nats, **options) as recorder,
        recorder.episode(f"sdk {ADA}", goal=f"Mail {ADA}") as episode,
    ):
        with episode.agent("mailer").tool("send", input={"to": ADA, "card": CARD}):
            assert not files_with(tmp_path / "outbox", ADA, CARD)
        assert episode.gate(f"Sent to {ADA}").index

    odd = event("odd", 1, ADA) | {ADA: 1, "time": ADA}
    assert client.publish(odd).receipts[0].status == "rejected"
    signed = sign_event(event("signed", 1, data=told), SigningKey(), client.status()["origin"])
    clean = sign_event(event("signed", 2), SigningKey(), client.status()["origin"])
    lines = [json.dumps(signed), f'{{"data": "{ADA}', json.dumps(clean)]
    refused, broken, sound = client.publish("\n".join(lines).encode()).receipts
    assert "since it is signed" in refused.reason and "cannot be redacted" in broken.reason
    assert sound.status == "recorded" and len(list(client.rejections())) == 3

    client.settle()
    assert files_with(ledger.dir, ADA, CARD, CASE) == []
    assert client.log.find("ada-1", "t").event.redacted == ("card", "case", "email")


def test_whoever_knows_a_value_can_find_it_follow_it_and_hold_it(ledger):
    client = ledger.client
    names = [each["episode"] for each in client.find(ADA.upper())]
    assert sorted(re.split("[- ]", each)[0] for each in names) == [
        "ada",
        "chat",
        "of",
        "sdk",
        "trace",
    ]
    followed = client.value_lineage(f"sdk {ADA}", ADA)
    assert followed["source"]["how"] == "given" and len(followed["hops"]) == 2
    hold = client.add_hold(subject=ADA, reason=f"{ADA} sues")
    with pytest.raises(Refused, match="legal hold"):
        client.erase(subject=ADA, reason="asked")
    client.release_hold(hold["id"])
    assert files_with(ledger.dir, ADA) == []


def test_a_token_for_one_customer_sees_no_other_episode_nor_that_it_exists(ledger):
    mention = event("bob-1", "t", data={"subjects": [ADA]})
    ledger.publish(run("bob-1", BOB, mention))
    admin = ledger.admin = Client(ledger.url, token_for(ledger.dir, "admin"))
    eventually(lambda: not admin.status()["down"])

    def create(*scope):
        env = {"DEEDLOG_DIR": ledger.dir, "DEEDLOG_PUBLIC_URL": ledger.url}
        done = deedlog("token", "create", "--role", "viewer", "--json", *scope, env=env)
        return json.loads(done.stdout) | {"said": done.stderr}

    def get(token, episode, **asked):
        headers = {"Authorization": f"Bearer {token['token']}"}
        url = f"{ledger.url}/v1/episodes/{episode}/packet"
        params = {"view": "user"} | asked
        return httpx.get(url, params=params, headers=headers, trust_env=False, timeout=90)

    named, ada, anyone = (
        create("--episode", "ada-1", "--episode", "none-1"),
        create("--subject", ADA),
        create("--all"),
    )
    assert "every episode" in anyone["said"] and get(anyone, "bob-1").is_success
    assert ADA not in (ledger.dir / "access/grants.json").read_text()
    for token in (named, ada):
        own = get(token, "ada-1")
        assert own.is_success and own.headers["cache-control"] == "no-store"
        for asked in ({}, {"view": "public"}, {"view": "developer"}, {"agent": "nobody"}):
            other, none = (get(token, each, **asked) for each in ("bob-1", "none-1"))
            assert other.is_client_error
            assert other.text.replace("bob-1", "none-1") == none.text

    def visit(link):
        return httpx.get(link, trust_env=False, timeout=90)

    assert named["link"] in named["said"] and "Reference ada-1" in visit(named["link"]).text
    listed = visit(ada["link"])
    links = [listed.url.join(each) for each in re.findall('href="(.*?)"', listed.text)]
    assert len(links) == 2 and all("How to appeal" in visit(each).text for each in links)
    assert listed.headers["referrer-policy"] == "no-referrer"
    revoke(ledger.dir, named["name"])
    dead = (f"{ada['link']}/bob-1", named["link"], f"{ledger.url}/shared/{anyone['token']}")
    assert {(it.status_code, it.text) for it in map(visit, dead)} == {
        (404, visit(f"{ada['link']}/none-1").text)
    }

    eventually(lambda: not admin.status()["down"])
    admin.erase(subject=ADA, reason=f"{ADA} asked")
    assert get(ada, "ada-1").status_code == 404 and files_with(ledger.dir, ADA) == []


@pytest.mark.parametrize(
    "path", ["/v1/report?format=html", "/v1/episodes/bob-1", "/v1/records/1", "/"]
)
def test_no_answer_with_content_may_be_cached(ledger, path):
    assert ledger.admin.request("GET", path).headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    "flags",
    [
        ("admin", "--episode", "e"),
        ("admin", "--all"),
        ("viewer",),
        ("viewer", "--all", "--episode", "e"),
        ("viewer", "--subject", " "),
        ("viewer", "--episode", ""),
    ],
)
def test_a_scope_that_would_not_hold_makes_no_token(tmp_path, flags):
    deedlog("token", "create", "--dir", tmp_path, "--role", *flags, status=2)
    assert not (tmp_path / "access").exists()
