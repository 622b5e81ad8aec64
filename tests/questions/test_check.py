import pytest

from tests.support.answers import ask, short
from tests.support.lakes import Warehouse

NO_AMOUNT = "create or replace table staging.orders as select id, customer_id, memo from raw.orders"
RATED = "create or replace table marts.rated as select country, {} as rate from raw.rates"
REVENUE = (
    "create or replace table marts.revenue as select c.country, {total} as total, count(*) as orders"
    " from staging.orders o join staging.customers c on c.id = o.customer_id group by c.country"
)


@pytest.fixture
def propose(tmp_path):
    def files(*texts):
        paths = [tmp_path / f"change{number}.sql" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return paths

    return files


def breaks(warehouse, paths, *options):
    result = warehouse.cli("check", *paths, *options, "--format", "json", expect=None)
    assert result.status == (1 if result.json["breaks"] else 0)
    return {(short(found), found["reason"]) for found in result.json["breaks"]}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([NO_AMOUNT], {("staging.orders.amount", "still_used")}),
        (["alter table raw.orders drop column status"], {("raw.orders.status", "still_used")}),
        (
            ["alter table staging.orders rename column amount to net"],
            {("staging.orders.amount", "still_used")},
        ),
        (["drop table staging.orders"], {("staging.orders", "still_used")}),
        (["alter table staging.orders rename to staging.sales"], {("staging.orders", "still_used")}),
        (["alter table marts.revenue drop column total"], {("marts.revenue.total", "still_read")}),
        (["alter table staging.orders drop column memo"], set()),
        (["drop table marts.contacts"], set()),
        (["drop table marts.rated; create table marts.rated as select * from raw.rates"], set()),
        ([NO_AMOUNT, REVENUE.format(total="count(o.id)")], set()),
        ([REVENUE.format(total="count(o.id)"), NO_AMOUNT], set()),
        (
            [REVENUE.format(total="sum(o.net)"), "alter table staging.orders rename column amount to net"],
            set(),
        ),
        (
            # The view is mended, and its star passes the loss on to those that use the view.
            [
                "alter table raw.customers drop column email",
                "create or replace view staging.customers as select * from raw.customers",
            ],
            {("staging.customers.email", "still_used"), ("staging.customers.email", "still_read")},
        ),
    ],
)
def test_what_is_still_in_use_must_not_vanish(shop, propose, texts, expected):
    assert breaks(shop, propose(*texts)) == expected


def test_touching_a_consumer_is_not_mending_it(shop, propose):
    found = breaks(shop, propose(NO_AMOUNT, REVENUE.format(total="sum(o.amount)")))
    assert ("staging.orders.amount", "still_used") in found


@pytest.mark.parametrize(
    "text", ["create table marts.x as select )( from", "frobnicate the table", "call tidy()"]
)
def test_sql_that_is_not_understood_does_not_pass(shop, propose, text):
    answer = ask(shop, "check", *propose(text), expect=1)
    assert answer["gaps"] and {found["reason"] for found in answer["breaks"]} == {"not_understood"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alter table raw.orders alter column amount set data type varchar", ["raw.orders.amount"]),
        (RATED.format("rate::number(5, 2)"), ["marts.rated.rate"]),
        (RATED.format("rate::int + rate::int"), []),
    ],
)
def test_a_new_type_is_a_warning(shop, propose, text, expected):
    warnings = ask(shop, "check", *propose(text))["warnings"]
    assert [(short(found), found["reason"]) for found in warnings] == [
        (name, "type_changed") for name in expected
    ]


def test_a_table_that_loses_its_writer_is_a_warning(warehouse, propose):
    warehouse.harvest(*propose("create table a as select x from s", "create table b as select x from a"))
    [warning] = ask(warehouse, "check", *propose("create table c as select x from s"))["warnings"]
    assert (short(warning), warning["reason"]) == ("public.a", "no_longer_written")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("create table share.list as select address as a from marts.contacts", {"share.list.a"}),
        ("copy into 's3://out/x' from (select email from raw.customers)", {"s3://out/x"}),
        ("create table share.list as select id from marts.contacts where address is not null", set()),
        ("create table marts.list as select address from marts.contacts", set()),
    ],
)
def test_tagged_data_must_not_reach_a_forbidden_place(shop, propose, text, expected):
    assert breaks(shop, propose(text), "--config", shop.config) == {
        (name, "forbidden_tag") for name in expected
    }


def test_tagged_data_may_reach_it_by_edges_that_are_there_already(warehouse, propose):
    warehouse.run("create table a as select city as x from people", "create table share.b as select x from a")
    warehouse.harvest()
    config = warehouse.folder / "harvester.yaml"
    config.write_text("{tags: {pii: '*.email'}, check: {forbidden: {pii: 'share.*'}}}")
    change = propose("create or replace table public.a as select email as x from public.people")
    assert breaks(warehouse, change, "--config", config) == {("share.b.x", "forbidden_tag")}


def test_a_contract_holds_although_nothing_uses_the_column(shop, propose):
    change = propose("alter table marts.revenue drop column country")
    assert breaks(shop, change) == set()
    assert breaks(shop, change, "--config", shop.config) == {("marts.revenue.country", "contract")}


def test_a_waiver_lets_a_break_pass_until_it_expires(shop, propose, tmp_path):
    waivers = tmp_path / "waivers.yaml"
    arguments = ("check", *propose(NO_AMOUNT), "--waivers", waivers)
    waivers.write_text("- {name: orders.amount, reason: moving to cents, expires: 2999-01-01}")
    assert "moving to cents" in ask(shop, *arguments)["waived"][0]["waiver"]
    waivers.write_text("- {name: orders.amount, reason: moving to cents, expires: 2020-01-01}")
    assert "expired on 2020-01-01" in shop.cli(*arguments, expect=1).stdout
    waivers.write_text("\n- {name: orders.amount, expires: 2999-01-01}")
    assert "line 2: the waiver has no `reason`" in shop.cli(*arguments, expect=2).stderr


def test_files_go_by_short_names_and_are_waived_one_by_one(shop, propose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waivers = tmp_path / "waivers.yaml"
    waivers.write_text(f"- {{name: {tmp_path.name}/change1.sql, reason: vendor's, expires: 2999-01-01}}")
    answer = ask(shop, "check", *propose("frobnicate a", "frobnicate b"), "--waivers", waivers, expect=1)
    files = [[found["related"] for found in answer[key]] for key in ("breaks", "waived")]
    assert files == [[["change0.sql"]], [["change1.sql"]]]


def test_markdown_has_the_verdict_and_the_diff_and_names_stay_text(shop, propose):
    change = propose(NO_AMOUNT, 'create table marts."```<b>" as select id from raw.orders')
    text = shop.cli("check", *change, "--format", "markdown", expect=1).stdout
    assert text.startswith("### The lineage check failed: 1 break.")
    assert "- AMOUNT ← DB.RAW.ORDERS.AMOUNT" in text
    assert [line for line in text.splitlines() if line.startswith("```")] == [
        "```mermaid",
        "```",
        "```diff",
        "```",
    ]


def test_old_uses_do_not_count(warehouse, propose):
    warehouse.run(
        "create table a (x int, y int, z int)", "create table b as select x from a", at="2026-01-01"
    )
    warehouse.run("select y from a", at="2026-04-01")
    warehouse.run("select z from a", at="2026-06-01")
    warehouse.harvest()
    assert breaks(warehouse, propose("create or replace table public.a (w int)")) == {
        ("public.a.z", "still_read")
    }


def test_an_insert_can_be_mended_too(warehouse, propose):
    warehouse.run("create table a (x int, y int)", "create table b (v int)", "insert into b select x from a")
    warehouse.harvest()
    change = propose("alter table a drop column x", "insert into b select y from a")
    assert breaks(warehouse, change, "--schema", "public") == set()


def test_postgres_views_follow_a_rename_and_are_lost_to_a_cascade(tmp_path, propose):
    warehouse = Warehouse(tmp_path / "pg", "postgres")
    warehouse.run("create table a (x int)", "create view v as select x from a")
    warehouse.harvest()
    assert breaks(warehouse, propose("alter table public.a rename column x to y")) == set()
    assert breaks(warehouse, propose("drop table public.a cascade")) == {("public.a", "still_used")}
    assert breaks(warehouse, propose("drop view public.v; drop table public.a cascade")) == set()


def test_short_names_are_in_the_only_database_that_has_them(tmp_path, propose):
    warehouse = Warehouse(tmp_path, tables={"db.raw.a": ["x"], "other.misc.c": ["x"]})
    warehouse.run("create table core.b as select x from raw.a", "create table core.c as select x from core.b")
    warehouse.harvest()
    assert breaks(warehouse, propose("drop table core.b")) == {("core.b", "still_used")}
    assert breaks(warehouse, propose("drop schema raw cascade")) == {("raw.a", "still_used")}
    assert (
        "--database" in warehouse.cli("check", *propose("drop schema raw; drop schema misc"), expect=2).stderr
    )


def test_a_change_cannot_pass_by_being_about_other_tables(shop, propose):
    assert "--schema" in shop.cli("check", *propose("drop table orders"), expect=2).stderr
    leak = propose("create table share.list as select address from contacts")
    assert "--schema" in shop.cli("check", *leak, "--config", shop.config, expect=2).stderr
    assert "snowflake" in shop.cli("check", *propose("drop table x"), "--dialect", "mysql", expect=2).stderr


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("use role admin; drop table orders", 2),
        ("create schema scratch; drop table orders", 2),
        ("use schema db.staging; drop table orders", 1),
        ("create temporary table orders as select rate from raw.rates; drop table orders", 0),
        ('create table contacts as select rate as "create temp table" from raw.rates', 2),
    ],
)
def test_only_real_defaults_and_temporary_tables_excuse_a_short_name(shop, propose, text, status):
    result = shop.cli("check", *propose(text), expect=status)
    assert ("--schema" in result.stderr) == (status == 2)


def test_only_dropping_a_view_by_its_name_or_schema_mends_a_cascade(tmp_path, propose):
    warehouse = Warehouse(tmp_path / "pg", "postgres")
    warehouse.run("create table raw.a (x int)", "create view marts.v as select x from raw.a")
    warehouse.harvest()
    lost = {("raw.a", "still_used")}
    assert breaks(warehouse, propose("-- v goes too\ndrop table raw.a cascade")) == lost
    assert breaks(warehouse, propose("drop view if exists old.v; drop table raw.a cascade")) == lost
    assert breaks(warehouse, propose("drop schema raw cascade")) == lost
    assert breaks(warehouse, propose("drop schema marts cascade; drop table raw.a cascade")) == set()
