"""BigQuery: INFORMATION_SCHEMA pulled live, and exports of JOBS and of Cloud Audit Logs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harvester_connectors.bigquery.connector import BigQueryConnector

__all__ = ["BigQueryConnector"]


def __getattr__(name: str) -> Any:
    """Every harvest of files loads this package, and none needs the live connector."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from harvester_connectors.bigquery import connector

    return getattr(connector, name)
