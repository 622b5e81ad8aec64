"""dbt's artifacts and logged builds, cut down to the keys that the harvester reads."""

import json
from pathlib import Path


def at(day, hour=2):
    return f"2026-03-{day:02}T{hour:02}:00:00Z"


def model(name, sql, *parents, into="marts", raw=None, **config):
    return f"model.shop.{name}", {
        "name": name,
        "relation_name": f'"dw"."{into}"."{name}"',
        "raw_code": raw or sql,
        "compiled_code": sql,
        "depends_on": {"nodes": [f"model.shop.{parent}" for parent in parents]},
        "config": {"materialized": "table", **config},
    }


def data_test(name, tested, column, sql=None):
    key = f"model.shop.{tested}"
    node = {"attached_node": key, "column_name": column, "depends_on": {"nodes": [key]}}
    return f"test.shop.{name}", node | {"compiled_code": sql}


def artifact(path, kind, written_at=None, **content):
    about = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}.json", "generated_at": written_at}
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    about |= {"adapter_type": "postgres", "project_name": "shop"}
    path.write_text(json.dumps({"metadata": about, **content}))
    return path.parent


def manifest(folder, *nodes, written_at=None, **sections):
    return artifact(f"{folder}/manifest.json", "manifest/v12", written_at, nodes=dict(nodes), **sections)


def catalog(folder, tables, written_at=None, errors=None):
    """`tables` is as in {"raw.orders": "id amount"}."""
    sources = {
        f"source.shop.{name}": {
            "metadata": dict(zip(("database", "schema", "name"), ("dw", *name.split(".")), strict=True)),
            "columns": {column: {"index": n, "type": "int"} for n, column in enumerate(columns.split())},
        }
        for name, columns in tables.items()
    }
    return artifact(f"{folder}/catalog.json", "catalog/v1", written_at, sources=sources, errors=errors)


def logged(text, day, user="dbt", node=None, target="prod", hour=2):
    comment = f"/* {json.dumps({'app': 'dbt', 'target_name': target, 'node_id': node})} */ " if node else ""
    return {"query": comment + text, "timestamp": at(day, hour), "user": user, "database": "dw"}
