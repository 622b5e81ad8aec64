"""BigQuery: INFORMATION_SCHEMA pulled live, and exports of JOBS and of Cloud Audit Logs."""

from harvester_connectors.bigquery.connector import BigQueryConnector

__all__ = ["BigQueryConnector"]
