"""A name's spelling says what it names, to Python and to DuckDB alike."""

import duckdb
import pytest

from harvester import analyze
from harvester.names import LOCATION, as_location, join, kind_of, split

KINDS = {
    "location": [
        "s3://b/k",
        "/srv/f",
        "./dump",
        "../f",
        "~/f",
        "dbfs:/mnt/x",
        "C:\\f",
        "in/f.csv",
        "f.CSV.gz",
    ],
    "stage": ["@DW.RAW.LANDING", "@~"],
    "table": ["t", "raw.json", "P/L", "dw.raw.csv", "dw.sap./BIC/SALES", '"a.b".c'],
    "shard_family": ["app.logs.events_*"],
    "variable": ["$TOTAL"],
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, names in KINDS.items() for name in names])
def test_kinds(kind, name):
    assert kind_of(name) == kind
    [(is_location,)] = duckdb.execute("SELECT regexp_matches(?, ?)", [name, LOCATION]).fetchall()
    assert is_location == (kind in ("location", "stage"))


@pytest.mark.parametrize("parts", [["raw", "csv"], ["/BIC/SALES"], ["s3://x"], ["a.b", 'c"d.e'], ["a", "b"]])
def test_no_table_is_named_like_a_location(parts):
    assert (kind_of(join(parts)), split(join(parts))) == ("table", parts)


@pytest.mark.parametrize("path", ["dump", "raw.json", "in/dump", "a.b.csv"])
def test_no_path_is_named_like_a_table(path):
    [edge] = analyze(f"copy t from '{path}'", "postgres").edges
    assert edge.source_table == as_location(path) == f"./{path}"
