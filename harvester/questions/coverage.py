"""Completeness: how much of the catalog has known lineage, and what would win back the rest."""

from collections import defaultdict
from functools import partial
from math import floor

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.questions.dashboards import BiCoverage, bi_coverage
from harvester.questions.records import Record, query_rows

_rows = partial(query_rows, __file__, "coverage.sql")


class ColumnState(Record, frozen=True, gc=False):
    system: str
    table_name: str
    column_name: str
    state: str
    reason: str | None
    remedy: str | None
    end_to_end: bool
    owner: str | None


class GroupCoverage(Record, frozen=True):
    """The columns of a system, a schema or an owner."""

    system: str | None  # None for an owner
    name: str | None  # None for the columns that have no owner, or no schema
    completeness: float
    end_to_end: float
    total: int
    traced: int
    origin: int
    partial: int
    missing: int


class Remedy(Record, frozen=True):
    """The columns of one table that fall short for one reason."""

    system: str
    table_name: str
    owner: str | None
    reason: str
    remedy: str | None
    columns: int
    reads: int  # of those columns, in the log's last 30 days
    detail: str | None
    query_id: str | None


class OtherGap(Record, frozen=True):
    """Gaps that lower no column's state: in a source, in a read, or in a write to an unlisted table."""

    system: str | None
    table_name: str | None
    affects: str
    reason: str
    remedy: str | None
    count: int
    detail: str | None
    query_id: str | None


class Tally(Record, frozen=True):
    covered: int
    total: int
    outdated: int  # columns that the log has dropped, and a catalog file still lists

    @property
    def completeness(self) -> float | None:
        return self.covered / self.total if self.total else None


class Coverage(Record, frozen=True):
    completeness: float  # (traced + origin) / total
    end_to_end: float
    total: int
    traced: int
    origin: int
    partial: int
    missing: int
    by_system: tuple[GroupCoverage, ...]
    by_schema: tuple[GroupCoverage, ...]  # the least complete first, as in `by_owner`
    by_owner: tuple[GroupCoverage, ...]
    bi_completeness: float | None  # of the fields and charts of BI projects, which no other figure counts
    bi_projects: tuple[BiCoverage, ...]
    remedies: tuple[Remedy, ...]  # the best first
    gaps: tuple[OtherGap, ...]
    columns: tuple[ColumnState, ...]


def coverage(reader: Reader, *, columns: bool = True) -> Coverage:
    """Leaves the temporary tables `catalog`, `states` and `recent_reads` on the reader, for the report."""
    projects = bi_coverage(reader)
    bi = sum(one.traced for one in projects) / sum(one.total for one in projects) if projects else None
    if not has_catalog(reader):
        raise HarvesterError(
            "The lake has no catalog, so there is nothing to measure completeness against."
            + (f" Of the BI fields and charts, {floor(bi * 100)}% are traced." if bi is not None else ""),
            "Harvest one: `harvester harvest --catalog FILE` takes an export of "
            "INFORMATION_SCHEMA.COLUMNS, or CREATE TABLE statements.",
        )
    _rows(reader, "states")
    shares = defaultdict(list)
    for level, *fields in _rows(reader, "shares"):
        shares[level].append(GroupCoverage(*fields))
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
        bi_completeness=bi,
        bi_projects=projects,
        remedies=tuple(Remedy(*row) for row in _rows(reader, "remedies")),
        gaps=other_gaps(reader),
        columns=tuple(ColumnState(*row) for row in _rows(reader, "columns")) if columns else (),
    )


def other_gaps(reader: Reader) -> tuple[OtherGap, ...]:
    """With no catalog, all the gaps are of this kind."""
    return tuple(OtherGap(*row) for row in _rows(reader, "other_gaps"))


def has_catalog(reader: Reader) -> bool:
    return bool(_rows(reader, "any_column"))


def tally(reader: Reader) -> Tally:
    """Much quicker than `coverage`."""
    return Tally(*_rows(reader, "tally")[0])
