"""The tables of tables.sql, how each is laid out in files, and how it is read from an older format."""

import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from harvester.sql_files import identifier, literal, load_queries, load_sql

if TYPE_CHECKING:
    from harvester.lake.manifest import DataFile

FORMAT = 2
_PLAIN = "hive_partitioning = false"
_SCHEMA_TYPE = "MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))"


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
    "costs": Layout(("effective_at",), 65_536, 1_048_576),
    "outcomes": Layout(("effective_at",), 65_536, 1_048_576, daily=True),
    "read_spans": Layout(("effective_at", "shape_id"), 65_536, 1_048_576, daily=True),
    "fills": Layout(("effective_at",)),
    "checkpoints": Layout(("effective_at", "part", "name"), 2_048),
    "edges": Layout(
        ("target_table", "target_column", "source_table", "source_column"), 8_192, 131_072, anchored=True
    ),
    "links": Layout(("source_table", "target_table"), 8_192, 131_072, anchored=True),
    "activity": Layout(("activity_id",)),
    "readings": Layout(("reading_id", "table_name", "column_name")),
    "doubts": Layout(("valid_from",), file_rows=32_768, anchored=True),
    "changes": Layout(("changed_at",), file_rows=32_768, anchored=True),
    "lives": Layout(("valid_from",), file_rows=32_768, anchored=True),
    "routines": Layout(("routine_name", "valid_from")),
    "table_stats": Layout(("table_name", "observed_at")),
    "listings": Layout(("table_name", "observed_at"), _WIDE),
    "shapes": Layout(("shape_id",), _WIDE),
    "projects": Layout(("writer",), _WIDE),
    "nodes": Layout(("table_name", "column_name"), anchored=True),
    "records": Layout(("record_id",), _WIDE),
    "skeletons": Layout(("skeleton_id",), _WIDE),
    "analyses": Layout(("shape_id",), _WIDE),
}


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: dict[str, str]  # name to type
    layout: Layout

    @property
    def read_options(self) -> str:
        """For `read_parquet`: columns are found by name, and one that a file lacks is null.

        `union_by_name` would open every file's footer, and miss a column that no file has yet. The schema is
        cast from text, which DuckDB binds in a quarter of the time that a MAP literal takes.
        """
        columns = ", ".join(
            f'{name}={{name: {name}, type: "{kind}", default_value: NULL}}'
            for name, kind in self.columns.items()
        )
        return f"{_PLAIN}, schema = '{{{columns}}}'::{_SCHEMA_TYPE}"

    @property
    def fingerprint(self) -> int:
        """Of its columns' names, types and order."""
        return crc32(repr(self.columns).encode())

    def source(self, files: "Mapping[DataFile, Path]") -> str:
        patterns = ", ".join(literal(glob.escape(str(path))) for path in files.values())
        # A schema costs a millisecond a query, which adds up in a walk. Files with today's columns need none.
        is_current = {file.columns for file in files} == {self.fingerprint}
        return f"read_parquet([{patterns}], {_PLAIN if is_current else self.read_options})"

    def select(self, files: "Mapping[DataFile, Path] | None" = None) -> str:
        """A query for the rows of some files, given with their local paths, or for no rows."""
        if files:
            return f"SELECT * FROM {self.source(files)}"
        nulls = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in self.columns.items())
        return f"SELECT {nulls} WHERE false"

    def fit(self, query: str) -> str:
        """A query's rows in this table's columns, with null for those that it lacks."""
        casts = ", ".join(
            f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in self.columns.items()
        )
        return f"SELECT {casts} FROM ({self.select()} UNION ALL BY NAME (\n{query}\n))"


@cache
def tables() -> dict[str, Table]:
    return _defined_in("tables.sql")


def upgrade(stored_format: int, stored: Callable[[Table], str]) -> dict[str, str]:
    """A query for each table that has to be remade from an older format. `stored` gives a table's files.

    The step to format 2 is `upgrade_2.sql`, beside this file. It defines the tables that it reads as they
    were before it, and then has a query for each table that it remakes:

        CREATE TABLE doubts (system VARCHAR, table_name VARCHAR, …);

        -- name: gaps
        SELECT * RENAME (table_name AS target_table) FROM {doubts};
    """
    remade: dict[str, str] = {}
    for step in (f"upgrade_{number}.sql" for number in range(stored_format + 1, FORMAT + 1)):
        before = {
            name: f"({table.fit(remade[name]) if name in remade else stored(table)})"
            for name, table in _defined_in(step).items()
        }
        remade |= {name: query.format(**before) for name, query in load_queries(__file__, step).items()}
    return {name: table.fit(remade[name]) for name, table in tables().items() if name in remade}


def _defined_in(file: str) -> dict[str, Table]:
    # Read here and not by DuckDB, which would cost each command 15 ms.
    script = re.sub(r"--.*", "", load_sql(__file__, file))
    return {
        name: Table(name, _columns(body), _LAYOUTS.get(name, Layout()))
        for name, body in re.findall(r"CREATE TABLE (\w+) \((.*?)\);", script, re.DOTALL)
    }


def _columns(body: str) -> dict[str, str]:
    return dict(re.findall(r'(\w+)"?\s+(\w+(?:\([^)]*\))?(?:\[\])*)', body))
