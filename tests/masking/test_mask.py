import re

import pytest

from harvester.masking.mask import logic_of, mask
from harvester.masking.messages import mask_message
from harvester.masking.outline import outline
from harvester.masking.skeleton import bind_names
from harvester.names import starred_location
from tests.support.texts import masking_cases


@pytest.mark.parametrize(("dialect", "sql", "template"), masking_cases())
def test_template(dialect, sql, template):
    masked = mask(sql, dialect)
    assert (
        re.sub(r"(?<=0e)[0-9]{5}|(?<='#)[0-9a-f]{4}", lambda digest: "0" * len(digest[0]), masked) == template
    )
    assert mask(masked, dialect) == masked


@pytest.mark.parametrize(("one", "other"), [("12345", "12346"), ("'a'", "'b'"), ("1.1", "1.2"), ("5", "-5")])
def test_a_constant_that_counts_makes_another_template_and_a_filter_does_not(one, other):
    written, filtered = "insert into t select f(a, {}) from u", "insert into t select a from u where a = {}"
    assert mask(written.format(one), "") != mask(written.format(other), "")
    assert mask(filtered.format(one), "") == mask(filtered.format(other), "")


def test_constants_count_in_a_query_with_a_destination():
    assert mask("select a * 2 from t", "bigquery", written=True) == "select a * 2 from t"


def test_kept_literals_stay_but_only_those_that_count_are_analysed():
    sql = "insert into t select a * 123456, b || 'x', b || '2026-11-01' from u where c in (1, 2) and d = 'y'"
    assert mask(sql + " -- note", "", keep_literals=True) == sql
    expected = "insert into t select a * 123456, b || 'x', b || '?' from u where c in (00) and d = '?'"
    assert logic_of(sql, "") == expected


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        (
            "000904 (42000): error line 1\ninvalid identifier 'U.EMAIL'",
            "000904 (42000): error line 1 invalid identifier 'U.EMAIL'",
        ),
        ("Numeric value 'abc' is not recognized", "Numeric value '?' is not recognized"),
        ("Bad int64 value: Ada Lovelace 42", "Bad int64 value: ?"),
        ("Key (email)=(a@b.c) already exists.", "Key (email)=(?)"),
        ('relation "u" does not exist', 'relation "u" does not exist'),
    ],
)
def test_a_message_keeps_its_wording_and_the_statements_names(message, masked):
    assert mask_message(message, "select u.email from u") == masked


def test_markers_are_bound_in_the_case_that_they_were_folded_to():
    assert (
        bind_names("a___Gen1__ A___GEN1__ a___gen2__ __Gen3__", ["aB12", "Cd34"])
        == "a_aB12 A_AB12 a_cd34 __Gen3__"
    )


@pytest.mark.parametrize(
    ("dialect", "sql", "verb", "targets", "mentions"),
    [
        (
            "",
            "insert into a.b (c) select extract(day from d) from e, f(1) join g using (k) where x = 'cut",
            "INSERT",
            ["a.b"],
            ["e", "g"],
        ),
        ("", "with c (k) as (select k from a) delete from b using c, d", "DELETE", ["b"], ["a", "d"]),
        (
            "",
            "with c as (select k from a for update) select * from c where x is distinct from y",
            "SELECT",
            [],
            ["a"],
        ),
        (
            "bigquery",
            "merge `p.d.t` using my-project-1.d.u on x when matched then update set a = 1",
            "MERGE",
            ["p.d.t"],
            ["my-project-1.d.u"],
        ),
        (
            "snowflake",
            "create or replace transient table if not exists a clone b ???",
            "CREATE",
            ["a"],
            ["b"],
        ),
        ("snowflake", "insert all into a into b select * from (c join d)", "INSERT", ["a", "b"], ["c", "d"]),
        ("snowflake", "alter table a swap with b", "ALTER", ["a", "b"], []),
        ("spark", "insert overwrite table a partition (d) select * from b", "INSERT", ["a"], ["b"]),
        ("postgres", "drop table if exists a, b cascade", "DROP", ["a", "b"], []),
        ("postgres", "copy a from stdin", "COPY", ["a"], []),
        ("postgres", "copy a to stdout", "COPY", [], ["a"]),
        ("mysql", "insert into a select * from b on duplicate key update c = 1", "INSERT", ["a"], ["b"]),
        ("tsql", "select a into #t from [x y].z", "SELECT", ["#t"], ["x y.z"]),
        ("", "", "", [], []),
    ],
)
def test_outline(dialect, sql, verb, targets, mentions):
    found = outline(sql, dialect)
    dotted = [
        [".".join(part for part, _ in name) for name in names] for names in (found.targets, found.mentions)
    ]
    assert (found.verb, *dotted) == (verb, targets, mentions)


def test_an_outline_says_which_parts_were_quoted():
    assert outline('update a."b.""c" set d = 1', "postgres").targets == ((("a", False), ('b."c', True)),)


@pytest.mark.parametrize(
    ("location", "stored"),
    [
        ("s3://b/u=ada%40example.com/0f8fad5b-d9cb-469f-a165-70867728950e.json", "s3://b/u=*/*.json"),
        ("/in/2001:db8::ff00:42/10.0.0.7/555-867-5309/31.12.2026/a", "/in/*/*/*/*/a"),
        ("abfss://box@acct.dfs.core.windows.net/v1.2/12345/a", None),
        ("/data/v2026.01/V2026_02/app_v1.2.3.4/model@1.2/holiday=1/x.parquet", None),
        (
            "/data/v2026-01-15/v2026/01/15/v20260115/v2_2026-01/v1.2@ex.com/a@163.com",
            "/data/v*/v*/v*/v2_*/*/*",
        ),
        ("hdfs://10.0.0.7:8020/eu/orders", None),
        ("@db.s.load_20261101/20261101", "@db.s.load_20261101/*"),
    ],
)
def test_a_location_loses_only_what_may_be_a_value(location, stored):
    assert starred_location(location) == (stored or location)
