"""`search` and `describe`."""

import csv
import io
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from harvester import HarvesterError, Lake
from tests.support.lakes import Warehouse

NOTE = "Gross | <b>takings</b> [x](http://example.invalid)\n# in cents"
CATALOG = [
    ("raw", "orders", "id", "", "One row for each purchase"),
    ("raw", "orders", "customer_id", "", "One row for each purchase"),
    ("raw", "orders", "amount", NOTE, "One row for each purchase"),
    ("raw", "customers", "id", "", ""),
    ("raw", "customers", "email", "", ""),
    ("raw", "customers", "profile", "", ""),
]
CONFIG = """
owners: {"marts.*": finance}
tags: {pii: [raw.customers.email, raw.customers.profile.phone], gold: [marts.spend]}
"""
JOB = (
    "create or replace table marts.spend as select c.email, sum(o.amount) as total"
    " from raw.orders o join raw.customers c on c.id = o.customer_id where o.id > 7 group by 1"
)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    house = Warehouse(tmp_path_factory.mktemp("finding"))
    house.run("create table marts.old_email as select email from raw.customers")
    for day in range(10):
        house.last_job = house.run(JOB, after=timedelta(days=1), rows_written=5)
        house.run("insert into raw.customers (id) values (1)", after=timedelta(0), user=f"app{day % 3 and 1}")
    house.failed = house.run(JOB, status="failed")
    house.read = house.run(
        *["select email from marts.spend where email = 'a@secret.example'"] * 12, user="ana"
    )
    house.run("select total from marts.spend", user="bo")
    house.run("drop table marts.old_email", "alter table raw.customers add column tier text")
    house.murky = house.run("create table marts.murky as select * from outside.feed")
    house.run(
        "create procedure marts.purge_orders() returns int language sql as"
        " $$ begin delete from marts.archive where id in (select id from raw.orders); end $$"
    )
    with (house.folder / "columns.csv").open("w", newline="") as file:
        head = "table_catalog table_schema table_name column_name data_type comment table_comment"
        rows = (("DB", *map(str.upper, row[:3]), "VARIANT", *row[3:]) for row in CATALOG)
        csv.writer(file).writerows([head.split(), *rows])
    house.config = house.folder / "harvester.yaml"
    house.config.write_text(CONFIG)
    house.harvest("--catalog", house.folder / "columns.csv", "--config", house.config)
    return house


@pytest.fixture(scope="module")
def lake(house):
    return Lake(house.lake)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("EMail", "MARTS.SPEND.EMAIL RAW.CUSTOMERS.EMAIL"),  # and not the table that was dropped
        ("orders", "RAW.ORDERS MARTS.PURGE_ORDERS"),
        ("amount orders", "RAW.ORDERS.AMOUNT"),
        ("orders.am", "RAW.ORDERS.AMOUNT"),
        ("purchase", "RAW.ORDERS"),
        ("cents gross", "RAW.ORDERS.AMOUNT"),
        ("pii", "RAW.CUSTOMERS.EMAIL RAW.CUSTOMERS.PROFILE.phone"),
        ("gold", "MARTS.SPEND"),
        ("finance", "MARTS.SPEND MARTS.ARCHIVE MARTS.MURKY"),
        ("finance total", "MARTS.SPEND.TOTAL"),
        ("%", ""),
    ],
)
def test_search_finds_by_name_description_tag_and_owner_the_most_used_first(lake, words, names):
    assert [found.name.removeprefix("DB.") for found in lake.search(words).results] == names.split()


def test_search_counts_as_the_views_do_and_says_what_it_leaves_out(house, lake):
    answer = house.cli("search", "email", "--limit", 1, "--format", "json").json
    [found] = answer["results"]
    usage = "select reads, readers from column_usage where table_name like '%SPEND' and column_name = 'EMAIL'"
    assert [(found["reads"], found["readers"])] == lake.sql(usage).fetchall() == [(12, 1)]
    assert (found["owner"], found["tags"], found["matched"]) == ("finance", ["gold"], ["name"])
    assert answer["total"] == 2 and [gap["table_name"] for gap in answer["gaps"]] == ["DB.MARTS.MURKY"]
    assert "and 1 more" in house.cli("search", "email", "--limit", 1).stdout
    assert house.cli("search", " ", expect=2).stderr.startswith("Error: Give some words")


def test_search_goes_by_what_existed_at_a_time(lake):
    words = ("old_email", "murky", "tier")
    assert [lake.search(word, as_of="2026-03-05").total for word in words] == [1, 0, 0]
    assert lake.search("tier").total == 1


def test_an_unknown_name_lists_the_nearest(house):
    assert "DB.RAW.CUSTOMERS.EMAIL" in house.cli("search", "emial").stdout
    assert "DB.MARTS.SPEND" in house.cli("describe", "spned", expect=2).stderr
    assert "DB.MARTS.PURGE_ORDERS" in house.cli("describe", "purge_ordres", expect=2).stderr


def test_a_table_has_its_columns_writers_rhythm_and_readers(house, lake):
    page = lake.describe("spend")
    assert (page.kind, page.owner, page.tags, page.reads) == ("table", "finance", ("gold",), 13)
    assert [(c.column_name, c.state, c.reads) for c in page.columns] == [
        ("EMAIL", "traced", 12),
        ("TOTAL", "traced", 1),
    ]
    assert [(w.user_name, w.runs, w.failures, w.query_id) for w in page.writers] == [
        ("etl", 11, 1, house.failed)
    ]
    assert (page.rhythm.every_seconds, page.rhythm.regular, page.rhythm.late) == (86_400, True, False)
    assert page.writers[0].rhythm == page.rhythm
    assert [(one.user_name, one.queries) for one in page.readers] == [("ana", 12), ("bo", 1)]
    assert [one.table_name for one in page.upstream] == ["DB.RAW.CUSTOMERS", "DB.RAW.ORDERS"]
    assert page.to_dict() == house.cli("describe", "spend", "--format", "json").json


def test_each_writer_has_its_own_rhythm(lake):
    page = lake.describe("raw.customers")
    rhythms = {one.user_name: one.rhythm and one.rhythm.every_seconds // 86_400 for one in page.writers}
    assert (rhythms["app0"], rhythms["app1"], page.rhythm.every_seconds) == (3, 1, 86_400)


def test_joins_are_given_from_either_side_and_a_column_has_only_its_own(lake):
    orders, key = lake.describe("raw.orders"), lake.describe("customers.id")
    assert (orders.description, orders.routines) == ("One row for each purchase", ("DB.MARTS.PURGE_ORDERS",))
    assert [(c.column_name, c.data_type, c.description) for c in orders.columns][-1] == (
        "AMOUNT",
        "VARIANT",
        NOTE,
    )
    assert [(j.column_name, j.other_column, j.queries) for j in (*orders.joins, *key.joins)] == [
        ("CUSTOMER_ID", "ID", 10),
        ("ID", "CUSTOMER_ID", 10),
    ]
    assert [column.column_name for column in key.columns] == ["ID"]
    assert [(one.table_name, one.indirect) for one in key.downstream] == [("DB.MARTS.SPEND", True)]
    assert lake.describe("customers.email").joins == ()


def test_a_page_says_what_is_not_known_and_what_is_gone(house, lake):
    assert [gap.query_id for gap in lake.describe("murky").gaps if gap.affects == "lineage"] == [house.murky]
    assert [gap.table_name for gap in lake.describe(house.murky).gaps] == ["DB.MARTS.MURKY"]
    assert lake.describe("old_email").removed_at and not lake.describe("spend").removed_at
    assert lake.describe("spend", as_of="2026-03-05 12:00").writers[0].runs == 3
    with pytest.raises(HarvesterError):
        lake.describe(house.read, as_of="2026-03-05")


def test_a_query_id_shows_its_masked_statement(house, lake):
    job, read = lake.describe(house.last_job), house.cli("describe", house.read).stdout
    assert (job.writes, job.rows_written, job.status, job.gaps) == (("DB.MARTS.SPEND",), 5, "success", ())
    assert "DB.RAW.ORDERS.AMOUNT" in job.reads
    assert "select email from marts.spend where email = '?'" in read and "secret" not in read
    assert "ana" in read and "DB.MARTS.SPEND.EMAIL" in read


def test_a_routine_shows_what_it_reads_and_writes(house, lake):
    [only] = lake.describe("purge_orders()").overloads
    assert only.writes == ["DB.MARTS.ARCHIVE"] and "DB.RAW.ORDERS" in only.reads
    assert "delete from marts.archive" in house.cli("describe", "purge_orders").stdout


def test_markdown_keeps_a_description_as_text(house):
    page = (
        MarkdownIt()
        .enable("table")
        .render(house.cli("describe", "raw.orders", "--format", "markdown").stdout)
    )
    assert "<td>Gross | &lt;b&gt;takings&lt;/b&gt; [x](http://example.invalid) # in cents</td>" in page
    assert page.count("<h1>") == 1 and "<h2>Usual joins</h2>" in page
    query = MarkdownIt().render(house.cli("describe", house.read, "--format", "markdown").stdout)
    assert "<pre><code>select email" in query


def test_csv_has_a_row_for_each_column_or_for_the_query(house):
    def rows(*arguments):
        return list(csv.DictReader(io.StringIO(house.cli(*arguments, "--format", "csv").stdout)))

    assert [row["column_name"] for row in rows("describe", "spend")] == ["EMAIL", "TOTAL"]
    assert [row["user_name"] for row in rows("describe", house.read)] == ["ana"]
    assert [row["kind"] for row in rows("search", "purge")] == ["procedure"]
