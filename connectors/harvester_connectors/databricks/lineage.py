"""system.access.column_lineage, as the warehouse's own record of each statement."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from harvester.names import starred_location
from harvester.namespaces import plain_url
from harvester.records import Batch, Locations, Statements
from harvester.sql_files import load_sql
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns

_COLUMNS = (
    *(
        "event_time",
        "statement_id",
        "created_by",
        "entity_type",
        "entity_id",
        "entity_run_id",
        "direct_access",
    ),
    *(f"{end}_{part}" for end in ("source", "target") for part in ("table_full_name", "column_name", "path")),
)


def recognises(file: InputFile) -> bool:
    return file.has("source_table_full_name", "source_column_name", "target_table_full_name")


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    return read_together([file], reading)


def read_together(files: Sequence[InputFile], reading: Reading) -> Iterator[Batch]:
    """One statement's rows may lie anywhere in an export, and in any of its parts."""
    batches = [rows for file in files for rows in file.rows(_COLUMNS, times=("event_time",))]
    if batches:
        statements, locations = read_lineage(pa.concat_tables(batches))
        yield Statements(statements, "databricks")
        if len(locations):
            yield Locations(locations, "databricks")


def read_lineage(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    """A query's record for each statement, and the locations of the tables. Pulls come here too."""
    rows = with_columns(rows, [*_COLUMNS[1:], UNREADABLE], _COLUMNS[:1])
    rows = _with_location(_with_location(rows, "source"), "target")
    records, locations = (load_sql(__file__, f"sql/{name}.sql") for name in ("records", "locations"))
    return query(records, rows), query(locations, rows)


def _with_location(rows: pa.Table, end: str) -> pa.Table:
    """The path without its user name and query string, which may be credentials, and as it is stored."""
    name = f"{end}_path"
    plain = pc.replace_substring_regex(rows[name].cast(pa.string()), r"[^/:@]*:[^/@]*@|\?.*", "")
    paths = plain.combine_chunks().dictionary_encode()
    stored = [starred_location(plain_url(path, keep_scheme=True)) for path in paths.dictionary.to_pylist()]
    locations = pa.array(stored, pa.string())
    return (
        rows.drop_columns(name)
        .append_column(name, plain)
        .append_column(f"{end}_location", locations.take(paths.indices))
    )
