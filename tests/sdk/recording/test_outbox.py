"""Events outlive a dead bus and a dead agent, and whatever is lost is said aloud."""

import os
import shutil
import signal
import stat

import pytest

from deedlog import NotRecorded, Recorder, Unavailable
from deedlog.errors import Misconfigured
from tests.support.harness import Running, eventually


def test_events_wait_out_a_dead_bus_and_go_with_the_next_recorder(make, dead_bus, name, events):
    first = make(nats=dead_bus)
    with first.episode(name) as episode:
        for number in range(30):
            episode.agent("a").tool("t", output="x" * 20_000, id=number)
    with pytest.raises(Unavailable, match="The events wait in"):
        first.flush(0.2)
    first.close(0)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in first.outbox.rglob("*")}
    assert modes == {0o700, 0o600}

    second = make()
    assert len(second.flush()) == 32
    assert list(events())[1:-1] == [str(number) for number in range(30)]
    second.close()
    assert list(second.outbox.iterdir()) == []


def test_a_recorder_goes_on_by_itself_when_the_ledger_comes_and_comes_back(tmp_path, make, name):
    ledger = Running(tmp_path / "data", only="ledger")
    recorder = make(nats=ledger.nats)
    agent = recorder.episode(name).agent("a")
    with ledger:
        assert [each.index for each in recorder.flush(90)] == [1]
    agent.decision("while it is down")
    with ledger:
        assert [each.index for each in recorder.flush(90)] == [2]


@pytest.mark.parametrize("bus_is_up", [True, False])
def test_a_call_under_way_in_a_crash_is_sent_as_interrupted(
    core, script, make, dead_bus, events, bus_is_up
):
    script(
        f"""
        agent = recorder.episode(NAME).agent("a")
        with agent.tool("slow", id="finished"):
            {bus_is_up} and recorder.flush()
        with agent.tool("pay", {{"order": 17}}, id="open"):
            {bus_is_up} and recorder.flush()
            os.kill(os.getpid(), 9)
        """,
        status=-signal.SIGKILL,
        DEEDLOG_NATS=core.nats if bus_is_up else dead_bus,
    )
    make().flush()
    found = events()
    assert found["finished"]["status"] == "ok"
    assert (found["open"]["status"], found["open"]["error_type"]) == ("error", "interrupted")
    assert found["open"]["data"] == {"input": {"order": 17}} and "time" not in found["open"]
    assert "episode.ended" not in [event["type"] for event in found.values()]


def test_a_living_recorder_keeps_its_open_calls_through_another_flush_and_its_own_close(
    make, name, events
):
    first = make()
    with first.episode(name).agent("a").tool("t", id="call"):
        first.close()
        assert make().flush() == []
    first.close()
    assert events()["call"]["status"] == "ok"


def test_a_process_that_just_exits_sends_what_it_has(core, script, events, tmp_path):
    done = script(
        'recorder.episode(NAME).agent("a").tool("t", id="never ended")',
        DEEDLOG_NATS=core.nats.replace("127.0.0.1", "localhost"),
    )
    assert events()["never ended"]["error_type"] == "interrupted"
    assert done.stderr == "" and list((tmp_path / "main" / "agent").iterdir()) == []


def test_children_of_a_fork_record_and_leave_the_parents_steps_to_it(script, events):
    script("""
        import multiprocessing
        with recorder, recorder.episode(NAME) as episode:
            agent = episode.agent("a")
            recorder.flush()
            with agent.tool("spawn", id="outer"):
                if not os.fork():
                    agent.tool("t", output=1, id="forked")
                    sys.exit()
                assert os.wait()[1] == 0
            def work(number):
                agent.tool("t", output=number, id=number)
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(work, range(6))
    """)
    found = events()
    assert found.keys() >= {"outer", "forked", *map(str, range(6))} and len(found) == 10
    assert (found["outer"]["status"], found["forked"]["parents"]) == ("ok", ["outer"])


def test_a_rejection_is_logged_and_raised_and_its_neighbours_are_recorded(
    recorder, name, events, caplog
):
    episode = recorder.episode(name)
    episode.agent("a").belief("b", confidence=7, id="bad")
    episode.agent("a").belief("b", id="good")
    with pytest.raises(NotRecorded, match="'bad'"):
        episode.ask("key")
    with pytest.raises(NotRecorded, match="confidence") as raised:
        recorder.flush()
    assert [each.id for each in raised.value.rejected] == ["bad"]
    assert len(raised.value.receipts) == 3 and "good" in events()
    assert "rejected the event 'bad'" in caplog.text
    assert recorder.flush() == []


def test_leaving_the_block_raises_a_rejection_but_hides_no_other_error(make, name):
    with pytest.raises(NotRecorded), make() as recorder:
        recorder.episode(name, optimal_steps=-1)
    with pytest.raises(KeyError), make() as recorder:
        recorder.episode(name, optimal_steps=-1)
        raise KeyError


def test_a_full_outbox_is_loud_and_the_bound_covers_what_others_left(make, dead_bus, name, caplog):
    for _ in range(2):
        recorder = make(nats=dead_bus, outbox_bytes=10_000)
        agent = recorder.episode(name).agent("a")
        for _ in range(50):
            agent.decision("x" * 500)
        with pytest.raises(NotRecorded, match="is full") as raised:
            recorder.close(0)
        assert sum(f.stat().st_size for f in recorder.outbox.rglob("*.events")) <= 10_000
    assert raised.value.dropped >= 50
    assert caplog.text.count("events are being dropped") == 2


def test_the_next_event_of_an_episode_owns_up_to_a_dropped_one(make, name, events):
    recorder = make(outbox_bytes=2000)
    episode = recorder.episode(name)
    episode.agent("a").decision("x" * 3000)
    episode.end("ok", id="end")
    with pytest.raises(NotRecorded):
        recorder.flush()
    assert events()["end"]["dropped"] == 1
    with pytest.raises(NotRecorded, match="dropped 1"):
        episode.advice()


def test_room_comes_back_with_receipts(make, name):
    recorder = make(outbox_bytes=4000)
    agent = recorder.episode(name).agent("a")
    for _ in range(20):
        with agent.tool("t", "x" * 500):
            recorder.flush()
    recorder.flush()
    assert [path.name for path in recorder.outbox.glob("*/*")] == ["lock"]


def test_a_torn_write_is_passed_over_and_damage_is_reported(make, dead_bus, name, events):
    first = make(nats=dead_bus)
    first.episode(name, id="whole")
    first.close(0)
    [segment] = first.outbox.rglob("*.events")
    segment.write_bytes(b"E \0\0\0\n" + segment.read_bytes() + b'E {"episode":')
    with pytest.raises(NotRecorded, match=r"1 dropped.*damaged"):
        make().flush()
    assert list(events()) == ["whole"]


def test_a_full_disk_drops_events_aloud_and_recording_goes_on_after(
    recorder, name, events, monkeypatch
):
    agent = recorder.episode(name).agent("a")
    write, room = os.write, [10]

    def full(file, content):
        if not room:
            raise OSError(28, "No space left on device")
        return write(file, content[: room.pop()])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        agent.decision("lost", id="lost")
    agent.decision("kept", id="kept")
    with pytest.raises(NotRecorded, match="No space left") as raised:
        recorder.flush()
    assert raised.value.rejected == [] and events()["kept"]["dropped"] == 1


def test_an_idle_outbox_may_be_swept_away(recorder, name, events):
    agent = recorder.episode(name).agent("a")
    recorder.flush()
    shutil.rmtree(recorder.outbox)
    agent.decision("d", id="later")
    assert [each.id for each in recorder.flush()] == ["later"]


def test_events_are_sent_without_a_flush(core, recorder, name):
    recorder.episode(name)
    assert eventually(lambda: core.client.get("/v1/records", episode=name)["records"])


def test_bad_settings_are_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Misconfigured, match="DEEDLOG_OUTBOX"):
        Recorder(outbox=tmp_path / "file")
    with pytest.raises(Misconfigured, match="nats://host:port"):
        Recorder(nats="http://127.0.0.1:1", outbox=tmp_path)
    with pytest.raises(Misconfigured, match="cannot read the key"):
        Recorder(key=tmp_path / "missing.pem", outbox=tmp_path)
