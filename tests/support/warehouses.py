"""Log rows as Snowflake and BigQuery give them, and a lake to harvest them into."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from harvester.records import Pull, Statements
from harvester_connectors.files.connector import FilesConnector
from tests.support.cli import cli, sql

SAMPLES = Path(__file__).parents[1] / "cloud" / "samples"
START = (datetime.now(UTC) - timedelta(days=30)).replace(hour=6, minute=0, second=0, microsecond=0)


def sample(name):
    return [json.loads(line) for line in (SAMPLES / f"{name}.jsonl").read_text().splitlines()]


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()


def query(query_id, text, hours=0, **more):
    """A row of QUERY_HISTORY."""
    row = {"query_id": query_id, "query_text": text, "start_time": at(hours), "end_time": at(hours + 0.001)}
    session = {"user_name": "ETL", "session_id": 1, "database_name": "DB", "schema_name": "S"}
    return row | session | {"execution_status": "SUCCESS"} | more


def access(query_id, hours=0, **more):
    """A row of ACCESS_HISTORY."""
    return {
        "query_id": query_id,
        "query_start_time": at(hours),
        "user_name": "ETL",
        "objects_modified": [],
    } | more


def written(table, **sources):
    """An item of OBJECTS_MODIFIED. Each column comes from one `TABLE.COLUMN` of DB.S."""
    columns = [
        {"columnName": column, "directSources": [{"objectName": f"DB.S.{name}", "columnName": source_column}]}
        for column, (name, source_column) in (
            (column, source.split(".")) for column, source in sources.items()
        )
    ]
    return {"objectDomain": "Table", "objectName": f"DB.S.{table}", "columns": columns}


def table_id(name):
    *project, dataset, table = name.split(".")
    return {"project_id": project[0] if project else "acme-dw", "dataset_id": dataset, "table_id": table}


def job(job_id, text, hours=0, to=None, reads=(), **more):
    """A row of JOBS."""
    row = {"job_id": job_id, "project_id": "acme-dw", "user_email": "etl@example.com", "query": text}
    times = {"creation_time": at(hours), "start_time": at(hours), "end_time": at(hours + 0.001)}
    kind = {"job_type": "QUERY", "statement_type": text and text.split()[0].upper(), "state": "DONE"}
    tables = {"destination_table": to and table_id(to), "referenced_tables": list(map(table_id, reads))}
    return row | times | kind | tables | more


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def pull(connector, **request):
    return list(connector.pull(Pull(**{"now": datetime.now(UTC)} | request)))


def statements(batches):
    """By query id. Null columns are left out."""
    rows = [row for batch in batches if isinstance(batch, Statements) for row in batch.rows.to_pylist()]
    found = {row["query_id"]: row for row in rows}
    assert len(found) == len(rows)
    return {
        key: {name: value for name, value in row.items() if value is not None} for key, row in found.items()
    }


def read_file(path):
    return statements(pull(FilesConnector.of_arguments([path])))


class Project:
    """A folder with a configuration and a lake."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.lake, self.config = folder, folder / "lake", folder / "harvester.yaml"
        self.configure()

    def configure(self, **sources):
        self.config.write_text(yaml.safe_dump({"lake": str(self.lake), "sources": sources}))
        return self

    def run(self, command, *arguments, expect=0):
        return cli(command, *arguments, "--config", self.config, expect=expect)

    def harvest(self, *arguments, expect=0):
        return self.run("harvest", *arguments, "--workers", 1, expect=expect)

    def harvest_rows(self, *files):
        return self.harvest(
            *(save(self.folder / f"{number}.jsonl", rows) for number, rows in enumerate(files))
        )

    def sql(self, text):
        return sql(self.lake, text)

    def edges(self, fields="", where="kind = 'direct'"):
        """Each as `source -> target`, and then the fields, with the databases left out."""
        ends = " || ' -> ' || ".join(
            f"concat_ws('.', regexp_replace({end}_table, '^(DB|SHOP|acme-dw)\\.', ''), {end}_column)"
            for end in ("source", "target")
        )
        return {
            row[0]
            for row in self.sql(
                f"SELECT concat_ws(' ', {ends}, {fields or 'NULL'}) FROM column_edges WHERE {where}"
            )
        }

    def gaps(self):
        return set(self.sql("SELECT table_name, reason FROM gaps WHERE affects <> 'reads'"))

    def query_ids(self):
        return sorted(found for (found,) in self.sql("SELECT query_id FROM queries"))
