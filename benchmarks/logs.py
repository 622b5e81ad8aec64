"""The logs to measure on, each a folder in make_log.py's layout."""

import csv
import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import make_log
from harvester import Lake
from harvester.replay.standalone import context_of, objects_made_by
from harvester.scripts.split import split_statements

_HEADER = ["TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME", "ORDINAL_POSITION"]


class Corpus(NamedTuple):
    dialect: str
    database: str
    statements: list[str]
    tables: dict[str, list[str]]


def generated(work: Path, statements: int, tables: int) -> Path:
    folder = work / f"{statements}x{tables}"
    if not (folder / "truth.csv").exists():
        make_log.write(folder, statements, tables, seed=1)
    return folder


def one_statement(work: Path) -> Path:
    corpus = Corpus("snowflake", "db", ["create table s.t as select a from s.u"], {"db.s.u": ["a"]})
    return _write(work / "one", [corpus])


def wrong_edges(folder: Path) -> int:
    """False and missing direct edges, together."""
    ends = "lower(source_table), lower(source_column), lower(target_table), lower(target_column)"
    found = Lake(folder / "lake").sql(f"SELECT {ends} FROM column_edges WHERE kind = 'direct'")
    with (folder / "truth.csv").open() as file:
        return len(set(found) ^ set(map(tuple, islice(csv.reader(file), 1, None))))


def later_hours(folder: Path, hours: int) -> Iterator[list[str]]:
    """More log at the same rate: the middle of the month again, moved to after its end, with new ids."""
    with (folder / "log.jsonl").open() as file:
        count = sum(1 for _ in file)
        file.seek(0)
        rows = map(json.loads, islice(file, count // 6, None))
        for hour in range(hours):
            lines, size = [], max(1, count // (30 * 24))
            for number, row in enumerate(islice(rows, size)):
                at = make_log.START + timedelta(days=30, hours=hour + (number + 1) / (size + 1))
                lines.append(
                    json.dumps(row | {"QUERY_ID": row["QUERY_ID"][::-1], "START_TIME": at.isoformat()})
                )
            yield lines


def mimic(repository: Path) -> Corpus:
    ddl = (repository / "mimic-iv/buildmimic/postgres/create.sql").read_text()
    files = sorted((repository / "mimic-iv/concepts_postgres").glob("*/*.sql"))
    statements = [text for file in files for text in split_statements(file.read_text(), "postgres")]
    # Both tools get every table's columns, so that the order of the files does not matter.
    script = ";\n".join([ddl, *statements, *statements])
    made, _ = objects_made_by(script, context_of("postgres", "mimic", "public"))
    tables = {table.name: [column.name for column in table.columns] for table, *_ in made}
    return Corpus("postgres", "mimic", [text for text in statements if "CREATE TABLE" in text], tables)


def dbt(docs: Path) -> Corpus:
    manifest, catalog = (json.loads((docs / f"{name}.json").read_text()) for name in ("manifest", "catalog"))
    tables = {
        ".".join(node["metadata"][key] for key in ("database", "schema", "name")): list(node["columns"])
        for node in (catalog["nodes"] | catalog["sources"]).values()
    }
    statements = [
        f"create table {node['relation_name']} as {sql}" if node.get("relation_name") else sql
        for node in manifest["nodes"].values()
        if (sql := node.get("compiled_code"))
    ]
    database = next(iter(tables)).partition(".")[0]
    return Corpus(manifest["metadata"]["adapter_type"], database, list(dict.fromkeys(statements)), tables)


def by_dialect(work: Path, corpora: list[Corpus]) -> list[tuple[Path, str]]:
    """One log for each dialect."""
    dialects = sorted({corpus.dialect for corpus in corpora})
    return [(_write(work / name, [c for c in corpora if c.dialect == name]), name) for name in dialects]


def _write(folder: Path, corpora: list[Corpus]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {name: columns for corpus in corpora for name, columns in corpus.tables.items()}
    with (folder / "catalog.csv").open("w", newline="") as file:
        rows = [
            [*name.split("."), c, n] for name, columns in tables.items() for n, c in enumerate(columns, 1)
        ]
        csv.writer(file).writerows([_HEADER, *rows])
    statements = [(corpus.database, text) for corpus in corpora for text in corpus.statements]
    with (folder / "log.jsonl").open("w") as file:
        for number, (database, text) in enumerate(statements):
            at = (make_log.START + timedelta(minutes=number)).isoformat()
            row = {"QUERY_ID": f"q{number}", "QUERY_TEXT": text, "START_TIME": at, "SESSION_ID": number}
            print(json.dumps(row | {"DATABASE_NAME": database, "SCHEMA_NAME": "public"}), file=file)
    return folder
