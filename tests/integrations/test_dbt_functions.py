"""A manifest's functions, for each adapter."""

import json

import pytest

from tests.integrations.workspace import edges, harvest, rows, write
from tests.support.cli import cli


def manifest(adapter, schema="core", column="rate", **changes):
    quote = {"snowflake": "", "postgres": '"', "redshift": '"'}.get(adapter, "`")

    def name(*parts):
        return ".".join(f"{quote}{part}{quote}" for part in ("dw", *parts))

    def node(kind, alias, code, *parents):
        place = {"database": "dw", "schema": schema, "name": alias, "alias": alias}
        return place | {"resource_type": kind, "compiled_code": code, "depends_on": {"nodes": list(parents)}}

    def model(alias, code, *parents):
        made = {"relation_name": name(schema, alias), "config": {"materialized": "table"}}
        return node("model", alias, code, *parents) | made

    function = node(
        "function", "eur", f"select max(r.{column}) * a from {name(schema, 'rates')} r", "model.p.rates"
    )
    function |= {"arguments": [{"name": "a", "data_type": "int"}], "returns": {"data_type": "int"}}
    if adapter == "bigquery":
        function["compiled_code"] = f"({function['compiled_code']})"
    priced = f"select {name(schema, 'eur')}(amount) as eur from {name('raw', 'orders')}"
    about = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "p"}
    document = {
        "metadata": about | {"adapter_type": adapter},
        "nodes": {
            "model.p.a_priced": model("a_priced", priced, "function.p.eur"),
            "model.p.rates": model("rates", f"select rate, fee from {name('raw', 'fx')}"),
        },
        "functions": {"function.p.eur": function | changes},
    }
    return write("target/manifest.json", json.dumps(document))


def into_priced():
    return [edge.lower().split(" ->")[0] for edge in edges("lower(target_column) = 'eur'")]


@pytest.mark.parametrize("adapter", ["postgres", "redshift", "snowflake", "bigquery", "databricks"])
def test_what_a_function_reads_reaches_its_caller(adapter):
    harvest(manifest(adapter))
    assert into_priced() == ["dw.core.rates.rate", "dw.raw.orders.amount"]
    assert not rows("FROM gaps")


@pytest.mark.parametrize("adapter", ["postgres", "snowflake", "bigquery", "databricks"])
def test_a_python_function_passes_its_arguments_on(adapter):
    harvest(manifest(adapter, language="python", compiled_code="def main(a): return '$$' + a"))
    assert into_priced() == ["dw.raw.orders.amount"]


def test_the_overload_is_chosen_by_its_arguments():
    one = [{"name": "a", "data_type": "int"}]
    two = [*one, {"name": "b", "data_type": "int"}]
    overload = {"arguments": one, "returns": None, "compiled_body": "select a * max(fee) from dw.core.rates"}
    harvest(manifest("postgres", arguments=two, overloads=[overload]))
    assert into_priced() == ["dw.core.rates.fee", "dw.raw.orders.amount"]


def test_a_function_that_is_not_compiled_is_a_gap():
    harvest(manifest("postgres", compiled_code=None))
    assert ("not_compiled",) in rows("SELECT reason FROM gaps")


def test_check_finds_a_function_that_ci_compiled_into_another_schema():
    harvest(manifest("postgres"))
    assert "ci_7" not in cli("check", manifest("postgres", "ci_7"), "--lake", "lake").stdout
    said = cli("check", manifest("postgres", "ci_7", "fee"), "--lake", "lake", expect=None).stdout
    assert "dw.core.rates.fee" in said and "ci_7" not in said, said
