"""What lies downstream of a break or an anomaly, and who owns it."""

from harvester.lake.reader import Reader
from harvester.questions.gaps import gaps_downstream
from harvester.questions.places import owners
from harvester.questions.records import Place, TableKey
from harvester.questions.report.answer import Anomaly, Break, Downstream
from harvester.questions.walk import Hop, Walk, walk_downstream

_MOST_PATHS = 3
_MOST_SHARED = 4  # tables; a path that repeats more of the others says little


def downstream(reader: Reader, cause: Break | Anomaly) -> Downstream:
    if isinstance(cause, Break):
        start = Place(cause.system, cause.table_name, cause.column_name)
        first = [Place(end.system, end.table_name, end.column_name) for end in cause.dependants]
        # From the dependants on, since other readers may have been mended.
        walk, lead = walk_downstream(reader, first), [start.name]
    else:
        start, first = Place(cause.system, cause.table_name), []
        walk, lead = walk_downstream(reader, [start]), []
    tables = dict.fromkeys(place.table for place in (*first, *(hop.place for hop in walk.hops)))
    tables.pop(start.table, None)
    chains = [_chain(walk, hop) for hop in _last_hops(walk)] + [[place] for place in first]
    paths: dict[str, tuple[str, ...]] = {}
    passed: set[str] = set()
    for chain in chains:
        shared = sum(place.table_name in passed for place in chain)
        if chain[-1].table_name not in passed and shared <= _MOST_SHARED and len(paths) < _MOST_PATHS:
            names = (place.name if start.column_name else place.table_name for place in chain)
            paths[chain[-1].table_name] = tuple(dict.fromkeys([*lead, *names]))
            passed.update(place.table_name for place in chain)
    owned = owners(reader, [start.table, *tables])
    return Downstream(
        tuple(paths.values()),
        tuple(name for _, name in tables),
        tuple(sorted(set(owned.values()))),
        tuple(gaps_downstream(reader, [start, *walk.places])),
    )


def _last_hops(walk: Walk) -> list[Hop]:
    """The farthest hop into each table; those that values reach, and then the farthest, come first."""
    ordered = sorted(walk.hops, key=lambda hop: (hop.indirect, -hop.depth))
    best: dict[TableKey, Hop] = {}
    for hop in ordered:
        best.setdefault(hop.place.table, hop)
    return list(best.values())[: 10 * _MOST_PATHS]


def _chain(walk: Walk, hop: Hop) -> list[Place]:
    edges = walk.path(hop)
    return [edges[0].source, *(edge.target for edge in edges)]
