"""What Snowflake's history can hold, read from exports."""

import json

import pytest

from tests.support.warehouses import access, at, query, read_file, save, written


@pytest.fixture
def read(tmp_path):
    return lambda *rows: read_file(save(tmp_path / "export.jsonl", rows))


def record(statement):
    return json.loads(statement["record"])


def ddl(operation, name="DB.S.T", domain="Table", **properties):
    change = {
        "objectDomain": domain,
        "objectName": name,
        "operationType": operation,
        "properties": properties,
    }
    return access("q", object_modified_by_ddl=change)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"execution_status": "success"}, "success"),
        ({"execution_status": "fail"}, "failed"),
        ({"execution_status": "INCIDENT"}, "failed"),
        ({"execution_status": "FAILED_WITH_ERROR"}, "failed"),
        ({"error_message": "SQL execution canceled"}, "failed"),
        ({"execution_status": None, "error_code": 2003}, "failed"),
        ({"execution_status": "RUNNING"}, None),
        ({"query_tag": "lineage-harvester"}, None),
    ],
)
def test_status(read, row, status):
    assert (
        read(query("q", "select 1", **row), query("other", "select 2")).get("q", {}).get("status") == status
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("<redacted>", "text_hidden"),
        ("", "text_hidden"),
        ("select 'é' ".ljust(100_000, "a"), "text_cut_off"),
        ("select 'é' ".ljust(99_000, "é"), None),
        ("select ".ljust(300_000, "a"), None),
    ],
    ids=["redacted", "empty", "at the limit", "long in bytes only", "past the limit, so never cut"],
)
def test_text_that_is_hidden_or_cut(read, text, problem):
    assert read(query("q", text))["q"].get("problem") == problem


def test_an_access_row_alone_waits_for_its_text(read):
    statement = read(access("q", objects_modified=[written("T", A="U.A")]))["q"]
    assert statement.keys() == {"query_id", "started_at", "user_name", "status", "record"}


@pytest.mark.parametrize(
    ("row", "text"),
    [
        (ddl("ALTER", objectName={"value": "DB.S.U"}), 'ALTER TABLE "DB"."S"."T" RENAME TO "DB"."S"."U"'),
        (ddl("ALTER", objectName="DB.S.U"), 'ALTER TABLE "DB"."S"."T" RENAME TO "DB"."S"."U"'),
        (ddl("ALTER", "DB.B", "SCHEMA", swapTargetName="DB.A"), 'ALTER SCHEMA "DB"."A" SWAP WITH "DB"."B"'),
        (ddl("UNDROP", "DB", "Database"), 'UNDROP DATABASE "DB"'),
        (ddl("DROP", 'DB."a.b"."x""; drop"', "View"), 'DROP VIEW "DB"."a.b"."x""; drop"'),
        (
            ddl("ALTER", columns={"A": {"subOperationType": "DROP"}}),
            'ALTER TABLE "DB"."S"."T" DROP COLUMN "A"',
        ),
        (
            ddl("ALTER", columns=[{"objectName": "A", "subOperationType": {"value": "DROP"}}]),
            'ALTER TABLE "DB"."S"."T" DROP COLUMN "A"',
        ),
        (ddl("ALTER", columns="TRUNCATED"), None),
        (ddl("DROP", "TRUNCATED"), None),
        (ddl("DROP", domain="Tag"), None),
    ],
)
def test_ddl_with_no_text_becomes_sql(read, row, text):
    assert read(row)["q"].get("text") == text


def test_a_swap_is_one_statement_even_across_batches(read, monkeypatch):
    monkeypatch.setattr("harvester_connectors.files.decoding.CHUNK_BYTES", 300)
    monkeypatch.setattr("harvester_connectors.polling.rows.BATCH_BYTES", 1)
    swap = read(ddl("ALTER", swapTargetName="DB.S.U"), ddl("ALTER", "DB.S.U", swapTargetName="DB.S.T"))
    assert swap["q"]["text"] == 'ALTER TABLE "DB"."S"."T" SWAP WITH "DB"."S"."U"'


def test_equal_accounts_are_equal_texts(read):
    one, two = written("T", A="U.A", B="U.B"), written("T", B="U.B", A="U.A") | {"objectId": "7"}
    found = read(
        access("1", objects_modified=[one]), access("2", objects_modified=json.dumps([two], indent=2))
    )
    assert found["1"]["record"] == found["2"]["record"]


@pytest.mark.parametrize(
    "source",
    [
        {"objectName": "DB.S.U", "columnName": ""},
        {"objectName": "DB.S.U", "columnName": "TRUNCATED"},
        {"objectName": "TRUNCATED", "columnName": "A", "objectId": -1},
        {"objectName": "DB.S.$SYS_VIEW_12", "columnName": "A"},
        {},
    ],
)
def test_a_marker_or_an_odd_name_is_no_edge(read, source):
    target = written("T", A="U.A")
    target["columns"].append({"columnName": "B", "directSources": [source]})
    assert record(read(access("q", objects_modified=[target]))["q"])["writes"] == [
        {"table": "DB.S.T", "edges": [["DB.S.U", "A", "A"]], "partial": True}
    ]


def test_a_function_is_neither_a_source_nor_read(read):
    function = {"objectDomain": "FUNCTION", "objectName": "DB.S.F", "argumentSignature": "(X NUMBER)"}
    target = written("T", A="U.A")
    target["columns"][0]["directSources"].append(function)
    found = read(access("q", objects_modified=[target], direct_objects_accessed=[function]))
    assert record(found["q"]) == {"writes": [{"table": "DB.S.T", "edges": [["DB.S.U", "A", "A"]]}]}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ({"objectDomain": "STAGE", "objectName": "DB.S.T", "stageKind": "Table"}, "@DB.S.%T"),
        ({"objectDomain": "Stage", "objectName": "ETL", "stageKind": "User"}, "@~"),
        ({"objectDomain": "Stage", "objectName": 'DB."a.b"."In"'}, '@DB."a.b".In'),
        ({"location": "azure://me:secret@host/box/?sig=secret"}, "azure://host/box/"),
    ],
)
def test_what_a_load_comes_from(read, source, name):
    target = {"objectDomain": "TABLE", "objectName": "DB.S.T", "columns": [{"columnName": "A"}]}
    found = read(access("q", objects_modified=[target], direct_objects_accessed=[source]))
    assert record(found["q"]) == {"writes": [{"table": "DB.S.T", "edges": [[name, None, None]]}]}


@pytest.mark.parametrize(
    "cell", ["TRUNCATED", '[{"objectName": ', [1, None, []], [{"objectName": 5, "columns": 5}]]
)
def test_json_that_makes_no_sense_leaves_the_statement_to_its_text(read, cell):
    found = read(query("q", "select 1", objects_modified=cell, object_modified_by_ddl=cell))["q"]
    assert (found["text"], found.get("record")) == ("select 1", None)


def test_the_record_covers_a_text_that_is_hidden_or_cut(project):
    cut = "insert into cut (a) select a from u where a in (".ljust(100_000, "1")
    project.harvest_rows(
        [query("1", "<redacted>", 1), query("2", cut, 2), query("3", "<redacted>", 3)],
        [
            access("1", 1, objects_modified=[written("HIDDEN", A="U.A")]),
            access("2", 2, objects_modified=[written("CUT", A="U.A")]),
            access("3", 3, objects_modified=[written("LOST", TRUNCATED="U.TRUNCATED")]),
        ],
    )
    edges = project.edges("evidence", "source_column IS NOT NULL")
    assert edges == {"S.U.A -> S.HIDDEN.A warehouse", "S.U.A -> S.CUT.A warehouse"}
    assert ("DB.S.LOST", "text_hidden") in project.gaps()


@pytest.mark.parametrize(
    "text",
    [
        "insert into t (a) select a from u join v using (k)",
        "create table t as select * from u join v on u.k = v.k",
        "insert into identifier(:target) select a from identifier(:source)",
    ],
)
def test_what_the_record_settles_leaves_no_guess_behind(project, text):
    project.harvest_rows([query("1", text)])
    assert {table for table, _ in project.gaps()} == {None if "identifier" in text else "DB.S.T"}
    project.harvest_rows([access("1", objects_modified=[written("T", A="V.A")])])
    assert (project.edges(), project.gaps()) == ({"S.V.A -> S.T.A"}, set())


def test_a_hidden_text_that_cannot_write_puts_no_gap_on_lineage(project):
    read = [{"objectName": "DB.S.U", "columns": [{"columnName": "A"}]}]
    said = project.harvest_rows(
        [
            query("recorded", "<redacted>", 1, query_type="SELECT", direct_objects_accessed=read),
            query("unrecorded", "<redacted>", 2, query_type="SELECT"),
            query("show", "", 3, query_type="SHOW"),
            query("user", "<redacted>", 4, query_type="CREATE_USER"),
            query(
                "refresh",
                "alter dynamic table /* DB.S.D */ identifier(123) refresh at 1700000000000",
                query_type="REFRESH_DYNAMIC_TABLE_AT_REFRESH_VERSION",
            ),
        ]
    )
    assert project.sql("SELECT query_id, column_name FROM column_reads") == [("recorded", "A")]
    assert "1 not understood" in said.stdout
    assert project.sql("SELECT query_id, affects FROM gaps") == [("unrecorded", "reads")]


def test_a_rollback_with_no_begin_undoes_its_transaction_but_not_its_reads(project):
    texts = ["insert into undone (a) select a from u", "select b from u", "ROLLBACK;"]
    rows = [query(str(n), text, n / 10, transaction_id=7) for n, text in enumerate(texts)]
    project.harvest_rows([*rows, query("3", "insert into kept (a) select a from u", 1, transaction_id=8)])
    assert project.edges() == {"S.U.A -> S.KEPT.A"}
    assert project.sql("SELECT query_id FROM column_reads WHERE column_name = 'B'") == [("1",)]


def test_with_no_access_history_a_child_is_told_by_its_session_and_time(project):
    swap = "alter table live swap with next"
    project.harvest_rows(
        [
            query("1", "create table next as select a from u", 1),
            query("2", "create table live as select a from old", 1),
            query("child", swap, 2.1),
            query("request", f"{swap}; select 1", 2, end_time=at(2.5), query_type="MULTI_STATEMENT"),
            query("inner", "insert into t (a) select a from u", 3.1),
            query("call", "call refresh()", 3, end_time=at(3.5)),
        ]
    )
    assert project.edges() == {"S.U.A -> S.LIVE.A", "S.OLD.A -> S.NEXT.A", "S.U.A -> S.T.A"}
    assert project.gaps() == set()


def test_dbts_temporary_view_is_passed_through(project):
    merge = "merge into m using m__dbt_tmp s on m.a = s.a when not matched then insert (a) values (s.a)"
    project.harvest_rows(
        [
            query("1", "create or replace view m__dbt_tmp as select b as a from u", 1),
            query("2", merge, 1.01, objects_modified=[written("M", A="M__DBT_TMP.A")]),
            query("3", "drop view if exists m__dbt_tmp cascade", 1.02),
        ]
    )
    assert project.edges() == {"S.U.B -> S.M.A"}


@pytest.mark.parametrize(
    ("properties", "problem"),
    [
        ({"irc_event_type": "UpdateTable", "operation": "append"}, "sources_unknown"),
        ({"irc_event_type": "UpdateTable"}, None),
        (None, "sources_unknown"),
    ],
)
def test_an_outside_engines_write_has_unknown_sources(read, properties, problem):
    row = ddl("ALTER", domain="Iceberg table") | {"event_source": "horizon_irc"}
    assert read(row | {"additional_properties": properties})["q"].get("problem") == problem


def test_an_export_may_use_the_column_names_of_any_log(read):
    row = {"query_id": "q", "query_text": "insert into t select 1", "start_time": "2026-03-02T08:00:00Z"}
    found = read(row | {"execution_status": "SUCCESS", "rows_affected": 7, "db": "D", "session": "s"})["q"]
    assert (found["rows_written"], found["database"], found["session_id"]) == (7, "D", "s")
