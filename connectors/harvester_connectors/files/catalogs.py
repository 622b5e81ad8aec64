"""An export of INFORMATION_SCHEMA.COLUMNS, or of a view like it, or of TABLES with their sizes."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Batch, Catalog, Notice
from harvester.sql_files import load_sql
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile, NoRowError
from harvester_connectors.files.logs import SPELLINGS
from harvester_connectors.files.rows import LINE, UNREADABLE, query

_NAMES = {
    "column": "column_name column col_name attname field_name",
    "table": "table_name table relname relation_name object_name",
    "schema": "table_schema schema_name schema table_schem nspname dataset_id dataset",
    "database": "table_catalog database_name database catalog_name catalog table_cat table_database db_name "
    "project_id project",
    "position": "ordinal_position position column_position attnum column_index ordinal",
    "data_type": "full_data_type data_type type column_type type_name",
    "kind": "table_type",
    "owner": "table_owner",
    "description": "column_comment column_description comment description remarks",
    "table_description": "table_comment table_description",
    "size_bytes": "size_bytes bytes total_logical_bytes table_size_bytes size_in_bytes",
    "field_path": "field_path",
    "policy_tags": "policy_tags",
    "deleted": "deleted",
    "hidden": "is_hidden",
    "system_defined": "is_system_defined",
}
_COLUMNS = {column: names.split() for column, names in _NAMES.items()}
_LOG_NAMES = ("query", "query_text", "sql", "statement")


def recognises(file: InputFile) -> bool:
    named = _has(file, "table") and (_has(file, "column") or _has(file, "size_bytes"))
    return named and not any(
        map(file.has, (*_LOG_NAMES, *(() if _has(file, "column") else SPELLINGS["text"])))
    )


def _has(file: InputFile, column: str) -> bool:
    return any(map(file.has, _COLUMNS[column]))


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    """One batch, since a table's rows may lie anywhere in the file."""
    needed = "column" if _has(file, "column") else "table"
    batches = list(file.rows({needed: _COLUMNS[needed]} | _COLUMNS, verbatim=("table", "column")))
    if not batches:
        yield Notice(f"{file.name} lists no columns.", "Export it as a role that can see the tables.")
        return
    rows = pa.concat_tables(batches)
    broken = pc.or_(
        pc.is_valid(rows[UNREADABLE]), pc.or_(pc.is_null(rows["table"]), pc.is_null(rows[needed]))
    )
    lines = rows[LINE].filter(broken).to_pylist()
    if len(lines) == len(rows):
        raise NoRowError(
            file.name, len(rows), f"row {lines[0]} lacks its table or column", "Export it again."
        )
    if lines:
        yield Notice(
            f"{file.name}: {len(lines)} of its rows cannot be read, the first being row {lines[0]}.",
            "Export the catalog again: a table may be missing columns.",
            reason="unreadable_row",
        )
    sql = load_sql(__file__, "catalogs.sql")
    yield Catalog(rows=query(sql, rows.filter(pc.invert(broken))))
