"""How many of a workbook's fields that read a warehouse column have their edges in a lake.

    python -m benchmarks.tableau LAKE FOLDER...

It shares no code with the harvester. It reads the XML itself, and takes custom SQL to sqlglot's own lineage.
"""

import json
import re
import subprocess
import sys
import zipfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import sqlglot
from sqlglot import exp
from sqlglot.lineage import Node, lineage

DIALECTS = {name: name for name in ("postgres", "snowflake", "bigquery", "redshift", "mysql", "oracle")}
DIALECTS |= {"sqlserver": "tsql", "azure_sqldb": "tsql", "databricks": "databricks"}
EDGES = """
SELECT target_table, target_column, source_table, source_column FROM column_edges
WHERE target_system = 'tableau' AND source_system <> 'tableau' AND source_column IS NOT NULL
    AND target_column IS NOT NULL
"""


def last(name: str) -> str:
    return re.split(r'\]\.\[|\.(?=(?:[^"]*"[^"]*")*[^"]*$)', name)[-1].strip('[]"').lower()


@cache
def traced(sql: str, dialect: str) -> dict[str, Node]:
    sql = re.sub(r"<\[Parameters\]\.\[.*?\]>", "1", sql).replace("<<", "<").replace(">>", ">")
    try:
        tree = sqlglot.parse_one(sql, dialect)
        for identifier in tree.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower().replace(" ", "_"))
            identifier.set("quoted", True)
        return lineage(None, tree, {}, dialect=dialect, trim_selects=False)
    except sqlglot.errors.SqlglotError:
        return {}


def columns_behind(sql: str, column: str, dialect: str) -> frozenset[tuple[str, str]] | None:
    """None where sqlglot cannot tell. Then any edge from a column counts."""
    root = traced(sql, dialect).get(column.lower().replace(" ", "_"))
    leaves = [node for node in root.walk() if not node.downstream] if root else []
    if not root or any(isinstance(n.expression, exp.Placeholder) or n.name.endswith("*") for n in leaves):
        return None
    return frozenset((n.source.name, last(n.name)) for n in leaves if isinstance(n.source, exp.Table))


def expected(path: Path) -> list[tuple[str, str, frozenset[tuple[str, str]] | None]]:
    """A data source, a field's caption, and its tables and columns."""
    content = path.read_bytes()
    if path.suffix.endswith("x"):
        archive = zipfile.ZipFile(path)
        content = archive.read(next(n for n in archive.namelist() if n.endswith(path.suffix[:-1])))
    root, found = ElementTree.fromstring(content), []
    for source in root.findall("datasources/datasource") if root.tag == "workbook" else [root]:
        title = (source.get("caption") or source.get("name", "")) if root.tag == "workbook" else path.stem
        captions = {one.get("name"): one.get("caption") for one in source.findall("column")}
        for top in source.findall("connection"):
            named = {one.get("name"): one[0].get("class") for one in top.iter("named-connection")}
            relations = {f"[{r.get('name')}]": r for r in top.iter() if r.tag.endswith("relation")}
            for record in top.findall("metadata-records/metadata-record[@class='column']"):
                relation = relations.get(record.findtext("parent-name", ""), top)
                dialect = DIALECTS.get(named.get(relation.get("connection")) or top.get("class", ""))
                local, remote = record.findtext("local-name", ""), record.findtext("remote-name", "")
                sources: frozenset[tuple[str, str]] | None = None
                if dialect and relation.get("type") == "text":
                    sources = columns_behind(relation.text or "", remote, dialect)
                elif relation.get("type") == "table":
                    sources = frozenset({(last(relation.get("table", "")), remote.lower().replace(" ", "_"))})
                if dialect and sources != frozenset():
                    found.append((title, captions.get(local) or local[1:-1], sources))
    return found


def main(lake: str, *folders: str) -> None:
    command = [str(Path(sys.executable).with_name("harvester")), "sql", EDGES, "--lake", lake]
    answer = subprocess.run([*command, "--format", "json"], capture_output=True, check=True)
    edges = defaultdict(lambda: defaultdict(set))  # type: ignore[var-annotated]
    for table, field, source, column in (row.values() for row in json.loads(answer.stdout)):
        title = last(table).removesuffix(" (data source)")
        edges[title, field][table].add((last(source), column.lower().replace(" ", "_")))
    counts: Counter[str] = Counter()
    for path in sorted(p for folder in folders for p in Path(folder).rglob("*.t[wd][bs]*")):
        for title, field, sources in expected(path):
            tables = edges[title.lower(), field]
            ours = set().union(*(found for table, found in tables.items() if path.stem in table))
            if sources is None:
                outcome = "has an edge that could not be checked" if ours else "missed"
            else:
                outcome = "exact" if ours == sources else "has more" if ours > sources else "missed"
            counts[outcome] += 1
            if outcome in ("missed", "has more"):
                print(outcome, path.name, field, sorted(ours ^ (sources or set())), sep="\t", file=sys.stderr)
    for outcome, count in counts.most_common():
        print(f"{outcome}: {count:,} of {counts.total():,} ({count / counts.total():.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
