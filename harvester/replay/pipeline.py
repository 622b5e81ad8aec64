"""The replay: five stages in a row, which can start from a checkpoint."""

from collections.abc import Iterable, Iterator

from harvester.dialects import Rules
from harvester.replay.analyses import Analyses
from harvester.replay.binding import Binder
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import Checkpoint, LoggedQuery, Marker
from harvester.replay.fold import Fold, Outcome
from harvester.replay.rows import Rows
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
        start: Checkpoint | None = None,
    ) -> None:
        states = start.states if start else {}
        self._transactions = Transactions(rules, states)
        self.binder = Binder(first_catalog, analyses, shards, states)
        self._tallies = Tallies(self.binder.catalog, self.binder.views, states)
        self._fold = Fold(rules, states)
        self.catalog = self.binder.catalog
        self.graph = self._fold.graph

    def run(self, events: Iterable[LoggedQuery | Marker]) -> Iterator[Outcome]:
        statements = self._transactions.statements(events)
        bound = self._tallies.unexplained(self.binder.bind(statements))
        return self._fold.outcomes(ScratchTables().judged(bound))

    def rows(self) -> Rows:
        """All lifetimes, but for those that were settled before the checkpoint that it started from."""
        self._fold.rows.add_rest(self.graph.state)
        return self._fold.rows
