"""The replay: five stages in a row, which can start from a checkpoint."""

from collections.abc import Iterable, Iterator

from harvester.dialects import Rules
from harvester.replay.analyses import Analyses
from harvester.replay.binding import Binder
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import LoggedQuery, Marker
from harvester.replay.fold import Fold, Outcome
from harvester.replay.saved import Saved
from harvester.replay.scratch import ScratchTables
from harvester.replay.tallies import Tallies
from harvester.replay.transactions import Transactions


class Replay:
    def __init__(
        self,
        rules: Rules,
        first_catalog: FirstCatalog,
        analyses: Analyses,
        shards: bool,
        start: Saved | None = None,
    ) -> None:
        self._start = start = start or {}
        self._transactions = Transactions(rules, start)
        self.binder = Binder(first_catalog, analyses, shards, start)
        self._tallies = Tallies(self.binder.catalog, self.binder.views, start)
        self._fold = Fold(rules, start)
        self.catalog = self.binder.catalog
        self.graph = self._fold.graph
        self.settled = self._fold.settled  # the rows that its checkpoints no longer hold

    @property
    def sessions(self) -> dict[str, bool]:
        """Those that it is following, and whether each has a state beyond an open transaction."""
        return dict.fromkeys(self._transactions.sessions, False) | dict.fromkeys(self.binder.sessions, True)

    def run(self, events: Iterable[LoggedQuery | Marker], are_new: bool = False) -> Iterator[Outcome]:
        """Events that the checkpoint was made without may change what came before it: see `Revised`."""
        statements = self._transactions.statements(events)
        bound = self._tallies.unexplained(self.binder.bind(statements))
        return self._fold.outcomes(ScratchTables(self._start if are_new else {}).judged(bound))
