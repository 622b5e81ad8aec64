import duckdb
import msgspec
import pyarrow as pa
import pytest

from harvester.masking.mask import MAX_TEXT_BYTES, mask
from harvester.masking.plan import Hole, Plan
from harvester.masking.shaper import Plans, Shaper, readable
from harvester.masking.skeleton import bind_names
from tests.support.texts import (
    DIALECTS,
    holds_secret,
    leaky_statements,
    log_rows,
    masking_cases,
    new_shaper,
    planted_statements,
)


def shaped(texts, dialect="snowflake", shaper=None, **columns):
    """Each row, with its shape's columns."""
    shaper = shaper or new_shaper()
    rows = shaper.shape(log_rows(texts, **columns), dialect).to_pylist()
    shapes = {shape["shape_id"]: shape for shape in shaper.new_shapes().to_pylist()}
    return [row | shapes[row["shape_id"]] for row in rows]


@pytest.mark.parametrize("keep_literals", [False, True])
@pytest.mark.parametrize("dialect", ["", "snowflake", "bigquery", "postgres"])
def test_grouping_gives_each_row_the_template_that_it_has_alone(dialect, keep_literals):
    # Each case comes again with other literals, so it shares its skeleton with texts of other meanings.
    swaps = [
        ("", ""),
        ("1", "2"),
        ("0", "7"),
        ("'x'", "'y'"),
        ("'t'", "'u'"),
        ("'k'", "'l'"),
        ("month", "day"),
    ]
    texts = [sql.replace(*swap) for _, sql, _ in masking_cases() for swap in swaps]
    rows = shaped(texts, dialect, new_shaper(keep_literals))
    templates = [bind_names(row["template"], row["names"]) for row in rows]
    assert templates == [mask(text, dialect, keep_literals) for text in texts]


def test_rows_keep_their_order_and_other_columns_and_lose_their_text():
    rows = log_rows(["select 'a' from t", None, "select 'b' /* c */ from t", " "]).append_column(
        "n", [[1, 2, 3, 4]]
    )
    result = new_shaper().shape(rows, "")
    first, absent, second, blank = result["shape_id"].to_pylist()
    assert first == second != absent == blank
    assert result["n"].to_pylist() == [1, 2, 3, 4]
    assert "text" not in result.column_names
    assert new_shaper().shape(rows.slice(0, 0), "").schema == result.schema


def test_context_is_part_of_a_shape():
    rows = shaped(["select a * 2 from t"] * 3, schema=["a", "b", "a"], destination=[None, None, "d"])
    assert len({row["shape_id"] for row in rows}) == 3
    assert (rows[2]["role"], rows[2]["template"]) == ("write", "select a * 2 from t")


@pytest.mark.parametrize(
    ("sql", "template", "names"),
    [
        ("drop table s.t_ab12cd34", "drop table s.t___Gen1__", ["ab12cd34"]),
        (
            'alter table "t__dbt_tmp123456789" rename to t_20261101',
            'alter table "t__dbt_tmp__Gen1__" rename to t___Gen2__',
            ["123456789", "20261101"],
        ),
        (
            "select t_123456.a from t_123456 join u_123456",
            "select t___Gen1__.a from t___Gen1__ join u___Gen1__",
            ["123456"],
        ),
        (
            'drop table "t_0f8fad5b-d9cb-469f-a165-70867728950e"',
            'drop table "t___Gen1__"',
            ["0f8fad5b-d9cb-469f-a165-70867728950e"],
        ),
        ("select a_123456 from pr_654321.t_111111", "select a_123456 from pr_654321.t___Gen1__", ["111111"]),
        ("with c_123456 as (select a) select * from c_123456", None, None),
        ("select T_AB12CD34.a from t_ab12cd34", None, None),
        ("select __Gen1__ from t_123456", None, None),
    ],
)
def test_generated_parts_of_table_names_are_parameters(sql, template, names):
    (row,) = shaped([sql])
    assert (row["template"], row["names"]) == (template or sql, names)


@pytest.mark.parametrize(
    ("role", "texts"),
    [
        ("read", ["select a from t for update", "(with c as (select 1) select * from c)", "select f()"]),
        (
            "write",
            [
                "select a into t from u",
                "with c as (delete from t returning a) select * from c",
                "call p()",
                "select 1; drop table t",
                "select a from t where b = 'cut",
                "explain analyze insert into t select 1",
                "begin select 1 end",
                "show tables ->> select * from $1",
                "selct",
            ],
        ),
        ("transaction", ["begin", "START TRANSACTION;", "rollback to savepoint a", "commit"]),
        (
            "session",
            [
                "use schema s",
                "set x = 1",
                "prepare p as insert into t values ($1)",
                "alter session set autocommit = false",
            ],
        ),
        (
            "chatter",
            [
                "select 1",
                "select current_version()",
                "show tables",
                "grant insert on t to u",
                "alter session set query_tag = 'a'",
            ],
        ),
    ],
)
def test_roles(role, texts):
    assert [row["role"] for row in shaped(texts)] == [role] * len(texts)


def test_dbts_comment_names_the_writer():
    note = '/* {"app": "dbt", "node_id": "model.shop.café", "invocation_id": "1a-2b"} */'
    texts = [f"{note}\nselect 1", f"select 1\n{note};", f"select '{note}'", f"select 1 {note}"]
    rows = shaped(texts, writer=[None, None, None, "given"])
    assert [row["writer"] for row in rows] == ["model.shop.café", "model.shop.café", None, "given"]
    assert [row["run_id"] for row in rows] == ["1a-2b", "1a-2b", None, "1a-2b"]


def test_errors_keep_only_the_names_of_their_own_statement():
    error = "invalid identifier 'EMAIL'"
    rows = shaped(["select email from t", "select 'email'", "select 1"], error=[error, error, None])
    assert [row["error"] for row in rows] == [error, "invalid identifier '?'", None]


def test_stored_skeletons_are_not_planned_again():
    first = new_shaper()
    shaped(["insert into t select a * 2 from u where b = 'x'"], shaper=first)
    db = duckdb.connect()
    db.register("stored", first.new_skeletons())
    second = Shaper(db, "stored")
    (row,) = shaped(["insert into t select a * 3 from u where b = 'y'"], shaper=second)
    assert row["template"] == "insert into t select a * 3 from u where b = '?'"
    assert second.new_skeletons().num_rows == 0


def test_not_even_a_hash_of_an_unquoted_password_is_stored():
    shaper = new_shaper()
    one, other = shaped(["create user u password = abc", "create user u password = def"], shaper=shaper)
    assert one["shape_id"] == other["shape_id"]
    assert shaper.new_skeletons().num_rows == 0


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_planted_secret_is_in_a_shape_or_a_skeleton(dialect):
    shaper = new_shaper()
    assert not holds_secret(shaped(planted_statements(dialect), dialect, shaper))
    assert not holds_secret(shaped(leaky_statements(dialect), dialect, shaper))
    assert not holds_secret(shaper.new_skeletons().to_pylist())


@pytest.mark.parametrize(
    "sql",
    [
        "Please delete from acct_8675309123 today",
        "select a from parquet.`/in/id_8675309123`",
        "select j:`8675309123` from t",
        "set k = v_8675309123",
    ],
)
def test_a_hidden_word_leaves_no_generated_name_and_no_skeleton(sql):
    shaper = new_shaper()
    assert not holds_secret(shaped([sql], "spark", shaper))
    assert shaper.new_skeletons().num_rows == 0


def test_the_status_is_a_rows_own_but_for_the_parts_of_one_query():
    sql = 'select a from t where b = "c"'
    rows = shaped([sql, sql, sql, None], query_id=list("1233"), status=[None, "failed", None, "failed"])
    assert [row["template"] for row in rows] == [sql, *[sql.replace('"c"', '"?"')] * 2, ""]


def test_locations_lose_their_values_as_destinations_and_hints_too():
    hints = [None, ["d.events_20261101", "gs://b/ada@example.com/a.csv"], []]
    rows = shaped(["select 1"] * 3, destination=["gs://b/2026-11-01/a", None, "d.t_20261101"], hints=hints)
    assert [row["destination"] for row in rows] == ["gs://b/*/a", None, "d.t_20261101"]
    assert [row["hints"] for row in rows] == [None, ["d.events_20261101", "gs://b/*/a.csv"], []]


def test_an_error_in_masking_costs_one_statement():
    first, db = new_shaper(), duckdb.connect()
    shaped(["select b"], shaper=first)
    unfillable = msgspec.msgpack.encode(Plans(Plan("read", ("", ""), (Hole(7, None),)), None, ()))
    db.register("stored", first.new_skeletons().set_column(1, "body", pa.array([unfillable])))
    shaper = Shaper(db, "stored")
    rows = shaped(["select b", "select a"], shaper=shaper, error=["no column b", None])
    found = [(row["template"], row["problem"], row["role"], row["error"]) for row in rows]
    assert found == [("", "not_understood", "write", "no column ?"), ("select a", None, "read", None)]


def test_odd_text_costs_one_statement():
    odd = [b"select '\xed\xa0\x80'", b"select \x00a", b"select " + b"(" * 100_000, b"select a"]
    rows = readable(log_rows(pa.array(odd).view(pa.string())))
    found = shaped(rows["text"], problem=rows["problem"])
    assert [row["problem"] for row in found] == ["not_understood", None, None, None]
    assert [row["template"][:8] for row in found] == ["", "select a", "select (", "select a"]


def test_a_text_past_the_limit_is_a_gap_that_keeps_its_head():
    (row,) = shaped(["insert into t select " + "a, " * (MAX_TEXT_BYTES // 3)])
    assert row["problem"] == "too_complex"
    assert row["template"].startswith("insert into t select a, a")


def test_a_batch_of_several_chunks():
    rows = pa.concat_tables([log_rows([f"drop table t_{n:06}"] * 3000) for n in range(3)])
    names = new_shaper().shape(rows, "")["names"].to_pylist()
    assert names == [[f"{n:06}"] for n in range(3) for _ in range(3000)]
