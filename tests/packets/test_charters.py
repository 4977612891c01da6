"""The services read the ledger's rules for every batch of conclusions, and for every packet."""

from deedlog.acts import Retention
from deedlog.charter import Charter
from deedlog.log import MemoryLog, Selection
from services.runtime.charters import Charters
from tests.packets.runs import Desk


class Counting(MemoryLog):
    read = 0

    def select(self, selection):
        self.read += len(page := super().select(selection))
        return page


def keep(desk, *periods):
    desk.publish([Retention(seconds=each).event(f"keep-{each}") for each in periods], "operator")
    return Counting(desk.log.scan(Selection()))


def test_only_new_acts_are_read_and_an_earlier_answer_stays_as_it_was(desk):
    charters = Charters()
    before = charters.read(keep(desk, *range(1, 51)))
    log = keep(desk, 60, 70)
    assert charters.read(log) == Charter.read(desk.log)
    assert (before.retention, charters.read(log).retention) == (50, 70)
    assert log.read == 3 + 1


def test_a_shorter_log_or_another_history_is_read_afresh(desk, tmp_path):
    charters = Charters()
    assert charters.read(log := keep(desk, 10, 20)).retention == 20
    assert charters.read(log.at(2)).retention == 10
    other = Desk(tmp_path / "other")
    with other.writer:
        assert charters.read(keep(other, 30, 40)) == Charter.read(other.log)
