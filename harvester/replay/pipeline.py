"""The replay: four stages in a row, which can start from a checkpoint."""

from collections.abc import Iterable, Iterator

from harvester.dialects import Rules
from harvester.replay.analyses import Analyses
from harvester.replay.binding import Binder
from harvester.replay.catalog import Baseline
from harvester.replay.events import Checkpoint, Marker, Run
from harvester.replay.fold import Fold, Outcome
from harvester.replay.rows import Rows
from harvester.replay.scratch import Lives
from harvester.replay.transactions import Transactions


class Replay:
    def __init__(
        self,
        rules: Rules,
        baseline: Baseline,
        analyses: Analyses,
        shards: bool,
        start: Checkpoint | None = None,
    ) -> None:
        states = start.states if start else {}
        self._transactions = Transactions(rules, states)
        self.binder = Binder(baseline, analyses, shards, states)
        self._fold = Fold(rules, states)
        self.registry = self.binder.registry
        self.graph = self._fold.graph

    def run(self, events: Iterable[Run | Marker]) -> Iterator[Outcome]:
        steps = self._transactions.steps(events)
        deeds = self.binder.deeds(steps)
        return self._fold.outcomes(Lives().judged(deeds))

    def rows(self) -> Rows:
        """All lifetimes, but for those that were settled before the checkpoint that it started from."""
        self._fold.rows.add_rest(self.graph.state)
        return self._fold.rows
