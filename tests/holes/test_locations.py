"""Sources are named `in_…` and ends `out_…`, so that a test can say which reach which."""

from tests.holes.source import P, at, located, log, pull, rows
from tests.integrations.workspace import dataset, edges, event, field, harvest, reached, write_lines, written

PATHS = """
    WITH RECURSIVE steps AS (
        SELECT (source_system, source_table) AS a, (target_system, target_table) AS b FROM table_edges
    ),
    paths AS (FROM steps UNION SELECT paths.a, steps.b FROM paths JOIN steps ON paths.b = steps.a)
    SELECT DISTINCT regexp_extract(lower(a[2]), '\\bin_(\\w+)$', 1) AS i,
        regexp_extract(lower(b[2]), '\\bout_(\\w+)$', 1) AS o
    FROM paths WHERE i <> '' AND o <> ''
"""


def flows(*options):
    return {f"{source} > {end}" for source, end in rows(PATHS, *options)}


def spark(*batches):
    pull(*batches, system="lakehouse", dialect="databricks")


def stored_at(name, path):
    return f"CREATE TABLE {name} USING delta LOCATION '{path}' AS SELECT a, b FROM in_{name}"


def reader(name, path):
    return f"CREATE TABLE out_{name} AS SELECT a FROM delta.`{path}`"


def test_a_table_is_its_folder_both_ways_and_no_other_folder():
    spark(
        log(
            0,
            0,
            stored_at("silver", "s3://lake/zone/silver/"),
            stored_at("old", "s3://lake/zone/silver_old"),
            "INSERT INTO delta.`s3a://lake/zone/silver` SELECT a FROM in_path",
            "CREATE TABLE out_name AS SELECT a FROM silver",
            reader("path", "s3://lake/zone/silver"),
            reader("part", "s3://lake/zone/old/day=1"),
            reader("day", "s3://lake/zone/silver_old/day=1"),
            "INSERT INTO delta.`/mnt/x` SELECT a FROM in_mount",
            reader("mount", "dbfs:/mnt/x"),
            reader("root", "s3://lake"),
            stored_at("one", "s3://lake/tables/5d1c0a7e-3b2f-4c8d-9e6a-71f20b94c3d1"),
            reader("other", "s3://lake/tables/5d1c0a7e-3b2f-4c8d-9e6a-71f20b94c3d2"),
        )
    )
    assert flows() == {
        "silver > name",
        "silver > path",
        "path > name",
        "path > path",
        "old > day",
        "mount > mount",
    }
    assert not any(
        table.endswith("silver") and column == "b" for table, column in reached("upstream", "silver.a")
    )


def test_a_location_follows_renames_and_moves_and_ends_with_its_table():
    names = ("renamed", "moved", "dropped")
    spark(
        log(0, 0, *(stored_at(name, f"s3://lake/{name}") for name in names)),
        log(0, 1, *(reader(name, f"s3://lake/{name}") for name in (*names, "new"))),
    )
    changes = ("ALTER TABLE renamed RENAME TO other", "ALTER TABLE moved SET LOCATION 's3://lake/new'")
    spark(log(5, 0, *changes, "DROP TABLE dropped"))
    assert flows() == {"renamed > renamed", "moved > new"}
    assert flows("--as-of", "2026-03-03") == {f"{name} > {name}" for name in names}


def test_a_stage_is_its_url_and_each_path_under_it_a_folder_of_its_own():
    unload = "COPY INTO {} FROM (SELECT a FROM in_{})".format
    pull(
        log(
            0,
            0,
            "CREATE STAGE shared URL = 's3://exchange/' CREDENTIALS = (AWS_SECRET_KEY = 'secret')",
            "CREATE STAGE gone URL = 's3://exchange/orders/'",
            "DROP STAGE gone",
            "CREATE STAGE gone",
            unload("'s3://exchange/orders/'", "orders"),
            unload("'s3://exchange/refunds/'", "refunds"),
            "COPY INTO out_orders (a) FROM @shared/orders/",
            "COPY INTO out_both (a) FROM @shared/orders/",
            "COPY INTO out_both (a) FROM @public.shared/other/",
            "COPY INTO out_both (a) FROM '@shared/refunds/'",
            "COPY INTO out_internal (a) FROM @gone",
            unload("@listed/people/", "people"),
            unload("@listed/pets/", "pets"),
        ),
        located(f"@{P}LISTED", "azure://acme.blob.core.windows.net/drop/eu?sig=secret"),
    )
    spark(log(0, 2, reader("people", "abfss://drop@acme.dfs.core.windows.net/eu/people")))
    assert flows() == {"orders > orders", "orders > both", "refunds > both", "people > people"}
    assert "secret" not in str(rows("FROM store.locations"))


def test_tables_of_two_systems_at_one_location_are_joined():
    spark(log(0, 0, stored_at("t", "s3://lake/t"), "CREATE TABLE u AS SELECT a FROM in_u"))
    spark(located("dw.public.u", "s3://lake/u", at(1)), located("dw.public.u", "s3://lake/was", at(0)))
    external = "CREATE EXTERNAL TABLE out_{0} (a int) LOCATION 's3://lake/{0}/'".format
    managed = "CREATE TABLE twin (a int, b int) LOCATION 's3://lake/t'"
    pull(log(2, 0, *map(external, ("t", "u", "was")), managed), system="athena", dialect="athena")
    assert flows() == {"t > t", "u > u"}
    assert [edge for edge in edges() if "twin" in edge] == [
        f"dw.public.t.{column} -> dw.public.twin.{column}" for column in "ab"
    ]


def test_an_events_table_is_its_folder():
    link = {"identifiers": [{"namespace": "hive://store", "name": "shop.t", "type": "TABLE"}]}
    table = dataset("/warehouse/t", "gs://lake", symlinks=link)
    dated = [dataset(f"/drop/2026-03-0{day}/x", "gs://lake") for day in (1, 2)]
    overwrite = {"facets": {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}}}
    events = [event(inputs=[dataset("shop.in_t", "hive://store")], outputs=[table])] + [
        event(inputs=[dataset(f"in_{n}", "hive://store")], outputs=[folder | overwrite], run=n, job=f"j{n}")
        for n, folder in enumerate(dated, 2)
    ]
    pull(
        log(
            3,
            0,
            *(f"COPY INTO out_{p[-1]} (a) FROM 'gcs://lake/{p}'" for p in ("warehouse/t", "drop/20260309/x")),
        )
    )
    harvest(write_lines("events.jsonl", events))
    assert flows() == {"t > t", "2 > x", "3 > x"}


def test_one_table_under_its_metastore_and_its_warehouse_is_one_node():
    def table(namespace):
        link = {"namespace": namespace, "name": "shop.t", "type": "TABLE"}
        return dataset("/warehouse/t", "hdfs://cluster", symlinks={"identifiers": [link]})

    fill = event(inputs=[dataset("in_t", "hive://store")], outputs=[table("hdfs://cluster/warehouse")])
    use = event(inputs=[table("hive://store")], outputs=[dataset("out_t", "hive://store")], run=2, job="use")
    harvest(write_lines("events.jsonl", [fill, use]))
    assert edges() == ["in_t.* -> shop.t.*", "shop.t.* -> out_t.*"]


def test_a_run_spares_the_run_inside_it_but_not_one_that_it_overwrites():
    def table(name, change=None):
        return dataset(name, "hive://store", lifecycleStateChange={"lifecycleStateChange": change})

    def run(number, start, end, source, target):
        inputs = [table(source)] if source else []
        output = written(target, a=[field(inputs[0], "a")]) if source else target
        job = f"{source}.{target['name']}"
        return [
            event(kind, inputs, [output], number, hour, job)
            for kind, hour in (("START", start), ("COMPLETE", end))
        ]

    events = [
        *run(1, 1, 1, "in_before", table("out_made")),
        *run(2, 2, 4, None, table("out_made", "CREATE")),
        *run(3, 3, 3, "in_inside", table("out_made")),
        *run(4, 2, 4, "in_new", table("out_overwritten", "OVERWRITE")),
        *run(5, 3, 3, "in_meanwhile", table("out_overwritten")),
    ]
    harvest(write_lines("events.jsonl", events))
    assert flows() == {"inside > made", "new > overwritten"}
    harvest(write_lines("later.jsonl", run(6, 8, 8, None, table("out_made", "DROP"))))
    assert flows() == {"new > overwritten"}
