"""A folder with a lake in it, and builders for the files that are harvested into it."""

import csv
import json
import textwrap
from pathlib import Path

from tests.support.cli import cli, sql

EDGE = (
    "source_system, source_table, source_column, target_system, target_table, target_column, "
    "kind, transform, expression"
)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
    return name


def write_lines(name, objects):
    return write(name, "".join(json.dumps(item) + "\n" for item in objects))


def write_csv(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return name


def harvest(*arguments, lake="lake", expect=0):
    """What it printed, on either stream."""
    result = cli("harvest", *arguments, "--lake", lake, expect=expect)
    return " ".join((result.stdout + result.stderr).split())


def harvest_log(*statements, dialect="snowflake", system=None, database="DW", day=1):
    rows = [
        {"query": text, "timestamp": f"2026-03-{day:02} 01:{minute:02}:00", "database": database}
        for minute, text in enumerate(statements)
    ]
    named = ["--system", system] if system else []
    return harvest(write_csv(f"log-{system or dialect}-{day}.csv", rows), "--dialect", dialect, *named)


def rows(query, lake="lake"):
    return sql(lake, query)


def edges(where="true", lake="lake"):
    """Current edges as sorted `source -> target`, with `*` for a null column."""
    query = f"""SELECT source_table || '.' || coalesce(source_column, '*') || ' -> '
                || target_table || '.' || coalesce(target_column, '*') FROM column_edges WHERE {where}"""
    return sorted(edge for (edge,) in sql(lake, query))


def reached(command, name):
    answer = cli(command, name, "--lake", "lake", "--format", "json").json
    return {(found["table_name"], found["column_name"]) for found in answer["columns"]}


def dataset(name, namespace="snowflake://acme-dw", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def field(source, column, *transformations):
    how = [dict(zip(("type", "subtype", "description"), item, strict=False)) for item in transformations]
    return {"namespace": source["namespace"], "name": source["name"], "field": column, "transformations": how}


def written(target, **columns):
    lineage = {"fields": {column: {"inputFields": fields} for column, fields in columns.items()}}
    return target | {"facets": target["facets"] | {"columnLineage": lineage}}


def event(kind="COMPLETE", inputs=(), outputs=(), run=1, hour=None, job="etl.load", **job_facets):
    return {
        "eventType": kind,
        "eventTime": f"2026-03-02T{run if hour is None else hour:02}:00:{0 if kind == 'START' else 30:02}Z",
        "producer": "https://example.com/producer",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": f"00000000-0000-4000-8000-{run:012}"},
        "job": {"namespace": "airflow", "name": job, "facets": job_facets},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }
