"""How many of a folder's Power BI fields have their edge in a lake. It uses none of the product's code.

    harvester harvest FOLDER --lake LAKE
    python -m benchmarks.powerbi FOLDER LAKE

A column counts if it has a `sourceColumn`, and its table is in Direct Lake or its query leads to a database's
connector. That takes in constants and row numbers too, so the share is a lower bound.
"""

import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

_DATABASE = re.compile(
    r"\b(?:Sql|Snowflake|GoogleBigQuery|AmazonRedshift|PostgreSQL|MySQL|Oracle)\.Database"
    r"|Databricks\.Catalogs|AzureDataExplorer\.Contents"
)
_EDGES = """SELECT target_table, target_column, source_table, source_column FROM column_edges
    WHERE target_system = 'powerbi' AND source_system <> 'powerbi'
    AND kind = 'direct' AND source_column IS NOT NULL"""
Table = tuple[str, str, dict[str, str]]  # its name, its partitions' text, and each column's source


def _tmdl(folder: Path) -> tuple[list[Table], dict[str, str]]:
    tables, queries = [], {}
    for path in folder.glob("definition/**/*.tmdl"):
        text = path.read_text("utf-8-sig")
        for name, body in re.findall(r"(?ms)^expression '?(.+?)'? =(.*?)(?=^\S|\Z)", text):
            queries[name] = body
        if named := re.search(r"(?m)^table '?(.+?)'?$", text):
            blocks = re.split(r"(?m)^\t(?=\w)", text)
            found = (re.match(r"(?s)column '?([^\n]+?)'?\n.*?\tsourceColumn: ([^\n]+)", b) for b in blocks)
            columns = {one[1].replace("''", "'"): one[2] for one in found if one}
            tables.append((named[1], "".join(b for b in blocks if b.startswith("partition")), columns))
    return tables, queries


def _template(path: Path) -> tuple[list[Table], dict[str, str]]:
    with zipfile.ZipFile(path) as archive:
        has_model = "DataModelSchema" in archive.namelist()
        model = json.loads(archive.read("DataModelSchema"))["model"] if has_model else {}
    tables = [
        (
            table["name"],
            str([p["source"] for p in table["partitions"] if p["source"]["type"] == "m"]),
            {c["name"]: c["sourceColumn"] for c in table.get("columns", ()) if "sourceColumn" in c},
        )
        for table in model.get("tables", ())
    ]
    return tables, {one["name"]: str(one["expression"]) for one in model.get("expressions", ())}


def _reading(tables: list[Table], queries: dict[str, str]) -> Iterator[Table]:
    texts = queries | {name: text for name, text, _ in tables if "= calculated" not in text}
    reaching = {name for name, text in texts.items() if _DATABASE.search(text) or "= entity" in text}
    while more := {
        name
        for name, text in texts.items()
        if name not in reaching
        and any(re.search(rf'(?:#"|[ (,{{]){re.escape(other)}\b', text) for other in reaching)
    }:
        reaching |= more
    return (
        table
        for table in tables
        if table[0] in reaching and "mode: directQuery\n\t\tsource\n" not in table[1]
    )


def main(folder: str, lake: str) -> None:
    harvester = Path(sys.executable).with_name("harvester")
    command = [str(harvester), "sql", _EDGES, "--lake", lake, "--format", "json"]
    edges = [
        [value.replace('"', "") for value in row.values()]
        for row in json.loads(subprocess.check_output(command))
    ]
    total: Counter[bool] = Counter()
    for path in sorted(
        p for end in ("SemanticModel", "Dataset", "pbit") for p in Path(folder).rglob(f"*.{end}")
    ):
        own: Counter[bool] = Counter()
        for table, partitions, columns in _reading(*(_tmdl(path) if path.is_dir() else _template(path))):
            names = (f"{path.stem}.{table}", f"{path.parent.name}/{path.name}/{path.stem}.{table}")
            sources = [edge[1:] for edge in edges if edge[0] in names]
            entity = re.search(r"entityName: (.+)", partitions)
            for column, source in columns.items():
                found = [(t.split(".")[-1], c) for target, t, c in sources if target == column]
                has_edge = (
                    found == [(entity[1], source)] if entity else bool(found)
                )  # there it is known which
                own[has_edge] += 1
                if not has_edge:
                    print(f"  no edge: {table}[{column}]")
        print(f"{path.relative_to(folder)}: {own[True]} of {own.total()}")
        total += own
    print(f"In all: {total[True]} of {total.total()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
