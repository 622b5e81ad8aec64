"""What `harvester doctor` says of a Snowflake account."""

from collections.abc import Iterator

from harvester.errors import SourceError
from harvester.records import Finding
from harvester_connectors.polling.catalogs import from_milliseconds
from harvester_connectors.snowflake import catalog
from harvester_connectors.snowflake.columns import read_view
from harvester_connectors.snowflake.log import STANDARD_EDITION
from harvester_connectors.snowflake.session import Session, statement

_TIME_COLUMNS = {
    "QUERY_HISTORY": "end_time",
    "ACCESS_HISTORY": "query_start_time",
    "TABLES": "created",
    "VIEWS": "last_ddl",
}


def diagnose(session: Session) -> Iterator[Finding]:
    for view in ("QUERY_HISTORY", "ACCESS_HISTORY", *catalog.VIEWS):
        try:
            yield Finding(view, True, _state(session, view))
        except SourceError as error:
            yield Finding(view, False, error.cause, error.remedy)


def _state(session: Session, view: str) -> str:
    has_rows = view in catalog.VIEWS and read_view(session, view, f"{statement(view.lower())} LIMIT 1")
    if column := _TIME_COLUMNS.get(view):
        [page] = read_view(session, view, statement("newest").format(view=view.lower(), column=column))
        if newest := from_milliseconds(page["newest"][0].as_py()):
            return f"readable, newest row {newest:%Y-%m-%d %H:%M:%S} UTC"
    if has_rows:
        return "readable"
    if view == "ACCESS_HISTORY" and session.rows("QUERY_HISTORY", statement("any_settled_write")):
        return f"readable. {STANDARD_EDITION}"
    return "readable, no rows"
