"""Each model as the statements that dbt would run for it, so that a manifest and a log agree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harvester.names import split
from harvester.records import Script, Scripts
from harvester_connectors.dbt.functions import create_statements
from harvester_connectors.dbt.manifest import Manifest, Node, code_of, config_of, type_of

_CREATES = {
    "view": "CREATE OR REPLACE VIEW",
    "materialized_view": "CREATE MATERIALIZED VIEW",
    "dynamic_table": "CREATE OR REPLACE DYNAMIC TABLE",
}
_BATCH = "dbt_new_rows"
_WITHOUT_MERGE = ("postgres", "redshift", "duckdb")  # by default, in dbt
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")


@dataclass(frozen=True, slots=True)
class Model(Script):
    """It keeps its manifest, from which `check` writes it again under production's names."""

    manifest: Manifest = field(kw_only=True, repr=False, compare=False)


def scripts_of(manifest: Manifest, spelled: Manifest | None = None) -> Scripts:
    """`spelled` is the same project, with its names as the SQL is to have them."""
    nodes = (*manifest.of_type("function"), *manifest.tables("model", "snapshot"))
    scripts = [_script(manifest, key, (spelled or manifest).nodes[key]) for key, _ in nodes]
    return Scripts(manifest.name, scripts, manifest.dialect, declared=True)


def _script(manifest: Manifest, key: str, node: Node) -> Script:
    table = manifest.table(node)
    database, schema = ([None, None, *split(table)])[-3:-1]
    if manifest.dialect in ("postgres", "redshift"):
        schema = "public"  # dbt sets no search path, so a bare name is not in the model's schema
    script = Model(key, "", database, schema, hints=tuple(manifest.parents(node)), manifest=manifest)
    if type_of(key) == "function":
        text = "\n;\n".join(create_statements(manifest, node))
        return replace(script, text=text, problem=None if node.get("compiled_code") else "not_compiled")
    sql = code_of(node).strip().rstrip(";")
    is_sql = (node.get("language") or "sql") == "sql"
    if not (sql and is_sql):
        problem = "not_compiled" if is_sql else "sources_unknown"
        return replace(script, problem=problem, destination=table)
    relation, config = manifest.relation(node), config_of(node)
    if type_of(key) == "snapshot":
        statements = _snapshot(relation, sql, config, manifest.dialect)
    elif config.get("materialized") == "incremental":
        statements = _incremental(relation, sql, config, manifest.dialect)
    else:
        create = _CREATES.get(config.get("materialized", "view"), "CREATE OR REPLACE TABLE")
        statements = iter([f"{create} {relation} AS (\n{sql}\n)"])
    return replace(script, text="\n;\n".join(statements))


def _incremental(relation: str, sql: str, config: Mapping[str, Any], dialect: str | None) -> Iterator[str]:
    keys = keys_of(config)
    strategy = config.get("incremental_strategy")
    if strategy in (None, "default"):
        strategy = "delete+insert" if dialect in _WITHOUT_MERGE else "merge"
    yield from _build(relation, sql)
    # The key decides which rows a later run replaces.
    if keys and strategy == "merge":
        same = " AND ".join(f"incoming.{key} = existing.{key}" for key in keys)
        yield f"MERGE INTO {relation} existing USING {_BATCH} incoming ON {same} WHEN MATCHED THEN DELETE"
    elif keys and strategy == "delete+insert":
        listed = ", ".join(keys)
        yield f"DELETE FROM {relation} WHERE ({listed}) IN (SELECT DISTINCT {listed} FROM {_BATCH})"


def _snapshot(relation: str, sql: str, config: Mapping[str, Any], dialect: str | None) -> Iterator[str]:
    renamed = config.get("snapshot_meta_column_names") or {}
    scd_id, updated_at, valid_from, valid_to, is_deleted = (
        renamed.get(name) or name for name in _SNAPSHOT_COLUMNS
    )
    keys, time = keys_of(config), config.get("updated_at") or "CURRENT_TIMESTAMP"
    hashed = " || '|' || ".join(f"coalesce(cast({part} as varchar), '')" for part in (*keys, time))
    columns = [
        f"md5({hashed}) AS {scd_id}",
        f"{time} AS {updated_at}",
        f"{time} AS {valid_from}",
        f"coalesce(nullif({time}, {time}), {config.get('dbt_valid_to_current') or 'null'}) AS {valid_to}",
    ]
    if config.get("hard_deletes") == "new_record":
        columns.append(f"'False' AS {is_deleted}")
    yield from _build(relation, f"SELECT *, {', '.join(columns)} FROM (\n{sql}\n) sbq")
    # A later run closes the open row of each key that changed.
    checked = config.get("check_cols") if config.get("strategy") == "check" else None
    watched = checked if isinstance(checked, list) else [updated_at]
    # A key may be an expression, so each side works it out for itself.
    keyed = "".join(f", {key} AS dbt_key_{place}" for place, key in enumerate(keys))
    same = " AND ".join(f"incoming.dbt_key_{place} = existing.dbt_key_{place}" for place in range(len(keys)))
    changed = " OR ".join(f"incoming.{column} <> existing.{column}" for column in watched)
    closing = (
        f"(SELECT incoming.{valid_to}, incoming.{scd_id} FROM (SELECT *{keyed} FROM {_BATCH}) incoming "
        f"JOIN (SELECT *{keyed} FROM {relation}) existing "
        f"ON {same or 'true'} WHERE {changed or 'true'}) closing"
    )
    if dialect in _WITHOUT_MERGE:
        found = f"closing.{scd_id} = kept.{scd_id}"
        yield f"UPDATE {relation} AS kept SET {valid_to} = closing.{valid_to} FROM {closing} WHERE {found}"
    else:
        yield (
            f"MERGE INTO {relation} kept USING {closing} ON closing.{scd_id} = kept.{scd_id} "
            f"WHEN MATCHED THEN UPDATE SET {valid_to} = closing.{valid_to}"
        )


def _build(relation: str, sql: str) -> Iterator[str]:
    yield f"CREATE OR REPLACE TEMPORARY TABLE {_BATCH} AS (\n{sql}\n)"
    if relation in sql:  # it adds to what it reads of itself, and is not rebuilt from that
        yield f"CREATE OR REPLACE TABLE {relation} LIKE {_BATCH}"
        yield f"INSERT INTO {relation} SELECT * FROM {_BATCH}"
    else:
        yield f"CREATE OR REPLACE TABLE {relation} AS SELECT * FROM {_BATCH}"


def keys_of(config: Mapping[str, Any]) -> list[str]:
    given = config.get("unique_key") or []
    return [given] if isinstance(given, str) else list(given)


def drop_statement(relation: str, kind: str) -> str:
    return f"DROP {'VIEW' if kind == 'view' else 'TABLE'} {relation}"
