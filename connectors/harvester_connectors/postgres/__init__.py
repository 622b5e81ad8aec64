"""PostgreSQL: its server logs, its catalog, and pg_stat_statements."""

from harvester_connectors.postgres.connector import PostgresConnector

__all__ = ["PostgresConnector"]
