import json

from deedlog.events import is_step
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.formats.messages.naming import episode_id
from deedlog_services.importer import sending
from deedlog_services.runtime.sockets import free_port
from tests.services.formats.test_files import lines
from tests.services.formats.test_sessions import TURNS, claude, save
from tests.services.formats.test_transcripts import calls, result, says
from tests.support.harness import deedlog
from tests.support.logs import read_events
from tests.support.traces import protobuf, refund


def step(episode, id, **more):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"} | more


def test_bad_lines_are_named_and_a_second_import_records_nothing(core, tmp_path):
    many = [step("import/many", n) for n in range(sending.BATCH_EVENTS + 1)]
    path = tmp_path / "events.jsonl"
    path.write_text(
        lines([step("import/one", 0), step("import/one", 1, typo=1)]) + '{"\n' + lines(many)
    )
    done = core.cli("import", path, "--json", status=1)
    assert json.loads(done.stdout) == {
        "episodes": ["import/one", "import/many"],
        "recorded": len(many) + 1,
        "duplicate": 0,
        "rejected": 2,
    }
    assert f"{path}:2: event '1': unknown field 'typo'" in done.stderr
    assert f"{path}:3: not valid JSON" in done.stderr
    again = core.cli("import", "-", input=lines(many[:3]))
    assert again.stdout == "Episode import/many: 0 recorded, 3 duplicate, 0 rejected.\n"


def test_analyze_says_what_the_ledger_would_and_stores_nothing(core, tmp_path):
    chat = [
        says("user", "Pay"),
        calls("a"),
        result("a", "Error: no funds"),
        says("assistant", "No"),
    ]
    (path := tmp_path / "run.json").write_text(json.dumps({"reward": 0, "traj": chat}))
    [analysis] = json.loads(deedlog("analyze", path, "--json", cwd=tmp_path).stdout)
    assert list(tmp_path.iterdir()) == [path]
    assert core.json("import", path)["episodes"] == [analysis["episode"]]
    live = attribute(Episodes(core.client.log), analysis["episode"])
    assert analysis["attribution"]["agents"] == live["agents"]
    assert analysis["attribution"]["fault"]["event"] == live["fault"]["event"] == "m1.0"
    assert (analysis["evaluation"]["outcome"], analysis["evaluation"]["frr"]) == ("error", 0)


def test_spans_are_recorded_though_no_bridge_runs(core, tmp_path):
    (path := tmp_path / "trace.pb").write_bytes(protobuf(spans := refund().spans))
    done = core.cli("import", path)
    assert f"{len(spans)} recorded" in done.stdout
    assert "when the bridge reads them" in done.stderr


def test_a_missing_file_or_ledger_is_status_2(core, tmp_path):
    (path := tmp_path / "f.jsonl").write_text(lines([step("import/never", 0)]))
    assert "gone.json" in core.cli("import", path, tmp_path / "gone.json", status=2).stderr
    assert core.client.log.find("import/never", "0") is None
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "nothing answers" in deedlog("import", path, "--url", nowhere, status=2).stderr


def test_a_session_keeps_its_episode_as_it_grows_and_nothing_erased_comes_back(core, tmp_path):
    whole = claude(*TURNS, ("user", "Try again"), ("assistant", "Done."))
    path = tmp_path / "growing.jsonl"
    [name] = core.json("import", save(path, whole[:2]))["episodes"]
    assert core.json("import", save(path, whole[:4]))["episodes"] == [name]
    assert core.json("import", save(path, whole[:3]))["recorded"] == 0
    core.cli("erase", "--episode", name, "--reason", "asked", "--yes")
    assert core.json("import", save(path, whole))["episodes"] == [name]
    records = core.client.log.episode(name)
    assert [record.event.id for record in records if is_step(record.event.type)][-2:] == [
        "m4",
        "m5",
    ]
    assert not any(b"Tidy" in (record.content or b"") for record in records)


def test_a_session_that_is_recorded_under_the_digest_of_its_file_stays_there(core, tmp_path):
    session = claude(*TURNS)
    path, name = save(tmp_path / "whole.jsonl", session), episode_id("whole", session)
    core.client.post(
        "/v1/transcripts", [[event | {"episode": name} for event in read_events(path)]]
    )
    done = core.json("import", path)
    assert (done["episodes"], done["recorded"]) == ([name], 0)
