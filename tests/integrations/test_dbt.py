"""A small project, run by real dbt-core against a real PostgreSQL."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.integrations.workspace import EDGE, edges, harvest, harvest_log, reached, rows, write
from tests.support.cli import cli
from tests.support.dbt import run_dbt
from tests.support.postgres import running_postgres

RAW = (
    "create schema raw",
    "create table raw.orders (id int, customer_id int, cents int, currency text, "
    "status text, updated_at timestamp)",
    "create table raw.customers (id int, email text, changed_at timestamp)",
)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = shutil.copytree(Path(__file__).with_name("shop"), tmp_path_factory.mktemp("dbt") / "shop")
    with running_postgres() as server:
        assert not server.run(*RAW)
        run_dbt(project, "build", "build", "docs generate", SHOP_PORT=str(server.port), SHOP_SCHEMA="marts")
        server.flush_logs()
        log = shutil.copy(server.logs["jsonlog"], project.parent)
    return SimpleNamespace(project=project, target=project / "target", log=log)


def edited(shop, change=lambda nodes: None, schema="marts"):
    """The manifest as a changed project would give it, compiled into some schema."""
    text = (shop.target / "manifest.json").read_text().replace('\\"marts\\"', f'\\"{schema}\\"')
    manifest = json.loads(text)
    change(manifest["nodes"])
    return write("target/manifest.json", json.dumps(manifest))


def rewrite(model, old, new):
    def change(nodes):
        node = nodes[f"model.shop.{model}"]
        assert old in node["compiled_code"]
        node["compiled_code"] = node["compiled_code"].replace(old, new)

    return change


def test_the_log_and_the_manifest_give_the_same_edges(shop):
    harvest(shop.log, lake="from_log")
    harvest(shop.target)
    # The conditions that dbt generates are worded by its version and adapter.
    every_edge = f"""SELECT DISTINCT * REPLACE (if(kind = 'direct', expression, NULL) AS expression)
        FROM (SELECT {EDGE} FROM column_edges) WHERE target_system = 'postgres' ORDER BY ALL"""
    assert rows(every_edge) == rows(every_edge, "from_log")
    assert edges("target_column = 'euros'") == [
        "postgres.marts.rates.rate -> postgres.marts.order_facts.euros",
        "postgres.marts.stg_orders.amount -> postgres.marts.order_facts.euros",
    ]
    assert not [edge for edge in rows("FROM edge_history", "from_log") if "__dbt" in str(edge)]
    assert rows("FROM gaps") == rows("FROM gaps WHERE affects = 'lineage'", "from_log") == []


def test_a_model_known_from_both_has_one_set_of_edges(shop):
    harvest(shop.target)
    alone = edges()
    harvest(shop.log)
    assert edges() == alone


def test_origins_owners_and_tags(shop):
    write("harvester.yaml", f"sources: {{models: {{type: dbt, paths: ['{shop.project}']}}}}")
    harvest()
    assert rows("SELECT DISTINCT system, split_part(table_name, '.', 3), state FROM coverage ORDER BY 2") == [
        ("postgres", "customer_history", "traced"),
        ("postgres", "customer_totals", "traced"),
        ("postgres", "customers", "origin"),
        ("postgres", "order_facts", "traced"),
        ("postgres", "orders", "origin"),
        ("postgres", "rates", "origin"),
        ("postgres", "stg_orders", "traced"),
    ]
    labelled = "SELECT column_name, owner, tags FROM catalog_columns WHERE {} ORDER BY 1"
    assert rows(labelled.format("column_name IN ('euros', 'revenue') OR len(tags) > 0")) == [
        ("email", "postgres", ["pii"]),
        ("euros", "sales", []),
        ("revenue", "finance", []),
    ]


def test_a_column_is_followed_from_postgres_through_a_job_and_the_warehouse_to_an_exposure(shop):
    harvest(shop.target, "--system", "warehouse")
    app = ("create table carts (id int, price int)", "create table sales as select id, price from carts")
    harvest_log(*app, dialect="postgres", system="app", database="shop")
    harvest(write("lineage.yaml", "edges: [{job: sync.py, from: app:sales.price, to: raw.orders.cents}]"))
    assert reached("impact", "carts.price") >= {
        ("shop.public.sales", "price"),
        ("postgres.raw.orders", "cents"),
        ("postgres.marts.order_facts", "euros"),
        ("postgres.marts.customer_totals", "revenue"),
        ("exposure.shop.weekly_revenue", None),
    }
    assert ("shop.public.carts", "price") in reached("upstream", "weekly_revenue")


def test_a_new_manifest_replaces_the_last(shop):
    harvest(shop.target)

    def change(nodes):
        del nodes["snapshot.shop.customer_history"]
        rewrite("stg_orders", "cents / 100.0", "id")(nodes)

    harvest(edited(shop, change))
    assert edges("target_column = 'amount'") == ["postgres.raw.orders.id -> postgres.marts.stg_orders.amount"]
    assert edges("target_table LIKE '%history'") == []


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"compiled_code": None}, "not_compiled"), ({"language": "python"}, "sources_unknown")],
)
def test_a_model_without_sql_is_a_gap_that_keeps_its_parents(shop, fields, reason):
    harvest(edited(shop, lambda nodes: nodes["model.shop.order_facts"].update(fields)))
    assert rows("SELECT table_name, reason FROM gaps WHERE table_name LIKE '%facts'") == [
        ("postgres.marts.order_facts", reason)
    ]
    assert rows("SELECT source_table FROM table_edges WHERE target_table LIKE '%facts' ORDER BY 1") == [
        ("postgres.marts.rates",),
        ("postgres.marts.stg_orders",),
    ]


def test_a_manifest_that_is_not_compiled_erases_nothing(shop):
    harvest(shop.target)
    before = edges()
    said = harvest(edited(shop, lambda nodes: nodes["model.shop.order_facts"].pop("compiled_code")))
    assert "has no compiled SQL for 1 of its 4 models" in said
    assert set(before) <= set(edges())


def test_snowflakes_catalog_gives_the_spelling():
    def artifact(kind, **content):
        about = {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v1.json",
            "adapter_type": "snowflake",
        }
        return write(f"{kind}.json", json.dumps({"metadata": about, **content}))

    listed = {
        "metadata": {"database": "DW", "schema": "RAW", "name": "ORDERS", "type": "BASE TABLE"},
        "columns": {"B": {"name": "B", "index": 2}, "A": {"name": "A", "index": 1}},
    }
    model = {"relation_name": "dw.marts.copy", "compiled_sql": "select * from dw.raw.orders;"}
    harvest(
        artifact("catalog", sources={"source.p.raw.orders": listed}),
        artifact(
            "manifest",
            nodes={"model.p.copy": model},
            sources={"source.p.raw.orders": {"relation_name": "dw.raw.orders"}},
        ),
    )
    assert edges() == ["DW.RAW.ORDERS.A -> DW.MARTS.COPY.A", "DW.RAW.ORDERS.B -> DW.MARTS.COPY.B"]
    assert rows("SELECT column_name, state FROM coverage ORDER BY 1") == [("A", "origin"), ("B", "origin")]
    assert "does not have the shape of a dbt artifact" in harvest(artifact("manifest", nodes=[1]), expect=2)


def check(manifest, expect):
    answer = cli("check", Path(manifest).parent, "--lake", "lake", "--format", "json", expect=expect).json
    return answer, {
        (found["table_name"], found["column_name"], found["reason"]) for found in answer["breaks"]
    }


@pytest.mark.parametrize("known_from", ["target", "log"])
def test_check_matches_models_across_schemas(shop, known_from):
    harvest(getattr(shop, known_from))
    answer, _ = check(edited(shop, schema="ci_7"), expect=0)
    assert answer["added"] == answer["removed"] == []
    _, breaks = check(edited(shop, rewrite("stg_orders", " as amount", " as gross"), "ci_7"), expect=1)
    assert ("postgres.marts.stg_orders", "amount", "still_used") in breaks


def test_check_is_not_misled_by_a_catalog_of_the_changed_models(shop):
    harvest(shop.target)
    catalog = json.loads((shop.target / "catalog.json").read_text())
    del catalog["nodes"]["model.shop.order_facts"]["columns"]["euros"]
    write("target/catalog.json", json.dumps(catalog))

    def change(nodes):
        rewrite("order_facts", "customer_id, euros,", "customer_id,")(nodes)
        del nodes["model.shop.customer_totals"]["compiled_code"]  # not selected

    assert check(edited(shop, change), expect=1)[1] == {("postgres.marts.order_facts", "euros", "still_used")}


def test_check_drops_a_model_that_is_removed_or_renamed(shop):
    harvest(shop.target)
    gone = {("postgres.marts.customer_totals", None, "still_used")}
    without = edited(shop, lambda nodes: nodes.pop("model.shop.customer_totals"), "ci")
    assert check(without, expect=1)[1] == gone
    write(without, json.dumps(json.loads(Path(without).read_text()) | {"exposures": {}}))
    assert check(without, expect=0)[0]["removed"]

    def remove_a_parent(nodes):
        del nodes["model.shop.order_facts"]
        del nodes["model.shop.customer_totals"]["compiled_code"]

    _, breaks = check(edited(shop, remove_a_parent, "ci"), expect=1)
    assert breaks == {("postgres.marts.order_facts", None, "still_used")}

    def alias(name, asked):
        def change(nodes):
            node = nodes["model.shop.customer_totals"]
            node["config"]["alias"], node["relation_name"] = asked, f'"postgres"."ci"."{name}"'

        return change

    assert check(edited(shop, alias("totals", asked="totals"), "ci"), expect=1)[1] == gone
    check(edited(shop, alias("pr_7_customer_totals", asked=None), "ci"), expect=0)


def test_check_puts_a_new_model_beside_its_kin(shop):
    harvest(shop.target)

    def add(nodes):
        names = {"name": "again", "relation_name": '"postgres"."ci"."again"'}
        nodes["model.shop.again"] = nodes["model.shop.stg_orders"] | names

    answer, _ = check(edited(shop, add, "ci"), expect=0)
    assert {edge["target_table"] for edge in answer["added"]} == {"postgres.marts.again"}


def test_check_refuses_a_project_that_the_lake_does_not_have(shop):
    harvest_log("create table b as select id from a", dialect="postgres")
    assert "None of the models of dbt:shop" in cli("check", shop.target, "--lake", "lake", expect=2).stderr


@pytest.mark.parametrize(
    "adapter", ["bigquery", "databricks", "duckdb", "postgres", "redshift", "snowflake", "sqlserver", "trino"]
)
def test_the_statements_made_for_a_model_are_understood_in_each_dialect(adapter):
    def node(name, sql, **config):
        return {"relation_name": f"db.marts.{name}", "compiled_code": sql, "config": config}

    copy = "select id, ts from db.raw.t"
    newer = f"{copy} where ts > (select max(ts) from db.marts.added)"
    nodes = {
        "model.p.added": node("added", newer, materialized="incremental", unique_key=["id", "ts"]),
        "model.p.cached": node(
            "cached", f"with c as ({copy}) select * from c", materialized="materialized_view"
        ),
        "snapshot.p.kept": node("kept", copy, unique_key="id", strategy="check", check_cols=["ts"]),
    }
    about = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "adapter_type": adapter,
    }
    write("manifest.json", json.dumps({"metadata": about, "nodes": nodes}))
    answer = cli("explain", "manifest.json", "--format", "json").json
    assert answer["gaps"] == []
    assert {edge["source_table"].lower() for edge in answer["edges"]} == {"db.raw.t"}
    copied = {edge["target_table"].lower() for edge in answer["edges"] if edge["transform"] == "identity"}
    assert copied == {"db.marts.added", "db.marts.cached", "db.marts.kept"}


def bare_project(name, code="select * from dw.raw.orders"):
    """With only the keys that bear on lineage: no schema version, and no project name."""
    model = {"relation_name": f"dw.{name}.copy", "compiled_code": code}
    manifest = {
        "metadata": {"adapter_type": "snowflake"},
        "nodes": {f"model.{name}.copy": model | {"depends_on": {"nodes": [f"source.{name}.raw.orders"]}}},
        "sources": {f"source.{name}.raw.orders": {"relation_name": "dw.raw.orders"}},
        "exposures": {f"exposure.{name}.board": {"depends_on": {"nodes": [f"model.{name}.copy"]}}},
    }
    orders = {
        "metadata": {"database": "DW", "schema": "RAW", "name": "ORDERS"},
        "columns": {"ID": {"index": 1}},
    }
    write(f"{name}/manifest.json", json.dumps(manifest))
    write(f"{name}/catalog.json", json.dumps({"sources": {f"source.{name}.raw.orders": orders}}))
    return name


def test_bare_projects_are_read_and_kept_apart():
    harvest(bare_project("one"))
    harvest(bare_project("two"))
    assert edges("target_column = 'ID'") == [
        "DW.RAW.ORDERS.ID -> DW.ONE.COPY.ID",
        "DW.RAW.ORDERS.ID -> DW.TWO.COPY.ID",
    ]


def test_a_plain_log_joins_the_project_that_comes_with_it():
    log = write("log.csv", "query\ncreate table dw.one.report as select id from dw.one.copy\n")
    harvest(log, bare_project("one"))
    assert ("DW.ONE.REPORT", "ID") in reached("impact", "orders.id")


def test_a_model_that_is_not_understood_keeps_its_parents():
    harvest(bare_project("one", "select id frum from dw.raw.orders where"))
    assert edges("target_table = 'DW.ONE.COPY'") == ["DW.RAW.ORDERS.* -> DW.ONE.COPY.*"]
    assert rows("SELECT table_name, reason FROM gaps") == [("DW.ONE.COPY", "not_understood")]


def test_check_warns_when_a_model_that_feeds_an_exposure_loses_a_column():
    harvest(bare_project("one"))
    answer, _ = check(bare_project("one", "select id as key from dw.raw.orders"), expect=0)
    assert [(found["column_name"], found["reason"]) for found in answer["warnings"]] == [
        ("ID", "may_be_used")
    ]
