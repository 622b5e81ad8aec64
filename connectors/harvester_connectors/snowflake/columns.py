"""Reading a catalog view that lacks a column which lineage can do without. Snowflake's views change."""

import pyarrow as pa

from harvester_connectors.snowflake.session import Session, UnknownNameError

_TIME = "timestamp_ltz"
_OPTIONAL = {
    "TABLES": {"table_owner": "text", "is_dynamic": "text", "row_count": "number", "last_altered": _TIME},
    "VIEWS": {"last_ddl": _TIME},
}


def read_view(session: Session, view: str, sql: str) -> list[pa.Table]:
    """The result of `sql`, in which an optional column that the view lacks is null."""
    try:
        return list(session.pages(view, sql))
    except UnknownNameError:
        name = f"snowflake.account_usage.{view.lower()}"
        present = session.column_names(view, f"SELECT * FROM {name} LIMIT 0")
        nulls = [f"NULL::{kind} AS {c}" for c, kind in _OPTIONAL.get(view, {}).items() if c not in present]
        if not nulls:
            raise
    return list(session.pages(view, sql.replace(name, f"(SELECT *, {', '.join(nulls)} FROM {name})")))
