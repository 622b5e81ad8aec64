"""Counting the `coverage` view."""

from collections import defaultdict
from typing import Any

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.questions.coverage.answer import ColumnState, Coverage, OtherGap, Remedy, Share, Tally
from harvester.sql_files import load_queries, load_sql


def coverage(reader: Reader, *, columns: bool = True) -> Coverage:
    """Leaves the temporary tables `catalog`, `states` and `recent_reads` on the reader, for the report."""
    if not has_catalog(reader):
        raise HarvesterError(
            "The lake has no catalog, so there is nothing to measure completeness against.",
            "Harvest one: `harvester harvest --catalog FILE` takes an export of "
            "INFORMATION_SCHEMA.COLUMNS, or CREATE TABLE statements.",
        )
    reader.db.execute(load_sql(__file__, "states.sql"))
    shares = defaultdict(list)
    for level, *fields in _rows(reader, "shares"):
        shares[level].append(Share(*fields))
    (whole,) = shares["all"]
    return Coverage(
        completeness=whole.completeness,
        end_to_end=whole.end_to_end,
        total=whole.total,
        traced=whole.traced,
        origin=whole.origin,
        partial=whole.partial,
        missing=whole.missing,
        by_system=tuple(shares["system"]),
        by_schema=tuple(shares["schema"]),
        by_owner=tuple(shares["owner"]),
        remedies=tuple(Remedy(*row) for row in _rows(reader, "remedies")),
        gaps=tuple(OtherGap(*row) for row in _rows(reader, "other_gaps")),
        columns=tuple(ColumnState(*row) for row in _rows(reader, "columns")) if columns else (),
    )


def has_catalog(reader: Reader) -> bool:
    return bool(_rows(reader, "any_column"))


def tally(reader: Reader) -> Tally:
    """Much quicker than `coverage`."""
    return Tally(*_rows(reader, "tally")[0])


def _rows(reader: Reader, name: str) -> list[tuple[Any, ...]]:
    return reader.db.execute(load_queries(__file__, "measure.sql")[name]).fetchall()
