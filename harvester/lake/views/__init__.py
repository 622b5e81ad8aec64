"""The views. One text serves our own readers and `lake.sql`; each first defines `store.*` and `as_of()`."""

from harvester.lineage.reasons import REASONS
from harvester.names import LOCATION
from harvester.sql_files import literal, load_sql

PUBLIC_VIEWS = (
    "column_edges",
    "edge_history",
    "table_edges",
    "queries",
    "column_reads",
    "catalog_columns",
    "coverage",
    "gaps",
    "snapshots",
)
# Each may use those before it.
_FILES = ("time.sql", "edges.sql", "queries.sql", "labels.sql", "catalog.sql", "gaps.sql", "coverage.sql")


def definitions() -> str:
    reasons = ",\n".join(
        f"    ({literal(word)}, {literal(reason.meaning)}, {literal(reason.remedy)})"
        for word, reason in REASONS.items()
    )
    return "\n".join(
        [
            "CREATE SCHEMA internal;\n",
            f"CREATE MACRO internal.is_location(name) AS regexp_matches(name, {literal(LOCATION)});\n",
            f"CREATE VIEW internal.reasons AS FROM (VALUES\n{reasons}\n) AS _(reason, meaning, remedy);\n",
            *(load_sql(__file__, name) for name in _FILES),
        ]
    )
