"""The tables of tables.sql, and how each is laid out in files."""

import glob
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harvester.sql_files import identifier, literal, load_sql


@dataclass(frozen=True, slots=True)
class Layout:
    order: tuple[str, ...] = ()
    group_rows: int = 32_768  # the unit that a filter on `order` can skip
    file_rows: int = 262_144
    daily: bool = False  # its last days are replaced at each harvest, so each has a file of its own
    # It is replaced whole at each harvest. Its files end at rows chosen by their content, so that a new
    # row changes one file and does not shift all the later ones.
    anchored: bool = False

    @property
    def small_rows(self) -> int:
        """A file with fewer is worth merging."""
        return self.file_rows // (8 if self.anchored else 2)


_WIDE = 2_048  # rows that hold SQL or a whole table's columns
_LAYOUTS = {
    "runs": Layout(("effective_at", "position"), 65_536, 1_048_576),
    "outcomes": Layout(("effective_at",), 65_536, 1_048_576, daily=True),
    "read_spans": Layout(("effective_at", "shape_id"), 65_536, 1_048_576, daily=True),
    "checkpoints": Layout(("effective_at",), 1, daily=True),
    "edges": Layout(
        ("target_table", "target_column", "source_table", "source_column"), 8_192, 131_072, anchored=True
    ),
    "links": Layout(("source_table", "target_table"), 8_192, 131_072, anchored=True),
    "activity": Layout(("activity_id",)),
    "readings": Layout(("reading_id", "table_name", "column_name")),
    "doubts": Layout(("valid_from",), file_rows=32_768, anchored=True),
    "changes": Layout(("changed_at",), file_rows=32_768, anchored=True),
    "lives": Layout(("valid_from",), file_rows=32_768, anchored=True),
    "table_stats": Layout(("table_name", "observed_at")),
    "listings": Layout(("table_name", "observed_at"), _WIDE),
    "shapes": Layout(("shape_id",), _WIDE),
    "records": Layout(("record_id",), _WIDE),
    "skeletons": Layout(("skeleton_id",), _WIDE),
    "analyses": Layout(("shape_id",), _WIDE),
}


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: dict[str, str]  # name to type
    layout: Layout

    def source(self, paths: Iterable[Path]) -> str:
        patterns = ", ".join(literal(glob.escape(str(path))) for path in paths)
        return f"read_parquet([{patterns}], hive_partitioning = false)"

    def select(self, paths: Collection[Path] = ()) -> str:
        """A query for the rows of some files, or for no rows."""
        if paths:
            return f"SELECT * FROM {self.source(paths)}"
        nulls = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in self.columns.items())
        return f"SELECT {nulls} WHERE false"


@cache
def tables() -> dict[str, Table]:
    # Read here and not by DuckDB, which would cost each command 15 ms.
    script = re.sub(r"--.*", "", load_sql(__file__, "tables.sql"))
    return {
        name: Table(name, _columns(body), _LAYOUTS.get(name, Layout()))
        for name, body in re.findall(r"CREATE TABLE (\w+) \((.*?)\);", script, re.DOTALL)
    }


def _columns(body: str) -> dict[str, str]:
    return dict(re.findall(r'(\w+)"?\s+(\w+(?:\([^)]*\))?(?:\[\])*)', body))
