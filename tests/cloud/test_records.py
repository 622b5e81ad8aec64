"""The warehouse's record outranks the text: in names, in what lies beneath a view, and for stages."""

import json

import pytest

from harvester.dialects import rules
from harvester.lineage.model import Column, Context, TableSchema
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import DAY, LoggedQuery, Shape
from harvester.replay.pipeline import Replay
from harvester.scripts.split import split_script
from harvester_connectors.snowflake.access import read_access
from tests.support.replays import rows_of
from tests.support.warehouses import access, query, written

SNOWFLAKE = Context("snowflake", "DB", ("S",))


def lineage(*steps, context=SNOWFLAKE, tables=()):
    """The direct edges and the gaps that are left. A step is a text, or that with a record and a user."""
    dialect = rules(context.dialect)
    schemas = {name: TableSchema(name, (Column("a"),)) for name in tables}
    replay = Replay(dialect, FirstCatalog.of(dialect, schemas), Analyses(), False)
    runs = []
    for n, step in enumerate(steps):
        sql, record, *user = (step, None) if isinstance(step, str) else step
        shape = Shape(sql, context, tuple(split_script(sql, context.dialect)))
        runs.append(LoggedQuery(n * DAY, str(n), shape, user_name=next(iter(user), "U"), record=record))
    list(replay.run(runs))
    found = set()
    for table in ("edges", "doubts"):
        for row in rows_of(replay)[table]:
            if row["valid_to"] is None and table == "doubts":
                found.add(f"{row['table_name']} {row['reason']}")
            elif row["valid_to"] is None and row["kind"] == "direct":
                ends = ((row[f"{end}_table"], row[f"{end}_column"]) for end in ("source", "target"))
                found.add(" -> ".join(".".join(filter(None, end)) for end in ends))
    return {text.replace("DB.S.", "") for text in found}


def row(modified=(), direct=(), **ddl):
    return read_access([{"modified": list(modified), "direct": list(direct), "ddl": ddl}]).record


def change(operation, name, domain="Table", modified=(), **properties):
    named = {"objectName": f"DB.S.{name}", "objectDomain": domain}
    return row(modified, operationType=operation, properties=properties, **named)


def fills(table, source="U.A", base=None):
    target = written(table, A=source)
    if base:
        target["columns"][0]["baseSources"] = written(table, A=base)["columns"][0]["directSources"]
    return row([target])


def stage(name, kind="Internal Named"):
    return {"objectDomain": "Stage", "objectName": name, "stageKind": kind}


@pytest.mark.parametrize(
    ("text", "record", "left"),
    [
        ("drop table if exists identifier(?)", change("DROP", "T"), set()),
        ("truncate table if exists identifier(?)", row([{"objectName": "DB.S.T"}]), set()),
        ("create or replace table identifier(:t) (a int)", change("REPLACE", "T"), set()),
        ("alter table identifier($t) rename column a to b", change("ALTER", "T"), {"OLD.A -> T.B"}),
        ("alter table t swap with identifier(?)", change("ALTER", "T", swapTargetName="X"), {"OLD.A -> X.A"}),
        (
            "alter table identifier(?) rename to identifier(?)",
            change("ALTER", "T", modified=[written("X", A="T.A")], objectName="DB.S.X"),
            {"OLD.A -> X.A"},
        ),
        ("insert overwrite into identifier(:1) select a from table(:2)", fills("T"), {"U.A -> T.A"}),
        ("create temp table identifier(?) as select a from u", fills("X"), {"OLD.A -> T.A"}),
        ("drop table identifier(?)", None, {"OLD.A -> T.A", "None dynamic_sql"}),
    ],
)
def test_bound_names_come_from_the_record(text, record, left):
    assert lineage("create table t as select a from old", (text, record)) == left


def test_runs_with_other_bound_sources_add_up():
    text = "insert into t (a) select a from identifier(?)"
    assert lineage((text, fills("T", "U.A")), (text, fills("T", "V.A"))) == {"U.A -> T.A", "V.A -> T.A"}


def test_a_bound_swap_takes_effect_once_when_the_two_views_are_exported_apart(project):
    texts = ["create table t as select a from u", "alter table identifier(?) swap with identifier(?)"]
    swap = {"objectDomain": "Table", "objectName": "DB.S.T", "operationType": "ALTER"}
    project.harvest_rows(
        [query(str(n), text, n * 2) for n, text in enumerate(texts)],
        [access("1", 2, object_modified_by_ddl=swap | {"properties": {"swapTargetName": "DB.S.X"}})],
    )
    assert (project.edges(), project.gaps(), project.query_ids()) == ({"S.U.A -> S.X.A"}, set(), ["0", "1"])


def test_what_write_pandas_sends_replaces_the_table_and_leaves_no_gap():
    steps = ["create table t as select a from old"]
    for suffix in ("0123456789ABCDEF", "FEDCBA9876543210"):
        place, work = f"__WRITE_PANDAS_STAGE_{suffix}", f"WORK_{suffix}"
        steps += [
            (
                "create temporary stage identifier(?) file_format=(type=parquet)",
                change("CREATE", place, "Stage"),
            ),
            "create temporary file format identifier(?) type=parquet",
            ('create table if not exists identifier(?) ("A" int)', change("CREATE", work)),
            (
                f"""copy into identifier(?) ("A") from (select $1:"A" as "A" from '@{place}') on_error=?""",
                row([{"objectName": f"DB.S.{work}"}], [stage(f"DB.S.{place}")]),
            ),
            ("drop table if exists identifier(?)", change("DROP", "T")),
            ("alter table identifier(?) rename to identifier(?)", change("ALTER", work, objectName="DB.S.T")),
        ]
    assert lineage(*steps) == set()


def test_the_record_says_where_a_value_went_in_a_table_of_unknown_columns():
    assert lineage(("insert into t select b from u", fills("T", "U.B"))) == {"U.B -> T.A"}


@pytest.mark.parametrize(
    ("before", "more"),
    [
        ([], {"U.A -> T.A"}),
        (["create view v as select a from u"], {"U.A -> V.A"}),
        (
            ["create view v as select a from w", "create view w as select a from u"],
            {"U.A -> W.A", "W.A -> V.A"},
        ),
        (["create view w as select a from u", "alter view w rename to v"], {"U.A -> V.A"}),
        (["create view v as select f(b) as a from w"], {"W.B -> V.A", "U.A -> T.A"}),
    ],
)
def test_a_base_source_is_an_edge_unless_views_lead_to_it(before, more):
    insert = ("insert into t (a) select a from v", fills("T", "V.A", base="U.A"))
    assert lineage(*before, insert) == {"V.A -> T.A"} | more


def read_beneath(target, *tables):
    writes = [{"table": target, "beneath": [[table, None, None] for table in tables]}]
    return json.dumps({"writes": writes, "reads": [[table, None] for table in tables]})


@pytest.mark.parametrize(
    ("source", "recorded", "edges"),
    [
        ("x.s", "other.x.s", {"other.x.s.a -> p.d.t.a"}),
        ("X.s", "p.x.s", {"p.x.s.a -> p.d.t.a"}),
        ("`p.x.s`", "other.x.s", {"p.x.s.a -> p.d.t.a", "other.x.s -> p.d.t"}),
        ("s", "p.x.s", {"p.d.s.a -> p.d.t.a", "p.x.s -> p.d.t"}),
        ("d.t", "p.d.t", {"p.d.t.a -> p.d.t.a"}),
    ],
)
def test_a_recorded_name_overrules_only_what_was_guessed(source, recorded, edges):
    step = (f"insert into d.t (a) select a from {source}", read_beneath("p.d.t", recorded))
    assert lineage(step, context=Context("bigquery", "p", ("d",))) == edges


def test_a_wildcard_or_a_copy_of_columns_leaves_nothing_beneath():
    wildcard = ("insert into d.t (a) select a from `d.log_*`", read_beneath("", "p.d.log_eu", "p.d.rates"))
    empty = ("create table d.e as select a from d.s limit 0", read_beneath("p.d.e", "p.d.s"))
    found = lineage(wildcard, empty, context=Context("bigquery", "p"))
    assert found == {"p.d.log_*.a -> p.d.t.a", "p.d.rates -> p.d.t"}


def test_an_overruled_table_is_read_with_its_own_columns():
    record = json.dumps({"writes": [{"table": "prod.x.t", "edges": [["prod.x.s", "a", "a"]]}]})
    step = ("create table t as select * from s", record)
    found = lineage(step, context=Context("databricks", "dev", ("default",)), tables=["prod.x.s"])
    assert found == {"prod.x.s.a -> prod.x.t.a"}


def test_each_user_has_a_stage():
    own = stage("ANN", "User")
    assert lineage(
        ("copy into @~/out from (select a from u)", row([own], [{"objectName": "DB.S.U"}]), "ANN"),
        ("copy into t (a) from @~/in", None, "BOB"),
    ) == {"U.A -> @~ANN", "@~BOB -> T.A"}


@pytest.mark.parametrize(
    ("name", "made"),
    [
        ("X", "create temporary stage x"),
        ("X", ("create scoped temporary stage identifier(?)", change("CREATE", "X", "Stage"))),
        ("SNOWPARK_TEMP_STAGE_K3QZ81MDXA", "create temporary stage identifier(?)"),
        ("__WRITE_PANDAS_STAGE_0123456789ABCDEF", "select 1"),
    ],
)
def test_a_temporary_stage_is_scratch(name, made):
    place = stage(f"DB.S.{name}")
    put = (f"put '?' @{name}", row([place], [{"location": "file:///tmp/tmpx81/file0.txt"}]))
    load = (f"copy into identifier(?) (a) from '@{name}'", row([{"objectName": "DB.S.T"}], [place]))
    assert lineage(made, put, load) == set()
    assert lineage(made, f"copy into @{name} from (select a from u)", load) == {"U -> T.A"}
