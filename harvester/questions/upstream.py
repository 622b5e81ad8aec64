"""Where a column or a table comes from."""

from collections.abc import Collection
from datetime import datetime

from harvester.lake.reader import Reader
from harvester.names import is_location
from harvester.questions.edges import Edge
from harvester.questions.gaps import Gap, gaps_upstream
from harvester.questions.places import PlacePeriod, ask_about, declared_origins
from harvester.questions.records import Place, Record
from harvester.questions.walk import Hop, walk_upstream
from harvester.sql_files import load_queries


class Origin(Record, frozen=True):
    """Where a path ends."""

    system: str
    table_name: str
    column_name: str | None
    field: str | None
    state: str  # origin, constant, dropped, or unknown: having no writer is no evidence
    query_id: str | None  # of the statement that last wrote it


class LastRun(Record, frozen=True):
    """The last run of some of the edges."""

    system: str
    query_id: str
    started_at: datetime | None
    ended_at: datetime | None
    user_name: str | None
    rows_written: int | None
    text: str | None
    sql_hash: str | None  # SHA-256 of `text`


class Upstream(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None
    field: str | None
    columns: tuple[Hop, ...]
    edges: tuple[Edge, ...]
    origins: tuple[Origin, ...]
    runs: tuple[LastRun, ...]
    left_out: int
    cut_short: bool
    gaps: tuple[Gap, ...]


def upstream(reader: Reader, place: Place, *, indirect: bool = False, depth: int | None = None) -> Upstream:
    walk = walk_upstream(reader, [place], indirect=indirect, depth=depth)
    origins = origins_of(reader, walk.ends)
    runs = _runs(reader, {edge.query_id for edge in walk.edges} | {origin.query_id for origin in origins})
    gaps = tuple(gaps_upstream(reader, walk.places))
    return Upstream(*place, walk.hops, walk.edges, origins, runs, walk.left_out, walk.cut_short, gaps)


def origins_of(reader: Reader, ends: Collection[Place]) -> tuple[Origin, ...]:
    """Of places that no edge leads into."""
    if not ends:
        return ()
    declared = declared_origins(reader, ends)
    ask_about(reader, map(PlacePeriod, ends))
    tables = sorted({place.table_name for place in ends})
    sql = load_queries(__file__, "upstream.sql")["ends"].format(edges=reader.scan("edges", tables))
    rows = reader.db.execute(sql, {"tables": tables}).fetchall()
    known = {Place(*place): (state, query_id) for *place, state, query_id in rows}
    origins = []
    for place in ends:
        state, query_id = known.get(place, ("unknown", None))
        if place in declared or is_location(place.table_name):
            state = "origin"
        origins.append(Origin(*place, state, query_id))
    return tuple(origins)


def _runs(reader: Reader, query_ids: set[str | None]) -> tuple[LastRun, ...]:
    ids = sorted(filter(None, query_ids))
    if not ids:
        return ()
    rows = reader.db.execute(load_queries(__file__, "upstream.sql")["runs"], {"ids": ids}).fetchall()
    return tuple(LastRun(*row) for row in rows)
