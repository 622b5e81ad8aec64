import json

import pytest

from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from tests.support.answers import ask, short
from tests.support.lakes import Warehouse
from tests.support.stored import commit_rows

FIRST = "create or replace table t as select amount * 1.1 as gross, fee, old from s where day = '2026-03-01'"
TIDIED = """CREATE OR REPLACE TABLE t AS -- tidied
    SELECT src.amount*1.1 gross, src.fee, src.old FROM s AS src WHERE src.day = '2026-03-02'"""
EDITED = "create or replace table t as select amount*1.2 gross, fee + tax fee from s where day = '2026-03-03'"


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("edited"))
    for day, (text, user) in enumerate([(FIRST, "etl"), (TIDIED, "etl"), (EDITED, "sam")], 1):
        warehouse.run(text, at=f"2026-03-0{day} 06:00", user=user)
        warehouse.harvest()
    return warehouse


def changes(answer):
    return {
        key: {(short(e, "source_table", "source_column")[7:], e["target_column"]) for e in answer[key]}
        for key in ("added", "removed", "changed")
    }


@pytest.mark.parametrize(
    "ends",
    [("2026-03-03", "2026-03-04"), ("2026-03-02",), (2, 3), (1,), (1, "2026-03-04"), ("2026-03-02", 3)],
)
def test_an_edit_shows_between_times_or_snapshots(edited, ends):
    answer = ask(edited, "diff", *ends)
    assert changes(answer) == {
        "added": {("s.tax", "FEE")},
        "removed": {("s.old", "OLD")},
        "changed": {("s.amount", "GROSS"), ("s.fee", "FEE")},
    }
    edges = [*answer["added"], *answer["removed"], *answer["changed"]]
    blamed = {(edge["changed_by"], edge["changed_in"], edge["changed_at"]) for edge in edges}
    assert blamed == {("sam", "q3", "2026-03-03T06:00:00Z")}
    [gross] = [edge for edge in answer["changed"] if edge["target_column"] == "GROSS"]
    assert "1.1" in gross["expression_before"] and "1.2" in gross["expression_after"]


@pytest.mark.parametrize("ends", [(1, 2), ("2026-03-02", "2026-03-03"), (3, 3)])
def test_formatting_aliases_and_the_daily_date_are_no_change(edited, ends):
    assert not any(changes(ask(edited, "diff", *ends)).values())


def test_the_terminal_shows_before_and_after(edited):
    text = edited.cli("diff", 2).stdout
    assert "2 changed, 1 added, 1 removed" in text and "by sam" in text and "1.1" in text and "1.2" in text
    assert len(edited.cli("diff", 2, "--format", "csv").stdout.splitlines()) == 5


@pytest.mark.parametrize(
    ("ends", "cause"), [((3, 1), "comes after"), ((9,), "no snapshot 9"), (("soon",), "as a time")]
)
def test_wrong_ends_are_refused(edited, ends, cause):
    assert cause in edited.cli("diff", *ends, expect=2).stderr


def test_what_a_newer_engine_reads_better_is_no_change(warehouse):
    def edge(column, since):
        ends = {"source_system": "dw", "source_table": "s", "target_system": "dw", "target_table": "t"}
        return ends | {
            "source_column": column,
            "target_column": column,
            "kind": "direct",
            "valid_from": since,
        }

    commit_rows(warehouse.lake, edges=[edge("a", "2026-03-01")], systems=[{"log_to": "2026-03-02"}])
    commit_rows(warehouse.lake, edges=[edge("corrected", "2026-03-01"), edge("new", "2026-03-03")])
    assert {edge["target_column"] for edge in ask(warehouse, "diff", 1, 2)["added"]} == {"corrected", "new"}
    manifest = warehouse.lake / "snapshots/1.json"
    older = json.loads(manifest.read_text()) | {"engine_version": "0.0.1"}
    manifest.unlink()
    manifest.write_text(json.dumps(older))
    assert {edge["target_column"] for edge in ask(warehouse, "diff", 1, 2)["added"]} == {"new"}

    # The same release may have committed before, and only now have replayed this system.
    with Transaction(open_store(warehouse.lake)) as txn:
        txn.replace("systems", f"SELECT * REPLACE ('newer' AS engine) FROM {txn.scan('systems')}")
        txn.commit({}, {})
    commit_rows(warehouse.lake, edges=[edge("again", "2026-03-01")])
    assert ask(warehouse, "diff", 2, 4)["added"] == []


def test_a_write_that_was_not_understood_is_named(warehouse):
    warehouse.run(FIRST, at="2026-03-01")
    warehouse.run("insert into t select )( from s", at="2026-03-03")
    warehouse.harvest()
    assert [gap["query_id"] for gap in ask(warehouse, "diff", "2026-03-02")["gaps"]] == ["q2"]


def test_a_new_cast_is_a_new_type_and_an_edited_statement_leaves_its_copy(tmp_path):
    warehouse = Warehouse(tmp_path)
    for day in range(5):
        cast, source = ("int", "email") if day < 3 else ("text", "city")
        warehouse.run(
            f"create or replace table typed as select id::{cast} as id from people",
            f"insert into contacts (v) select {source} from people",
            at=f"2026-03-0{day + 1}",
        )
    warehouse.harvest()
    assert warehouse.sql("SELECT column_name, change FROM store.changes") == [("ID", "type_changed")]
    assert warehouse.edges() == {"people.id > typed.id", "people.city > contacts.v"}
    [copy] = ask(warehouse, "audit", "people.email")["copies"]
    assert (copy["column_name"], copy["held_until"]) == ("V", None)
