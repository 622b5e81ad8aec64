"""Starting again after a lost race for a snapshot's number."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from typing import TypeVar

from harvester.lake.checking import one_command
from harvester.lake.store import Store
from harvester.lake.transaction import CommitConflict, Transaction

_T = TypeVar("_T")
_FIRST_PAUSE_SECONDS = 10
_MOST_TURNS = 8


def until_committed(
    store: Store,
    memory_limit: str | None,
    work: Callable[[Transaction], _T],
    on_loss: Callable[[], None] = lambda: None,
) -> _T:
    """Do the work on the newest snapshot, as often as it takes. Each loss is another run's commit."""
    losses, lost_from, has_turn = count(), None, False
    with one_command(), ExitStack() as turn:
        while True:
            began = time.monotonic()
            txn = Transaction(store, memory_limit)
            try:
                with txn:
                    return work(txn)
            except CommitConflict:
                base = txn.base.snapshot_id if txn.base else 0
                if base == lost_from:
                    raise  # the store does not list the winner's snapshot, so this would never end
                lost_from = base
            on_loss()
            # Losers that all started again at once would all but one lose again.
            has_turn = has_turn or store.take_turn(turn)
            if not has_turn:
                _pause(time.monotonic() - began, next(losses))


def _pause(took: float, earlier_losses: int) -> None:
    """A second loss shows that there are several rivals, whose work may take as long as ours did."""
    time.sleep(random.uniform(0, min(took, _FIRST_PAUSE_SECONDS) + took * min(earlier_losses, _MOST_TURNS)))
