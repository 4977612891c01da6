from deedlog import Recorder
from tests.support.harness import Running


def test_a_recorder_with_the_first_key_follows_two_rotations(tmp_path):
    with Running(tmp_path / "data") as ledger:
        pinned = ledger.client.key()
        for _ in range(2):
            ledger.client.post("/v1/keys/rotations", {"name": "log"})
        assert ledger.client.key() != pinned
        with Recorder("agent", nats=ledger.nats, log_key=pinned, outbox=tmp_path) as recorder:
            recorder.episode("e").end("ok")
            assert [each.status for each in recorder.flush(90)] == ["recorded"] * 2
