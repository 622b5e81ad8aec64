"""How much real SQL resolves with no gap, and what resolving costs beside parsing.

real_sql.py mimic PATH/TO/mimic-code
real_sql.py dbt PATH/TO/docs            (the folder with manifest.json and catalog.json)
real_sql.py bigquery-etl PATH/TO/sql    (of its generated-sql branch)
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import sqlglot
import yaml

from harvester import analyze
from harvester.lineage.model import Column, Context, Gap, Read, TableSchema, Write
from harvester.lineage.resolve import resolve
from harvester.scripts.split import split_script


class Catalog(dict[str, TableSchema]):
    def find(self, name: str) -> TableSchema | None:
        return self.get(name.lower())

    def put(self, name: str, columns: list[Column]) -> None:
        self[name.lower()] = TableSchema(name, tuple(columns))


class Sample(NamedTuple):
    label: str
    sql: str
    context: Context


def dbt(folder: Path, catalog: Catalog) -> Iterator[Sample]:
    listed = json.loads((folder / "catalog.json").read_text())
    for node in (listed["nodes"] | listed["sources"]).values():
        name = ".".join(node["metadata"][key] for key in ("database", "schema", "name"))
        columns = sorted(node["columns"].values(), key=lambda column: column["index"])
        catalog.put(name, [Column(column["name"], column["type"]) for column in columns])
    manifest = json.loads((folder / "manifest.json").read_text())
    for label, node in manifest["nodes"].items():
        if node["resource_type"] == "model" and (sql := node.get("compiled_code")):
            yield Sample(label, sql, Context(manifest["metadata"]["adapter_type"], destination="target"))


def _bigquery_type(field: dict[str, Any]) -> str:
    kind = field.get("type", "STRING")
    if "fields" in field:
        kind = "STRUCT<" + ", ".join(f"`{f['name']}` {_bigquery_type(f)}" for f in field["fields"]) + ">"
    return f"ARRAY<{kind}>" if field.get("mode") == "REPEATED" else kind


def bigquery_etl(folder: Path, catalog: Catalog) -> Iterator[Sample]:
    for path in folder.glob("*/*/*/schema.yaml"):
        with suppress(yaml.YAMLError, KeyError, TypeError):
            fields = yaml.load(path.read_text(), yaml.CSafeLoader)["fields"]
            catalog.put(".".join(path.parts[-4:-1]), [Column(f["name"], _bigquery_type(f)) for f in fields])
    for path in sorted([*folder.glob("*/*/*/query.sql"), *folder.glob("*/*/*/view.sql")]):
        project, dataset, table = path.parts[-4:-1]
        context = Context("bigquery", project, (dataset,), f"{project}.{dataset}.{table}")
        # Before its query, a file may define functions and variables.
        if parts := split_script(path.read_text(), "bigquery"):
            yield Sample(str(path.relative_to(folder)), parts[-1].sql, context)


def measure(samples: list[Sample], catalog: Catalog, show: bool) -> None:
    counts: Counter[str] = Counter()
    parsing = resolving = 0.0
    for label, sql, context in samples:
        start = time.process_time()
        effects = resolve(sql, context, catalog)
        middle = time.process_time()
        with suppress(sqlglot.errors.SqlglotError):
            sqlglot.parse(sql, context.dialect)
        resolving, parsing = resolving + middle - start, parsing + time.process_time() - middle
        writes = [effect for effect in effects if isinstance(effect, Write)]
        gaps: set[Gap] = {gap for write in writes for gap in write.gaps}
        read = {edge.source_table for write in writes for edge in write.edges if edge.source_table}
        read |= {table for effect in effects if isinstance(effect, Read) for table, _ in effect.columns}
        unseen = any(gap.reason in ("not_compiled", "sources_unknown") for gap in gaps)
        known = not unseen and all(catalog.find(table) for table in read)
        counts.update(all=1, clean=not gaps, known=known, known_clean=known and not gaps)
        counts.update({gap.reason for gap in gaps})
        if show and gaps and known:
            print(label, sorted({(gap.reason, gap.detail) for gap in gaps})[:3])
    print(f"{counts['clean']}/{counts['all']} statements have no gap")
    print(f"{counts['known_clean']}/{counts['known']} of those whose sources all have a known schema")
    print(f"{counts['not_compiled']} are Jinja templates; {counts['sources_unknown']} read a table function")
    print(f"{resolving:.2f} CPU-s to parse and resolve; {parsing:.2f} for sqlglot.parse alone")


def mimic(folder: Path, show: bool) -> None:
    """Build the derived tables in order, in both dialects, and compare their direct edges."""
    base = folder / "mimic-iv"
    made = (base / "buildmimic/postgres/create.sql").read_text()
    order = (base / "concepts_postgres/postgres-make-concepts.sql").read_text().splitlines()
    files = [line.split()[1] for line in order if line.startswith("\\i ") and "/" in line]
    scripts = {
        "postgres": [(base / "concepts_postgres" / name).read_text() for name in files],
        "bigquery": [
            f"CREATE TABLE mimiciv_derived.{Path(name).stem} AS {(base / 'concepts' / name).read_text()}"
            for name in files
        ],
    }
    edges = {}
    for dialect, texts in scripts.items():
        lineage = analyze("\n;".join([made, *texts]), dialect, "physionet-data", "mimiciv_derived")
        gapped = {gap.table_name for gap in lineage.gaps}
        print(f"{dialect}: {len(files) - len(gapped)}/{len(files)} tables have no gap", *lineage.gaps * show)
        edges[dialect] = {
            f"{e.source_table}.{e.source_column} -> {e.target_table}.{e.target_column}".lower()
            for e in lineage.edges
            if e.kind == "direct"
        }
    differing = edges["postgres"] ^ edges["bigquery"]
    print(f"{len(edges['postgres'] & edges['bigquery'])} direct edges agree, and {len(differing)} differ")
    for edge in sorted(differing) if show else ():
        print("postgres" if edge in edges["postgres"] else "bigquery", edge)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", choices=["mimic", "dbt", "bigquery-etl"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="list the gaps")
    arguments = parser.parse_args()
    if arguments.corpus == "mimic":
        mimic(arguments.folder, arguments.show)
    else:
        catalog = Catalog()
        reader = dbt if arguments.corpus == "dbt" else bigquery_etl
        measure(list(reader(arguments.folder, catalog)), catalog, arguments.show)


if __name__ == "__main__":
    main()
