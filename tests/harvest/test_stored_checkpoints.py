"""Checkpoints are stored as differences, and each gives back the state of its time."""

from harvester.harvest import checkpoints
from harvester.harvest.facts import Facts
from harvester.harvest.systems import System
from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from harvester.replay.events import DAY, Checkpoint
from harvester.replay.saved import Shelf


def test_each_gives_its_state_and_old_ones_go(tmp_path):
    states = {}
    with Transaction(open_store(tmp_path / "lake")) as txn:
        facts = Facts(txn.db, txn.scan, System("s", "snowflake", False))
        for day in range(1, 13):
            kept, new = facts.checkpoints(), Checkpoint(day * DAY)
            start = facts.saved(kept)
            shelf = Shelf(start, "tables", int)
            shelf.update({"always": day, f"table {day}": day})
            shelf.pop(f"table {day - 2}", None)
            shelf.save(new.differences)
            states[new.at] = dict(shelf)
            checkpoints.store(txn, facts, kept, start, [new], {}, new.at)

        kept = facts.checkpoints()
        assert DAY < kept[0].at <= kept[-1].at - 2 * DAY
        assert {found.is_whole for found in kept} == {True, False}
        for count, found in enumerate(kept, 1):
            assert dict(Shelf(facts.saved(kept[:count]), "tables", int)) == states[found.at]
