import pytest

from tests.support.answers import ask, short


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("DB.Marts.Revenue.Total", "marts.revenue.total"),
        ("total", "marts.revenue.total"),
        ('"REVENUE"."TOTAL"', "marts.revenue.total"),
        ("`db.marts.revenue.total`", "marts.revenue.total"),
        ("[marts].[revenue].[total]", "marts.revenue.total"),
        ("snowflake:revenue", "marts.revenue"),
        ("orders.status", "raw.orders.status"),  # two tables fit, and only one has the column
    ],
)
def test_any_unambiguous_suffix_will_do(shop, typed, found):
    assert short(ask(shop, "upstream", typed)) == found


def test_an_ambiguous_name_lists_the_candidates(shop):
    error = shop.cli("impact", "orders.amount", expect=2).stderr
    assert "DB.RAW.ORDERS.AMOUNT" in error and "DB.STAGING.ORDERS.AMOUNT" in error


@pytest.mark.parametrize("command", ["upstream", "impact", "why", "audit"])
def test_an_unknown_name_gives_the_nearest(shop, command):
    assert "DB.MARTS.REVENUE.TOTAL" in shop.cli(command, "revenue.totl", expect=2).stderr


@pytest.mark.parametrize("typed", ["", ".", "venue", "marts.", "%", "x'; --", "a" * 5000])
def test_a_part_of_a_word_or_nonsense_is_no_name(shop, typed):
    assert "no table or column" in shop.cli("impact", typed, expect=2).stderr


def test_systems_and_letter_case_tell_names_apart(warehouse):
    warehouse.run('create table t as select x as "a", y as "A" from s')
    rows = list(warehouse.rows)
    warehouse.harvest("--system", "eu")
    warehouse.harvest("--system", "us", rows=rows)
    assert "eu:DB.PUBLIC.T" in warehouse.cli("upstream", "t", expect=2).stderr
    assert ask(warehouse, "upstream", "t", "--system", "US")["system"] == "us"
    assert [ask(warehouse, "upstream", f"eu:t.{name}")["columns"][0]["column_name"] for name in "aA"] == [
        "X",
        "Y",
    ]
    assert "eu, us" in warehouse.cli("upstream", "t", "--system", "asia", expect=2).stderr


def test_a_column_is_found_as_it_is_printed_whatever_it_holds(warehouse):
    warehouse.run('create table "s.t" as select x as "a.b", y as "6"" wide" from s')
    warehouse.harvest()
    for column in ("a.b", '6" wide'):
        assert ask(warehouse, "upstream", f'DB.PUBLIC."s.t".{column}')["column_name"] == column
