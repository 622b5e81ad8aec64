"""Why lineage can be unknown. These words are stored in lakes and read by users' scripts."""

from typing import NamedTuple


class Reason(NamedTuple):
    meaning: str
    remedy: str


REASONS = {
    "no_writer": Reason(
        "No statement in the log writes the column.",
        "Harvest the log of the job that writes it, or declare it an origin under `origins`.",
    ),
    "catalog_outdated": Reason(
        "The log shows it dropped or renamed, and the catalog still lists it.",
        "Harvest a newer catalog.",
    ),
    "table_only": Reason(
        "The table's sources are known, but not which of their columns reach this one.",
        "Declare the column's lineage, or harvest the SQL that writes it.",
    ),
    "not_understood": Reason(
        "The statement, or a part of it, could not be parsed or resolved.",
        "Check the dialect with `harvester explain`, or declare the table's lineage.",
    ),
    "schema_unknown": Reason(
        "It needs the columns of a table that no catalog or logged DDL describes.",
        "Harvest a catalog that lists the table, or let the harvester's account see it.",
    ),
    "ambiguous_column": Reason(
        "A column could come from more than one table.",
        "Harvest a catalog that lists those tables, or qualify the column in the SQL.",
    ),
    "unknown_column": Reason(
        "It names a column that its tables are not known to have.",
        "Harvest a newer catalog, or mend the SQL if the column is gone.",
    ),
    "dynamic_sql": Reason(
        "The SQL, or a name in it, is built at run time.",
        "Harvest the statements that it ran, or declare the table's lineage.",
    ),
    "procedure_call": Reason(
        "A routine was called whose body is not known or cannot be read, and the log lacks what it ran.",
        "Harvest its definition or its child statements, or declare its lineage with its name as the `job`.",
    ),
    "too_complex": Reason(
        "The statement is past the limit on size, nesting or analysis time.",
        "Split the statement, or declare the table's lineage.",
    ),
    "reads_expired": Reason(
        "Older reads were removed by the configured retention.",
        "Raise `retention.reads_days`, and harvest the older log again if you still have it.",
    ),
    "text_cut_off": Reason(
        "The log holds only the start of the statement.",
        "Raise the log's limit on text, or declare the table's lineage.",
    ),
    "text_hidden": Reason(
        "The warehouse withheld the statement's text.",
        "Give the harvester's account the right to see it.",
    ),
    "legacy_sql": Reason(
        "The statement is in BigQuery's legacy SQL, which is not analysed.",
        "Move it to GoogleSQL, or declare the table's lineage.",
    ),
    "unreadable_row": Reason(
        "A row of the log could not be read.",
        "Export the log again, and harvest the new file.",
    ),
    "outcome_unknown": Reason(
        "A query of several statements failed, and the log does not show whether this one had committed.",
        "Add %v to log_line_prefix on the server and on the source, or declare the table's lineage.",
    ),
    "stray_time": Reason(
        "The row's time is impossible, or far ahead of both the clock and the rest of the log.",
        "Correct the time, and harvest the row again.",
    ),
    "sources_unknown": Reason(
        "The table is written from something whose sources cannot be seen.",
        "Declare the table's lineage, or list it under `origins`.",
    ),
    "unlogged_write": Reason(
        "The warehouse says that the table changed, and no harvested statement of that time wrote it.",
        "Harvest the log that has the write, declare the table's lineage, or list it under `origins`.",
    ),
    "read_then_written": Reason(
        "A program read other tables and then filled this one from values, which may have come from them.",
        "Declare the table's lineage, or list the account under `loaders` if its values come from outside.",
    ),
    "unknown_name": Reason(
        "Declared lineage gives a name that matches nothing in the lake, or more than one thing.",
        "Mend or lengthen the name, or list it under `nodes` in the file that declares it.",
    ),
    "unknown_field": Reason(
        "A BI project uses a field, a view or a data source that no harvested file defines.",
        "Harvest the project that defines it too, or mend the name.",
    ),
    "ambiguous_table": Reason(
        "A BI project names a table that could be more than one of the lake's.",
        "Harvest it with --system, --database and --schema, or give them under its source's `connections`.",
    ),
    "not_followed": Reason(
        "A formula, a step or some SQL of a BI project could not be followed.",
        "Harvest it with its connection's --dialect, mend it, or move its logic into a view.",
    ),
    "history_unreadable": Reason(
        "A part of the warehouse's history could not be read.",
        "Run `harvester doctor`, and give the grant that it names.",
    ),
    "history_lost": Reason(
        "The warehouse forgot some of its history before it was pulled.",
        "Harvest an export of those days if there is one, and pull more often.",
    ),
    "catalog_unreadable": Reason(
        "A part of the warehouse's catalog could not be read.",
        "Run `harvester doctor`, and give the grant that it names.",
    ),
    "source_failed": Reason(
        "The last pull of a source failed, so what ran since is not known.",
        "Run `harvester doctor`, mend what it names, and harvest again.",
    ),
    "schema_vanished": Reason(
        "A schema left the catalog with no DROP in the log. Its tables are kept as last known.",
        "Restore the harvester's grant on it, or harvest the log that drops it.",
    ),
    "region_not_harvested": Reason(
        "A project has datasets in a region whose jobs are not pulled.",
        "Add the region to the source's `regions`, or exclude its datasets.",
    ),
    "not_compiled": Reason(
        "The SQL is a template that was not compiled.",
        "Run `dbt compile` or render the template, and harvest the result.",
    ),
}


class Unresolved(Exception):
    """Becomes a gap on the statement's target. The detail holds names only, never a literal."""

    def __init__(self, reason: str = "not_understood", detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
