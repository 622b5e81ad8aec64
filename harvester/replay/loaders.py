"""A table may have thousands of loaders. With this index, a write costs no more for that."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter
from typing import Any

from harvester.lineage.compose import merge_edges
from harvester.lineage.model import Edge, EdgeKey, Gap
from harvester.replay.events import DAY
from harvester.replay.history import strongest
from harvester.replay.table_lineage import TableLineage, without_constants
from harvester.replay.tables import GENERATED, Contribution, Contributions

MANY = 16  # contributions; fewer are simply gone through
_RAN_AT, _LASTING = attrgetter("last_run.at", "last_run.query_id"), attrgetter("lasting")


class Loaders:
    """It changes the contributions in place, and is void once the table has others."""

    def __init__(self, contributions: Contributions) -> None:
        self.contributions = contributions
        self._marked: dict[Hashable, set[str]] = defaultdict(set)
        self._forms: dict[EdgeKey | Gap, dict[Edge | Gap, None]] = defaultdict(dict)  # of each edge, in use
        self._merged: dict[EdgeKey | Gap, TableLineage] = {}
        self._regular: dict[int, set[str]] = defaultdict(set)  # by the day of their last run
        for key, contribution in contributions.items():
            self._add(key, contribution)

    def _add(self, key: str, contribution: Contribution) -> None:
        for keys in self._sets(contribution):
            keys.add(key)
        for what, item in _items(contribution):
            self._forms[what][item] = None

    def _remove(self, key: str, contribution: Contribution) -> None:
        for keys in self._sets(contribution):
            keys.discard(key)
        for what, item in _items(contribution):
            if not (self._marked[item, True] or self._marked[item, False]):
                del self._forms[what][item]

    def _sets(self, contribution: Contribution) -> Iterator[set[str]]:
        yield self._marked[_kin(contribution)]
        yield self._marked["verb", contribution.verb]
        for key, item in _items(contribution):
            yield self._marked[key]
            yield self._marked[item, contribution.lasting]
        if len(contribution.days) == 3:
            yield self._regular[contribution.last_run.at // DAY]

    @property
    def has_generated(self) -> bool:
        return bool(self._marked["verb", GENERATED])

    def rivals(self, new: Contribution) -> Contributions:
        """All those that `earlier_runs` could choose, or that equal it."""
        idle = (keys for day, keys in self._regular.items() if day <= new.last_run.at // DAY - 2)
        return {key: self.contributions[key] for key in self._marked[_kin(new)].union(*idle)}

    def change(self, gone: Contributions, new: Contributions) -> tuple[Contributions, Contributions]:
        """For the history: each edge and gap that differs, before and after, as one contribution."""
        had, has = (
            {(what, item, own.lasting) for own in some.values() for what, item in _items(own)}
            for some in (gone, new)
        )
        changed = list({what for what, *held in had ^ has if self._marked[tuple(held)] <= gone.keys()})
        was = self._summed(changed, max)  # an ended edge has its latest run, and a new one its earliest
        for key in gone:
            self._remove(key, self.contributions.pop(key))
        for key, contribution in new.items():
            self.contributions[key] = contribution
            self._add(key, contribution)
        for what in changed:
            self._merged.pop(what, None)
        return was, self._summed(changed, min)

    def _summed(self, changed: list[EdgeKey | Gap], pick: Callable[..., Contribution]) -> Contributions:
        summed = {}
        for number, what in enumerate(changed):
            if holders := [self.contributions[key] for key in self._marked[what]]:
                if what not in self._merged:
                    self._merged[what] = _merged(list(self._forms[what]))
                summed[str(number)] = pick(holders, key=_RAN_AT)._replace(
                    lineage=self._merged[what], lasting=any(map(_LASTING, holders))
                )
        return summed


def _merged(forms: list[Any]) -> TableLineage:
    if isinstance(forms[0], Gap):
        return TableLineage(gaps=frozenset(forms))
    [edge] = merge_edges(forms)
    return TableLineage(frozenset({edge._replace(evidence=strongest({form.evidence for form in forms}))}))


def _kin(contribution: Contribution) -> Hashable:
    return contribution.last_run.writer or without_constants(contribution.lineage.edges)


def _items(contribution: Contribution) -> Iterator[tuple[EdgeKey | Gap, Edge | Gap]]:
    yield from ((edge.key, edge) for edge in contribution.lineage.edges)
    yield from ((gap, gap) for gap in contribution.lineage.gaps)
