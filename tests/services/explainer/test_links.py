"""Links between episodes whose calls share a place and its content."""

import json
import sqlite3
from contextlib import closing

import pytest

from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer import read_log
from tests.prov_models.attribution.runs import end, episode, failed, start, step
from tests.support.harness import Running

PATH = "/shared/quotes/latest.json"
QUOTE = {"quote": "Q-88213", "customer": "C-40417", "total": 4250.0, "date": "2026-03-03"}


def call(id, agent, name, input, output="ok", *parents, **fields):
    return step(id, agent, *parents, name=name, data={"input": input, "output": output}, **fields)


def writes(name="sales", content=QUOTE, place=None, **fields):
    given = (place or {"path": PATH}) | {"content": json.dumps(content)}
    return episode(
        name,
        start(data={"goal": "Quote Q-88213 for C-40417 on 3 March 2026"}),
        call("w0", "pricer", "get_price", "C-40417", "The total is $425.00"),
        step("w1", "pricer", "w0", type="message", team="sales", data={"text": "Total: $4,250.00"}),
        call("w2", "clerk", "write_file", given, "ok", "w1", generated=[f"{name} quote"], **fields),
        end("ok", "w2"),
    )


def reads(name="billing", content=QUOTE, place=None, **fields):
    refused = {"input": {"amount": 4250}, "error": "the amount exceeds the order"}
    return episode(
        name,
        call("r1", "biller", "read_file", place or {"file": PATH}, json.dumps(content), **fields),
        failed("r2", "biller", "r1", name="charge", data=refused, generated=[f"{name} charge"]),
        end(None, "r2"),
    )


def writers(tmp_path, *episodes):
    (path := tmp_path / "events.json").write_text(json.dumps([e for it in episodes for e in it]))
    links = Episodes(read_log(path)).get("billing").nodes["r1"].links
    assert all(each.inferred for each in links)
    return [each.to.episode for each in links]


@pytest.mark.parametrize(
    ("wrote", "read"),
    [
        ({"url": "https://files.example/q/88"}, {"url": "https://files.example/q/88"}),
        ({"key": "quotes:latest"}, {"key": "quotes:latest"}),
        ({"bucket": "b", "key": "q/latest.json"}, {"uri": "s3://b/q/latest.json"}),
        ({"path": "quotes/latest.json"}, {"url": f"file://{PATH}"}),
        ({"path": PATH}, {"command": f"cat {PATH}"}),
    ],
)
def test_a_path_url_or_key_with_the_same_content_links(tmp_path, wrote, read):
    assert writers(tmp_path, writes(place=wrote), reads(place=read)) == ["sales"]


def test_the_writer_is_the_last_before_the_read_whichever_was_recorded_first(tmp_path):
    times = {name: {"time": f"2026-03-0{day}T12:00:00Z"} for day, name in enumerate("abrc", 1)}
    a, b, c = (writes(name, **times[name]) for name in "abc")
    assert writers(tmp_path, b, a, c, reads(**times["r"])) == ["b"]
    assert writers(tmp_path, reads(**times["r"]), c, b) == ["b"]


@pytest.mark.parametrize(
    "episodes",
    [
        [writes(), reads(place={"file": "/shared/other.json"})],
        [writes(), reads(content=QUOTE | {"quote": "Q-11111", "total": 99.5})],
        [
            each(content={"date": "2026-03-03", "state": "ready", "n": 2})
            for each in (writes, reads)
        ],
        [writes(), reads(place={"file": "/other/quotes/latest.json"})],
        [f(place={"bucket": it, "key": "q.json"}) for f, it in ((writes, "dev"), (reads, "prod"))],
        [reads("first"), reads()],
        [reads("first"), writes(), reads()],
        [writes(status="error"), reads()],
        [writes("billing")[:-1], reads()],
    ],
    ids=[
        "place",
        "content",
        "a date",
        "folder",
        "bucket",
        "both read",
        "there before",
        "failed",
        "its own",
    ],
)
def test_what_links_nothing(tmp_path, episodes):
    assert writers(tmp_path, *episodes) == []


def test_a_corrected_write_takes_its_link_with_it(tmp_path):
    first = writes()
    again = first[3] | {"id": "w3", "supersedes": "w2"}
    assert writers(tmp_path, first, reads(), [again]) == ["sales"]
    other = again | {"data": {"input": {"path": "/tmp/x.json"}}}
    assert writers(tmp_path, first, reads(), [other]) == []


def test_everything_follows_a_link_and_erasure_reaches_its_index(tmp_path):
    def rows():
        path = tmp_path / "data/projections/explainer/links/links.db"
        with closing(sqlite3.connect(path)) as db:
            found = db.execute("SELECT episode, marks FROM calls").fetchall()
            return found, db.execute("SELECT count(*) FROM places").fetchone()[0], path.read_bytes()

    with Running(tmp_path / "data", only=None) as ledger:
        client = ledger.client
        ledger.publish([*writes(), *reads()])
        answer = client.attribution("billing")
        fault, seen = answer["fault"], answer["seen"]
        assert (fault["episode"], fault["agent"], fault["path"]) == ("sales", "pricer", "inferred")
        assert (seen["agent"], answer["cone"]["linked"]) == ("biller", True)
        chain = ledger.json("lineage", "--episode", "billing", "--value", "4.250,00")
        assert [each["event"] for each in chain["hops"]] == ["w1", "w2", "r1", "r2"]
        assert [chain["source"][it] for it in ("how", "from", "team")] == [
            "altered",
            "425.00",
            "sales",
        ]
        text = ledger.cli("lineage", "--episode", "billing", "--value", "4250").stdout
        assert "w0 in sales at /output: The total is $425.00" in text

        client.settle()
        assert (
            client.packet("billing")["packet"]["outcome"]["attribution"]["fault"]["event"] == "w1"
        )
        assert list(client.explanations("sales")) == []
        reached = {it["event"]: it["basis"] for it in client.lineage("billing charge")["events"]}
        assert (reached["r1"], reached["w1"]) == ("recorded", "inferred")
        assert client.sparql('ASK { ?r dl:id "r1"; dl:inferredInformant [ dl:id "w2" ] }')[
            "boolean"
        ]
        ledger.cli("bundle", "billing", "--with-causes", "-o", bundle := tmp_path / "bundle.json")
        events = [each["event"] for each in json.loads(bundle.read_text())["records"]]
        assert [it.get("data") for it in events if it.get("name") == "link"] == [None]
        for quote in fault["quotes"]:
            [held] = (
                it
                for it in events
                if (it["episode"], it["id"]) == (quote["episode"], quote["event"])
            )
            for key in ["data", *quote["at"].split("/")[1:]]:
                held = held[key]
            assert quote["text"] in str(held)
        ledger.cli("verify", bundle, "--key", client.key())

        calls, _, raw = rows()
        assert b"88213" not in raw and {name for name, _ in calls} == {"sales", "billing"}
        for name in ("sales", "billing"):
            client.erase(episode=name, reason="asked")
            assert client.attribution("billing")["fault"]["basis"] == "inferred"
        client.settle()
        left, places, raw = rows()
        assert (left, places) == ([], 0)
        assert not any(marks.encode() in raw for _, marks in calls if marks)
        after = client.attribution("billing")
        assert (after["cone"]["episodes"], after["fault"]["basis"]) == (
            ["billing", "sales"],
            "inferred",
        )


def test_a_ledger_that_had_no_links_gains_them_once(tmp_path):
    with Running(tmp_path / "data") as ledger:
        ledger.publish([*writes(), *reads()])
    for _ in range(2):
        with Running(tmp_path / "data", only="ledger,gateway,explainer") as ledger:
            assert ledger.client.attribution("billing")["fault"]["agent"] == "pricer"
            assert [it["name"] for it in ledger.client.episode("billing")["inferences"]] == ["link"]
        ledger.cli("rebuild", "explainer", "--dir", tmp_path / "data")
