"""One account, harvested three times. Each test looks at tables of its own."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.cloud.test_snowflake_pull import listing
from tests.support.warehouses import Project, access, at, query, written

VIEW, DYNAMIC = {"table_type": "VIEW"}, {"is_dynamic": "YES"}
LOGGED_VIEW = "create view logged_v as select a + 1 as a from u"
RENAMED = (
    '/* create view x */ create or replace secure view if not exists db."Old name"(c) as select a from u'
)


def depends(name, domain, source, source_domain="TABLE"):
    ends = {"referencing": (name, domain), "referenced": (source, source_domain)}
    parts = ("database", "schema", "object_name", "object_domain")
    return {
        f"{side}_{part}": v
        for side, end in ends.items()
        for part, v in zip(parts, ("DB", "S", *end), strict=True)
    }


def catalog(*plain):
    return listing(
        ("V", "C", VIEW),
        ("LOGGED_V", "A", VIEW),
        *((name, "A", DYNAMIC) for name in ("D", "UNSEEN", "LOGGED_D")),
        ("TAGGED", "AB", {"table_owner": "LOADER"}),
        ("TAGGED", ["OLD"], {"deleted": at(0)}),
        ("TMP", "A", {"table_type": "TEMPORARY TABLE"}),
        ("X", "A", {"table_schema": "SANDBOX"}),
        *((name, "A", {}) for name in ("U", "STREAMED", "LATE", "BEHIND")),
        *plain,
    )


def definitions():
    tag = {"object_database": "DB", "object_schema": "S", "object_name": "TAGGED"}
    pipe = {"pipe_catalog": "DB", "pipe_schema": "S"}
    return {
        "views": [
            {"table_id": 0, "table_schema": "S", "view_definition": RENAMED, "last_ddl": at(0)},
            {"table_id": 1, "table_schema": "S", "view_definition": LOGGED_VIEW, "last_ddl": at(1)},
        ],
        "pipes": [
            pipe | {"pipe_name": "P", "definition": "copy into u from @files"},
            pipe | {"pipe_name": "STREAMED-STREAMING"},
        ],
        "object_dependencies": [
            depends("V", "VIEW", "U"),
            depends("UNSEEN", "DYNAMIC TABLE", "U"),
            depends("LOGGED_D", "DYNAMIC TABLE", "U"),
            depends("CHANGES", "STREAM", "U"),
        ],
        "tag_references": [
            tag | {"tag_name": "PII", "tag_value": "email", "domain": "COLUMN", "column_name": "B"},
            tag | {"tag_name": "GONE", "domain": "TABLE", "object_deleted": at(0)},
            tag | {"tag_name": "GOLD", "domain": "SCHEMA", "object_schema": None, "object_name": "S"},
        ],
    }


@pytest.fixture(scope="module")
def lake(snowflake_server, tmp_path_factory):
    """`first`, `second` and `denied` are the edges after each harvest, with their evidence."""
    snowflake, project = snowflake_server, Project(tmp_path_factory.mktemp("account"))
    project.configure(prod={"type": "snowflake", "exclude": {"schemas": ["sandbox"]}} | snowflake.settings())
    snowflake.reset()
    log = [
        *(query(t, f"insert into {t} (a) select a from u") for t in ("late", "gone", "behind", "ahead")),
        query("1", LOGGED_VIEW, 1),
        query("2", "create dynamic table logged_d as select a from u", 2),
        query("3", "select 1", 3),
    ]
    text = "create dynamic table d target_lag = '1 hour' warehouse = w as select c as a from v"
    snowflake.control(dynamic_tables=[{"name": "D", "text": text}])
    tables = catalog(("GONE", "A", {}), ("AHEAD", "A", {}))
    snowflake.load(query_history=log, access_history=[access("3", 3)], **tables, **definitions())
    project.harvest()
    first, gaps = project.edges("evidence"), project.gaps()

    lately = dict.fromkeys(("start_time", "end_time"), datetime.now(UTC) - timedelta(minutes=10))
    log += [query(f"{t}2", f"alter table {t} rename to {t}2", **lately) for t in ("behind", "ahead")]
    snowflake.load(
        query_history=log,
        access_history=[access("late", objects_modified=[written("LATE", A="U.A")])],
        **catalog(("GONE", "A", {"deleted": at(1)}), ("AHEAD2", "A", {})),
    )
    project.harvest()
    second = project.edges("evidence")

    snowflake.fail({"on": r"\.(views|pipes)", "errno": 2003})
    project.harvest(expect=3)
    return SimpleNamespace(
        project=project, gaps=gaps, first=first, second=second, denied=project.edges("evidence")
    )


def into(edges, *tables):
    return {edge for edge in edges if edge.split()[2].split(".")[1] in tables}


def test_a_late_access_row_adds_its_evidence(lake):
    assert into(lake.first, "LATE") == {"S.U.A -> S.LATE.A parsed"}
    assert into(lake.second, "LATE") == {"S.U.A -> S.LATE.A both"}


def test_the_catalog(lake):
    assert lake.project.sql(
        "SELECT table_name, column_name, owner, list_sort(tags) FROM catalog_columns "
        "WHERE regexp_matches(table_name, 'TAGGED|TMP|SANDBOX') ORDER BY ALL"
    ) == [
        ("DB.S.TAGGED", "A", "LOADER", ["GOLD"]),
        ("DB.S.TAGGED", "B", "LOADER", ["GOLD", "PII", "PII=email"]),
    ]


def test_definitions_give_lineage_with_no_log(lake):
    assert {edge.rpartition(" ")[0] for edge in into(lake.first, "V", "D", "CHANGES", "UNSEEN")} == {
        "S.U.A -> S.V.C",
        "S.V.C -> S.D.A",
        "S.U.A -> S.CHANGES.A",
        "S.U -> S.UNSEEN",
    }
    assert lake.gaps == {("DB.S.UNSEEN", "text_hidden")}


def test_a_pipes_table_is_an_origin_even_with_no_definition(lake):
    origins = lake.project.sql("SELECT table_name FROM coverage WHERE state = 'origin' ORDER BY 1")
    assert origins == [("DB.S.STREAMED",), ("DB.S.U",)]


def test_definitions_outlast_a_denial(lake):
    assert lake.denied == lake.second


def test_a_table_that_is_listed_no_more_was_dropped(lake):
    assert (into(lake.first, "GONE"), into(lake.second, "GONE")) == ({"S.U.A -> S.GONE.A parsed"}, set())


@pytest.mark.parametrize("table", ["BEHIND", "AHEAD"], ids=["catalog behind", "catalog up to date"])
def test_a_rename_within_the_catalogs_lag_keeps_its_edges(lake, table):
    assert into(lake.second, table, f"{table}2") == {f"S.U.A -> S.{table}2.A parsed"}


def test_a_logged_definition_gets_no_change_and_no_gap_from_the_catalog(lake):
    edges, history = lake.project.edges("query_id"), "SELECT valid_to FROM edge_history"
    assert into(edges, "LOGGED_V", "LOGGED_D") == {"S.U.A -> S.LOGGED_D.A 2", "S.U.A -> S.LOGGED_V.A 1"}
    assert lake.project.sql(f"{history} WHERE target_table = 'DB.S.LOGGED_V'") == [(None,)]
    assert not [table for table, _ in lake.gaps if "LOGGED" in table]
