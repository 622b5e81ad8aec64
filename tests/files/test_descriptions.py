import json

import pytest

from harvester.lineage.comments import comments_in
from tests.support.cli import cli, sql

BOTH = {(("s", "t"), None): "Sales", (("s", "t"), "a"): "It's net"}
DDL = {
    "postgres": ["COMMENT ON TABLE s.t IS 'Sales'", "COMMENT ON COLUMN s.t.a IS 'It''s net'"],
    "snowflake": [
        "create or replace TABLE S.T (A NUMBER COMMENT 'It''s net') COMMENT='Sales'",
        "comment on (",
    ],
    "databricks": ["CREATE TABLE s.t (a STRUCT<b: INT COMMENT 'no'> COMMENT \"It's net\") COMMENT 'Sales'"],
    "bigquery": [
        'CREATE TABLE `s.t` (a INT64 OPTIONS(description="It\'s net")) OPTIONS(description="Sales")'
    ],
}


@pytest.mark.parametrize("dialect", DDL)
def test_the_comments_in_ddl(dialect):
    assert dict(comments_in(DDL[dialect], dialect)) == BOTH


def test_dbt_wins_over_a_catalog_and_a_logged_comment_is_not_kept(tmp_path):
    made = ["CREATE TABLE s.t (a int, b int, c int)", *DDL["postgres"], "COMMENT ON COLUMN s.t.b IS 'Old'"]
    (tmp_path / "dump.sql").write_text(";\n".join(made))
    (tmp_path / "log.jsonl").write_text(json.dumps({"query": "comment on column s.t.c is 'Secret'"}))
    source = {"database": "db", "schema": "s", "name": "t", "columns": {"B": {"description": "New"}}}
    about = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "adapter_type": "postgres",
    }
    manifest = {"metadata": about, "nodes": {}, "sources": {"source.p.s.t": source}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    inputs = (tmp_path / "log.jsonl", tmp_path / "manifest.json", "--catalog", tmp_path / "dump.sql")
    cli("harvest", *inputs, "--lake", tmp_path / "lake", "--dialect", "postgres", "--database", "db")
    assert sql(
        tmp_path / "lake", "SELECT description, table_description FROM catalog_columns ORDER BY position"
    ) == [
        ("It's net", "Sales"),
        ("New", "Sales"),
        (None, "Sales"),
    ]
