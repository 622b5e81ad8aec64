"""A dbt project of any size, in ten layers, as production and a pull request compile it."""

import json
from pathlib import Path

_LAYERS = 10
_COLUMNS = [f"c{number}" for number in range(15)]


def write(folder: Path, models: int, schema: str, sign: str = "-") -> Path:
    """`sign` is in one column of the first model."""
    width, nodes = models // _LAYERS, {}
    for number in range(models):
        layer, place = divmod(number, width)
        parents = [(layer - 1) * width + (place + step) % width for step in (0, 1)] if layer else []
        left, right = [f'"dw"."{schema}"."m{parent}"' for parent in parents] or (
            f"dw.raw.t{place}",
            "dw.raw.u",
        )
        sql = (
            f"with joined as (select a.id, a.amount {'-' if number else sign} b.amount * 1.5 as amount, "
            f"{', '.join(f'a.{column}' for column in _COLUMNS)} from {left} a join {right} b on a.id = b.id "
            "where a.c0 = 'paid') select * from joined"
        )
        nodes[f"model.big.m{number}"] = {
            "name": f"m{number}",
            "relation_name": f'"dw"."{schema}"."m{number}"',
            "compiled_code": sql,
            "config": {"materialized": "table"},
            "depends_on": {"nodes": [f"model.big.m{parent}" for parent in parents]},
        }
    about = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    about |= {"adapter_type": "postgres", "project_name": "big"}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps({"metadata": about, "nodes": nodes}))
    return folder
