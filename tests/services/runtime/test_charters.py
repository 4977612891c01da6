"""The services read the ledger's rules for every batch of conclusions, and for every packet."""

from deedlog.format.acts import Retention
from deedlog.format.charter import Charter
from deedlog.format.charters import Charters
from deedlog.log import MemoryLog, Selection
from tests.prov_models.packets.runs import PacketLedger


class Counting(MemoryLog):
    read = 0

    def select(self, selection):
        self.read += len(page := super().select(selection))
        return page


def keep(packets, *periods):
    packets.publish([Retention(seconds=each).event(f"keep-{each}") for each in periods], "operator")
    return Counting(packets.log.scan(Selection()))


def test_only_new_acts_are_read_and_an_earlier_answer_stays_as_it_was(packets):
    charters = Charters()
    before = charters.read(keep(packets, *range(1, 51)))
    log = keep(packets, 60, 70)
    assert charters.read(log) == Charter.read(packets.log)
    assert (before.retention, charters.read(log).retention) == (50, 70)
    assert log.read == 3 + 1


def test_a_shorter_log_or_another_history_is_read_afresh(packets, tmp_path):
    charters = Charters()
    assert charters.read(log := keep(packets, 10, 20)).retention == 20
    assert charters.read(log.at(2)).retention == 10
    other = PacketLedger(tmp_path / "other")
    with other.writer:
        assert charters.read(keep(other, 30, 40)) == Charter.read(other.log)
